"""Checks of issues, of the links between them, and of a repository's labels."""

from fourgate.core import Failed, Json, JsonObject, Outcome, Passed, Reason, Unknown
from fourgate.core.readbacks import Match, Trace
from fourgate.verify._packs.github.api import GithubCall, is_bot
from fourgate.verify._packs.web_checks import Fields, found

# An issue's whole text comes with each item of a list, and an answer may be 1 MiB at most.
ISSUES_PER_PAGE = 25
# Each list of an issue, and the key that names its items.
_LISTS = {"labels": "name", "assignees": "login"}


async def new_issue(call: GithubCall) -> Outcome:
    issue = await call.get("/issues/{id}")
    if issue.get("pull_request"):  # they are served here too, and a new issue is never one
        return Unknown(Reason.READBACK_UNCONFIRMED)
    # A workflow may label or assign a new issue at once, so it may have more than was sent.
    return _compared(call.arguments, issue, lists="contains")


async def issue(call: GithubCall) -> Outcome:
    return _compared(call.arguments, await call.get("/issues/{issue_number}"), lists="set")


def _compared(sent: JsonObject, issue: JsonObject, *, lists: Match) -> Outcome:
    fields, excuse = Fields(issue), _excuse_for(sent)
    if sent.get("title"):
        fields.expect("title", sent["title"])
    if sent.get("body") is not None:
        # The server skips an empty body, so this may have meant "clear it" or "leave it".
        skipped = None if sent["body"] else Reason.CHANGE_NOT_PROMISED
        fields.expect("body", sent["body"], excuse=skipped)
    for key in _LISTS:
        if sent.get(key) is not None:
            _expect_list(fields, key, sent[key], lists)
    for change in sent.get("issue_fields") or ():
        _compare_custom_field(fields, change, issue["issue_field_values"] or [])
    if sent.get("milestone"):
        fields.expect("milestone.number", sent["milestone"])
    if (kind := sent.get("type", sent.get("issue_type", ""))) != "":
        # The answer has no such key where issue types are not in use.
        stored = (issue.get("type") or {}).get("name")
        fields.compare("type.name", kind, stored, ignore_case=True, excuse=excuse)
    if sent.get("state"):
        fields.expect("state", sent["state"], excuse=excuse)
    if sent.get("state_reason") and (sent.get("state") or issue["state"]) == "closed":
        fields.expect("state_reason", sent["state_reason"], excuse=excuse)
    return fields.verdict()


def _expect_list(fields: Fields, key: str, items: list[Json], match: Match) -> None:
    name = _LISTS[key]
    names = [item[name] if isinstance(item, dict) else item for item in items]
    has_a_bot = key == "assignees" and any(map(is_bot, names))
    excuse = Reason.CHANGE_NOT_PROMISED if has_a_bot else _excuse_for(*items)
    fields.expect(f"{key}.*.{name}", names, match, ignore_case=True, excuse=excuse)


def _compare_custom_field(fields: Fields, change: JsonObject, stored: list[JsonObject]) -> None:
    by_name = {each["issue_field_name"].strip().lower(): each for each in stored}
    held = by_name.get(change["field_name"].strip().lower(), {})
    option = held.get("single_select_option")
    value = option["name"] if option else held.get("value")
    wanted = change.get("field_option_name") or change.get("value")
    fields.compare("issue_field_values", wanted, value, ignore_case=bool(option))


def _excuse_for(*changes: Json) -> Reason | None:
    """GitHub may keep a change that is so marked as a suggestion, for a person to accept."""
    marked = (each for each in changes if isinstance(each, dict))
    is_suggested = any(each.get("is_suggestion") or each.get("confidence") for each in marked)
    return Reason.CHANGE_NOT_PROMISED if is_suggested else None


async def sub_issue(call: GithubCall) -> Outcome:
    is_listed = int(call.arguments["sub_issue_id"]) in await _sub_issue_ids(call)
    return Passed() if is_listed else Failed(Reason.RECORD_MISSING)


async def sub_issue_place(call: GithubCall) -> Outcome:
    sent, ids = call.arguments, await _sub_issue_ids(call)
    if (moved := int(sent["sub_issue_id"])) not in ids:
        return Failed(Reason.RECORD_MISSING)
    at = ids.index(moved)
    fields = Fields({"after_id": [None, *ids][at], "before_id": [*ids, None][at + 1]})
    for key in filter(sent.get, ("after_id", "before_id")):
        fields.expect(key, sent[key])
    return fields.verdict()


async def no_sub_issue(call: GithubCall) -> Outcome:
    return _gone(await sub_issue(call))


async def _sub_issue_ids(call: GithubCall) -> list[int]:
    listed = await call.get_all("/issues/{issue_number}/sub_issues", per_page=ISSUES_PER_PAGE)
    return [each["id"] for each in listed]


async def dependency(call: GithubCall) -> Outcome:
    sent = call.arguments
    owner, repo = (sent.get(f"related_{key}") or sent[key] for key in ("owner", "repo"))
    # By id, since either repository may have been renamed.
    number = sent["related_issue_number"]
    related = await call.get("/issues/{number}", owner=owner, repo=repo, number=number)
    path = "/issues/{issue_number}/dependencies/{type}"
    listed = await call.get_all(path, per_page=ISSUES_PER_PAGE)
    is_listed = any(each["id"] == related["id"] for each in listed)
    return Passed() if is_listed else Failed(Reason.RECORD_MISSING)


async def no_dependency(call: GithubCall) -> Outcome:
    return _gone(await dependency(call))


def _gone(presence: Outcome) -> Outcome:
    return Failed(Reason.RECORD_PRESENT) if isinstance(presence, Passed) else Passed()


async def label(call: GithubCall) -> Outcome:
    sent = call.arguments
    is_new = sent["method"] == "create"
    new_name = sent["name"] if is_new else sent.get("new_name")
    fields = Fields(await call.get("/labels/{name}", name=new_name or sent["name"]))
    if new_name:
        fields.expect("name", new_name)
    if sent.get("color"):
        fields.expect("color", sent["color"].removeprefix("#"), "exact", ignore_case=True)
    if sent.get("description"):
        fields.expect("description", sent["description"])
    return fields.verdict()


async def label_exists(call: GithubCall) -> Outcome:
    return found(await call.get("/labels/{name}"))


async def no_label(call: GithubCall) -> Outcome:
    stored = await call.find("/labels/{name}")
    return Failed(Reason.RECORD_PRESENT, trace=Trace(body=stored)) if stored else Passed()
