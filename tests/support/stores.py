"""A published server with its pack's checks around each call, which a test can swallow."""

import json
import os
import socket
import subprocess
from collections import Counter
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module

from anyio.from_thread import start_blocking_portal

from fourgate.verify import CallContext, Verifier, load_pack
from support.readbacks import verdict
from support.rig import eventually

PASS = "pass postcondition_satisfied"
TEXTS = [
    "",
    " pad ",
    "é 日本語 🎉",
    "a\r\nb\n",
    "$& \\1 {x} <'\"/>",
    "Error: none",
    "007",
    "x" * 70_000,
]


def arguments_of(pack):
    """The arguments that the pack's code takes, by tool."""

    def names(field_name, field):
        alias = field.validation_alias or field_name
        return getattr(alias, "choices", [alias])

    writes = import_module(f"fourgate.verify._packs.{pack}.writes").WRITES
    return {
        tool: [name for field in write.model_fields.items() for name in names(*field)]
        for tool, write in writes.items()
    }


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def backend(command, port, folder):
    """Runs a database server, from the moment that it listens on `port`."""

    def listens():
        assert process.poll() is None, f"{command[0]} exited with {process.returncode}"
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    with subprocess.Popen([*map(str, command)], cwd=folder, stdout=subprocess.DEVNULL) as process:
        try:
            eventually(listens)
            yield
        finally:
            process.kill()


class Server:
    """The least client that will do: it sends numbers digit for digit."""

    def __init__(self, process):
        self._process = process
        client = {"name": "test", "version": "1"}
        self.request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        self._send(method="notifications/initialized")
        self.tools = self.request("tools/list")["result"]["tools"]

    def request(self, method, **params):
        self._send(id=1, method=method, params=params)
        return self._next_response()

    def call(self, tool, arguments):
        return self.request("tools/call", name=tool, arguments=arguments)

    def call_at_once(self, tool, calls):
        for number, arguments in enumerate(calls):
            self._send(
                id=number, method="tools/call", params={"name": tool, "arguments": arguments}
            )
        return [self._next_response() for _ in calls]

    def _next_response(self):
        messages = map(json.loads, self._process.stdout)
        return next(message for message in messages if "method" not in message)

    def _send(self, **message):
        self._process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self._process.stdin.flush()


@contextmanager
def started(launch, **env):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(launch, env=os.environ | env, **pipes) as process:
        try:
            yield Server(process)
        finally:
            process.kill()


class Checked:
    """Gives the verdict on each call, as "status reason"."""

    def __init__(self, server, contracts, verifier, portal):
        self.server, self.contracts = server, contracts
        self._verifier, self._portal = verifier, portal
        self.replies = {}  # each tool's last one
        self.outcome = None

    def call(self, tool, arguments, *, meanwhile=lambda: None, **context):
        """An honest call. `meanwhile` runs between the reply and the check."""

        def send():
            self.replies[tool] = reply = self.server.call(tool, arguments)
            assert not reply["result"].get("isError"), (tool, arguments, reply)
            meanwhile()
            return reply

        return self.around(tool, arguments, send, **context)

    def swallow(self, tool, arguments, **context):
        """A call that never reaches the server, and is answered as the tool's last one was."""
        return self.around(tool, arguments, lambda: self.replies[tool], **context)

    def around(self, tool, arguments, send, **context):
        contract, run = self.contracts.for_call(tool, arguments), self._portal.call
        before = run(self._verifier.read_before, contract, arguments)
        reply, context = send(), CallContext(before, **context)
        check = partial(self._verifier.check, once=True)  # so that a FAIL waits for no deadline
        self.outcome = run(check, contract, arguments, reply, context)
        return verdict(self.outcome)

    def assert_healthy(self, calls):
        """At least 500 honest calls, of which none is a FAIL and 95% are a PASS."""
        verdicts = Counter()
        for tool, arguments in calls:
            found = self.call(tool, arguments)
            assert not found.startswith("fail"), (tool, arguments, found, self.outcome.trace)
            verdicts[found if found == PASS else f"{tool} {found}"] += 1
        print(dict(verdicts))
        assert verdicts.total() >= 500
        assert verdicts[PASS] >= 0.95 * verdicts.total(), verdicts

    def assert_each_is_caught(self, rehearsal, calls):
        """Each of `calls` is a FAIL when it is swallowed, and then a PASS when it is made."""
        for tool, arguments in rehearsal:
            self.call(tool, arguments)
        tried = set()
        for tool, arguments in calls:
            assert self.swallow(tool, arguments).startswith("fail"), (tool, arguments, self.outcome)
            assert self.call(tool, arguments) == PASS, (tool, self.outcome, self.outcome.trace)
            tried.add(tool)
        return tried


@contextmanager
def checked(pack, launch, server=None, **environ):
    """The checks of `pack` for a server that was started by `launch`."""
    contracts = load_pack(pack, launch, environ)
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Verifier(environ)) as verifier,
    ):
        yield Checked(server, contracts, verifier, portal)
