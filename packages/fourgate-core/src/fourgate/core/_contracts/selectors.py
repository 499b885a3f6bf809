"""Selectors pick a value out of a call's arguments or its response."""

import json
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from fourgate.core._contracts.conditions import check_pattern
from fourgate.core._files.decimals import exact_float
from fourgate.core._files.json_files import Json, JsonObject
from fourgate.core._files.models import Spec, fault
from fourgate.core._matching.comparison import Comparison
from fourgate.core._matching.edits import Edit, EditedText, Overlap
from fourgate.core._matching.paths import (
    Gap,
    is_left_out,
    join_path,
    look_up,
    split_path,
    values_at,
)
from fourgate.core._results.outcomes import Doubt
from fourgate.core._results.reasons import Reason

SEARCH_SECONDS = 0.5
_OBJECT_START = re.compile(r'\{\s*"')
_DECODER = json.JSONDecoder(parse_float=exact_float)


@dataclass(frozen=True, slots=True)
class Sources:
    """What selectors pick from, for one write."""

    arguments: Json
    response: JsonObject | None = None
    item: Json = None
    position: int | None = None  # the item's, in its batch
    before: Json = None
    overlap: Overlap = Overlap.NONE


class Replace(Spec):
    """Where the arguments hold an edit's old and new text, or lists of them."""

    old: str
    new: str

    def edits(self, arguments: Json) -> list[Edit] | None:
        found: list[Json] = [look_up(arguments, path) for path in (self.old, self.new)]
        olds, news = (each if isinstance(each, list) else [each] for each in found)
        if len(olds) != len(news) or not all(isinstance(t, str) for t in [*olds, *news]):
            return None
        return list(zip(olds, news, strict=True))

    def apply(self, text: Json, sources: Sources) -> EditedText | Gap:
        edits = self.edits(sources.arguments)
        if edits is None or not isinstance(text, str):
            return Gap.ABSENT
        return EditedText(text, edits, sources.overlap)


class Selector(Spec):
    """Where one value comes from."""

    source: Literal["arguments", "result", "item", "before"]
    path: Annotated[str, Field(max_length=1024)]
    parse: Literal["regex", "embedded_json"] | None = None
    pattern: Annotated[str, Field(min_length=1, max_length=256)] | None = None
    group: int | str = 1
    field: Annotated[str, Field(min_length=1, max_length=1024)] | None = None
    replace: Replace | None = None
    optional: bool = False
    default: Json = None
    ignore: list[Json] = []

    @model_validator(mode="after")
    def _keys_fit_the_parse(self) -> Self:
        for key, parse in (("pattern", "regex"), ("field", "embedded_json")):
            if (getattr(self, key) is None) == (self.parse == parse):
                raise fault(key, f'"{key}" and "parse": "{parse}" go together.')
        if self.source == "result" and self.path.partition(".")[0] not in ("", "result"):
            raise fault("path", f'starts at the whole response. Write "result.{self.path}".')
        if self.replace and (self.source != "before" or self.parse):
            raise fault("replace", 'goes with "source": "before", and without "parse".')
        if self.pattern is not None:
            compiled = check_pattern(self.pattern, "pattern")
            if self.group not in [*range(1, compiled.groups + 1), *compiled.groupindex]:
                raise fault("group", f"the pattern has no group {self.group}. Add (parentheses).")
        return self

    @property
    def has_default(self) -> bool:
        return "default" in self.model_fields_set

    @property
    def may_be_slow(self) -> bool:
        """Whether it works through a text, which is no work for an event loop."""
        return bool(self.parse or self.replace)

    @property
    def may_be_absent(self) -> bool:
        return self.optional or self.has_default

    def select(self, sources: Sources) -> Json | Gap:
        value = self.given(sources)
        return self.default if isinstance(value, Gap) and self.has_default else value

    def given(self, sources: Sources) -> Json | Gap:
        """The value that the call itself gave, and so never the default."""
        value = self._find(sources)
        ignored = any(Comparison("exact").holds(each, value) for each in self.ignore)
        return Gap.ABSENT if ignored else value

    def _find(self, sources: Sources) -> Json | Gap:
        root = sources.response if self.source == "result" else getattr(sources, self.source)
        path = self.path
        if sources.position is not None:
            path = join_path(str(sources.position) if s == "#" else s for s in split_path(path))
        if self.replace:
            return self.replace.apply(look_up(root, path), sources)
        if self.parse is None:
            value = look_up(root, path)
            if self.may_be_absent and isinstance(value, Gap) and not is_left_out(root, path):
                # It was sent in another shape, so skipping it could hide its loss.
                raise Doubt(Reason.REQUIRED_FIELD_MISSING, unclear_fields=(self.path,))
            return value
        search = self._embedded_values if self.pattern is None else self._captures(self.pattern)
        deadline = time.monotonic() + SEARCH_SECONDS
        texts = (text for text in values_at(root, path) if isinstance(text, str))
        try:
            return next((value for text in texts for value in search(text, deadline)), Gap.ABSENT)
        except TimeoutError:
            raise Doubt(Reason.SELECTOR_TIMEOUT) from None

    def _captures(self, pattern: str) -> Callable[[str, float], Iterator[str]]:
        """The search, made ready apart so that a slow import does not use up its time."""
        # Unlike `re`, this engine can time out, and lets other threads run meanwhile.
        import regex

        compiled = regex.compile(pattern)

        def search(text: str, deadline: float) -> Iterator[str]:
            match = compiled.search(text, timeout=_left(deadline), concurrent=True)
            if match and match[self.group]:
                yield match[self.group]

        return search

    def _embedded_values(self, text: str, deadline: float) -> Iterator[Json]:
        position = 0
        while start := _OBJECT_START.search(text, position):
            _left(deadline)
            try:
                outer, position = _DECODER.raw_decode(text, start.start())
            except (ValueError, RecursionError):
                position = start.start() + 1
                continue
            for candidate in self._candidates(outer):
                if not isinstance(value := look_up(candidate, self.field or ""), Gap):
                    yield value

    def _candidates(self, outer: Json) -> Iterator[Json]:
        """Every object in `outer`, in the order in which they open."""
        stack = [outer]
        while stack:
            value = stack.pop()
            if isinstance(value, dict):
                yield value
                stack.extend(reversed(value.values()))
            elif isinstance(value, list):
                stack.extend(reversed(value))


class ErrorShape(Selector):
    """How an error looks when the server returns it as a success."""

    source: Literal["result"] = "result"
    equals: Json = None

    def matches(self, response: JsonObject) -> bool:
        """Whether the selector finds `equals`; without that key, anything but an empty value."""
        found = self.select(Sources(None, response))
        if "equals" in self.model_fields_set:
            return Comparison("exact").holds(self.equals, found)
        return not isinstance(found, Gap) and bool(found)

    def _candidates(self, outer: Json) -> Iterator[Json]:
        # What is nested in a reply is the record's own data, which may look like an error.
        yield outer


def _left(deadline: float) -> float:
    left = deadline - time.monotonic()
    if left <= 0:
        raise TimeoutError
    return left
