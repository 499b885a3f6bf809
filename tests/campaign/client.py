"""The campaign's client: it keeps a window of calls open, and every byte that passes."""

import asyncio
import json
import math
import os
import signal
import time
from contextlib import suppress
from dataclasses import dataclass, field

from campaign.plan import Call
from support.rig import PATIENCE, STATELESS, verdict_in

_DECODER = json.JSONDecoder()
_CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"


def members(line):
    """Each message of a line, with its own bytes."""
    text = line.decode(errors="surrogateescape")
    if not text.startswith("["):
        return [(_DECODER.decode(text), line)]
    found, end = [], 0
    while (start := text.find("{", end)) > 0:
        message, end = _DECODER.raw_decode(text, start)
        found.append((message, text[start:end].encode(errors="surrogateescape")))
    return found


def spelled(**message):
    """In a spelling that no encoder would give back."""
    return b'{"x" :[1.50,"\xc3\xa9\\/"],\t"jsonrpc":"2.0",' + json.dumps(message).encode()[1:]


@dataclass(eq=False, slots=True)
class Attempt:
    """One request for a call, and what the client saw of it."""

    call: Call
    number: int
    earlier: "Attempt | None"  # the one that it repeats
    client: "Client"
    sent_at: float
    data: bytes = b""
    answered_at: float = math.inf
    replies: list = field(default_factory=list)  # each as a message and as bytes
    notice: dict | None = None
    under_way: bool = False  # the server has said that it has done its part, and is holding back
    cancelled: bool = False

    @property
    def id(self):
        return self.number if self.number % 5 else f"id-{self.number}"

    @property
    def notice_kind(self):
        return self.notice["kind"] if self.notice else None

    @property
    def result(self):
        return self.replies[0][0].get("result", {}) if self.replies else None


