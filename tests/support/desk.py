"""The relay on a desk: the test plays the client, the server, the verifier and the clock."""

import json

from fourgate.core import Contracts
from fourgate.core.files import validate_document
from fourgate.core.records import OutcomeRecord
from fourgate.proxy import Settings
from fourgate.proxy._relay import actions
from fourgate.proxy._relay.relay import Relay
from fourgate.proxy.pins import PinStore, Warden
from fourgate.verify import resources_of
from support import timers
from support.rig import contract, tool

# Most tests send one call many times, which must not be taken for retries.
REPEATABLE = tool(annotations={"idempotentHint": True})


def request(request_id, method, **params):
    return {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}


def call(request_id, name="create", arguments=None, **params):
    return request(
        request_id, "tools/call", name=name, arguments=arguments or {"title": "A"}, **params
    )


def reply(request_id, result):
    return {"jsonrpc": "2.0", "id": request_id, "result": result}


def success(request_id, **fields):
    return reply(request_id, {"content": [], "structuredContent": {"id": "1"}, **fields})


def cancel(request_id):
    return {"method": "notifications/cancelled", "params": {"requestId": request_id}}


def _frame(message):
    return message if isinstance(message, bytes) else json.dumps(message).encode() + b"\n"


def _messages(frames):
    return [json.loads(frame.decode(errors="replace")) for frame in frames]


class Desk:
    def __init__(self, folder, mode="enforce", **contract_keys):
        timers.restore()  # the test moves this clock itself
        tools = {"create": contract("https://api.example.com") | contract_keys}
        contracts = validate_document({"contract_version": 1, "tools": tools}, Contracts, "test")
        settings = Settings(contracts=contracts, mode=mode)
        self.now = 0.0
        self.warden = Warden(PinStore(folder), "s", settings.posture)
        self.relay = Relay(settings, self.warden.review_command, lambda: self.now)
        self.slow = ()  # the kinds of action that wait in `delayed`, and are not done at once
        self.delayed = []
        self.remembered = {}  # what the state folder would hold of writes
        self.locked = set()
        self._timers = []
        self._forget()

    def _forget(self):
        self.to_client, self.to_server, self.records, self.warnings = [], [], [], []
        self.checks = []

    def listed(self, **result):
        """Past the gate's first listing, with nothing on record."""
        self.client(call("first", "read"))
        self.list_tools(**result)
        self.server(reply("first", {}))
        self._forget()
        return self

    @property
    def heard(self):
        return _messages(self.to_client)

    @property
    def sent(self):
        return _messages(self.to_server)

    @property
    def reasons(self):
        return [r.reason_code for r in self.records if isinstance(r, OutcomeRecord)]

    def client(self, *messages):
        for message in messages:
            self._perform(self.relay.from_client(_frame(message)))

    def server(self, *messages):
        for message in messages:
            self._perform(self.relay.from_server(_frame(message)))

    def list_tools(self, tools=None, **result):
        """Answer the gate's latest tools/list."""
        *_, asked = (
            m for m in self.sent if isinstance(m, dict) and m.get("method") == "tools/list"
        )
        tools = [REPEATABLE, tool("read")] if tools is None else tools
        self.server(reply(asked["id"], {"tools": tools, **result}))

    def verdict(self, outcome, index=0):
        self._perform(self.relay.resume(self.checks.pop(index).then, outcome))

    def wait(self, seconds):
        end = self.now + seconds
        while due := [timer for timer in self._timers if timer[0] <= end]:
            timer = min(due, key=lambda each: each[0])
            self._timers.remove(timer)
            self.now = timer[0]
            self._perform(self.relay.resume(timer[1]))
        self.now = end

    def end(self):
        self._perform(self.relay.server_ended())

    def catch_up(self):
        """Do the slow actions, and from now on do all at once."""
        self.slow = ()
        self._perform([])

    def _perform(self, todo):
        self._take(todo)
        while quick := next((a for a in self.delayed if not isinstance(a, self.slow)), None):
            self.delayed = [each for each in self.delayed if each is not quick]
            self._take(self._carry_out(quick))

    def _take(self, todo):
        for action in todo:
            match action:
                case actions.ToClient(frame):
                    self.to_client.append(frame)
                case actions.ToServer(frame):
                    self.to_server.append(frame)
                case actions.Log(record):
                    self.records.append(record)
                case actions.Warn(text):
                    self.warnings.append(text)
                case actions.Wake(seconds, then):
                    self._timers.append((self.now + seconds, then))
                case actions.ReadBefore() | actions.Verify():
                    self.checks.append(action)
                case _:
                    self.delayed.append(action)

    def _carry_out(self, action):
        result = None
        match action:
            case actions.UsePins(work):
                result = work(self.warden)
            case actions.Locate(contract, arguments, roots, response):
                result = resources_of(contract, arguments, roots, response)
            case actions.LockResources(owner):
                self.locked.add(owner)
                result = False
            case actions.UnlockResources(owner):
                self.locked.discard(owner)
            case actions.RememberWrite(name, arguments, status):
                self.remembered[name, repr(arguments)] = status
            case actions.RecallWrite(name, arguments):
                status = self.remembered.get((name, repr(arguments)))
                result = None if status is actions.WriteStatus.UNDER_WAY else status
                self.remembered[name, repr(arguments)] = result or actions.WriteStatus.UNDER_WAY
        then = getattr(action, "then", None)
        return self.relay.resume(then, result) if then else []
