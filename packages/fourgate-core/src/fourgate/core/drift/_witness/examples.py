"""Plain arguments for a tool, and a check of others, for the commands that call tools."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from fourgate.core._files.errors import ConfigError
from fourgate.core._files.json_files import Json, JsonObject


class Examples:
    """What an input schema accepts. Nothing is fetched, and the work is bounded."""

    def __init__(self, schema: JsonObject) -> None:
        self._schema = schema

    def plainest(self, names: list[str]) -> JsonObject:
        """Valid arguments, with each of `names` for which a value can be found. May be empty."""
        # Slow to import, and not needed by a guard.
        from fourgate.core.drift._schema.document import Budget, Document
        from fourgate.core.drift._schema.keywords import OBJECT
        from fourgate.core.drift._schema.shape_reader import ShapeReader
        from fourgate.core.drift._witness.samples import Sampler
        from fourgate.core.drift._witness.validation import Validator

        arguments: JsonObject = {}
        # On a malformed schema the validator may raise anything. What was found so far stands.
        with suppress(Exception):
            budget = Budget()
            validator = Validator(self._schema, budget, formats=True)
            sampler = Sampler(ShapeReader(Document(self._schema, budget)), validator.accepts, [])
            for name in names:
                found = sampler.reaching((self._schema, OBJECT), (name,))
                merged = (each | arguments | {name: each[name]} for each in islice(found, 20))
                fitting = (x for x in merged if x[name] and validator.accepts(x, self._schema))
                arguments = next(fitting, arguments)
        return arguments

    def faults(self, value: Json) -> Iterator[tuple[str, str]]:
        """The path and the fault of each part that is refused. Raises ConfigError."""
        from fourgate.core.drift._schema.document import Budget
        from fourgate.core.drift._witness.validation import Validator

        try:
            errors = list(Validator(self._schema, Budget(), formats=False).errors(value))
        except Exception as error:
            problem = str(error).partition("\n")[0] or "it is too costly to check"
            raise ConfigError(f"the tool's input schema cannot be used: {problem}") from error
        return ((".".join(map(str, each.absolute_path)), each.message) for each in errors)

    def accepts(self, value: Json) -> bool:
        return not any(self.faults(value))
