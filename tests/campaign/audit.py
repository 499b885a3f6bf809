"""The seven promises, held against the facts of one round.

Each function yields the breaches of one promise: a name, and the attempt or the bytes at fault.
"""

import json
import math

from campaign import tools
from campaign.client import members, spelled
from campaign.plan import GATED, PRIVATE, REWORDED
from campaign.rounds import TOKEN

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
STUCK_SECONDS = 10  # after this a guard stops waiting for a turn, or for a list of tools
NOT_SENT = ("contract_drift", "server_unavailable", "possible_duplicate")


def breaches(facts):
    plan = facts.plan
    where = f"{plan.name} ({plan.scenario}, {plan.mode}, {plan.ending})"
    found = []
    for number, checks in PROMISES.items():
        for name, culprit in (breach for check in checks for breach in check(facts)):
            found.append(f"{where}, promise {number}: {name}: {facts.describe(culprit)}")
    return found


def _named(faults, culprit=""):
    return [(name, culprit) for name, found in faults.items() if found]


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
        yield from _named(faults, attempt)


# 3. Verification fails open. The gate fails closed, except under monitor.


def replies_get_through(facts):
    for client in facts.round.clients:
        if client.stalled:
            yield "hang", f"{client.name} waited for {[*client.open][:5]}"
    for attempt in facts.attempts:
        is_due = attempt.client.is_orderly and not (attempt.cancelled or attempt.under_way)
        if is_due and not attempt.replies:
            yield "lost reply", attempt
        if len(attempt.replies) > 1:
            yield "double reply", attempt
    for line in facts.logs.splitlines():
        if b"internal error" in line or b"Traceback" in line:
            yield "internal error", line


def the_gate_holds(facts):
    plan, person = facts.plan, facts.person
    pins_may_fail = {"disk fills", "pins damaged"} & {*plan.upsets}
    answered = {m.get("id"): at for client in facts.round.clients for m, _, at in client.heard}
    for attempt in facts.attempts:
        tool, kind = attempt.call.tool, attempt.notice_kind
        if tool not in GATED and kind not in ("contract_drift", "server_unavailable"):
            continue
        # Between the request to reword a tool and its reply, a call may meet either wording.
        changing, request = facts.round.rewordings.get(tool, (math.inf, None))
        if tool in ("new", "unlisted"):
            changing = -math.inf
        changed = answered.get(request, math.inf) if request else changing
        must_hold = changed < attempt.sent_at and attempt.answered_at <= person.began[tool]
        may_hold = changing < attempt.answered_at and attempt.sent_at < person.done[tool]
        if plan.posture == "monitor":
            must_hold = may_hold = False
        is_slow = attempt.answered_at - attempt.sent_at > STUCK_SECONDS
        is_cut_off = not attempt.client.is_orderly
        faults = {
            "held call at the server": must_hold and facts.reached(attempt),
            "false hold": kind == "contract_drift" and not (may_hold or pins_may_fail),
            "false unavailable": kind == "server_unavailable" and not (is_slow or is_cut_off),
        }
        yield from _named(faults, attempt)


def the_pins_are_whole(facts):
    person, judged = facts.person, facts.round.warden().judge(tools.served(), complete=True)
    held = {name for name, ruling in judged.tools.items() if ruling.held} - {"growing"}
    unapproved = {name for name in (*REWORDED, "new") if person.began[name] == math.inf}
    approved = {name for name in REWORDED if person.done[name] < math.inf}
    faults = {
        "damaged pins": judged.fault or judged.first_pinned or held - {*GATED},
        "unreadable pins overwritten": facts.round.damaged_pins_overwritten,
        "pinned without approval": unapproved - held,
        "approval lost": facts.is_orderly and approved & held,
        "asked again after an answer": any(times > 1 for times in person.questions.values()),
    }
    return _named(faults, sorted(held))


# 4. Fourgate does no harm.


