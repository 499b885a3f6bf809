"""A mock of GitHub: the write tools of its MCP server, and the REST API that reads the same state.

The tools follow github-mcp-server 1.10.1. The API gives only the keys that matter here, and
tests/test_github_openapi.py holds each answer against GitHub's own description.
"""

import hashlib
import json
import re
from urllib.parse import parse_qsl, unquote, urlsplit

from support.api import Reply

REPOSITORY = {"owner": "acme", "repo": "app"}
SITE, API = "https://github.com/acme/app", "https://api.github.com/repos/acme/app"
_REVIEW_STATES = {"APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED"}
_SUGGESTION = "rationale confidence is_suggestion"
_COMMENT = "pullNumber path body subjectType line side startLine startSide"

# Each write tool's arguments, besides `owner` and `repo`.
ARGUMENTS = {
    "issue_write": "method issue_number title body labels assignees milestone type state "
    "state_reason duplicate_of issue_fields",
    "create_issue": "title body",
    **{f"update_issue_{key}": f"issue_number {key}" for key in ("title", "body", "labels")},
    **{f"update_issue_{key}": f"issue_number {key}" for key in ("assignees", "milestone")},
    "update_issue_type": f"issue_number issue_type {_SUGGESTION}",
    "update_issue_state": f"issue_number state state_reason duplicate_of {_SUGGESTION}",
    "sub_issue_write": "method issue_number sub_issue_id replace_parent after_id before_id",
    "add_sub_issue": "issue_number sub_issue_id replace_parent",
    "remove_sub_issue": "issue_number sub_issue_id",
    "reprioritize_sub_issue": "issue_number sub_issue_id after_id before_id",
    "issue_dependency_write": "method type issue_number related_issue_number related_owner "
    "related_repo",
    "label_write": "method name new_name color description",
    "add_issue_comment": "issue_number body comment_id reaction",
    "add_reply_to_pull_request_comment": "pullNumber commentId body reaction",
    "add_issue_reaction": "issue_number content",
    "add_issue_comment_reaction": "comment_id content",
    "add_pull_request_review_comment_reaction": "comment_id content",
    "create_pull_request": "title body head base draft maintainer_can_modify reviewers",
    "update_pull_request": "pullNumber title body base state draft maintainer_can_modify reviewers",
    **{f"update_pull_request_{key}": f"pullNumber {key}" for key in ("title", "body", "state")},
    "update_pull_request_draft_state": "pullNumber draft",
    "request_pull_request_reviewers": "pullNumber reviewers",
    "update_pull_request_branch": "pullNumber expectedHeadSha",
    "merge_pull_request": "pullNumber commit_title commit_message merge_method",
    "pull_request_review_write": "method pullNumber body event commitID threadId",
    "create_pull_request_review": "pullNumber body event commitID",
    "submit_pending_pull_request_review": "pullNumber body event",
    "delete_pending_pull_request_review": "pullNumber",
    "add_comment_to_pending_review": _COMMENT,
    "add_pull_request_review_comment": _COMMENT,
    "create_branch": "branch from_branch",
    "create_or_update_file": "branch path content message sha allow_symlink_write",
    "push_files": "branch files message",
    "delete_file": "branch path message",
}


