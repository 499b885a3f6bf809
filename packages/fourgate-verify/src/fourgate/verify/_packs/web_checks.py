"""What the packs for web APIs share: their kind of read-back, and the sum of their comparisons."""

from abc import abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, TypeAlias

from pydantic import field_validator

from fourgate.core import (
    Comparison,
    Failed,
    Json,
    JsonObject,
    Outcome,
    Passed,
    Reason,
    Unknown,
    look_up,
)
from fourgate.core.files import Name, Variable, fault, nearest
from fourgate.core.readbacks import (
    Attempt,
    Gap,
    LastingDoubt,
    Match,
    Mismatch,
    Readback,
    Resource,
    Trace,
    Values,
    fill_url,
)
from fourgate.verify._readers.api_answers import doubt_about
from fourgate.verify._readers.hosted_api import get_record
from fourgate.verify._readers.web import Answer, Url, pool_for

Check: TypeAlias = Callable[[Any], Awaitable[Outcome]]


def by_name(*checks: Check) -> dict[str, Check]:
    return {check.__name__: check for check in checks}


class RecordMissing(Exception):
    """The record is not there, though the read credential sees the place where it would be."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace


class Call:
    """One call under check: what it sent, and the API to read it back from."""

    def __init__(self, readback: "WebPackReadback", values: Values, attempt: Attempt) -> None:
        self.arguments: JsonObject = values["arguments"]
        self.id: Json = values.get(readback.id_field or "")
        self.before: Json = values.get("before")
        self.values, self.token_env, self.environ = values, readback.token_env, attempt.environ
        self.first_url: str | None = None
        self._base_url, self._attempt = readback.base_url.rstrip("/"), attempt

    async def answer(self, path: str, headers: Mapping[str, str], names: Values) -> Answer:
        """What the API says at `path`, where a {name} is an argument, the `id` or in `names`."""
        url = fill_url(self._base_url + path, {**self.arguments, "id": self.id, **names})
        self.first_url = self.first_url or url
        return await self._attempt.once(url, partial(get_record, url, headers, self._attempt))


def body_of(answer: Answer) -> Json:
    """The record in an answer. Raises Doubt for any other answer."""
    if answer.status != 200 or not isinstance(answer.json, dict | list):
        raise doubt_about(answer, answer.json)
    return answer.json


class WebPackReadback(Readback):
    """Runs one of a pack's checks, by name. Its contract extracts all arguments as `arguments`.

    `id_field` names the extracted value that identifies the record, if only the reply gives it.
    """

    ids_are_always_new = True
    call_type: ClassVar[type[Call]]
    checks: ClassVar[Mapping[str, Check]]

    check: Name
    base_url: Url
    token_env: Variable
    id_field: Name | None = None

    @field_validator("check")
    @classmethod
    def _is_known(cls, check: str) -> str:
        if check not in cls.checks:
            raise fault("", f"there is no such check. {nearest(check, [*cls.checks])}")
        return check

    @property
    def locators(self) -> list[str]:
        return ["arguments", *filter(None, [self.id_field])]

    @property
    def credentials(self) -> list[str]:
        return [self.token_env]

    async def warm_up(self, attempt: Attempt) -> None:
        await pool_for(self.base_url, attempt)

    async def read(self, values: Values, attempt: Attempt) -> Outcome:
        call = self.call_type(self, values, attempt)
        try:
            outcome = await self.checks[self.check](call)
        except RecordMissing as missing:
            return Failed(Reason.RECORD_MISSING, trace=missing.trace)
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            # The checks rely on the shapes that the tool's schema and the API's reference promise.
            raise LastingDoubt(Reason.READBACK_SHAPE_INVALID, Trace(url=call.first_url)) from error
        trace = replace(outcome.trace, url=call.first_url)
        if isinstance(outcome, Unknown) and outcome.reason is Reason.CHANGE_NOT_PROMISED:
            raise LastingDoubt(outcome.reason, trace, outcome.unclear_fields)  # no use in waiting
        return replace(outcome, trace=trace)

    def record_named(self, values: Values, client_roots: Sequence[str]) -> Resource | None:
        arguments = values.get("arguments")
        if not isinstance(arguments, dict):
            return None
        return self.record_written(arguments, values.get(self.id_field or ""))

    @abstractmethod
    def record_written(self, sent: JsonObject, new_id: Json) -> Resource | None:
        """What a call writes. `new_id` is the id in its reply, once that has come."""


def found(record: Json) -> Passed:
    """The outcome of a read before the call, which the check is then given as `before`."""
    return Passed(trace=Trace(body=record))


class Fields:
    """The comparisons of what one call sent with what was read, and the verdict they add up to.

    These APIs keep a text as it was sent, so a difference in markup is a difference. A path is
    shown in the log, and must hold no value. With an `excuse`, a difference is UNKNOWN for that
    reason, and no FAIL.
    """

    def __init__(self, record: Json = None) -> None:
        self._record = record
        self._compared: set[str] = set()
        self._mismatches: list[Mismatch] = []
        self._doubts: dict[str, Reason] = {}

    def expect(
        self,
        path: str,
        sent: Json,
        match: Match = "equivalent",
        *,
        ignore_case: bool = False,
        excuse: Reason | None = None,
    ) -> None:
        """Compare `sent` with what the record holds at `path`."""
        stored = look_up(self._record, path)
        # An empty text is read back as null.
        if stored is Gap.NULL_PARENT or stored is None:
            stored = "" if sent == "" else None
        self.compare(path, sent, stored, match, ignore_case=ignore_case, excuse=excuse)

    def compare(
        self,
        path: str,
        sent: Json,
        stored: Json | Gap,
        match: Match = "equivalent",
        *,
        ignore_case: bool = False,
        excuse: Reason | None = None,
    ) -> None:
        comparison = Comparison(match, ignore_case)
        if comparison.is_vacuous(sent):
            return
        self._compared.add(path)
        if isinstance(stored, Gap):
            self.doubt(path, Reason.READBACK_SHAPE_INVALID)
        elif not comparison.holds(sent, stored):
            self.differs(path, sent, stored, excuse=excuse)

    def differs(self, path: str, sent: Json, stored: Json, *, excuse: Reason | None = None) -> None:
        if excuse:
            self.doubt(path, excuse)
        else:
            self._mismatches.append(Mismatch(path, sent, stored))

    def doubt(self, path: str, reason: Reason) -> None:
        self._doubts.setdefault(path, reason)

    def verdict(self) -> Outcome:
        compared, mismatches = tuple(sorted(self._compared)), tuple(self._mismatches)
        trace = Trace(body=self._record, compared=compared, mismatches=mismatches)
        if mismatches:
            paths = tuple(sorted({mismatch.path for mismatch in mismatches}))
            return Failed(Reason.FIELD_MISMATCH, mismatched_fields=paths, trace=trace)
        if reason := next(iter(self._doubts.values()), None):
            unclear = sorted(path for path, doubt in self._doubts.items() if doubt is reason)
            return Unknown(reason, trace, tuple(unclear))
        return Passed(trace=trace) if compared else Unknown(Reason.NOTHING_TO_COMPARE, trace)
