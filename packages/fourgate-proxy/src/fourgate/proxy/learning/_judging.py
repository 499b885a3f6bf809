"""A learned check's verdict on one call, and what the call teaches the check.

A PASS needs the call's values to stand in the answer, and one of them more often than before.
A FAIL needs an answer that is as it was and lacks them. Since a learned read has blind spots that
nobody has listed, a FAIL is then withheld for every innocent explanation that we know of.
"""

import re

from fourgate.core import Failed, Json, JsonObject, Outcome, Passed, Reason, Unknown
from fourgate.core.files import dumps_exactly
from fourgate.core.readbacks import Mismatch, Trace
from fourgate.proxy.learning._answers import State, json_in
from fourgate.proxy.learning._evidence import MAX_VALUES, RECORD, Evidence, Sighting, stronger
from fourgate.proxy.learning._formats import Check, Role
from fourgate.proxy.learning._omissions import may_be_left_out
from fourgate.proxy.learning._states import records_named
from fourgate.proxy.learning._writes import ANY, STATE, Traits, Value

# An argument that has had this many short values is data, and not a choice among a few.
VARIED = 3
MAX_TRAITS = 60
# Such an id names the call itself, and no record.
_CALL_ID = re.compile("request|idempotency|correlation|trace", re.IGNORECASE)


def judge(check: Check, evidence: Evidence, tool: JsonObject, *, unchanged: bool) -> Outcome:
    """The verdict. `tool` is the read's definition. `unchanged`: its answer is as it was."""
    before, after = evidence.before, evidence.after
    if len(evidence.values) > MAX_VALUES:
        return Unknown(Reason.READBACK_TOO_LARGE)
    refused_before = before is not None and before.state is State.REFUSED
    if after.state is State.REFUSED or (
        refused_before and not _knows(check, RECORD, "was refused")
    ):
        return Unknown(Reason.READBACK_TOOL_FAILED)
    verdict = _addition(check, evidence) if check.adds else _removal(check, evidence)
    if not isinstance(verdict, Failed):
        return verdict
    if doubt := _doubt(check, evidence, tool, verdict, unchanged):
        return Unknown(doubt, verdict.trace, verdict.mismatched_fields)
    return verdict


def taught(check: Check, evidence: Evidence) -> Check:
    """The check, once it knows the arguments and choices of a call that it has seen succeed."""
    roles, familiar = dict(check.roles), dict(check.familiar)
    for path, role in evidence.roles().items():
        roles[path] = stronger(role, roles.get(path, role))
        if role == "added" and check.roles.get(path) == "hidden":
            # The read shows only some values, and not the earlier ones: it may omit a default.
            familiar[path] = [each for each in familiar.get(path, []) if not each.startswith("=")]
    # A value that did not come back may be of a kind that this read cannot show.
    if all(each.is_there for each in _sightings(roles, evidence, "added")):
        for path, traits in evidence.traits().items():
            familiar[path] = _merged(familiar.get(path, []), traits)
    return check.model_copy(update={"roles": roles, "familiar": familiar})


def _addition(check: Check, evidence: Evidence) -> Outcome:
    """The verdict on a write that adds or changes, before any doubt about a FAIL."""
    added = _sightings(check.roles, evidence, "added")
    others = _sightings(check.roles, evidence, None) + _sightings(check.roles, evidence, "kept")
    expected = added + [
        each for each in others if each.value.is_distinctive and not each.value.is_choice
    ]
    creates = check.record == "created" or evidence.before is None
    if creates and evidence.after.state is State.MISSING and not any(e.is_there for e in added):
        return _failed(Reason.RECORD_MISSING, evidence, added)
    if absent := [each for each in added if not each.is_there]:
        reason = Reason.STATE_UNCHANGED if evidence.before else Reason.RECORD_MISSING
        return _failed(reason, evidence, absent)
    if absent := [each for each in expected if not each.is_there]:
        return Unknown(Reason.WRITE_NOT_SHOWN, _trace(evidence, absent), _paths(absent))
    if rewritten := [each for each in expected if not each.is_exact]:
        return Unknown(Reason.VALUE_REWRITTEN, _trace(evidence, rewritten), _paths(rewritten))
    is_new = [each.change > 0 for each in expected if evidence.before or each.value.is_distinctive]
    if any(is_new) or evidence.record == check.record == "created":
        return Passed(_paths(expected))
    if evidence.sent_earlier is not None:
        return Unknown(Reason.RECORD_ID_REUSED)
    return Unknown(Reason.ALREADY_SO if expected else Reason.NOTHING_TO_COMPARE)