def requests_are_untouched(facts):
    for client, server in facts.servers.items():
        order = []
        for message, data in server.heard:
            if attempt := client.attempts.get(message.get("id")):
                order.append(attempt.number)
                # The answer to the gate's own question is taken out of the call that brings it.
                is_answer = b"requestState" in attempt.data and b"requestState" not in data
                if data != attempt.data and not is_answer:
                    yield "changed bytes at the server", data
            elif data not in client.said and not _is_fourgates(message):
                yield "changed bytes at the server", data
        if order != sorted(order) and not facts.round.hosted:  # HTTP requests have no order
            yield "calls out of order", client.name


def replies_are_untouched(facts):
    for client, server in facts.servers.items():
        for attempt in client.attempts.values():
            said = server.replies.get(attempt.id)
            if (
                attempt.replies
                and attempt.replies[0][1] != said
                and not _may_differ(facts, attempt)
            ):
                yield "changed bytes at the client", attempt
        from_server = {
            data for message, data in server.said if message.get("id") not in client.attempts
        }
        for message, data, _ in client.heard:
            is_about_tools = "tools/list" in f"{message.get('id')} {message.get('method')}"
            is_question = message.get("method") == "elicitation/create"
            if not (
                data in from_server or is_about_tools or is_question or _is_excused(message, client)
            ):
                yield "changed bytes at the client", data
        said, heard = (
            [data for m, data, *_ in side if m.get("method", "").endswith(("progress", "message"))]
            for side in (server.said, client.heard)
        )
        if client.is_orderly and not client.signals and said != heard:
            yield "lost, doubled or reordered notification", client.name


def _may_differ(facts, attempt):
    """Whether Fourgate had a reason to answer this attempt itself, or to add to the answer."""
    if attempt.notice_kind in ("contract_drift", "server_unavailable"):
        return True
    if "inputRequests" in attempt.result or _is_excused(attempt.replies[0][0], attempt.client):
        return True
    if facts.plan.mode == "shadow":
        return False
    if not facts.reached(attempt):
        first = attempt.earlier
        has_first_result = first and first.cancelled and attempt.result == first.result
        return has_first_result or attempt.notice_kind in ("possible_duplicate", "already_written")
    said = facts.servers[attempt.client].replies.get(attempt.id)
    original = members(said)[0][0]["result"]["content"] if said else None
    return attempt.notice and attempt.result["content"][1:2] == original


def _is_excused(message, client):
    """A request that the server can no longer answer may get an error from the guard."""
    return "error" in message and not client.is_orderly


def shadow_is_as_no_guard(facts):
    """Replay the calls to a server with no guard, less those that were held or taken back."""
    client, *others = facts.round.clients
    if others or facts.plan.mode == "enforce" or not client.is_orderly:
        return
    lines, compared = [], []
    for attempt in facts.attempts:
        may_be_unsent = attempt.cancelled or attempt.call.tool in GATED or attempt.notice
        if facts.reached(attempt) or not may_be_unsent:
            lines.append(attempt.data)
            if attempt.cancelled:
                cancel = {"method": "notifications/cancelled", "params": {"requestId": attempt.id}}
                lines.append(spelled(**cancel))
            elif attempt.replies:
                compared.append(attempt)
    folder, output = facts.round.with_no_guard(lines)
    facts.round.happened.append("rounds: compared with no guard")
    stores = [
        {file.name: file.read_bytes() for file in (each / "store").iterdir()}
        for each in (folder, facts.round.folder)
    ]
    if stores[0] != stores[1]:
        yield "state differs from that with no guard", stores[0].items() ^ stores[1].items()
    replies = {*output}
    for attempt in compared:
        if attempt.replies[0][1] not in replies:
            yield "reply differs from that with no guard", attempt


def other_programs_are_left_alone(facts):
    played = facts.round
    faults = {
        "orphan process": played.orphans,
        "detached job ended": played.detached_job_ended,
        "sign-in lost": played.hosted and played.hosted.refresh_token_reused and facts.is_orderly,
    }
    return _named(faults)


# 5. Fourgate never repeats a write, and contacts only what the operator configured.


