"""Healthy calls of every tool that the github pack covers."""

from support.github import REPOSITORY

TEXTS = [
    "plain",
    " é ü 日本語 🎉 ",
    "a\r\n\r\n  b\n",
    "<b>&amp;</b> **x** `y`",
    '$& {x} "\\" /issues/1"',
]


def healthy_calls(github, chance):
    """One round of work with every covered tool. Each call is made before the next is asked for."""

    def text():
        return f"{chance.choice(TEXTS)}{chance.randrange(10**9)}"

    for tool, arguments in (
        call for work in (_issues, _code, _reviews) for call in work(github, chance, text)
    ):
        yield tool, REPOSITORY | arguments


def _issues(github, chance, text):
    ids = []
    for _ in range(2):
        yield "create_issue", {"title": text(), "body": text()}
        ids.append(github.last_id)
    fields = {"labels": ["bug", "Good first"], "assignees": ["al"], "milestone": 2, "type": "bug"}
    yield "issue_write", {"method": "create", "title": text(), "body": text(), **fields}
    issue = {"issue_number": github.last_number}
    update = {"method": "update", **issue}
    yield "issue_write", update | {"state": "closed", "state_reason": "not_planned"}
    yield "issue_write", update | {"labels": [], "assignees": [], "type": None, "milestone": 0}
    yield "issue_write", update | {"title": text(), "state": "open", "state_reason": "completed"}
    custom = [
        {"field_name": "size", "value": 0},
        {"field_name": "risk", "field_option_name": "low"},
    ]
    yield "issue_write", update | {"issue_fields": custom}
    yield "issue_write", update | {"issue_fields": [{"field_name": "size", "delete": True}]}
    yield "update_issue_title", issue | {"title": text()}
    yield "update_issue_body", issue | {"body": text()}
    yield "update_issue_labels", issue | {"labels": ["a", {"name": "b", "rationale": "It is."}]}
    yield "update_issue_assignees", issue | {"assignees": [{"login": "bo"}]}
    yield "update_issue_milestone", issue | {"milestone": chance.choice([3, 4.0, "5"])}
    yield "update_issue_type", issue | {"issue_type": "Task"}
    yield "update_issue_state", issue | {"state": "closed", "state_reason": "duplicate"}

    first, second = ({**issue, "sub_issue_id": each} for each in ids)
    yield "add_sub_issue", first
    yield "sub_issue_write", second | {"method": "add"}
    for move, tool in (
        ({}, "reprioritize_sub_issue"),
        ({"method": "reprioritize"}, "sub_issue_write"),
    ):
        yield tool, first | move | {"after_id": ids[1]}
        yield tool, first | move | {"before_id": ids[1]}
    yield "remove_sub_issue", first
    yield "sub_issue_write", second | {"method": "remove"}
    link = issue | {"related_issue_number": github.last_number - 1}
    link["type"] = chance.choice(["blocked_by", "blocking"])
    yield "issue_dependency_write", link | {"method": "add"}
    link |= {"related_owner": "acme", "related_repo": "app"}
    yield "issue_dependency_write", link | {"method": "remove"}

    name, new_name = (f"{chance.choice(['a/b', 'v1.0', '🐛 Bug?'])} {n}" for n in ids[:2])
    yield (
        "label_write",
        {"method": "create", "name": name, "color": "FFAA00", "description": text()},
    )
    yield "label_write", {"method": "update", "name": name.upper(), "color": "00ff00"}
    yield "label_write", {"method": "update", "name": name, "new_name": new_name}
    yield "label_write", {"method": "delete", "name": new_name}

    yield "add_issue_comment", issue | {"body": text()}
    comment = {"comment_id": github.last_id}
    yield "add_issue_comment", issue | {"body": text(), "reaction": "+1"}
    yield "add_issue_comment", issue | comment | {"reaction": "eyes"}
    yield "add_issue_reaction", issue | {"content": "heart"}
    yield "add_issue_comment_reaction", comment | {"content": "-1"}


