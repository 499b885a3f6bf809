"""Checks of comments, replies and reactions."""

from fourgate.core import Outcome, Reason
from fourgate.verify._packs.github.api import GithubCall, number_in
from fourgate.verify._packs.web_checks import Fields


async def comment(call: GithubCall) -> Outcome:
    """A comment on an issue or a pull request, a reaction to either, or both."""
    sent, fields = call.arguments, Fields()
    if sent.get("body"):
        stored = await call.get("/issues/comments/{id}")
        fields.compare("body", sent["body"], stored["body"])
        # An issue that was transferred has another number than the one that was sent.
        number = number_in(stored["issue_url"])
        if str(number) != str(sent["issue_number"]):
            fields.compare(
                "issue_url", (await call.get("/issues/{issue_number}"))["number"], number
            )
    subject = (
        "/issues/comments/{comment_id}" if sent.get("comment_id") else "/issues/{issue_number}"
    )
    await _compare_reaction(call, subject, fields)
    return fields.verdict()


async def review_reply(call: GithubCall) -> Outcome:
    """A reply to a review's comment, a reaction to that comment, or both."""
    sent, fields = call.arguments, Fields()
    subject = (
        "/pulls/comments/{commentId}" if "commentId" in sent else "/pulls/comments/{comment_id}"
    )
    if sent.get("body"):
        stored = await call.get("/pulls/comments/{id}")
        fields.compare("body", sent["body"], stored["body"])
        fields.compare(
            "pull_request_url", sent["pullNumber"], number_in(stored["pull_request_url"])
        )
        thread = int(sent["commentId"])
        if stored.get("in_reply_to_id") != thread:
            # A reply to a reply is filed under the first comment of its thread.
            thread = (await call.get(subject)).get("in_reply_to_id", thread)
        fields.compare("in_reply_to_id", thread, stored.get("in_reply_to_id"))
    await _compare_reaction(call, subject, fields)
    return fields.verdict()


async def _compare_reaction(call: GithubCall, subject: str, fields: Fields) -> None:
    content = call.arguments.get("reaction") or call.arguments.get("content")
    if not content:
        return
    if "reaction" not in call.values:
        fields.doubt("reactions", Reason.SUCCESS_WITHOUT_RECORD_ID)
        return
    listed = await call.get_all(subject + "/reactions?content={content}", content=content)
    own = [each["content"] for each in listed if str(each["id"]) == call.values["reaction"]]
    fields.compare("reactions.*.content", [content], own, "set")
