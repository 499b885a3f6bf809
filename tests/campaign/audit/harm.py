"""Promises 4, 5 and 6: what Fourgate must not change, send or keep."""

import json

from campaign.audit.common import is_fourgates, named
from campaign.client import members, spelled
from campaign.plan import GATED, PRIVATE
from campaign.rounds import TOKEN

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
            elif data not in client.said and not is_fourgates(message):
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
    return named(faults)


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
        yield from named(faults, attempt)


def nothing_else_is_contacted(facts):
    keys = {a.call.key for a in facts.attempts if a.call.tool == "write_http"}
    for head in facts.round.api.requests:
        verb, path, *_ = head.decode().split()
        if verb != "GET" or path.removeprefix("/records/") not in keys:
            yield "stray request to the API", head
    for server in facts.servers.values():
        for message, data in server.heard:
            is_own_call = is_fourgates(message) and message.get("method") == "tools/call"
            if is_own_call and message["params"]["name"] != "get_record":
                yield "call of a tool that does more than look", data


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
