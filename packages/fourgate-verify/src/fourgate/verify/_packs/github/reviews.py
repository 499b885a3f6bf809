"""Checks of reviews. The server's reply names none, so each is found by what is new in the list."""

from collections.abc import Callable

from fourgate.core import Failed, JsonObject, Outcome, Passed, Reason, Unknown
from fourgate.core.readbacks import LastingDoubt
from fourgate.verify._packs.github.api import GithubCall
from fourgate.verify._packs.web_checks import Fields, found

PENDING = "PENDING"
_STATES = {"APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED", "COMMENT": "COMMENTED"}
# Where each argument of a comment's place is in the API's answer.
_PLACE = {"line": "line", "side": "side", "startLine": "start_line", "startSide": "start_side"}
# Each comes with the part of the diff that it is about, and an answer may be 1 MiB at most.
COMMENTS_PER_PAGE = 50


async def review_states(call: GithubCall) -> Outcome:
    return found([[each["id"], each["state"]] for each in await _reviews(call)])


async def review(call: GithubCall) -> Outcome:
    """A review was begun, or submitted: at once, or after it had been pending."""
    sent = call.arguments
    state = _STATES[sent["event"]] if sent.get("event") else PENDING
    # A review that was pending may since have been submitted. Any other change is not this call's.
    old = {id_ for id_, was in call.before if was != PENDING or state == PENDING}
    new = [each for each in await _reviews(call) if each["id"] not in old]
    if state == PENDING and not any(each["state"] == PENDING for each in new):
        _require_sight_of_pending_reviews(call)

    def compared(stored: JsonObject) -> Outcome:
        fields = Fields(stored)
        fields.expect("state", state)
        if sent.get("body"):
            # The server sends no body until the review is submitted.
            skipped = Reason.CHANGE_NOT_PROMISED if state == PENDING else None
            fields.expect("body", sent["body"], excuse=skipped)
        if sent.get("commitID") and sent.get("method") != "submit_pending":
            commit = (stored["commit_id"] or "")[: len(sent["commitID"])]
            fields.compare("commit_id", sent["commitID"], commit, "exact", ignore_case=True)
        return fields.verdict()

    return _best(new, compared)


async def pending_review(call: GithubCall) -> Outcome:
    """The pending review's id, with those of its comments."""
    pending = [each["id"] for each in await _reviews(call) if each["state"] == PENDING]
    if not pending:
        _require_sight_of_pending_reviews(call)
        return Failed(Reason.RECORD_MISSING)
    comments = await _comments(call, pending[0])
    return found({"id": pending[0], "comments": [each["id"] for each in comments]})


async def no_pending_review(call: GithubCall) -> Outcome:
    if all(each["id"] != call.before["id"] for each in await _reviews(call)):
        return Passed()
    _require_sight_of_pending_reviews(call)  # or else this is another account's review
    return Failed(Reason.RECORD_PRESENT)


async def pending_comment(call: GithubCall) -> Outcome:
    sent, old = call.arguments, {*call.before["comments"]}
    new = [each for each in await _comments(call, call.before["id"]) if each["id"] not in old]
    if not new:
        _require_sight_of_pending_reviews(call)

    def compared(stored: JsonObject) -> Outcome:
        fields = Fields(stored)
        fields.expect("body", sent["body"])
        fields.expect("path", sent["path"], "exact")
        # GitHub does not always show where a pending comment is.
        for argument, key in (_PLACE | {"subjectType": "subject_type"}).items():
            if sent.get(argument) and stored.get(key):
                is_unused = sent["subjectType"] == "FILE" and argument in _PLACE
                excuse = Reason.CHANGE_NOT_PROMISED if is_unused else None
                fields.expect(key, sent[argument], ignore_case=True, excuse=excuse)
        return fields.verdict()

    return _best(new, compared)


def _require_sight_of_pending_reviews(call: GithubCall) -> None:
    """Only its author sees a pending review, so with any other token its absence shows nothing."""
    if not call.reads_as_the_server:
        raise LastingDoubt(Reason.CONTAINER_NOT_VISIBLE)


def _best(new: list[JsonObject], compared: Callable[[JsonObject], Outcome]) -> Outcome:
    """The verdict on the record that fits best, since others may write at the same time."""
    order = [Passed, Unknown, Failed]
    missing = Failed(Reason.RECORD_MISSING)
    return min(map(compared, new), key=lambda each: order.index(type(each)), default=missing)


async def _reviews(call: GithubCall) -> list[JsonObject]:
    return await call.get_all("/pulls/{pullNumber}/reviews")


async def _comments(call: GithubCall, review_id: int) -> list[JsonObject]:
    path = "/pulls/{pullNumber}/reviews/{review}/comments"
    return await call.get_all(path, per_page=COMMENTS_PER_PAGE, review=review_id)
