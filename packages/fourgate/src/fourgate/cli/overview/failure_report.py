"""One call that failed or could not be checked, as text and as JSON."""

import json
from typing import NamedTuple

import click

from fourgate.cli.layout import ago, echo_row, echo_whole
from fourgate.cli.pin_sets import safe_name
from fourgate.core import Json, JsonObject, Reason
from fourgate.core.files import one_line
from fourgate.proxy.monitoring import CallEvidence, Difference, Recheck
from fourgate.report import LoggedCall, explain_reason

COLOURS = {"pass": "green", "fail": "red", "unknown": "yellow"}
NO_VALUES = "none kept. A guard keeps them with --evidence, for seven days."
NO_RECHECK = "this call cannot be checked again from what was kept. Look at the record."
REFUSED = "not read again: the server refused this call, so there is no write to look for."


class Case(NamedTuple):
    """All that is known of one call."""

    call: LoggedCall
    is_new: bool
    evidence: CallEvidence | None
    recheck: Recheck | None = None


def echo_case(case: Case, *, rechecked: bool) -> None:
    call, words = case.call, explain_reason(case.call.status, case.call.reason_code)
    verdict = click.style(call.status.upper(), fg=COLOURS[call.status], bold=True)
    parts = [call.call_id, f"{call.server}/{safe_name(call.tool)}", ago(call.timestamp)]
    click.echo(f"{verdict}  {one_line('  '.join(filter(None, parts)))}{'  (new)' * case.is_new}")
    echo_row("reason", f"{call.reason_code}: {words.meaning}", indent=2)
    if case.evidence:
        _echo_evidence(case.evidence)
    elif call.status != "pass":
        echo_row("values", NO_VALUES, indent=2)
    if not (case.recheck and case.recheck.status == "pass"):
        echo_row("to do", words.advice, indent=2)
    if now := case.recheck:
        meaning = explain_reason(now.status, now.reason_code).meaning
        if now.reason_code == Reason.STATE_BEFORE_UNKNOWN:
            meaning = "It is not seen to be mended. To be sure would take the record as it was."
        state = "mended" if (call.status, now.status) == ("fail", "pass") else now.reason_code
        echo_row("now", f"{now.status.upper()}, {state}: {meaning}", COLOURS[now.status], indent=2)
        _echo_differences(now.differences)
    elif rechecked:
        was_refused = case.evidence and case.evidence.was_refused
        echo_row("now", REFUSED if was_refused else NO_RECHECK, indent=2)
    click.echo()


def _echo_evidence(evidence: CallEvidence) -> None:
    for write in evidence.writes:
        if write.position is not None:
            _echo("item", f"{write.position + 1} of the batch")
        if write.address:
            _echo("record", write.address)
        _echo("sent", *(f"{name} = {_shown(value)}" for name, value in write.sent.items()))
    _echo_differences(evidence.differences)
    found = [f"HTTP {evidence.http_status}"] if evidence.http_status else []
    found += [] if evidence.found is None else [_shown(evidence.found)]
    if found and not evidence.differences:
        _echo("found", " ".join(found))
    if evidence.reply is not None:
        _echo("reply", _shown(evidence.reply))


def _echo_differences(differences: list[Difference]) -> None:
    for each in differences:
        values = f"  expected {_shown(each.expected)}", f"  found    {_shown(each.found)}"
        _echo("differs", each.field or "the whole record", *values)


def _echo(label: str, *lines: str) -> None:
    echo_whole(label, [*lines], indent=2)


def _shown(value: Json) -> str:
    """As JSON, with all the digits that a number was written with."""
    return repr(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)


def case_json(case: Case) -> JsonObject:
    """One item of the document that specs/output.md describes."""
    kept = {"writes", "differences", "http_status", "found", "reply"}
    return case.call._asdict() | {
        "new": case.is_new,
        "evidence": case.evidence and case.evidence.model_dump(include=kept),
        "recheck": case.recheck and case.recheck.model_dump(),
    }
