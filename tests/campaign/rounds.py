"""One round: its guards from their start to their end, and what was left afterwards."""

import asyncio
import json
import math
import os
import resource
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path

from campaign import tools
from campaign.client import Client, spelled
from campaign.hosted import HostedServer
from campaign.person import Person
from campaign.plan import PRIVATE, REWORDED
from campaign.records_api import RecordsApi
from fourgate.core.drift import Posture
from fourgate.proxy.pins import PinStore, Warden
from support.oauth import BROWSER
from support.rig import PATIENCE, Rig

HERE = Path(__file__).parent
TOKEN = "campaign-read-token"


class Round:
    """Plays a plan in a folder of its own. `bugs` are those of `bugs.py` to plant in its guards."""

    def __init__(self, plan, folder, bugs=()):
        self.plan, self.folder, self.rig = plan, folder, Rig(folder)
        self._env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "PYTHONPATH": str(HERE.parent),
            "FOURGATE_STATE_DIR": str(folder / "state"),
            "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring",
            "BROWSER": BROWSER,
            # Only a contract makes it a read credential, which the server must not get.
            "CAMPAIGN_TOKEN": "" if plan.scenario == "learning" else TOKEN,
            # A full disk would leave a cut .pyc file behind, which breaks every later run.
            "PYTHONDONTWRITEBYTECODE": "1" if "disk fills" in plan.upsets else "",
            "CAMPAIGN_BUGS": " ".join(bugs),
        }
        self._numbers, self._grace = count(1), 0.3 if plan.is_brief else 2
        self.person, self.clients, self.hosted = Person(plan, self.rig.pins, self._env), [], None
        # For each reworded tool: when the server was told to, and the id of that request.
        self.rewordings = {t: (-math.inf, None) for t in REWORDED if t not in plan.reworded_later}
        self.happened, self.damaged_pins_overwritten = [], False

    def lines(self, name):
        """The whole lines of one of the server's files."""
        file = self.folder / name
        return file.read_bytes().split(b"\n")[:-1] if file.exists() else []

    def warden(self):
        return Warden(PinStore(self.rig.pins), "s", Posture.GUARD)

    def play(self):
        self.warden().judge(tools.pinned(), complete=True)
        for index in range(len(self.plan.shares)):
            self._write_script(self.folder, f"s{index}", self.plan.stubborn if index == 0 else None)
        with ExitStack() as stack:
            if self.plan.scenario == "sign-in":
                self.hosted = stack.enter_context(HostedServer(self.folder))
            asyncio.run(self._play())

    def with_no_guard(self, lines):
        """Send these lines straight to a fresh server. Returns its folder and its output."""
        self._write_script(folder := self.folder / "no-guard", "s0", None)
        done = subprocess.run(
            _server(folder, "s0"), input=b"\n".join([*lines, b""]), capture_output=True, check=True
        )
        return folder, done.stdout.splitlines()

    def _write_script(self, folder, name, stubborn):
        (folder / "store").mkdir(parents=True, exist_ok=True)
        for call in self.plan.calls:
            if call.tool == "write_edit":
                (folder / "store" / call.key).write_text('{"value": "as it was"}')
        script = {"tools": tools.served(self.plan.reworded_later), "stubborn": stubborn}
        (folder / f"{name}.json").write_text(json.dumps(script))

    async def _play(self):
        async with RecordsApi(self.folder / "store") as self.api:
            try:
                await self._play_sessions()
            finally:
                for client in self.clients:
                    client.signal(signal.SIGKILL)
                await self._clear_up()
                for client in self.clients:
                    await client.until(lambda client=client: client.closed, PATIENCE)
                    client.transport.close()

    async def _play_sessions(self):
        shares = self.plan.shares
        if self.plan.scenario == "restart":
            await self._session(first := await self._start(), shares[0])
            second = await self._start()
            for request_id, attempt in first.attempts.items():
                if request_id in first.open and not attempt.earlier:
                    second.repeat(attempt)
            await self._session(second, shares[1])
        else:
            clients = [await self._start() for _ in shares]
            await asyncio.gather(*map(self._session, clients, shares))
        if self.person.command:
            await self.person.command

    async def _start(self):
        plan, rig, name = self.plan, self.rig, f"s{len(self.clients)}"
        flags = ["--server", "s", "--log", rig.log, "--pins", rig.pins, "--mode", plan.mode]
        flags += ["--posture", plan.posture, *(["--evidence"] if plan.evidence else [])]
        verifier = ["sh", str(HERE / "verifier.sh"), str(self.folder)]
        if plan.scenario == "learning":
            flags += ["--learn"]
        else:
            flags += rig.protect(**tools.contracts(self.api.url, self.folder / "store", verifier))
        if self.hosted:
            flags += ["--url", self.hosted.url, "--header", "Campaign-Guard=CAMPAIGN_GUARD"]
        else:
            flags += ["--", *_server(self.folder, name)]
        client = Client(name, plan, self._numbers, self.person)
        await asyncio.get_running_loop().subprocess_exec(
            lambda: client,
            *(sys.executable, "-m", "campaign.guard", "guard", *flags),
            env=self._env | {"CAMPAIGN_GUARD": name},
            process_group=0,
        )
        self.clients.append(client)
        await client.greet()
        return client

    async def _session(self, client, calls):
        is_first = client is self.clients[0]
        async with asyncio.TaskGroup() as events:
            await self._make_calls(client, calls, events if is_first else None)
        ending = self.plan.ending if is_first else "end of input"
        self.happened.append(f"ending: {ending}")
        await self._end(client, ending)
        await client.see_off(self._grace if is_first and self.plan.stubborn else None)

    async def _make_calls(self, client, calls, events):
        plan, batch = self.plan, []
        for position, call in enumerate(calls):
            if events and position in plan.events:
                events.create_task(self._cause(plan.events[position], client))
            is_full = len(client.open) >= plan.window and call.cancel != "abandoned"
            if batch and (call.cancel or is_full or plan.chance.random() > 0.3):
                client.send(*batch)
                batch.clear()
            if is_full and not await client.until(lambda: len(client.open) < plan.window):
                return
            attempt = client.attempt(call)
            if plan.may_batch and not call.cancel and (batch or plan.chance.random() < 0.05):
                batch.append(attempt.data)
                continue
            client.send(attempt.data)
            if call.cancel == "at once":
                client.cancel(attempt)
        if batch:
            client.send(*batch)
        # A hold ends only when the client cancels, which it cannot do once the session is ending.
        holding = [a for a in client.attempts.values() if a.call.cancel and a.id in client.open]
        await client.until(lambda: all(a.under_way or a.replies for a in holding))

    async def _cause(self, event, client):
        pause = 0.1 if self.plan.is_brief else self.plan.chance.choice([0.2, 0.7, 2.2])
        if event in self.plan.upsets:
            self.happened.append(f"upset: {event}")
        match event.split():
            case ["reword", tool]:
                asked = client.ask("reword", tool=tool, sentence=tools.sentence_of(tool))
                self.rewordings[tool] = time.monotonic(), asked
            case ["grow"]:
                client.ask("grow", sentence=tools.sentence_of("growing"))
            case ["approve", *_]:
                self.person.approve_what_was_learned()
            case ["client", "stops", "reading"]:
                client.output.pause_reading()
                client.ask("flood")
                await asyncio.sleep(pause)
                client.output.resume_reading()
            case ["disk", "fills"]:
                # Above the size of the verifiers' list of pids, since they inherit the limit.
                size = max(self.rig.log.stat().st_size + 300, 4096)
                resource.prlimit(client.pid, resource.RLIMIT_FSIZE, (size, size))
            case ["pins", "damaged"]:
                whole = (file := self.rig.pins / "s.pins.json").read_bytes()
                file.write_bytes(whole[:100])
                await asyncio.sleep(pause)
                self.damaged_pins_overwritten = file.read_bytes() != whole[:100]
                file.write_bytes(whole)
            case [side, "SIGSTOP"]:
                pid = client.pid if side == "guard" else self._server_of(client)
                os.kill(pid, signal.SIGSTOP)
                await asyncio.sleep(pause)
                os.kill(pid, signal.SIGCONT)

    async def _end(self, client, ending):
        client.is_orderly = ending in ("end of input", "client cuts a frame")
        match ending.split():
            case ["guard", name]:
                client.signal(signal.Signals[name])
            case ["guard", "SIGKILL", *_]:
                await self._kill_in_a_pin_write(client)
            case ["server", name]:
                os.kill(self._server_of(client), signal.Signals[name])
            case ["server", "cuts", *_]:
                client.ask("cut", value=PRIVATE)
            case ["client", "cuts", *_]:
                client.send(spelled(method="ping", params={"value": PRIVATE})[:-2], end=b"")
            case ["client", "hangs", "up"]:
                client.output.close()
                client.ask("ping")
        if client.is_orderly:
            client.end_input()
            abandoned = {i for i, a in client.attempts.items() if a.under_way}
            await client.until(lambda: client.open <= abandoned)

    async def _kill_in_a_pin_write(self, client):
        draft = self.rig.pins / ".s.pins.json.tmp"

        def kill_on_sight():
            deadline = time.monotonic() + 0.1
            while not (seen := draft.exists()) and time.monotonic() < deadline:
                time.sleep(0.00005)
            if seen:
                os.kill(client.pid, signal.SIGKILL)
            return seen

        for _ in range(3 if self.plan.is_brief else 20):
            client.ask("grow", sentence=tools.sentence_of("growing"))
            if await asyncio.to_thread(kill_on_sight):
                break
        client.signal(signal.SIGKILL)
        client.signals.append(signal.SIGKILL)
        await client.until(lambda: client.exited, PATIENCE)
        self.happened += ["pin writes cut off"] if draft.exists() else []

    def _server_of(self, client):
        return int(self.lines(f"{client.name}.pid")[0])

    async def _clear_up(self):
        deadline = time.monotonic() + PATIENCE
        self.orphans = [*map(int, self.lines("pids"))]
        while (left := [*filter(self._is_running, self.orphans)]) and time.monotonic() < deadline:
            await asyncio.sleep(0.05)
        self.orphans, detached = left, [*map(int, self.lines("detached"))]
        self.detached_job_ended = not all(map(self._is_running, detached))
        for pid in filter(self._is_running, left + detached):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def _is_running(self, pid):
        """A pid may have been given to another process, so ours are known by their folder."""
        with suppress(OSError):
            return Path(f"/proc/{pid}/cwd").readlink() == self.folder.resolve()
        return False


def _server(folder, name):
    return [sys.executable, "-I", "-S", HERE / "server.py", folder, name]
