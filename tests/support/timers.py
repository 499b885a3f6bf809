"""The product's timers, set for each test so that the speed of the machine decides nothing.

Each timer that a busy machine could run down is stretched, in the test's own process and in every
Python that it starts. A test of the timer itself sets it with a mark, such as
`@pytest.mark.timers(tool_list=0.1)`. `@pytest.mark.shipped_timers` leaves them all as they ship.

Every such Python imports this module as it starts (see on_start/), so it must stay quick to import.
"""

import os
import sys
from importlib.machinery import PathFinder

VARIABLE = "TEST_TIMERS"
ON_START = os.path.join(os.path.dirname(__file__), "on_start")  # noqa: PTH118, PTH120
STRETCHED_SECONDS = 30

# The constants that each timer sets. `anyio` stands for the deadlines that the module enforces.
TIMERS = {
    # How long a read may go on after its check's deadline. When to read stays as it ships.
    "overtime": [f"verify._checks.{m}.anyio" for m in ("probes", "retry", "verifier")],
    "planning_overtime": ["verify._checks.planning.anyio"],
    "selector": ["core._contracts.selectors.SEARCH_SECONDS"],
    "condition": ["core._contracts.conditions.SEARCH_SECONDS"],
    "tool_list": [f"proxy._relay.drift.tool_list.{name}" for name in ("PATIENCE", "LONG_PATIENCE")],
    "first_try": ["proxy._relay.outcome.retries.SHORTEST_WAIT_SECONDS"],
    "shadow_turn": ["proxy._relay.outcome.turns.SHADOW_WAIT_SECONDS"],
    "stuck_turn": [
        "proxy._relay.outcome.turns.STUCK_SECONDS",
        "proxy._runtime.shared.resource_locks.STUCK_SECONDS",
    ],
    "learning": [
        "proxy._relay.outcome.watches.WAIT_SECONDS",
        "proxy.learning._checking.SECOND_OPINION_SECONDS",
        "proxy.learning._searching.SEARCH_SECONDS",
        "proxy.learning._server.READ_SECONDS",
    ],
    "learning_overlap": ["proxy._relay.outcome.watches.OVERLAP_SECONDS"],
    "file_lock": ["proxy.pins._files.LOCK_SECONDS", "proxy.learning._store.LOCK_SECONDS"],
    "disk": ["proxy._runtime.outbox.DISK_PATIENCE", "proxy._runtime.worker.STALL_SECONDS"],
    "records": ["proxy._runtime.engine.CLOSING_SECONDS", "proxy._runtime.stdio.RECORD_PATIENCE"],
    "closing": [
        "proxy._runtime.log.CLOSE_SECONDS",
        "proxy._runtime.stdio.READ_PATIENCE",
        "proxy._runtime.stdio.FLUSH_PATIENCE",
        "proxy._transports.http.connection.GOODBYE_SECONDS",
    ],
    "last_export": ["proxy._runtime.telemetry.EXIT_PATIENCE"],
}

_changed = []  # (module, name, what it shipped with, what it was set to)


def stretched(**seconds):
    """A value for VARIABLE that stretches every timer but those given here."""
    assert seconds.keys() <= TIMERS.keys(), f"the timers are {list(TIMERS)}"
    chosen = dict.fromkeys(TIMERS, STRETCHED_SECONDS) | seconds
    return " ".join(f"{timer}={value}" for timer, value in chosen.items())


def apply():
    """Set the timers that the environment names, now or when their modules are imported."""
    for name in _settings().keys() & sys.modules.keys():
        _set_in(sys.modules[name])
    if _OnImport not in sys.meta_path:
        sys.meta_path.insert(0, _OnImport)


def restore():
    """Undo `apply` in this process."""
    if _OnImport in sys.meta_path:
        sys.meta_path.remove(_OnImport)
    while _changed:
        module, name, shipped, value = _changed.pop()
        if getattr(module, name) is value:
            setattr(module, name, shipped)


def _settings():
    by_module = {}
    for setting in os.environ.get(VARIABLE, "").split():
        timer, seconds = setting.split("=")
        for constant in TIMERS[timer]:
            module, name = f"fourgate.{constant}".rsplit(".", 1)
            by_module.setdefault(module, {})[name] = float(seconds)
    return by_module


def _set_in(module):
    for name, seconds in _settings().get(module.__name__, {}).items():
        if shipped := getattr(module, name, None):  # tests/test_support.py names any that is gone
            value = _Overtime(shipped, seconds) if name == "anyio" else seconds
            _changed.append((module, name, shipped, value))
            setattr(module, name, value)


class _OnImport:
    """An import hook that sets a module's timers as soon as the module has run."""

    @staticmethod
    def find_spec(name, path, target=None):
        if not name.startswith("fourgate.") or name not in _settings():
            return None
        if spec := PathFinder.find_spec(name, path):
            run = spec.loader.exec_module
            spec.loader.exec_module = lambda module: (run(module), _set_in(module))
        return spec


class _Overtime:
    """anyio, except that work which runs into its deadline is cancelled some seconds later."""

    def __init__(self, anyio, seconds):
        self._anyio, self._seconds = anyio, seconds

    def __getattr__(self, name):
        return getattr(self._anyio, name)

    def CancelScope(self, *, deadline=float("inf"), **options):
        return self._anyio.CancelScope(deadline=deadline + self._seconds, **options)

    def move_on_after(self, seconds, **options):
        return self._anyio.move_on_after(seconds + self._seconds, **options)
