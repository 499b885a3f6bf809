"""One round: a guard from its start to one of its endings, and what was left afterwards."""

import json
import os
import resource
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from campaign.client import Client
from campaign.plan import PRIVATE
from campaign.records_api import RecordsApi
from fourgate.core.drift import Posture
from fourgate.proxy.pins import PinStore, Warden
from support.rig import PATIENCE, Rig, is_gone

HERE = Path(__file__).parent
ORPHAN_PATIENCE = 15


class Round:
    def __init__(self, plan, folder):
        self.plan, self.folder, self.rig = plan, folder, Rig(folder)
        self.hung = self.torn_pin_write = False

    def lines(self, name):
        """The whole lines of one of the server's files."""
        return [line + b"\n" for line in (self.folder / name).read_bytes().split(b"\n")[:-1]]

    def warden(self):
        return Warden(PinStore(self.rig.pins), "s", Posture(self.plan.posture))

    def play(self):
        with RecordsApi(self.folder / "writes") as self.api:
            self.client = Client(self._prepare(), self.plan, {"CAMPAIGN_TOKEN": f"{PRIVATE}-token"})
            try:
                self._greet()
                self._make_calls()
                self._end()
                self.client.guard.wait(PATIENCE)
            except subprocess.TimeoutExpired:
                self.hung = True
            finally:
                self.client.guard.kill()
                self.client.guard.wait()
                self._find_orphans()
                self.client.join()

    def _prepare(self):
        plan, rig = self.plan, self.rig
        self.warden().judge(plan.pinned, complete=True)
        script = {"tools": plan.served, "stubborn": plan.stubborn}
        script |= {"grows": "pin write" in plan.ending, "deaf": plan.ending != "server SIGTERM"}
        (self.folder / "script.json").write_text(json.dumps(script))
        for name in ("heard", "said", "writes", "pids"):
            (self.folder / name).touch()
        verifier = ["sh", str(HERE / "verifier.sh"), str(self.folder)]
        flags = rig.protect(**plan.contracts(self.api.url, verifier))
        server = [sys.executable, "-I", str(HERE / "server.py"), str(self.folder)]
        return rig.command(*flags, "--mode", plan.mode, "--posture", plan.posture, server=server)

    def _greet(self):
        for method in ("server/discover" if self.plan.stateless else "initialize", "tools/list"):
            self.client.ask(method)
            assert self.client.wait_for_room(1), "the guard did not start"
        self._server = int(self.lines("pids")[0])

    def _make_calls(self):
        plan, client, batch = self.plan, self.client, []
        for position, call in enumerate(plan.calls):
            if not batch and not client.wait_for_room(plan.window):
                return
            if position in plan.upsets:
                self._upset(plan.upsets[position])
            if position == len(plan.calls) // 2 and "pin write" in plan.ending:
                threading.Thread(target=self._kill_in_a_pin_write, daemon=True).start()
            params = {"name": call.tool, "arguments": call.arguments}
            batch.append(client.message("tools/call", params, call.id))
            if (
                plan.stateless
                or call.cancelled
                or call is plan.calls[-1]
                or plan.chance.random() > 0.1
            ):
                client.send(*batch)
                batch.clear()
            if call.cancelled:
                client.cancel(call.id)

    def _upset(self, upset):
        guard = self.client.guard.pid
        if upset == "client stops reading":
            self.client.deaf_until = time.monotonic() + 1
            self.client.ask("flood")
        elif upset == "disk fills":
            # Above the size of the verifiers' list of pids, since they inherit the limit.
            size = max(self.rig.log.stat().st_size + 300, 4096)
            with suppress(ProcessLookupError):
                resource.prlimit(guard, resource.RLIMIT_FSIZE, (size, size))
        else:
            victim = guard if upset.startswith("guard") else self._server
            with suppress(ProcessLookupError):
                os.kill(victim, signal.SIGSTOP)
                time.sleep(self.plan.chance.choice([0.2, 2.2]))
                os.kill(victim, signal.SIGCONT)

    def _end(self):
        client = self.client
        match self.plan.ending.split():
            case ["guard", name]:
                os.killpg(client.guard.pid, signal.Signals[name])
            case ["server", name]:
                os.kill(self._server, signal.Signals[name])
            case ["server", "cuts", *_]:
                client.ask("cut", value=PRIVATE)
            case ["client", "cuts", *_]:
                client.write(client.message("ping", {"value": PRIVATE})[:-2])
                client.end_input()
            case ["client", "hangs", "up"]:
                client.hanging_up = True
                client.ask("ping")
                client.end_input()
            case _:
                client.end_input()

    def _kill_in_a_pin_write(self):
        draft, guard = self.rig.pins / ".s.pins.json.tmp", self.client.guard
        while guard.returncode is None and not draft.exists():
            time.sleep(0.0002)
        guard.kill()

    def _find_orphans(self):
        self.torn_pin_write = (self.rig.pins / ".s.pins.json.tmp").exists()
        deadline = time.monotonic() + ORPHAN_PATIENCE
        self.orphans = [*map(int, self.lines("pids"))]
        while self.orphans and time.monotonic() < deadline:
            time.sleep(0.05)
            self.orphans = [pid for pid in self.orphans if not is_gone(pid)]
        for pid in self.orphans:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
