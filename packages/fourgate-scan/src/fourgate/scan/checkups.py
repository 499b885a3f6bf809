"""Doctor's checks of one contract: its read-back, and its selectors against the tool's schemas."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from fourgate.core import Contract, JsonObject, Reason
from fourgate.core.files import nearest
from fourgate.core.readbacks import Readback, RecordReadback, Selector, VerifierCommand, split_path
from fourgate.scan.findings import Note
from fourgate.scan.schemas import required, undeclared
from fourgate.system import launchable

_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".sh", ".ps1")
_STRUCTURED = "result.structuredContent"


def check_readback(contract: Contract) -> Iterator[Note]:
    check = contract.check
    if isinstance(check, VerifierCommand):
        yield from _command(check)
        return
    yield Note("OK", f"the {check.type} read-back is valid")
    yield from _places(check)
    if isinstance(check, RecordReadback):
        yield from _timing(contract, check)
        yield from _failure_reasons(contract, check)
        yield from _comparisons(contract, check)


def _places(check: Readback) -> Iterator[Note]:
    if check.evidence == "same_server":
        yield Note("INFO", "it reads through the same server, which is weaker evidence")
    for path in check.local_paths:
        if not os.access(path, os.F_OK):
            yield Note("INFO", f"{path} does not exist yet")
        elif not os.access(path, os.R_OK):
            yield Note("FAIL", f"{path} cannot be read", "Give Fourgate's user read access.")


def _command(verifier: VerifierCommand) -> Iterator[Note]:
    program, *words = launchable(verifier.command)
    folder = Path(verifier.cwd or "").absolute()
    mend = f"Correct the verifier's command, or its cwd, which is now {folder}."
    if not shutil.which(program if Path(program).name == program else folder / program):
        yield Note("FAIL", f"the verifier's program {program} is not found", mend)
    for script in [word for word in words if not word.startswith("-")][:1]:
        if script.endswith(_SCRIPTS) and not os.path.isfile(folder / script):  # noqa: PTH113
            yield Note("FAIL", f"the verifier's script {script} is not found", mend)
    yield Note(
        "WARN",
        "a custom verifier: Fourgate cannot tell what it reads or changes",
        "Review it, and try it with fourgate scan.",
    )


def _timing(contract: Contract, check: RecordReadback) -> Iterator[Note]:
    budget = contract.timeout_ms
    if "timeout_ms" in check.model_fields_set and check.timeout_ms > budget:
        message = f"the read-back asks for {check.timeout_ms} ms, but its verifier allows {budget}"
        yield Note("WARN", message, f"Set the read-back's timeout_ms to {budget} or less.")
    if ((check.attempts or 1) - 1) * (check.interval_ms or 0) >= budget:
        message = f"{check.attempts} attempts, {check.interval_ms} ms apart, overrun {budget} ms"
        yield Note("WARN", message, "Lower attempts or interval_ms, or remove both.")


def _comparisons(contract: Contract, check: RecordReadback) -> Iterator[Note]:
    for path, expected in check.expected_fields.items():
        selector = contract.extract.get(expected.field or "")
        if expected.match == "instant" and not expected.zone:
            yield Note("INFO", f'"{path}" has no "zone", so a local time there will be UNKNOWN')
        has_empty_default = selector and selector.has_default and not selector.default
        if has_empty_default and expected.match in ("contains", "excludes"):
            message = f'"{path}" is not compared with its empty default by "{expected.match}"'
            yield Note("WARN", message, 'Use "match": "set" if it must be empty unless sent.')
    if contract.unchanged:
        yield Note("OK", f"a call must leave alone: {', '.join(contract.unchanged)}")
    if not (contract.shows_a_change or contract.read_before):
        message = "with no read before the call, a delete of what was never there will PASS"
        yield Note("INFO", message, 'Take the id from the arguments, and add "before": {}.')


def _failure_reasons(contract: Contract, check: RecordReadback) -> Iterator[Note]:
    possible = [Reason.RECORD_PRESENT if check.expect == "absent" else Reason.FIELD_MISMATCH]
    if check.expect == "present":
        if not (mend := check.key_needed_to_see_absence):
            possible.append(Reason.RECORD_MISSING)
        elif contract.allows(Reason.RECORD_MISSING):
            message = "no status means record_missing, so a lost write will be UNKNOWN, not FAIL"
            yield Note("WARN", message, f"If the read credential sees every record, set {mend}.")
    for reason in possible:
        if not contract.allows(reason):
            message = f"{reason} is not an allowed failure reason, so it will be UNKNOWN"
            yield Note("WARN", message, f'Add "{reason}" to allowed_failure_reasons.')


def check_selectors(contract: Contract, tool: JsonObject) -> Iterator[Note]:
    schema = tool["inputSchema"] if isinstance(tool.get("inputSchema"), dict) else {}
    notes = [(key, _against(schema, path, "input")) for key, path in _argument_paths(contract)]
    for name, selector in contract.extract.items():
        # A selector that takes the arguments or the result whole cannot miss.
        if selector.source == "arguments" and selector.path:
            notes.append((f"extract.{name}", _argument(contract, selector, schema)))
        elif selector.source == "result" and selector.path != "result":
            notes.append((f"extract.{name}", _result(selector, tool)))
    # Two paths of one selector may stop at the same undeclared step.
    for key, note in dict.fromkeys(notes):
        yield Note(note.level, f"{tool['name']}: {key}: {note.message}", note.mend)


def _argument_paths(contract: Contract) -> Iterator[tuple[str, str]]:
    """Each key, other than a plain selector, that holds a path into the arguments."""
    yield from (("when", path) for path in contract.when)
    yield from (("unless", path) for path in contract.unless)
    for name, selector in contract.extract.items():
        if selector.source == "item":
            yield f"extract.{name}", f"{contract.for_each}.*.{selector.path}".strip(".")
        if selector.replace:
            yield from (
                (f"extract.{name}", p) for p in (selector.replace.old, selector.replace.new)
            )


def _argument(contract: Contract, selector: Selector, schema: JsonObject) -> Note:
    note = _against(schema, selector.path, "input")
    first = next(iter(split_path(selector.path)), "")
    # A schema cannot say that an argument is needed for one `method` only.
    may_lack = first and not contract.when and first not in required(schema)
    if note.level == "OK" and may_lack and not selector.may_be_absent:
        message = f'"{first}" is an optional argument, and a call without it will be UNKNOWN'
        return Note("WARN", message, 'Mark the selector "optional": true.')
    return note


def _result(selector: Selector, tool: JsonObject) -> Note:
    path, schema = selector.path, tool.get("outputSchema")
    if not f"{path}.".startswith(f"{_STRUCTURED}.") or not isinstance(schema, dict):
        return Note("INFO", f'no output schema describes "{path}", so only a scan can check it')
    return _against(schema, path[len(_STRUCTURED) + 1 :], "output")


def _against(schema: JsonObject, path: str, side: str) -> Note:
    if not (gap := undeclared(schema, path)):
        return Note("OK", f'the {side} schema declares "{path}"')
    message = f'the {side} schema does not declare "{gap.step}"'
    hint = nearest(gap.step, gap.declared)
    if gap.may_exist:
        mend = f"Confirm the path with fourgate scan. {hint}"
        return Note("WARN", f"{message}, though it leaves room for it", mend.strip())
    return Note("FAIL", message, f"Correct the selector's path. {hint}".strip())
