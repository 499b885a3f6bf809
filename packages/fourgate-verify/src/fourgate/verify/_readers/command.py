"""The `command` read-back: extracted values on a program's stdin, its verdict on stdout."""

import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Literal

import anyio
from anyio.abc import Process
from pydantic import Field

from fourgate.core import ConfigError, Failed, Outcome, Passed, Reason, Unknown
from fourgate.core.files import MIB, dumps_exactly, parse_json
from fourgate.core.readbacks import MAX_DELAY_MS, Attempt, Readback, Trace, Values, VerifierCommand
from fourgate.system import OWN_GROUP, command_line
from fourgate.verify import host

MAX_REPLY = MIB


class CommandReadback(VerifierCommand, Readback):
    """A verifier command, written as a read-back."""

    type: Literal["command"]
    timeout_ms: Annotated[int, Field(ge=1, le=MAX_DELAY_MS)] = MAX_DELAY_MS

    async def read(self, values: Values, attempt: Attempt) -> Outcome:
        overlapped = {"FOURGATE_OVERLAPPED": "1" if attempt.call.overlap else ""}
        return await run_command(self, values, {**attempt.environ, **overlapped})


async def run_command(
    verifier: VerifierCommand, values: Values, environ: Mapping[str, str]
) -> Outcome:
    try:
        process = await anyio.open_process(
            command_line(_with_our_python_flags(verifier.command)),
            stderr=subprocess.DEVNULL,
            cwd=verifier.cwd,
            env=environ,
            **OWN_GROUP,
        )
    except (OSError, ValueError):
        return Unknown(Reason.VERIFIER_ERROR)
    tree = host.ProcessTree(process.pid, as_job=True)
    try:
        reply = await _exchange(process, dumps_exactly(dict(values)).encode())
        if len(reply) > MAX_REPLY:
            return Unknown(Reason.VERIFIER_MALFORMED)
        return _verdict(reply) if await process.wait() == 0 else Unknown(Reason.VERIFIER_ERROR)
    finally:
        if process.returncode is None:
            tree.survey()
        tree.stop(force=True)
        with anyio.move_on_after(0.05, shield=True):
            await process.aclose()


async def _exchange(process: Process, request: bytes) -> bytes:
    assert process.stdout is not None
    reply = bytearray()
    async with anyio.create_task_group() as group:
        group.start_soon(_feed, process, request)
        async for chunk in process.stdout:
            reply += chunk
            if len(reply) > MAX_REPLY:
                break
        group.cancel_scope.cancel()
    return bytes(reply)


async def _feed(process: Process, request: bytes) -> None:
    assert process.stdin is not None
    # A verifier may answer without reading its input.
    with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError, OSError):
        await process.stdin.send(request)
        await process.stdin.aclose()


def _verdict(reply: bytes) -> Outcome:
    try:
        answer = parse_json(reply, "reply")
    except ConfigError:
        answer = None
    match answer:
        case {"status": "pass"}:
            return Passed(trace=Trace(body=answer.get("evidence")))
        case {"status": "fail", "reason_code": str(reason)}:
            named = answer.get("mismatched_fields")
            fields = tuple(map(str, named)) if isinstance(named, list) else ()
            return Failed(
                reason, mismatched_fields=fields, trace=Trace(body=answer.get("evidence"))
            )
        case {"status": "unknown"}:
            # Only Fourgate's own codes reach the log: a program's free text might hold a value.
            known = [each for each in Reason if each.is_doubt and each == answer.get("reason_code")]
            return Unknown(known[0] if known else Reason.VERIFIER_UNSURE)
    return Unknown(Reason.VERIFIER_MALFORMED)


def _with_our_python_flags(command: list[str]) -> list[str]:
    """A wired guard runs with -E, since a PYTHONPATH around it is the server's and not ours."""
    if command[0] == "{python}" and sys.flags.ignore_environment:
        return [command[0], "-E", *command[1:]]
    return command
