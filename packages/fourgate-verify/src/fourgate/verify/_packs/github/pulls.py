"""Checks of pull requests, and of merging them."""

from fourgate.core import Failed, JsonObject, Outcome, Passed, Reason
from fourgate.verify._packs.github.api import GithubCall, branch_name, is_bot
from fourgate.verify._packs.github.files import branch_contains
from fourgate.verify._packs.web_checks import Fields, found

_PARENTS = {"merge": 2, "squash": 1, "rebase": 1}


async def new_pull_request(call: GithubCall) -> Outcome:
    pull = await call.get("/pulls/{id}")
    fields = _compared({"draft": False} | call.arguments, pull)
    owner, _, branch = call.arguments["head"].rpartition(":")
    fields.expect("head.ref", branch_name(branch), "exact")
    if owner:
        fields.expect("head.user.login", owner.partition(":")[0], ignore_case=True)
    return fields.verdict()


async def pull_request(call: GithubCall) -> Outcome:
    return _compared(call.arguments, await call.get("/pulls/{pullNumber}")).verdict()


def _compared(sent: JsonObject, pull: JsonObject) -> Fields:
    fields = Fields(pull)
    for key in filter(sent.get, ("title", "state")):
        fields.expect(key, sent[key])
    if sent.get("body") is not None:
        fields.expect("body", sent["body"])
    if sent.get("base"):
        fields.expect("base.ref", branch_name(sent["base"]), "exact")
    if sent.get("draft") is not None:
        # The answer has no such key where drafts are not available.
        fields.compare("draft", sent["draft"], pull.get("draft", False))
    if sent.get("maintainer_can_modify") is not None and _is_from_a_persons_fork(pull):
        fields.expect("maintainer_can_modify", sent["maintainer_can_modify"])
    for reviewer in sent.get("reviewers") or ():
        _expect_reviewer(reviewer, fields)
    return fields


def _is_from_a_persons_fork(pull: JsonObject) -> bool:
    """For any other pull request, and once it is closed, `maintainer_can_modify` means nothing."""
    head = pull["head"]["repo"]
    is_fork = bool(head) and head["id"] != pull["base"]["repo"]["id"]
    return is_fork and head["owner"]["type"] == "User" and pull["state"] == "open"


def _expect_reviewer(reviewer: str, fields: Fields) -> None:
    organization, _, name = reviewer.rpartition("/")
    path = "requested_teams.*.slug" if organization else "requested_reviewers.*.login"
    # GitHub may put some of a team's members in its place.
    excuse = Reason.CHANGE_NOT_PROMISED if organization or is_bot(name) else None
    fields.expect(path, [name], "contains", ignore_case=True, excuse=excuse)


async def merge(call: GithubCall) -> Outcome:
    sent, pull = call.arguments, await call.get("/pulls/{pullNumber}")
    fields = Fields(pull)
    fields.expect("merged", True)
    method = sent.get("merge_method")
    # A rebase keeps the messages of the commits.
    texts = [] if method == "rebase" else ["commit_title", "commit_message"]
    if pull["merged"] and (method or any(map(sent.get, texts))):
        commit = await call.get("/git/commits/{sha}", sha=pull["merge_commit_sha"])
        if method:
            fields.compare("merge_method", _PARENTS[method], len(commit["parents"]))
        # GitHub may add the pull request's number, and its other authors.
        for key in filter(sent.get, texts):
            fields.compare(key, sent[key], commit["message"], "contains")
    return fields.verdict()


async def base_of_pull_request(call: GithubCall) -> Outcome:
    pull = await call.get("/pulls/{pullNumber}")
    base = await call.get("/branches/{branch}", branch=pull["base"]["ref"])
    return found({"head": pull["head"]["sha"], "base": base["commit"]["sha"]})


async def updated_pull_request_branch(call: GithubCall) -> Outcome:
    head = (await call.get("/pulls/{pullNumber}"))["head"]["sha"]
    if head == call.before["head"]:
        return Failed(Reason.STATE_UNCHANGED)
    if await branch_contains(call, head, call.before["base"]):
        return Passed()
    return Failed(Reason.FIELD_MISMATCH, mismatched_fields=("head.sha",))
