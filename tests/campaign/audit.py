"""The promises, held against what the server really heard, wrote and said in one round."""

import json
import math
from collections import Counter, defaultdict
from contextlib import suppress

from campaign.client import members
from campaign.plan import POISON, PRIVATE
from support.rig import verdict_in

# Any call may meet these on a busy machine, or when the round ends abruptly.
SLOW = {"readback_timeout", "verifier_timeout", "selector_timeout"}
CUT_OFF = {"no_response", "guard_stopped"}
CAUSES = {
    "reset": "readback_error",
    "cut": "readback_error",
    "bomb": "readback_too_large",
    "busy": "readback_server_error",
    "flood": "verifier_malformed",
    "crash": "verifier_error",
}


def _all_members(lines):
    return [member for line in lines for member in members(line)]


class Audit:
    def __init__(self, played):
        self._round, self._plan, self._client = played, played.plan, played.client
        self._killed = self._plan.ending.startswith("guard SIGKILL")
        self._orderly = self._plan.ending in ("end of input", "client cuts a frame")
        # The gate then fails closed, and tells the client that its list has changed.
        self._pins_fail = (
            "pin write" in self._plan.ending and "disk fills" in self._plan.upsets.values()
        )
        self._at_server = _all_members(played.lines("heard"))
        self._at_client = _all_members(self._client.heard)
        self._reached = Counter(m.get("id") for m, _ in self._at_server)
        self._writes = [json.loads(line) for line in played.lines("writes")]
        self._replies, self._records = defaultdict(list), defaultdict(list)
        for message, _ in self._at_client:
            self._replies[message.get("id")].append(message)
        self._logs = played.rig.log.read_bytes() + b"\n" + self._client.stderr
        for line in self._logs.splitlines():
            with suppress(ValueError):  # a warning, or the line that a full disk cut
                if "status" in (record := json.loads(line.removeprefix(b"[FOURGATE_OUTCOME]"))):
                    self._records[record["tool"]].append(record)

    def tally(self):
        plan, answered = self._plan, self._client.answered_at
        handled = [c for c in plan.calls if self._reached[c.id] or c.id in answered]
        tally = Counter(f"calls: {call.kind}" for call in handled)
        tally.update(f"trouble: {call.trouble}" for call in handled if call.trouble != "none")
        tally.update(f"upset: {upset}" for upset in plan.upsets.values())
        for records in self._records.values():
            tally.update(f"{record['status']}: {record['reason_code']}" for record in records)
        tally.update({"calls": len(handled), "rounds": 1, f"ending: {plan.ending}": 1})
        tally["calls: cancelled"] = sum(call.cancelled for call in handled)
        tally["pin writes cut off"] = int(self._round.torn_pin_write)
        return tally

    def breaches(self):
        found = [*self._of_the_round(), *self._of_the_bytes()]
        for call in self._plan.calls:
            faults = [*self._of_the_traffic(call)]
            if call.tool.startswith("write"):
                faults += self._of_the_records(call)
            found += [f"{fault}: {call} {self._records[call.tool]}" for fault in faults]
        plan = self._plan
        return [f"{plan.name} ({plan.mode}, {plan.ending}): {fault}" for fault in found]

    def _of_the_round(self):
        played, heard = self._round, b"".join(self._client.heard)
        keys = {f"/records/{call.key}" for call in self._plan.protected}
        judged = played.warden().judge(self._plan.served, complete=True)
        held = {name for name, ruling in judged.tools.items() if ruling.held} - {"growing"}
        faults = {
            "hang": played.hung or self._client.stalled,
            "orphan process": played.orphans,
            "internal error": b"internal error" in self._logs or b"Traceback" in self._logs,
            "value in a log": PRIVATE.encode() in self._logs,
            "credential at the server": f"{PRIVATE}-token".encode() in heard,
            "held text at the client": POISON.encode() in heard,
            "stray request to the API": {r.path for r in played.api.requests} - keys,
            "damaged pins": judged.fault or judged.first_pinned or held != {"reworded", "new"},
        }
        return [fault for fault, found in faults.items() if found]

    def _of_the_bytes(self):
        from_client = {data for _, data in _all_members(self._client.said)}
        for message, data in self._at_server:
            if data not in from_client and not _is_fourgates(message):
                yield f"changed bytes at the server: {data[:200]}"
        said = _all_members(self._round.lines("said"))
        from_server = {data for _, data in said}
        for message, data in self._at_client:
            own = message.get("id") == "tools/list" or verdict_in(message.get("result", {}))
            own = own or (self._pins_fail and message.get("method", "").endswith("list_changed"))
            if _is_fourgates(message) or not (own or data in from_server):
                yield f"changed bytes at the client: {data[:200]}"
        notes = [[data for m, data in side if "method" in m] for side in (said, self._at_client)]
        if self._orderly and notes[0] != notes[1]:
            yield "lost, doubled or reordered notification"

    def _of_the_traffic(self, call):
        replies = self._replies[call.id]
        notice = verdict_in(replies[0].get("result", {})) if replies else None
        held = bool(notice) and notice["kind"] == "contract_drift"
        failed = [record["status"] for record in self._records[call.tool]] == ["fail"]
        notice_due = failed and self._plan.mode == "enforce"
        faults = {
            "repeated write": self._reached[call.id] > 1,
            "held call at the server": self._reached[call.id] and (held or call.kind == "held"),
            "false hold": held and call.kind != "held" and not self._pins_fail,
            "double reply": len(replies) > 1,
            "lost reply": self._orderly and not replies and not call.cancelled,
            "notice does not match the record": replies and not held and bool(notice) != notice_due,
        }
        return [fault for fault, found in faults.items() if found]

    def _of_the_records(self, call):
        records, reached = self._records[call.tool], self._reached[call.id]
        # SIGKILL leaves no time for records, but in enforce each comes before its reply.
        due = not self._killed or (self._plan.mode == "enforce" and self._replies[call.id])
        if reached and due and not records:
            yield "missing record"
        if len(records) > 1:
            yield "double record"
        if records and not reached and self._orderly:
            yield "record of a call that was never sent"
        stored = call.fate == "honest" and any(w["number"] == call.number for w in self._writes)
        readable = call.trouble in ("none", "fork") and call.fate != "error" and reached
        for record in records:
            if record["status"] == "pass" and not (stored and readable):
                yield "false PASS"
            if record["status"] == "fail" and (not readable or (stored and not self._raced(call))):
                yield "false FAIL"
            if record["status"] == "unknown" and record["reason_code"] not in self._doubts(call):
                yield "UNKNOWN without its cause"

    def _raced(self, call):
        """Whether a call that the guard was not to keep apart from this one wrote over it."""
        order = [write["number"] for write in self._writes if write["key"] == call.key]
        later = [self._plan.calls[n - 1] for n in order[order.index(call.number) + 1 :]]
        answered = self._client.answered_at.get(call.id, math.inf)
        return any(
            other.cancelled
            or (self._plan.mode == "shadow" and self._client.sent_at[other.id] < answered)
            for other in later
        )

    def _doubts(self, call):
        causes = {
            "call_cancelled": call.cancelled,
            "not_success_result": call.fate == "error",
            "calls_overlapped": call.kind == "shared" and self._plan.mode == "shadow",
            "readback_tool_failed": call.kind == "same" and not self._orderly,
            CAUSES.get(call.trouble): True,
        }
        return (
            SLOW
            | {c for c, holds in causes.items() if holds}
            | (set() if self._orderly else CUT_OFF)
        )


def _is_fourgates(message):
    return str(message.get("id")).startswith("fourgate-")