class Github:
    """One repository. `records` has what the API gives, by the path below the repository."""

    def __init__(self):
        self.records = {"": {"default_branch": "main"}}
        self.commits, self.branches = {}, {}
        self.last_id, self.last_number = 9000, 0
        self.may_push = True
        self._commit("main", "Start", {"README.md": ""})

    def call(self, tool, arguments):
        """Make the write, and give the text of the server's reply."""
        reply = self._method(tool, arguments.get("method"))(arguments)
        return reply if isinstance(reply, str) else json.dumps(reply)

    def _method(self, tool, method):
        name = f"{tool} {method}" if method else tool
        patterns = {
            "create_issue|issue_write create": self._new_issue,
            "update_issue_.*|issue_write update": self._update_issue,
            "add_sub_issue|reprioritize_sub_issue|sub_issue_write (add|rep.*)": self._place_child,
            "remove_sub_issue|sub_issue_write remove": self._remove_child,
            "issue_dependency_write .*": self._dependency,
            "label_write .*": self._label,
            "add_issue_.*": self._comment,
            "add_reply_to.*|add_pull_request_review_comment_reaction": self._reply,
            "create_pull_request": self._new_pull,
            "update_pull_request_branch": self._update_pull_branch,
            "update_pull_request.*|request_pull_request_reviewers": self._update_pull,
            "merge_pull_request": self._merge,
            "create_pull_request_review|.*review_write create": self._new_review,
            ".*submit_pending.*": self._submit_review,
            ".*delete_pending.*": self._delete_review,
            "add_comment_to_pending_review|add_pull_request_review_comment": self._review_comment,
            "create_branch": self._new_branch,
            "create_or_update_file|push_files|delete_file": self._write_files,
        }
        return next(run for pattern, run in patterns.items() if re.fullmatch(pattern, name))

    def _id(self):
        self.last_id += 1
        return self.last_id

    def _numbered(self, kind, **fields):
        self.last_number += 1
        record = {"id": self._id(), "number": self.last_number, "state": "open", "body": None}
        self.records[f"/{kind}/{self.last_number}"] = record | fields
        return self.last_number

    def _new_issue(self, sent):
        number = self._numbered(
            "issues", labels=[], assignees=[], milestone=None, issue_field_values=[]
        )
        for listed in ("sub_issues", "dependencies/blocked_by", "dependencies/blocking"):
            self.records[f"/issues/{number}/{listed}"] = []
        return self._update_issue(sent | {"issue_number": number, "state": None})

    def _update_issue(self, sent):
        issue = self.records[f"/issues/{int(sent['issue_number'])}"]
        issue |= {key: sent[key].strip() for key in ("title", "body") if sent.get(key)}
        if sent.get("state"):
            reason = sent.get("state_reason") or "completed"
            is_closed = sent["state"] == "closed"
            issue |= {"state": sent["state"], "state_reason": reason if is_closed else "reopened"}
        if self.may_push:
            for key, name in (("labels", "name"), ("assignees", "login")):
                if sent.get(key) is not None:
                    items = [each if isinstance(each, dict) else {name: each} for each in sent[key]]
                    applied = [each for each in items if not each.get("is_suggestion")]
                    issue[key] = [{name: each[name].title()} for each in reversed(applied)]
            if sent.get("milestone"):
                issue["milestone"] = {"number": int(sent["milestone"])}
            if (kind := sent.get("type", sent.get("issue_type", ""))) != "":
                issue["type"] = kind and {"name": kind.title()}
            for change in sent.get("issue_fields", []):
                _set_custom_field(issue["issue_field_values"], change)
        return {"id": str(issue["id"]), "url": f"{SITE}/issues/{issue['number']}"}

    def _remove_child(self, sent):
        children = self.records[f"/issues/{sent['issue_number']}/sub_issues"]
        children[:] = [each for each in children if each["id"] != sent["sub_issue_id"]]
        return self.records[f"/issues/{sent['issue_number']}"]

    def _place_child(self, sent):
        parent = self._remove_child(sent)
        children = self.records[f"/issues/{sent['issue_number']}/sub_issues"]
        ids, beside = (
            [each["id"] for each in children],
            sent.get("after_id") or sent.get("before_id"),
        )
        at = ids.index(beside) + ("after_id" in sent) if beside else len(ids)
        children.insert(at, {"id": sent["sub_issue_id"]})
        return parent

    def _dependency(self, sent):
        listed = self.records[f"/issues/{sent['issue_number']}/dependencies/{sent['type']}"]
        related = {"id": self.records[f"/issues/{sent['related_issue_number']}"]["id"]}
        (listed.append if sent["method"] == "add" else listed.remove)(related)
        return {"message": "done"}

    def _label(self, sent):
        new = {"name": sent["name"], "description": None}
        label = self.records.pop(f"/labels/{sent['name'].lower()}", new)
        if sent["method"] != "delete":
            label |= {key: sent[key] for key in ("color", "description") if sent.get(key)}
            label |= {
                "name": sent.get("new_name") or label["name"],
                "color": label["color"].lower(),
            }
            self.records[f"/labels/{label['name'].lower()}"] = label
        return f"label '{label['name']}' {sent['method']}d successfully"

    def _comment(self, sent):
        issue = f"/issues/{sent.get('issue_number')}"
        subject = f"/issues/comments/{sent['comment_id']}" if "comment_id" in sent else issue
        return self._post(sent, subject, "issues", f"{issue}#issuecomment-", issue_url=API + issue)

    def _reply(self, sent):
        subject = f"/pulls/comments/{sent.get('commentId') or sent['comment_id']}"
        first = self.records[subject]
        fields = {"in_reply_to_id": first.get("in_reply_to_id", first["id"])}
        fields["pull_request_url"] = f"{API}/pulls/{sent.get('pullNumber')}"
        anchor = f"/pull/{sent.get('pullNumber')}#discussion_r"
        return self._post(sent, subject, "pulls", anchor, **fields)

    def _post(self, sent, subject, kind, anchor, **fields):
        """A comment, a reaction to `subject`, or both."""
        made = {}
        if "body" in sent:
            id_ = self._id()
            self.records[f"/{kind}/comments/{id_}"] = {"id": id_, "body": sent["body"], **fields}
            made["comment"] = {"id": str(id_), "url": f"{SITE}{anchor}{id_}"}
        if content := sent.get("reaction") or sent.get("content"):
            id_ = self._id()
            reaction = {"id": id_, "content": content}
            self.records.setdefault(f"{subject}/reactions", []).append(reaction)
            made["reaction"] = {"id": str(id_), "url": f"{API}{subject}/reactions/{id_}"}
        return made if len(made) == 2 else made.popitem()[1]

    def _new_pull(self, sent):
        owner, _, branch = sent["head"].rpartition(":")
        repo = {"id": 2 if owner else 1, "owner": {"type": "User" if owner else "Organization"}}
        head = {"ref": branch, "sha": self.branches[branch], "repo": repo}
        number = self._numbered(
            "pulls",
            head=head | {"user": {"login": owner or "acme"}},
            draft=False,
            merged=False,
            maintainer_can_modify=False,
            requested_reviewers=[],
            requested_teams=[],
        )
        self.records[f"/pulls/{number}/reviews"] = []
        return self._update_pull(sent | {"pullNumber": number})

    def _update_pull(self, sent):
        pull = self.records[f"/pulls/{sent['pullNumber']}"]
        pull |= {key: sent[key] for key in ("title", "state", "draft") if key in sent}
        if "body" in sent:
            pull["body"] = sent["body"] or None
        if "base" in sent:
            pull["base"] = {"ref": sent["base"], "repo": {"id": 1}}
        if "maintainer_can_modify" in sent and pull["head"]["repo"]["id"] != 1:
            pull["maintainer_can_modify"] = sent["maintainer_can_modify"]
        for reviewer in sent.get("reviewers", []) if self.may_push else []:
            if "/" in reviewer:
                pull["requested_teams"].append({"slug": reviewer.partition("/")[2]})
            else:
                pull["requested_reviewers"].append({"login": reviewer.title()})
        return {"id": str(pull["id"]), "url": f"{SITE}/pull/{pull['number']}"}

    def _update_pull_branch(self, sent):
        pull = self.records[f"/pulls/{sent['pullNumber']}"]
        base = self.branches[pull["base"]["ref"]]
        pull["head"]["sha"] = self._commit(pull["head"]["ref"], "Merge the base", {}, base)
        return "Pull request branch update is in progress"

    def _merge(self, sent):
        pull = self.records[f"/pulls/{sent['pullNumber']}"]
        method = sent.get("merge_method", "merge")
        message = f"{sent.get('commit_title', 'Merge')}\n\n{sent.get('commit_message', '')}"
        others = [pull["head"]["sha"]] if method == "merge" else []
        sha = self._commit(
            pull["base"]["ref"], "Own" if method == "rebase" else message, {}, *others
        )
        pull |= {"merged": True, "state": "closed", "merge_commit_sha": sha}
        return {"sha": sha, "merged": True, "message": "Pull Request successfully merged"}

    def _new_review(self, sent):
        pull = f"/pulls/{sent['pullNumber']}"
        commit = sent.get("commitID") or self.records[pull]["head"]["sha"]
        review = {"id": self._id(), "state": "PENDING", "body": "", "commit_id": commit}
        self.records[f"{pull}/reviews"].append(review)
        self.records[f"{pull}/reviews/{review['id']}/comments"] = []
        return self._submit_review(sent) if sent.get("event") else "pending pull request created"

    def _submit_review(self, sent):
        review = self.records[f"/pulls/{sent['pullNumber']}/reviews"][-1]
        review["state"] = _REVIEW_STATES.get(sent["event"], "COMMENTED")
        review["body"] = sent.get("body", "")
        return "pull request review submitted successfully"

    def _delete_review(self, sent):
        self.records[f"/pulls/{sent['pullNumber']}/reviews"].pop()
        return "pending pull request review successfully deleted"

    def _review_comment(self, sent):
        reviews = f"/pulls/{sent['pullNumber']}/reviews"
        comment = {"id": self._id(), "subject_type": sent["subjectType"].lower()}
        for key in ("body", "path", "line", "side", "startLine", "startSide"):
            if key in sent:
                comment[re.sub("(?=[A-Z])", "_", key).lower()] = sent[key]
        self.records[f"{reviews}/{self.records[reviews][-1]['id']}/comments"].append(comment)
        self.records[f"/pulls/comments/{comment['id']}"] = comment
        return "pull request review comment successfully added to pending review"

    def _new_branch(self, sent):
        sha = self.branches[sent["branch"]] = self.branches[sent.get("from_branch") or "main"]
        return {"ref": f"refs/heads/{sent['branch']}", "object": {"type": "commit", "sha": sha}}

    def _write_files(self, sent):
        files = {
            each["path"].lstrip("/"): each.get("content") for each in sent.get("files", [sent])
        }
        sha = self._commit(sent["branch"], sent["message"].strip(), files)
        if "files" in sent:
            return {"ref": f"refs/heads/{sent['branch']}", "object": {"type": "commit", "sha": sha}}
        content = {"sha": _blob(sent["content"])} if "content" in sent else None
        return {"content": content, "commit": {"sha": sha, "message": sent["message"]}}

    def _commit(self, branch, message, files, *merged):
        """A file whose content is None is deleted."""
        head = self.branches.get(branch) or self.branches.get("main")
        tree = (self.commits[head]["tree"] if head else {}) | files
        sha = self.branches[branch] = _blob(str(self._id()))
        tree = {path: content for path, content in tree.items() if content is not None}
        parents = [*filter(None, [head]), *merged]
        self.commits[sha] = {"message": message, "tree": tree, "parents": parents}
        return sha

    def answer(self, request):
        url = urlsplit(request.path)
        query = dict(parse_qsl(url.query))
        start, found, path = unquote(url.path).partition("/repos/acme/app")
        body = self._read(path, query) if found and start == "/api/v3" else None
        if body is None:
            return Reply(404, {"message": "Not Found"})
        if "content" in query:
            body = [each for each in body if each["content"] == query["content"]]
        if isinstance(body, list) and "page" in query:
            size = int(query["per_page"])
            body = body[size * (int(query["page"]) - 1) :][:size]
        return Reply(200, body)

    def _read(self, path, query):
        kind, _, rest = path[1:].partition("/")
        if kind == "branches" and (sha := self.branches.get(rest)):
            commit = {"sha": sha, "commit": {"message": self.commits[sha]["message"]}}
            return {"name": rest, "commit": commit}
        if kind == "git" and (commit := self.commits.get(rest.removeprefix("commits/"))):
            return {
                "message": commit["message"],
                "parents": [{"sha": p} for p in commit["parents"]],
            }
        if kind == "compare" and self.commits.keys() >= {*(ends := rest.split("..."))}:
            is_ahead = ends[0] in self._history(ends[1])
            return {"status": "identical" if len({*ends}) == 1 else ["diverged", "ahead"][is_ahead]}
        if kind == "contents":
            return _listing(self.commits[query["ref"]]["tree"], f"{rest}/".lstrip("/"))
        if path.endswith("/reactions") and path.removesuffix("/reactions") in self.records:
            return self.records.get(path, [])
        return self.records.get(path.lower())

    def _history(self, sha):
        found, waiting = set(), [sha]
        while waiting:
            found.add(sha := waiting.pop())
            waiting += {*self.commits[sha]["parents"]} - found
        return found


def _set_custom_field(values, change):
    name = change["field_name"].title()
    values[:] = [each for each in values if each["issue_field_name"] != name]
    if "value" in change:
        values.append({"issue_field_name": name, "value": change["value"]})
    elif option := change.get("field_option_name"):
        chosen = {"name": option.title()}
        values.append({"issue_field_name": name, "value": 7, "single_select_option": chosen})


def _listing(tree, folder):
    below = {
        path.removeprefix(folder): text for path, text in tree.items() if path.startswith(folder)
    }
    return [
        {
            "name": name.partition("/")[0],
            "type": "dir" if "/" in name else "file",
            "sha": _blob(text),
        }
        for name, text in below.items()
    ] or None


def _blob(text):
    content = text.encode()
    return hashlib.sha1(f"blob {len(content)}\0".encode() + content).hexdigest()
