"""The `http` read-back: GET the record from an API."""

import re
from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from fourgate.core import Outcome
from fourgate.core.files import Printable, Variable, fault
from fourgate.core.readbacks import PLACEHOLDER, Attempt, RecordReadback, Resource, Values, fill_url
from fourgate.verify._readers.api_answers import judge_answer
from fourgate.verify._readers.credentials import Auth, HeaderName, auth_headers
from fourgate.verify._readers.web import Url, get, pool_for

_SECRET_HEADERS = re.compile("auth|token|secret|passw|key|cookie|credential|session|signature")


def _means_absent(status: int) -> int:
    if status in (401, 403):
        raise ValueError(f"{status} means no access, not that the record is absent")
    return status


class HttpReadback(RecordReadback):
    """GET the record as JSON from a fixed host."""

    naming_may_wait = False

    type: Literal["http"]
    url_template: Url
    token_env: Variable | None = None
    auth: Auth | None = None
    headers: Annotated[
        dict[HeaderName, Annotated[Printable, Field(max_length=256)]], Field(max_length=16)
    ] = {}
    missing_statuses: list[
        Annotated[int, Field(ge=400, le=499), AfterValidator(_means_absent)]
    ] = []

    @model_validator(mode="after")
    def _credentials_stay_out_of_the_file(self) -> Self:
        if self.auth and not self.token_env:
            raise fault("auth", 'needs "token_env", the variable that holds the credential.')
        taken = {"user-agent", ((self.auth and self.auth.header) or "").lower()}
        for name in self.headers:
            if _SECRET_HEADERS.search(name.lower()):
                raise fault(f"headers.{name}", 'looks like a credential. Send it with "auth".')
            if name.lower() in taken:
                raise fault(f"headers.{name}", "is already set. Remove it.")
            taken.add(name.lower())
        if {"{", "}"} & set(PLACEHOLDER.sub("", self.url_template)):
            raise fault("url_template", "has a brace that is not part of a {name}.")
        return self

    @property
    def locators(self) -> list[str]:
        return PLACEHOLDER.findall(self.url_template)

    @property
    def credentials(self) -> list[str]:
        return [name for name in (self.token_env, self.auth and self.auth.username_env) if name]

    def url(self, values: Values) -> str:
        return fill_url(self.url_template, values)

    def means_missing(self, status: int) -> bool:
        usual = (404, 410) if self.expect == "absent" else ()
        return status in (self.missing_statuses or usual)

    @property
    def key_needed_to_see_absence(self) -> str | None:
        return None if self.missing_statuses else '"missing_statuses": [404]'

    def record_named(self, values: Values, client_roots: Sequence[str]) -> Resource:
        return (self.url(values),)

    async def warm_up(self, attempt: Attempt) -> None:
        await pool_for(self.url_template, attempt)

    async def read(self, values: Values, attempt: Attempt) -> Outcome:
        pool, url = await pool_for(self.url_template, attempt), self.url(values)
        credential = auth_headers(self.token_env, self.auth, attempt.environ)
        answer = await get(pool, url, self.headers | credential)
        return await judge_answer(self, answer, values, missing=self.means_missing(answer.status))
