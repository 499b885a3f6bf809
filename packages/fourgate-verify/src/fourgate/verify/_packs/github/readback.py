"""The `github` read-back, which runs the checks that the pack's contracts name."""

from typing import Literal

from fourgate.core import Json, JsonObject
from fourgate.core.readbacks import Resource
from fourgate.verify._packs.github import comments, files, issues, pulls, reviews
from fourgate.verify._packs.github.api import GithubCall, branch_name
from fourgate.verify._packs.web_checks import WebPackReadback, by_name


class GithubReadback(WebPackReadback):
    """One of the github pack's checks. It is not meant for contracts of your own."""

    call_type = GithubCall
    checks = by_name(
        *(issues.new_issue, issues.issue, issues.dependency, issues.no_dependency),
        *(issues.sub_issue, issues.sub_issue_place, issues.no_sub_issue),
        *(issues.label, issues.label_exists, issues.no_label),
        *(comments.comment, comments.review_reply),
        *(pulls.new_pull_request, pulls.pull_request, pulls.merge),
        *(pulls.base_of_pull_request, pulls.updated_pull_request_branch),
        *(reviews.review_states, reviews.review),
        *(reviews.pending_review, reviews.no_pending_review, reviews.pending_comment),
        *(files.source_of_branch, files.branch),
        *(files.written_file, files.file_exists, files.deleted_file),
    )

    type: Literal["github"]

    @property
    def locators(self) -> list[str]:
        return [*super().locators, "owner", "repo"]  # an issue's number is unique only within these

    def record_written(self, sent: JsonObject, new_id: Json) -> Resource | None:
        repository = (str(sent.get("owner")).lower(), str(sent.get("repo")).lower())
        if "branch" in sent:
            # Commits to one branch race with each other, whichever files they write.
            return (*repository, "branch", branch_name(str(sent["branch"])))
        if self.id_field:
            return (*repository, self.id_field, str(new_id)) if new_id else None
        if number := sent.get("issue_number") or sent.get("pullNumber"):
            return (*repository, "number", str(number).removesuffix(".0"))
        return (*repository, "labels")  # all of them, since a label can be renamed
