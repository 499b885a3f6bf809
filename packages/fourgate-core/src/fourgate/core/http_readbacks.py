"""The read-backs that GET a record from an API."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from fourgate.core.expectations import RecordReadback, Values
from fourgate.core.reasons import Reason
from fourgate.core.spec import Name, Printable, Spec, Variable, fault
from fourgate.core.urls import PLACEHOLDER, check_url, fill_url
from fourgate.core.verdicts import Doubt

_TRANSPORT_HEADERS = re.compile(
    "host|content-length|transfer-encoding|connection|upgrade|te|trailer|keep-alive|expect"
    "|proxy-authorization|proxy-connection|forwarded"
)
_SECRET_HEADERS = re.compile("auth|token|secret|passw|key|cookie|credential|session|signature")


def _settable(header: str) -> str:
    if _TRANSPORT_HEADERS.fullmatch(header.lower()):
        raise ValueError("this header belongs to the connection and cannot be set")
    return header


def _means_absent(status: int) -> int:
    if status in (401, 403):
        raise ValueError(f"{status} means no access, not that the record is absent")
    return status


Url = Annotated[str, AfterValidator(check_url)]
HeaderName = Annotated[
    str, Field(pattern=r"^[A-Za-z0-9!#$%&'*+.^_`|~-]{1,64}$"), AfterValidator(_settable)
]


class Auth(Spec):
    """How the token is sent."""

    scheme: Literal["bearer", "header", "basic"] = "bearer"
    header: HeaderName | None = None
    prefix: Annotated[Printable, Field(max_length=64)] = ""
    username: Annotated[str, Field(pattern=r"^[^:\x00-\x1f]{1,128}$")] | None = None
    username_env: Variable | None = None
    token_as: Literal["password", "username"] = "password"
    password: Annotated[Printable, Field(max_length=16)] = ""

    @model_validator(mode="after")
    def _keys_fit_the_scheme(self) -> Self:
        one_of, also = {
            "bearer": ([], []),
            "header": (["header"], ["prefix"]),
            "basic": (["username", "username_env"], ["token_as"])
            if self.token_as == "password"
            else ([], ["token_as", "password"]),
        }[self.scheme]
        for key in sorted(self.model_fields_set - {"scheme", *Spec.model_fields, *one_of, *also}):
            raise fault(key, f'does not belong in this form of "{self.scheme}" auth. Remove it.')
        if one_of and sum(getattr(self, key) is not None for key in one_of) != 1:
            raise fault("", f'"{self.scheme}" auth needs exactly one of: {", ".join(one_of)}.')
        return self


class HttpReadback(RecordReadback):
    """GET the record as JSON from a fixed host."""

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


class GithubIssueReadback(RecordReadback):
    """GET an issue from GitHub or GitHub Enterprise."""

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
