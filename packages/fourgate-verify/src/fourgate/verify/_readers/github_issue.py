"""The `github_issue` read-back: GET an issue, following it if it was transferred."""

import re
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from fourgate.core import Outcome, Passed, Reason
from fourgate.core.files import Name, Variable
from fourgate.core.readbacks import (
    PLACEHOLDER,
    Attempt,
    Doubt,
    LastingDoubt,
    RecordReadback,
    Resource,
    Values,
    fill_url,
)
from fourgate.verify._readers.api_answers import judge_answer
from fourgate.verify._readers.credentials import auth_headers
from fourgate.verify._readers.hosted_api import get_record, message_of
from fourgate.verify._readers.web import Answer, Url, pool_for

GITHUB_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}


def says_deleted(answer: Answer) -> bool:
    """410 also means a retired API version, or that the repository's issues are turned off."""
    return answer.status == 410 and "deleted" in message_of(answer)


class GithubIssueReadback(RecordReadback):
    """GET an issue from GitHub or GitHub Enterprise."""

    naming_may_wait = False

    type: Literal["github_issue"]
    repository: Annotated[
        str, Field(pattern=r"^([A-Za-z0-9_-]+|\{\w+\})/([A-Za-z0-9._-]+|\{\w+\})$")
    ]
    issue_number_field: Name
    token_env: Variable
    base_url: Url = "https://api.github.com"
    missing_is_fail: bool = False

    @property
    def locators(self) -> list[str]:
        return [self.issue_number_field, *PLACEHOLDER.findall(self.repository)]

    @property
    def credentials(self) -> list[str]:
        return [self.token_env]

    def url(self, values: Values) -> str:
        number = str(values.get(self.issue_number_field)).strip().removesuffix(".0")
        if not re.fullmatch("[1-9][0-9]{0,18}", number):
            raise Doubt(Reason.READBACK_SELECTOR_INVALID)
        return fill_url(
            f"{self.base_url.rstrip('/')}/repos/{self.repository}/issues/{number}", values
        )

    @property
    def key_needed_to_see_absence(self) -> str | None:
        return None if self.missing_is_fail else '"missing_is_fail": true'

    def record_named(self, values: Values, client_roots: Sequence[str]) -> Resource:
        return (self.url(values),)

    async def warm_up(self, attempt: Attempt) -> None:
        await pool_for(self.base_url, attempt)

    async def read(self, values: Values, attempt: Attempt) -> Outcome:
        url = self.url(values)
        headers = GITHUB_HEADERS | auth_headers(self.token_env, None, attempt.environ)
        answer = await get_record(url, headers, attempt)
        body = answer.json
        # 404 also means no access.
        missing = says_deleted(answer) or (answer.status == 404 and self.missing_is_fail)
        outcome = await judge_answer(self, answer, values, missing=missing)
        if isinstance(outcome, Passed) and isinstance(body, dict) and body.get("pull_request"):
            # Pull requests are served here too: right for an edit, but not for a new issue.
            raise LastingDoubt(Reason.READBACK_UNCONFIRMED, outcome.trace)
        return outcome
