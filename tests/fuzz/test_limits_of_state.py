"""Huge or deep input costs a parser little, in a process with capped memory and CPU time."""

import subprocess
import sys
from textwrap import dedent

import pytest

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS"),
]

START = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
import os
from contextlib import suppress
from pathlib import Path
from fourgate.core import FourgateError
here = Path.cwd()

def too_much(path, size=2**31):
    "The file is by turns nested too deeply, and as long as `size`."
    path.parent.mkdir(exist_ok=True)
    yield path.write_bytes(b'{"a":' * 200_000)
    yield os.truncate(path, size)
    path.unlink()
"""
TRIALS = {
    "identity": """
        from fourgate.proxy.pins import pin_key
        long = 2**17  # the longest word that Linux passes to a program
        words = ["a" * long, "1" * long, "@" * long, "a." * long, ":" * long + "/", "a/" * 2000]
        words += ["http://" + "@" * long, "git+ssh://" + "a" * long, "/node_modules" * 300]
        for word in words:
            for launcher in ([], ["npx"], ["uvx"], ["node"], ["docker", "run"], ["sh", "-c"]):
                assert len(pin_key(None, [*launcher, word])) < 100
        for words in (["env", "--"], ["sh", "-c"], ["uv", "run"], ["npx"], ["A=b"]):
            assert pin_key(None, [*words * 2000, "server"])
    """,
    "pins": """
        from fourgate.core.drift import Posture
        from fourgate.proxy.pins import PinStore, Warden
        store, tools = PinStore(here), [{"name": "t"}]
        for name in (".review/s.ledger.jsonl", ".review/s.json", "s.pins.json"):
            Warden(store, "s", Posture.GUARD).judge(tools, complete=True)
            for _ in too_much(here / name):
                judged = Warden(store, "s", Posture.GUARD).judge([{"name": "u"}], complete=True)
                assert judged.tools["u"].held and "MemoryError" not in str(judged.fault)
                with suppress(FourgateError):
                    list(store.ledger("s"))
    """,
    "learned files and evidence": """
        from fourgate.proxy.learning import LearnedStore
        from fourgate.proxy.monitoring import EvidenceStore
        for _ in too_much(here / "s.learned.json"):
            with suppress(FourgateError):
                assert not LearnedStore("s", here).read()
        for _ in too_much(here / "evidence/a.fail.json"):
            assert EvidenceStore(here).calls() == []
    """,
    "sign-in": """
        import asyncio
        from fourgate.proxy._transports.http.failures import bearer_challenge
        from fourgate.proxy._transports.http.signin import store, web
        for _ in too_much(here / "grant.json"):
            assert asyncio.run(store.Store(here / "grant.json").load()) is None
        assert web._json_object(b'{"a":' * 200_000) == {}
        for piece in ("a", " ", 'a="', "a =", '"\\\\', "a ,"):  # a header has at most 64 KiB
            assert bearer_challenge("Bearer " + piece * (2**16 // len(piece)))
    """,
    "tickets and notes": """
        from fourgate._early_start import EarlyStart, notes
        from fourgate.proxy._runtime.shared import presence, recent_writes, tickets
        from fourgate.system import state_dir
        guard = presence.Presence(here)
        for owner in too_much(here / "turns/000000000000001-a.json"):
            assert tickets.Tickets(here, guard).first_ahead_of(owner, {("a",)}) is None
            (here / "turns/000000000000001-a.json").touch()
        writes = recent_writes.RecentWrites(here, guard, "s")
        for _ in too_much(Path(writes._path("t", {}))):
            assert writes.recall("t", {}) is None
        start = EarlyStart(["guard", "--", "no-such-server"])
        for _ in too_much(Path(notes.path_for(start._arguments, str(state_dir())))):
            start.start_if_known_to_be_valid()
    """,
}


@pytest.mark.parametrize("name", TRIALS)
def test_a_parser_stays_within_a_gibibyte_and_twenty_cpu_seconds(tmp_path, name):
    command = [sys.executable, "-c", START + dedent(TRIALS[name])]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[-1500:]