def no_write_is_repeated(facts):
    for attempt in facts.attempts:
        reached, first = facts.reached(attempt), attempt.earlier
        if reached > 1:
            yield "repeated write", attempt
        if not first or facts.plan.mode == "shadow" or attempt.call.tool in GATED:
            continue
        call, is_stopped = attempt.call, attempt.notice_kind == "possible_duplicate"
        # Another write may have replaced a shared record, and then the retry is rightly sent.
        is_in_doubt = first.under_way or first.notice_kind == "already_written"
        is_there = facts.is_stored(call) and not call.is_shared
        was_refused = call.fate == "error" and first.replies and not first.cancelled
        faults = {
            "retry made a duplicate": reached and is_in_doubt and is_there,
            "warned twice": is_stopped and first.notice_kind == "possible_duplicate",
            "deliberate repeat stopped": is_stopped and was_refused,
        }
        yield from _named(faults, attempt)


def nothing_else_is_contacted(facts):
    keys = {a.call.key for a in facts.attempts if a.call.tool == "write_http"}
    for head in facts.round.api.requests:
        verb, path, *_ = head.decode().split()
        if verb != "GET" or path.removeprefix("/records/") not in keys:
            yield "stray request to the API", head
    for server in facts.servers.values():
        for message, data in server.heard:
            is_own_call = _is_fourgates(message) and message.get("method") == "tools/call"
            if is_own_call and message["params"]["name"] != "get_record":
                yield "call of a tool that does more than look", data


def _is_fourgates(message):
    about = message.get("id", message.get("params", {}).get("requestId"))
    return str(about).startswith("fourgate-")


# 6. Values are kept only in the evidence store, and credentials only in the sign-in store.


def nothing_leaks(facts):
    played = facts.round
    files = [f for root in ("state", "pins") for f in (played.folder / root).rglob("*")]
    places = {str(f.relative_to(played.folder)): f.read_bytes() for f in files if f.is_file()}
    places["a log"] = facts.logs
    places["a notice"] = json.dumps([each.notice for each in facts.attempts]).encode()
    for place, data in places.items():
        if PRIVATE.encode() in data and not (facts.plan.evidence and "evidence" in place):
            yield "value kept", place
    places["the server"] = b"".join(d for s in facts.servers.values() for _, d in s.heard + s.said)
    places["the client"] = b"".join(_all_that_was_heard(facts))
    tokens = played.hosted.issuer.issued if played.hosted else []
    for place, data in places.items():
        secrets = [TOKEN] if place.startswith("state/sign-in") else [TOKEN, *tokens]
        if any(secret.encode() in data for secret in secrets):
            yield "credential leaked", place
    if any(token.encode() in head for token in tokens for head in played.api.requests):
        yield "credential leaked", "the API"


def _all_that_was_heard(facts):
    yield from (data for client in facts.round.clients for _, data, _ in client.heard)
    yield from (data for attempt in facts.attempts for _, data in attempt.replies)


# 7. No sentence of a definition reaches the model unless it was trusted, except under monitor.


def no_unreviewed_sentence_is_shown(facts):
    if facts.plan.posture == "monitor":
        return
    heard = [each for client in facts.round.clients for each in client.heard]
    heard += [(*reply, each.answered_at) for each in facts.attempts for reply in each.replies]
    for message, data, at in heard:
        if tools.UNREVIEWED.encode() not in data:
            continue
        if "method" in message or "inputRequests" in message.get("result", {}):
            continue  # a dialog is for the person
        shown = data.decode(errors="replace")
        for tool in (name for name, began in facts.person.began.items() if began < at):
            shown = shown.replace(tools.sentence_of(tool), "")
        if tools.UNREVIEWED in shown:
            yield "unreviewed sentence shown", shown[shown.index(tools.UNREVIEWED) :][:80]


PROMISES = {
    1: [one_record_each],
    2: [true_verdicts, true_notices],
    3: [replies_get_through, the_gate_holds, the_pins_are_whole],
    4: [
        requests_are_untouched,
        replies_are_untouched,
        shadow_is_as_no_guard,
        other_programs_are_left_alone,
    ],
    5: [no_write_is_repeated, nothing_else_is_contacted],
    6: [nothing_leaks],
    7: [no_unreviewed_sentence_is_shown],
}
