"""The three outcomes of a check."""

from dataclasses import dataclass, field
from typing import ClassVar, Literal, NamedTuple, TypeAlias

from fourgate.core._files.json_files import Json
from fourgate.core._results.reasons import Reason

Status: TypeAlias = Literal["pass", "fail", "unknown"]
Recovery: TypeAlias = Literal["stop", "retry_once", "ask_user"]


class Mismatch(NamedTuple):
    """A path in a record, the value that it should have, and the one that it has."""

    path: str
    expected: Json
    observed: Json


@dataclass(frozen=True, slots=True)
class Trace:
    """What a check saw. It holds record values, so it never goes into a log or a reply."""

    attempts: int = 0
    url: str | None = None
    status: int | None = None
    body: Json = None
    compared: tuple[str, ...] = ()
    mismatches: tuple[Mismatch, ...] = ()


@dataclass(frozen=True, slots=True)
class Passed:
    """The system of record shows this call's write."""

    status: ClassVar[Status] = "pass"
    reason: ClassVar[Reason] = Reason.POSTCONDITION_SATISFIED
    checked_fields: tuple[str, ...] = ()
    trace: Trace = field(default=Trace(), repr=False, compare=False)


@dataclass(frozen=True, slots=True)
class Failed:
    """The tool reported success, and the evidence says otherwise."""

    status: ClassVar[Status] = "fail"
    reason: str  # a Reason, or a verifier command's own code
    checked_fields: tuple[str, ...] = ()
    mismatched_fields: tuple[str, ...] = ()
    recovery: Recovery = "stop"
    items: tuple[int, ...] = ()  # in a batch, the positions of those that failed
    trace: Trace = field(default=Trace(), repr=False, compare=False)


@dataclass(frozen=True, slots=True)
class Unknown:
    """There is no evidence either way, and `reason` says why."""

    status: ClassVar[Status] = "unknown"
    checked_fields: ClassVar[tuple[str, ...]] = ()
    reason: Reason
    trace: Trace = field(default=Trace(), repr=False, compare=False)
    unclear_fields: tuple[str, ...] = ()  # the contract's paths that the reason is about


Outcome: TypeAlias = Passed | Failed | Unknown


class Doubt(Exception):
    """Ends a check as UNKNOWN, from however deep."""

    def __init__(
        self, reason: Reason, trace: Trace | None = None, unclear_fields: tuple[str, ...] = ()
    ) -> None:
        super().__init__(reason)
        self.reason = reason
        self.trace = trace or Trace()
        self.outcome = Unknown(reason, self.trace, unclear_fields)


class LastingDoubt(Doubt):
    """A doubt that another attempt cannot clear."""
