import pytest

from support.api import Api
from support.rig import Rig


@pytest.fixture(autouse=True)
def _own_state_folder(tmp_path_factory, monkeypatch):
    """No test reads or writes the pins and logs of whoever runs it."""
    monkeypatch.setenv("FOURGATE_STATE_DIR", str(tmp_path_factory.mktemp("state")))


@pytest.fixture(autouse=True)
def _no_keyring_or_browser(monkeypatch):
    """No test touches the keyring of whoever runs it, or opens their browser."""
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    monkeypatch.setenv("BROWSER", "no-such-browser")


@pytest.fixture
def api():
    with Api() as running:
        yield running


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path) as fresh:
        yield fresh
