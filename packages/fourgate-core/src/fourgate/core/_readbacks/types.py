"""Finding a type of read-back by its name, among the installed distributions.

The built-in types are found in the same way as any other, and a type is imported only when a
contract names it.
"""

import operator
from functools import cache, reduce
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Annotated, Any, TypeAlias

from pydantic import ConfigDict, Field, RootModel, TypeAdapter, ValidationInfo, WithJsonSchema
from pydantic_core import core_schema

from fourgate.core._files.models import fault, load_document
from fourgate.core._readbacks.base import Readback

ENTRY_POINT_GROUP = "fourgate.readbacks"


@cache
def _installed() -> dict[str, list[EntryPoint]]:
    found: dict[str, list[EntryPoint]] = {}
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        found.setdefault(entry.name, []).append(entry)
    return found


def readback_type(name: object) -> type[Readback]:
    """The model of the type with this name. Raises a validator's fault if it cannot be used."""
    installed = _installed()
    if not installed:
        raise fault("type", "no type of read-back is installed. Install fourgate-verify.")
    if not isinstance(name, str) or name not in installed:
        raise fault("type", f"should be one of {', '.join(map(repr, sorted(installed)))}.")
    entry, *rivals = installed[name]
    if rivals:
        modules = " and ".join(each.module for each in installed[name])
        raise fault("type", f'"{name}" is defined by {modules}. Uninstall one of them.')
    try:
        model = entry.load()
    except (ImportError, AttributeError) as error:
        raise fault("type", f'"{name}" cannot be loaded from {entry.value}: {error}.') from None
    if not (isinstance(model, type) and issubclass(model, Readback)):
        raise fault("type", f'"{name}" names {entry.value}, which is not a subclass of Readback.')
    return model


class _ChosenByType:
    """Makes pydantic validate a read-back with the model that its `type` key names."""

    def __get_pydantic_core_schema__(self, *_: Any) -> core_schema.CoreSchema:
        return core_schema.with_info_plain_validator_function(self._validate)

    def __get_pydantic_json_schema__(self, _: Any, handler: Any) -> Any:
        union: Any = reduce(operator.or_, map(readback_type, sorted(_installed())))
        return handler(TypeAdapter(Annotated[union, Field(discriminator="type")]).core_schema)

    @staticmethod
    def _validate(data: Any, info: ValidationInfo) -> Readback:
        if isinstance(data, Readback):
            return data
        if not isinstance(data, dict):
            raise fault("", "should be a JSON object.")
        if "type" not in data:
            raise fault("type", "this key is required.")
        return readback_type(data["type"]).model_validate(data, context=info.context)


AnyReadback: TypeAlias = Annotated[Readback, _ChosenByType()]
# A read-back as a contract's `before` and `also` write it: only the keys that differ.
Variant: TypeAlias = Annotated[AnyReadback, WithJsonSchema({"type": "object"})]


class ReadbackFile(RootModel[AnyReadback]):
    """readback.json"""

    model_config = ConfigDict(defer_build=True)


def load_readback(path: Path | str) -> Readback:
    return load_document(Path(path), ReadbackFile).root
