import pytest

from fourgate.core.drift import Posture
from fourgate.proxy.pins import PinStore, Warden


@pytest.fixture
def store(tmp_path):
    return PinStore(tmp_path / "pins")


@pytest.fixture
def start(store):
    """Start a guard on the pin set "s". Given tools, it first judges them as a complete list."""

    def start(*tools, posture="guard", frozen=False):
        warden = Warden(store, "s", Posture(posture), frozen=frozen)
        if tools:
            assert warden.judge(tools, complete=True).fault is None
        return warden

    return start


@pytest.fixture
def on_disk(store):
    """Every file's content and time of change."""

    def on_disk():
        files = (path for path in store.directory.rglob("*") if path.is_file())
        return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}

    return on_disk
