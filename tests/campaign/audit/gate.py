"""Promises 3 and 7: what gets through, what is held, and what the model is shown."""

import math

from campaign import tools
from campaign.audit.common import STUCK_SECONDS, named
from campaign.plan import GATED, REWORDED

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
        yield from named(faults, attempt)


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
    return named(faults, sorted(held))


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
