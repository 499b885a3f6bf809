"""The tests' own machinery, which would otherwise fail without a sound."""

import os
import pkgutil
import sys

import psutil
import pytest

from support import timers
from support.programs import run


@pytest.mark.parametrize("timer", timers.TIMERS)
def test_each_timer_names_constants_that_the_product_has(timer):
    for constant in timers.TIMERS[timer]:
        assert pkgutil.resolve_name(f"fourgate.{constant}")


@pytest.mark.timers(disk=7)
def test_a_mark_sets_a_timer_here_and_in_a_new_python():
    code = "from fourgate.proxy._runtime import outbox; print(outbox.DISK_PATIENCE)"
    assert run(sys.executable, "-c", code) == "7.0\n"
    assert pkgutil.resolve_name("fourgate.proxy._runtime.outbox.DISK_PATIENCE") == 7


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the fork server")
def test_a_forked_guard_is_the_tests_own_child(rig):
    guard = rig.start()
    process = psutil.Process(guard.process.pid)
    assert (process.ppid(), process.cmdline()[2]) == (os.getpid(), "support.fork_server")
    assert guard.close() == 0
