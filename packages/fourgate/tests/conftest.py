import pytest

from support.rig import contract


@pytest.fixture
def contracts(rig):
    """The options that give a guard one contract, whose read needs READ_TOKEN."""
    return rig.protect(create=contract("https://api.example.com", token_env="READ_TOKEN"))