def _code(github, chance, text):
    branch, other = (f"{chance.choice(['fix/a#', 'é', 'b'])}{github.last_id}{n}" for n in "12")
    path = f"{chance.choice(['', '/', 'src/', 'a b/日本/'])}f{github.last_id}.txt"
    on = {"branch": branch}
    yield "create_branch", on
    yield "create_or_update_file", on | {"path": path, "content": text(), "message": text()}
    yield "create_or_update_file", on | {"path": path, "content": text(), "message": "Same"}
    files = [{"path": f"docs/{n % 3}", "content": chance.choice([text(), ""])} for n in range(4)]
    yield (
        "push_files",
        on | {"files": [*files, {"path": "top", "content": text()}], "message": "Same"},
    )
    yield "delete_file", on | {"path": path.lstrip("/"), "message": "Same"}
    yield "create_branch", {"branch": other, "from_branch": branch}

    new = {"title": text(), "body": text(), "base": "main", "reviewers": ["al"]}
    yield "create_pull_request", new | {"head": other, "maintainer_can_modify": True}
    yield (
        "create_pull_request",
        new | {"head": f"al:{branch}", "maintainer_can_modify": True, "draft": True},
    )
    pull = {"pullNumber": github.last_number}
    changes = {"title": text(), "body": "", "base": other, "draft": False, "reviewers": ["bo"]}
    yield "update_pull_request", pull | changes | {"maintainer_can_modify": False, "state": "open"}
    yield "update_pull_request_title", pull | {"title": text()}
    yield "update_pull_request_body", pull | {"body": text()}
    yield "update_pull_request_state", pull | {"state": "closed"}
    yield "update_pull_request", pull | {"state": "open", "base": "main"}
    yield "update_pull_request_draft_state", pull | {"draft": True}
    yield "request_pull_request_reviewers", pull | {"reviewers": ["cy", "acme/core"]}
    yield "update_pull_request_branch", pull
    messages = {"commit_title": text().strip(), "commit_message": text()}
    yield (
        "merge_pull_request",
        pull | messages | {"merge_method": chance.choice(["merge", "squash"])},
    )
    rebase = {"pullNumber": github.last_number - 1, "merge_method": "rebase"}
    yield "merge_pull_request", rebase | messages


def _reviews(github, chance, text):
    pull = {"pullNumber": github.last_number}
    commit = {"commitID": github.branches["main"]}
    lines = {"subjectType": "LINE", "line": 9, "side": "RIGHT", "startLine": 7, "startSide": "LEFT"}
    for _ in range(2):  # the second is the same as the first, and must still be a new review
        yield "pull_request_review_write", pull | {"method": "create", "event": "APPROVE"}
    yield "create_pull_request_review", pull | commit | {"event": "COMMENT", "body": text()}
    yield "create_pull_request_review", pull
    yield "delete_pending_pull_request_review", pull
    yield "create_pull_request_review", pull
    yield "pull_request_review_write", pull | {"method": "delete_pending"}
    yield "create_pull_request_review", pull
    yield "submit_pending_pull_request_review", pull | {"event": "COMMENT", "body": text()}
    yield "pull_request_review_write", pull | commit | {"method": "create"}
    for tool in ("add_comment_to_pending_review", "add_pull_request_review_comment"):
        yield tool, pull | {"path": "top", "body": "Why?", "subjectType": "FILE"}
        yield tool, pull | lines | {"path": "docs/0", "body": text()}
    comment = github.last_id
    submit = {"method": "submit_pending", "event": "REQUEST_CHANGES", "body": text()}
    yield "pull_request_review_write", pull | submit
    yield "add_reply_to_pull_request_comment", pull | {"commentId": comment, "body": text()}
    to_a_reply = {"commentId": github.last_id, "body": text(), "reaction": "laugh"}
    yield "add_reply_to_pull_request_comment", pull | to_a_reply
    yield "add_reply_to_pull_request_comment", {"commentId": comment, "reaction": "rocket"}
    yield "add_pull_request_review_comment_reaction", {"comment_id": comment, "content": "hooray"}
