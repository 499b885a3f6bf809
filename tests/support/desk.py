"""The relay on a desk: the test plays the client, the server, the verifier and the clock."""

import json

from fourgate.core import Contracts, OutcomeRecord, validate_document
from fourgate.proxy import Settings
from fourgate.proxy._relay import actions
from fourgate.proxy._relay.relay import Relay
from fourgate.proxy.pins import PinStore, Warden
from support.rig import contract, tool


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


def _frame(message):
    return message if isinstance(message, bytes) else json.dumps(message).encode() + b"\n"


def _messages(frames):
    return [json.loads(frame.decode(errors="replace")) for frame in frames]


class Desk:
    def __init__(self, folder, mode="enforce", **contract_keys):
        tools = {"create": contract("https://api.example.com") | contract_keys}
        contracts = validate_document({"contract_version": 1, "tools": tools}, Contracts, "test")
        settings = Settings(contracts=contracts, mode=mode)
        self.now = 0.0
        warden = Warden(PinStore(folder), "s", settings.posture)
        self.relay = Relay(settings, warden, lambda: self.now)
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
        tools = [tool(), tool("read")] if tools is None else tools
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

    def _perform(self, todo):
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
                case _:
                    self.checks.append(action)
