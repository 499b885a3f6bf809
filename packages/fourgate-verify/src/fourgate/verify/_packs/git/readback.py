"""The `git` read-back: whether a repository shows one git operation."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import ClassVar, Literal

from fourgate.core import Failed, Outcome, Passed, Reason, Unknown
from fourgate.core.files import Name
from fourgate.core.readbacks import (
    Attempt,
    LastingDoubt,
    Readback,
    Resource,
    Trace,
    Values,
    fill_text,
    names_in,
)
from fourgate.verify._checks.threads import in_thread
from fourgate.verify._packs.git import operations
from fourgate.verify._packs.git.repository import Repository

_OPERATIONS: dict[str, type[operations.Operation]] = {
    "commit": operations.Commit,
    "add": operations.Add,
    "create_branch": operations.CreateBranch,
    "checkout": operations.Checkout,
    "reset": operations.Reset,
}
# No other git call can undo these parts of a commit.
_LASTING = (("message",), ("file contents",))


class GitReadback(Readback):
    """Ask git itself, on the same file system as the server."""

    may_lag: ClassVar[bool] = False

    type: Literal["git"]
    operation: Literal["commit", "add", "create_branch", "checkout", "reset"]
    repository: Name
    within: str = ""
    stage: Literal["before", "after"] = "after"

    @property
    def locators(self) -> list[str]:
        return [*names_in(self.repository)]

    @property
    def fields(self) -> set[str]:
        needs = ("earlier", *_OPERATIONS[self.operation].needs) if self.stage == "after" else ()
        return {*self.locators, *needs}

    def record_named(self, values: Values, client_roots: Sequence[str]) -> Resource:
        return self.resource_named(fill_text(self.repository, values), client_roots)

    def resource_named(self, name: str, client_roots: Sequence[str]) -> Resource:
        return self._folder(name).parts

    async def read(self, values: Values, attempt: Attempt) -> Outcome:
        outcome = await in_thread(partial(self._read, values, attempt))
        is_failed = isinstance(outcome, Failed) and outcome.mismatched_fields not in _LASTING
        if attempt.call.overlap and (is_failed or outcome.reason is Reason.EFFECT_UNCLEAR):
            return Unknown(Reason.CALLS_OVERLAPPED)
        return outcome

    def _read(self, values: Values, attempt: Attempt) -> Outcome:
        folder = self._folder(fill_text(self.repository, values))
        repository = Repository(folder, attempt.environ, self.timeout_ms / 1000)
        operation = _OPERATIONS[self.operation](repository, values)
        if self.stage == "before":
            return Passed(trace=Trace(body=operation.note()))
        try:
            return operation.judge(values["earlier"])
        except (KeyError, TypeError) as error:  # `earlier` is not what the `before` stage noted
            raise LastingDoubt(Reason.STATE_BEFORE_UNKNOWN) from error

    def _folder(self, name: str) -> Path:
        try:
            folder, limit = (_resolved(path) for path in (name, self.within))
        except ValueError as error:
            raise LastingDoubt(Reason.READBACK_SELECTOR_INVALID) from error
        if self.within and not folder.is_relative_to(limit):
            raise LastingDoubt(Reason.READBACK_OUTSIDE_ROOTS)
        return folder.parent if folder.name == ".git" else folder


def _resolved(path: str) -> Path:
    # Unlike those of `Path`, these do not raise on an unknown user or a loop of links.
    return Path(os.path.realpath(os.path.expanduser(path)))  # noqa: PTH111
