"""A scan: each contracted write, once, against a test account, and its read-back."""

import asyncio
import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from fourgate.core import ConfigError, FourgateError, Json, JsonObject, Outcome, Reason, Unknown
from fourgate.core.drift import Posture, Risk, by_name
from fourgate.core.files import nearest
from fourgate.core.readbacks import VerifierCommand
from fourgate.core.records import NOT_RUN, TOOL_NOT_DISCOVERED, ScanReport, ScanRow
from fourgate.proxy import (
    Command,
    RemoteError,
    ServerEnded,
    ServerError,
    ServerNotStarted,
    ServerTimeout,
    Session,
    Target,
    connect,
    on_stop_signals,
)
from fourgate.proxy.pins import PinStore, Warden
from fourgate.scan.contracts import Case, load_scan
from fourgate.scan.redaction import for_terminal
from fourgate.scan.rows import Rows
from fourgate.scan.stderr import StderrCapture
from fourgate.verify import CallContext, Verifier


class Scan:
    """One run of a scan contract. Making it checks the contract and `account`, and starts nothing.

    `progress` is given lines that are safe to print.
    """

    def __init__(
        self, path: Path, account: str, progress: Callable[[str], None] = lambda _: None
    ) -> None:
        try:
            self._contract = contract = load_scan(path)
        except ConfigError as error:
            raise ConfigError(for_terminal().text(str(error))) from None
        if account != contract.server.test_account:
            raise ConfigError(
                f"{path}: server.test_account: differs from --confirm-test-account, so nothing "
                "was started. Check that the server writes to a disposable account, then repeat "
                "the label from the file."
            )
        self._target = contract.server.target(path.absolute().parent)
        self._make, self._progress = Rows(contract, path), progress
        self._rows: list[ScanRow] = []
        self._tools: dict[str, list[JsonObject]] = {}
        self._in_flight = self._ending = False

    def run(self) -> ScanReport:
        """A row for every case, even after a stop signal. Raises ServerNotStarted."""
        with StderrCapture(self._target) as server:
            fault = asyncio.run(self._run(server.target))
        if fault:
            for line in [fault, *(f"stderr: {x}" for x in server.last_lines(self._make.redactor))]:
                self._say(line)
        for case in self._contract.cases[len(self._rows) :]:
            self._add(self._make.unanswered(case, NOT_RUN, fault))
        return self._make.report(self._rows)

    def release_drift(self, store: PinStore, label: str | None) -> None:
        """Vouch for the definition of each tool whose cases all passed. Call it after `run`."""
        folder = self._target.cwd if isinstance(self._target, Command) else None
        key, cases = store.key_for(label, self._target.launch, folder), self._contract.cases
        doubted = {c.tool for c, row in zip(cases, self._rows, strict=True) if row.status != "PASS"}
        try:
            for tool in sorted({case.tool for case in cases} - doubted):
                # Of several definitions under one name, nobody can say which one was scanned.
                if len(definitions := self._tools[tool]) == 1:
                    self._release(store, key, definitions[0])
        except FourgateError as error:
            self._say(f"No drift was released: {error}")

    def _release(self, store: PinStore, key: str, definition: JsonObject) -> None:
        store.record_passing_scan(key, definition)
        warden, tool = Warden(store, key, Posture.GUARD, frozen=True), definition["name"]
        ruling = warden.judge([definition], complete=False).tools[tool]
        if not ruling.held and any(kind.risk is Risk.INCONCLUSIVE for kind in ruling.kinds):
            self._say(f"{tool}: released at the guard posture ({', '.join(ruling.kinds)})")

    async def _run(self, target: Target) -> str:
        """What ended the scan early, if anything did."""
        session = asyncio.ensure_future(self._session(target))

        def interrupt() -> None:
            # A second cancellation would cut short the stopping of the server.
            if not self._ending:
                self._ending = True
                session.cancel()

        on_stop_signals(lambda _: interrupt())
        try:
            await session
        except ServerNotStarted as error:
            problem = f"{error} Correct server.command, which runs in the contract's folder."
            raise ServerNotStarted(self._make.redactor.line(problem)) from None
        except RemoteError as error:
            return self._end_early(error.reason, f"The scan ended: {error}")
        except (ServerEnded, ServerTimeout) as error:
            return self._end_early(Reason.NO_RESPONSE, f"The scan ended: {error}")
        except ServerError as error:
            return self._end_early(Reason.RESPONSE_UNREADABLE, f"The scan ended: {error}")
        except asyncio.CancelledError:
            return self._end_early(Reason.GUARD_STOPPED, "The scan was interrupted.")
        return ""

    def _end_early(self, reason: Reason, fault: str) -> str:
        if self._in_flight:
            self._add(self._make.unanswered(self._contract.cases[len(self._rows)], reason, fault))
        return fault

    async def _session(self, target: Target) -> None:
        contract = self._contract
        version = contract.server.protocol_version
        self._say(f"starting {target.summary}")
        async with (
            Verifier() as verifier,
            connect(target, withheld=contract.credentials, handshake_version=version) as session,
        ):
            try:
                self._tools = by_name(await session.list_tools())
                for case in contract.cases:
                    self._add(self._refusal(case) or await self._write(case, session, verifier))
            finally:
                self._ending = True

    def _refusal(self, case: Case) -> ScanRow | None:
        """The row of a write that is not worth sending, because it could not be checked."""
        if case.tool not in self._tools:
            return self._make.unanswered(
                case, TOOL_NOT_DISCOVERED, nearest(case.tool, [*self._tools])
            )
        check = case.outcome_contract.check
        needed = [] if isinstance(check, VerifierCommand) else check.credentials
        if unset := [name for name in needed if not os.environ.get(name, "").strip()]:
            detail = f"The write was not sent. Set {' and '.join(unset)}."
            return self._make.unanswered(case, Reason.CREDENTIAL_MISSING, detail)
        return None

    async def _write(self, case: Case, session: Session, verifier: Verifier) -> ScanRow:
        context = CallContext(call_tool=partial(_read_tool, session))
        before = await verifier.read_before(case.outcome_contract, case.arguments, context)
        self._say(f"{self._position} calling {case.tool}")
        self._in_flight = True
        seconds = self._contract.server.call_timeout_ms / 1000
        response = await session.call_tool(case.tool, case.arguments, seconds)
        request = session.last_request
        outcome = await self._judge(case, response, verifier, replace(context, before=before))
        self._in_flight = False
        return self._make.answered(case, outcome, request, response)

    async def _judge(
        self, case: Case, response: JsonObject, verifier: Verifier, context: CallContext
    ) -> Outcome:
        match response.get("result"):
            case {"resultType": "input_required" | "task"} | {"task": {"taskId": _}}:
                return Unknown(Reason.CALL_UNFINISHED)
        try:
            return await verifier.check(case.outcome_contract, case.arguments, response, context)
        except Exception as error:  # noqa: BLE001 - the writes are made, so the report must come
            self._say(f"internal error: {error!r}")
            return Unknown(Reason.INTERNAL_ERROR)

    @property
    def _position(self) -> str:
        return f"[{len(self._rows) + 1}/{len(self._contract.cases)}]"

    def _add(self, row: ScanRow) -> None:
        self._say(f"{self._position} {row.status} {row.tool}: {row.reason_code} {row.detail or ''}")
        self._rows.append(row)

    def _say(self, line: str) -> None:
        self._progress(self._make.redactor.line(line.rstrip()))


async def _read_tool(session: Session, tool: str, arguments: Json) -> JsonObject:
    try:
        return await session.call_tool(tool, arguments)
    except ServerError:
        return {}  # this check is in doubt, and the next case finds that the server is gone