def _removal(check: Check, evidence: Evidence) -> Outcome:
    """The verdict on a write that only takes away, before any doubt about a FAIL."""
    removed = _sightings(check.roles, evidence, "removed")
    by_record = check.record == "removed"
    if not (removed or by_record):
        return Unknown(Reason.NOTHING_TO_COMPARE)
    if by_record and evidence.record == "removed":
        return Passed(_paths(removed))
    if removed and all(each.change < 0 for each in removed):
        return Passed(_paths(removed))
    was_found = evidence.before is not None and evidence.before.state is State.FOUND
    if was_found and _are_still_there(evidence, removed):
        return _failed(Reason.RECORD_PRESENT, evidence, removed)
    return Unknown(
        Reason.WRITE_NOT_SHOWN if any(e.was_there for e in removed) else Reason.ALREADY_SO
    )


def _are_still_there(evidence: Evidence, removed: list[Sighting]) -> bool:
    return all(evidence.after.has_entry(each.value, evidence.write.tool) for each in removed)


def _doubt(
    check: Check, evidence: Evidence, tool: JsonObject, failed: Failed, unchanged: bool
) -> Reason | None:
    """Why a write that the read does not show may have been done all the same."""
    is_missing = evidence.after.state is State.MISSING
    if not (unchanged if evidence.before else is_missing or _names_another_record(check, evidence)):
        return Reason.WRITE_NOT_SHOWN
    if not _is_familiar(check, evidence.traits()):
        return Reason.CALL_UNFAMILIAR
    if evidence.reply.says_not_done:
        return Reason.NOTHING_WRITTEN
    if evidence.before and not _showed_the_record(check, evidence):
        return Reason.WRITE_NOT_SHOWN
    if failed.reason == Reason.RECORD_PRESENT:
        # The same text elsewhere in the answer is not what the call was to remove.
        return None if evidence.place() in check.places else Reason.WRITE_NOT_SHOWN
    return Reason.READBACK_INCOMPLETE if may_be_left_out(check, evidence, tool) else None


def _showed_the_record(check: Check, evidence: Evidence) -> bool:
    """Whether what the call replaces, and whatever names or holds the record, was in view."""
    needed = _sightings(check.roles, evidence, "removed")
    if evidence.after.state is not State.MISSING:
        needed += _sightings(check.roles, evidence, "kept")
        hidden = _sightings(check.roles, evidence, "hidden")
        needed += [e for e in hidden if e.value.is_id and not _CALL_ID.match(e.value.name)]
    return all(each.was_there for each in needed if each.value.is_name)


def _names_another_record(check: Check, evidence: Evidence) -> bool:
    """Whether the reply gave an earlier call's id, and that record has none of this one's texts."""
    added = [each.value for each in _sightings(check.roles, evidence, "added")]
    texts = [value for value in added if not value.is_short]
    texts = texts or [value for value in added if value.is_distinctive and not value.is_choice]
    earlier = evidence.sent_earlier
    fresh = [value for value in texts if earlier is not None and hash(value.data) not in earlier]
    return bool(fresh) and all(map(evidence.is_absent, fresh))


def _is_familiar(check: Check, traits: Traits) -> bool:
    return all(
        path in check.familiar and all(_knows(check, path, trait) for trait in kinds)
        for path, kinds in traits.items()
    )


def _knows(check: Check, path: str, trait: str) -> bool:
    known = check.familiar.get(path, [])
    return trait in known or (ANY in known and trait.startswith("#"))


def _merged(known: list[str], traits: set[str]) -> list[str]:
    merged = {*known, *traits}
    values = {trait for trait in merged if trait.startswith("#")}
    if len(values) >= VARIED or ANY in values:
        merged = merged - values | {ANY}
    return sorted(merged) if len(merged) <= MAX_TRAITS else known


def _sightings(roles: dict[str, Role], evidence: Evidence, role: Role | None) -> list[Sighting]:
    values = evidence.values[:MAX_VALUES]
    return [evidence.sighting(value) for value in values if roles.get(value.path) == role]


def _failed(reason: Reason, evidence: Evidence, sightings: list[Sighting]) -> Failed:
    paths = _paths(sightings)
    return Failed(reason, paths, paths, trace=_trace(evidence, sightings))


def _trace(evidence: Evidence, sightings: list[Sighting]) -> Trace:
    """A value has no set place in an answer, so what was found is the record that lacks it."""
    found = json_in(evidence.after.text) or evidence.after.text
    names = {str(each.data) for each in evidence.write.values if each.is_name}
    if records := list(records_named(found, names)):  # of a listing, only what the call named
        found = records[0] if len(records) == 1 else records
    absent = [each for each in sightings if not each.is_there]
    sent = [_sent(each.value) for each in absent]
    mismatch = Mismatch(", ".join(_paths(absent)), sent[0] if len(sent) == 1 else sent, found)
    return Trace(
        url=f"{evidence.read.tool} {dumps_exactly(evidence.arguments)}",
        body=found,
        compared=_paths(sightings),
        mismatches=(mismatch,) if absent else (),
    )


def _sent(value: Value) -> Json:
    return {value.name: value.data} if value.path == STATE else value.data


def _paths(sightings: list[Sighting]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each.value.path for each in sightings))
