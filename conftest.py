import os
import sys
import tempfile

import hypothesis
import pytest

from support import timers
from support.api import Api
from support.quick_start import forking_fourgate
from support.rig import PATIENCE, Rig

hypothesis.settings.register_profile(
    "any speed", deadline=None, suppress_health_check=[hypothesis.HealthCheck.too_slow]
)
hypothesis.settings.load_profile("any speed")


@pytest.fixture(scope="session", autouse=True)
def _pythons_that_tests_start():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", timers.ON_START, prepend=os.pathsep)
        with forking_fourgate():
            yield


@pytest.fixture(autouse=True)
def _timers(request, monkeypatch):
    """No test races the product's timers. The campaign does, since it audits what they decide."""
    is_campaign = request.path.parent.name == "campaign"
    if not (is_campaign or request.node.get_closest_marker("shipped_timers")):
        mark = request.node.get_closest_marker("timers")
        monkeypatch.setenv(timers.VARIABLE, timers.stretched(**mark.kwargs if mark else {}))
        timers.apply()
    yield
    timers.restore()


@pytest.fixture(autouse=True)
def _patient_sdk(monkeypatch):
    """Or it stops a guard whose last check is slow, and takes a slow start for an old era."""
    timeouts = {"stdio": "PROCESS_TERMINATION_TIMEOUT", "session": "DISCOVER_TIMEOUT_SECONDS"}
    for name, constant in timeouts.items():
        if module := sys.modules.get(f"mcp.client.{name}"):
            monkeypatch.setattr(module, constant, PATIENCE, raising=False)


@pytest.fixture(scope="session")
def _state_folders(tmp_path_factory):
    """Apart from the tests' other folders, since pytest lists all of those to name a new one."""
    return tmp_path_factory.mktemp("states")


@pytest.fixture(autouse=True)
def _own_state_folder(_state_folders, monkeypatch):
    """No test reads or writes the pins and logs of whoever runs it."""
    monkeypatch.setenv("FOURGATE_STATE_DIR", tempfile.mkdtemp(dir=_state_folders))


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


@pytest.fixture
def own_home(tmp_path, monkeypatch):
    """An empty home and project folder. Imported late, since not every package has the CLI."""
    from support.configs import move_home

    move_home(tmp_path, monkeypatch)


@pytest.fixture(scope="module")
def cluster():
    """The address of a PostgreSQL server."""
    from support.postgres import running_postgres

    with running_postgres() as address:
        yield address
