"""The `jsonschema` validator, made safe for a stranger's schema: no fetching, and bounded work."""

import math
import re
import time
from collections.abc import Callable, Iterator
from typing import Any

import regex
from jsonschema import Draft202012Validator, FormatChecker, ValidationError, validators
from referencing import Registry

from fourgate.core._files.json_files import Json, JsonObject
from fourgate.core.drift._json_values import spelled
from fourgate.core.drift._schema.document import Budget, Exhausted, Undiffable

PATTERN_SECONDS = 0.25
MAX_PATTERN = 2000
MAX_UNROLLED = 100_000
_FORMATS = FormatChecker(("date", "email", "ipv4", "ipv6", "uuid"))

Keyword = Callable[[Any, Json, Json, JsonObject], Any]


class Validator:
    """Validates values against one schema, and charges the work to a budget."""

    def __init__(self, schema: JsonObject, budget: Budget, *, formats: bool) -> None:
        self._budget, self._seconds = budget, PATTERN_SECONDS
        text = spelled(schema)
        if '"patternProperties"' in text and '"unevaluatedProperties"' in text:
            raise Undiffable("the library would run these patterns itself, with no time limit")
        stock = validators.validator_for(schema, default=Draft202012Validator)
        # The library goes back to its stock keywords wherever it meets a $schema.
        root = {key: value for key, value in schema.items() if key != "$schema"}
        if '"$schema":"' in (text := spelled(root)) or "json-schema.org" in text:
            raise Undiffable("a subschema or a built-in metaschema names a dialect")
        keywords = {
            **stock.VALIDATORS,
            "pattern": self._pattern,
            "patternProperties": self._pattern_properties,
            "additionalProperties": self._additional_properties,
        }
        bounded = validators.extend(  # type: ignore[no-untyped-call]
            stock, {name: self._counted(keyword) for name, keyword in keywords.items()}
        )
        checker = _FORMATS if formats else None
        self._validator = bounded(root, registry=Registry(), format_checker=checker)

    def errors(self, value: Json) -> Iterator[ValidationError]:
        yield from self._validator.iter_errors(value)

    def accepts(self, value: Json, subschema: Json) -> bool:
        if isinstance(subschema, dict) and "$schema" in subschema:
            subschema = self._validator.schema
        return next(self._validator.descend(value, subschema), None) is None

    def _counted(self, keyword: Keyword) -> Keyword:
        def counted(validator: Any, given: Json, value: Json, schema: JsonObject) -> Any:
            sizes = (len(each) for each in (given, value) if isinstance(each, list | dict))
            self._budget.spend(10 + sum(sizes))
            return keyword(validator, given, value, schema)

        return counted

    def _matches(self, pattern: str, text: str) -> bool:
        # Compiling unrolls counted repeats, and cannot be timed out.
        unrolled = math.prod(int(count) or 1 for count in re.findall(r"\{(\d{1,18})", pattern))
        if len(pattern) > MAX_PATTERN or unrolled > MAX_UNROLLED or self._seconds <= 0:
            raise Exhausted
        start = time.thread_time()
        try:
            return regex.search(pattern, text, timeout=PATTERN_SECONDS) is not None
        finally:
            self._seconds -= time.thread_time() - start

    def _pattern(self, _: Any, pattern: str, value: Json, __: JsonObject) -> Iterator[Any]:
        if isinstance(value, str) and not self._matches(pattern, value):
            yield ValidationError("does not match")

    def _pattern_properties(
        self, validator: Any, patterns: JsonObject, value: Json, _: JsonObject
    ) -> Iterator[Any]:
        for name in value if isinstance(value, dict) else ():
            for pattern, member in patterns.items():
                if self._matches(pattern, name):
                    yield from validator.descend(value[name], member, path=name)

    def _additional_properties(
        self, validator: Any, rest: Json, value: Json, schema: JsonObject
    ) -> Iterator[Any]:
        declared, patterns = schema.get("properties", {}), schema.get("patternProperties", {})
        for name in value if isinstance(value, dict) else ():
            if name in declared or any(self._matches(pattern, name) for pattern in patterns):
                continue
            if rest is False:
                yield ValidationError("is not declared", path=[name])
            else:
                yield from validator.descend(value[name], rest, path=name)
