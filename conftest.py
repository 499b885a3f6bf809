import os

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


@pytest.fixture(autouse=True)
def _not_an_agents_shell(monkeypatch):
    """The tests approve changes as a person does, even when an agent runs them."""
    for name in list(os.environ):
        if name.startswith(("CLAUDECODE", "CODEX_", "GEMINI_CLI", "OPENCODE")) or "_AGENT" in name:
            monkeypatch.delenv(name)


@pytest.fixture
def api():
    with Api() as running:
        yield running


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path) as fresh:
        yield fresh
