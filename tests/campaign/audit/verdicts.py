"""Promises 1 and 2: records, verdicts and notices."""

from campaign.audit.common import STUCK_SECONDS, named

# Any call may meet these on a busy machine, or when its session ends abruptly.
SLOW = {"readback_timeout", "verifier_timeout", "selector_timeout"}
CUT_OFF = {"no_response", "guard_stopped", "readback_tool_failed"}
CAUSES = {
    "reset": "readback_error",
    "cut": "readback_error",
    "bomb": "readback_too_large",
    "busy": "readback_server_error",
    "flood": "verifier_malformed",
    "crash": "verifier_error",
}
LEARNED_DOUBTS = {"call_unfamiliar", "write_not_shown"}
NOT_SENT = ("contract_drift", "server_unavailable", "possible_duplicate")


# 1. Every protected call that reaches the server gets exactly one record.


def one_record_each(facts):
    learned = False
    for attempt in facts.attempts:
        client, records = attempt.client, facts.records_of(attempt)
        reached, tool = facts.reached(attempt), attempt.call.tool
        is_protected = tool.startswith("write") or (learned and tool == "save_note")
        learned |= tool == "save_note" and any(r.get("evidence") == "learned" for r in records)
        # SIGKILL leaves no time for records, but in enforce each comes before its reply.
        is_due = not facts.was_killed(client) or (facts.plan.mode == "enforce" and attempt.replies)
        if is_protected and reached and is_due and not records:
            yield "missing record", attempt
        if len(records) > 1:
            yield "double record", attempt
        if records and not reached and client.is_orderly and not facts.round.hosted:
            yield "record of a call that was never sent", attempt


# 2. PASS and FAIL need evidence about this call, UNKNOWN names its cause, and notices are true.


def true_verdicts(facts):
    for attempt in facts.attempts:
        call = attempt.call
        for record in facts.records_of(attempt):
            stored = facts.is_stored(call)
            readable = call.trouble in ("none", "fork") and not call.fate.startswith("error")
            if record["status"] == "pass":
                if not (stored and readable and facts.reached(attempt)):
                    yield "false PASS", attempt
            elif record["status"] == "unknown":
                if record["reason_code"] not in _doubts(facts, attempt):
                    yield "UNKNOWN without its cause", attempt
            elif record["reason_code"] == "error_as_success":
                if call.fate != "disguised":
                    yield "false FAIL", attempt
            elif not readable or (stored and not _was_overwritten_unseen(facts, attempt)):
                yield "false FAIL", attempt


def _was_overwritten_unseen(facts, attempt):
    """Whether another guard's call, which was not bound to wait its turn, wrote over this one."""
    writers = [writer for writer, _ in facts.writes[attempt.call.key]]
    later = writers[writers.index(attempt) + 1 :] if attempt in writers else []
    rivals = [each for each in later if each and each.client is not attempt.client]
    if facts.plan.mode == "shadow" or attempt.answered_at - attempt.sent_at > STUCK_SECONDS:
        return bool(rivals)
    # The server of a guard that has ended may still write what it had read.
    return any(not each.replies for each in rivals[:1])


def _doubts(facts, attempt):
    call, client = attempt.call, attempt.client
    others = [each for each in facts.on_record[call.key] if each is not attempt]
    may_overlap = facts.plan.mode == "shadow" or any(
        each.cancelled or each.answered_at - each.sent_at > STUCK_SECONDS for each in others
    )
    is_learned = call.tool == "save_note"
    causes = {
        "call_cancelled": attempt.cancelled,
        "not_success_result": call.fate.startswith("error"),
        "calls_overlapped": (others and may_overlap) or is_learned,
        "already_so": attempt.earlier and call.tool in ("write_edit", "save_note"),
        "no_response": call.cancel == "abandoned",
        CAUSES.get(call.trouble): True,
    }
    cut_off = CUT_OFF if client.signals or not client.is_orderly else set()
    learned = LEARNED_DOUBTS if is_learned else set()
    return SLOW | cut_off | learned | {cause for cause, holds in causes.items() if holds}


def true_notices(facts):
    person = facts.person
    for attempt in facts.attempts:
        kind, call, earlier = attempt.notice_kind, attempt.call, attempt.earlier
        failed = any(record["status"] == "fail" for record in facts.records_of(attempt))
        if not (kind or (failed and attempt.replies)):
            continue
        is_own_reply, enforce = facts.reached(attempt), facts.plan.mode == "enforce"
        needs_approval = call.tool == "save_note" and call.fate != "disguised"
        may_tell = enforce and not (
            needs_approval and attempt.answered_at < person.began[call.tool]
        )
        must_tell = enforce and not (needs_approval and attempt.sent_at < person.done[call.tool])
        said_unsent = kind in NOT_SENT or (kind and attempt.notice["evidence"].get("sent") is False)
        tells_of_a_fail = kind == "outcome_failed" and is_own_reply
        faults = {
            "FAIL without its notice": failed and must_tell and not tells_of_a_fail,
            "notice without its FAIL": tells_of_a_fail and not (failed and may_tell),
            "notice of another call": tells_of_a_fail
            and int(attempt.notice["call_id"]) != attempt.number,
            "sent, though the notice denies it": said_unsent and is_own_reply,
            "false already_written": kind == "already_written" and not facts.is_stored(call),
            "false possible_duplicate": kind == "possible_duplicate"
            and not (earlier and (facts.reached(earlier) or not earlier.client.is_orderly)),
        }
        yield from named(faults, attempt)