class Client(asyncio.SubprocessProtocol):
    """One session with one guard. It cancels, retries and lists tools again, as agents do."""

    def __init__(self, name, plan, numbers, person):
        self.name, self._plan, self._numbers, self._person = name, plan, numbers, person
        self._capabilities = {"elicitation": {}} if plan.scenario == "approvals" else {}
        self.attempts, self.open = {}, set()  # by id
        self.said = set()  # the bytes of each message that is not a call
        self.heard = []  # each message that answers no call, with its bytes and its time
        self.stderr, self.signals = bytearray(), []
        self.is_orderly = True  # whether it is owed every reply
        self.stalled = self.output_ended = self.exited = self.closed = self._listing = False
        self._rest, self._outbox, self._changed = b"", [], asyncio.Event()

    # What the client does

    def ask(self, method, **params):
        self.open.add(request_id := f"{method} {next(self._numbers)}")
        self.say(id=request_id, method=method, params=self._in_era(params))
        return request_id

    def say(self, **message):
        self.said.add(data := spelled(**message))
        self.send(data)

    async def greet(self):
        if self._plan.stateless:
            self.ask("server/discover")
        else:
            self.ask("initialize", protocolVersion="2025-11-25", capabilities=self._capabilities)
            await self.until(lambda: not self.open)
            self.say(method="notifications/initialized")
        self.ask("tools/list")
        assert await self.until(lambda: not self.open), f"the guard did not start: {self.stderr}"

    def attempt(self, call, earlier=None, **params):
        """A new request, for the caller to send at once."""
        attempt = Attempt(call, next(self._numbers), earlier, self, time.monotonic())
        orders = {"fate": call.fate, "delay": call.delay}
        if call.cancel not in (None, "at once") and not earlier:
            orders["hold"] = call.cancel
        params |= {"name": call.tool, "arguments": call.arguments, "orders": orders}
        attempt.data = spelled(id=attempt.id, method="tools/call", params=self._in_era(params))
        self.attempts[attempt.id] = attempt
        self.open.add(attempt.id)
        return attempt

    def repeat(self, attempt, **params):
        if not self._input.is_closing():
            self.send(self.attempt(attempt.call, attempt, **params).data)

    def cancel(self, attempt):
        self.open.discard(attempt.id)
        attempt.cancelled = True
        self.say(method="notifications/cancelled", params={"requestId": attempt.id})
        if attempt.call.retried:
            self.repeat(attempt)

    def send(self, *messages, end=b"\n"):
        if not self._outbox:
            asyncio.get_running_loop().call_soon(self._flush)
        line = messages[0] if len(messages) == 1 else b"[" + b" ,".join(messages) + b" ]"
        self._outbox.append(line + end)

    def end_input(self):
        self._flush()
        self._input.close()

    def signal(self, number):
        self._flush()
        if not self.exited:
            self.signals.append(number)
            with suppress(ProcessLookupError):
                os.killpg(self.pid, number)

    async def until(self, done, patience=None):
        """Whether `done` came true. With no `patience`, a long silence counts as a hang."""
        while not done():
            if patience is None and (self.output_ended or self.stalled):
                return False
            self._changed.clear()
            try:
                async with asyncio.timeout(patience or PATIENCE):
                    await self._changed.wait()
            except TimeoutError:
                self.stalled |= patience is None
                return False
        return True

    async def see_off(self, grace):
        """End the session as real clients do: close the input, then SIGTERM, then SIGKILL."""
        self.end_input()
        for number in (signal.SIGTERM, signal.SIGKILL):
            if not await self.until(lambda: self.exited, grace or PATIENCE):
                self.stalled |= grace is None
                self.signal(number)
        await self.until(lambda: self.exited, PATIENCE)

    def _in_era(self, params):
        meta = {"_meta": STATELESS | {_CAPABILITIES: self._capabilities}}
        return params | meta if self._plan.stateless else params

    def _flush(self):
        data, chance = b"".join(self._outbox), self._plan.chance
        self._outbox.clear()
        cut = chance.randrange(len(data)) if data and chance.random() < 0.1 else 0
        for piece in (data[:cut], data[cut:]):
            if piece and not self._input.is_closing():
                self._input.write(piece)

    # What the client hears

    def _take(self, message, data):
        now, method = time.monotonic(), message.get("method")
        if not method:
            self.open.discard(message.get("id"))
            if attempt := self.attempts.get(message.get("id")):
                attempt.replies.append((message, data))
                attempt.answered_at = now
                self._answered(attempt, message.get("result", {}))
                return
            self._listing &= not str(message.get("id")).startswith("tools/list")
        self.heard.append((message, data, now))
        if method == "notifications/progress" and message["params"]["progress"] == 0:
            attempt = self.attempts[message["params"]["progressToken"]]
            attempt.under_way = True
            if attempt.call.cancel != "abandoned":
                self.cancel(attempt)
        elif method == "notifications/tools/list_changed":
            if not (self._listing or self._input.is_closing()):
                self._listing = bool(self.ask("tools/list"))
        elif method == "elicitation/create" and not self._input.is_closing():
            self.say(id=message["id"], result=self._person.answer(message["params"]))

    def _answered(self, attempt, result):
        if (questions := result.get("inputRequests")) and not self._input.is_closing():
            answers = {key: self._person.answer(each["params"]) for key, each in questions.items()}
            self.repeat(attempt, requestState=result["requestState"], inputResponses=answers)
        elif result.get("isError"):
            attempt.notice = verdict_in(result)
            if attempt.notice_kind == "contract_drift":
                self._person.hears_of_a_hold(attempt.call.tool)
            elif attempt.call.retried and self._is_worth_repeating(attempt):
                self.repeat(attempt)

    @staticmethod
    def _is_worth_repeating(attempt):
        if attempt.earlier:
            return attempt.notice_kind == "possible_duplicate" and not attempt.earlier.earlier
        return attempt.call.fate.startswith("error") and not attempt.cancelled

    # asyncio's side

    def connection_made(self, transport):
        self.transport, self.pid = transport, transport.get_pid()
        self._input, self.output = map(transport.get_pipe_transport, (0, 1))

    def pipe_data_received(self, fd, data):
        if fd == 2:
            self.stderr += data
            return
        *lines, self._rest = (self._rest + data).split(b"\n")
        for line in lines:
            for member in members(line):
                self._take(*member)
        self._changed.set()

    def pipe_connection_lost(self, fd, exc):
        self.output_ended |= fd == 1
        self._changed.set()

    def process_exited(self):
        self.exited = True
        self._changed.set()

    def connection_lost(self, exc):
        self.closed = True
        self._changed.set()
