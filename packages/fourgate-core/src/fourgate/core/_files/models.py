"""The base of every file format, and errors that name the place, the fault and the mend."""

import difflib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_core import ErrorDetails, PydanticCustomError

from fourgate.core._files.errors import ConfigError
from fourgate.core._files.json_files import Json, read_json
from fourgate.core._files.text import one_line, visible

T = TypeVar("T", bound=BaseModel)

_VARIABLE, _PRINTABLE = r"^[A-Za-z_][A-Za-z0-9_]*$", r"^[ -~]*$"
_IN_WORDS = {
    _VARIABLE: "should be the name of an environment variable, not its value.",
    _PRINTABLE: "should hold only printable ASCII characters.",
}

Name = Annotated[str, Field(min_length=1)]
Variable = Annotated[str, Field(pattern=_VARIABLE)]
Printable = Annotated[str, Field(pattern=_PRINTABLE)]
MAX_FAULTS_SHOWN = 10


def _from_the_files_folder(path: str, info: ValidationInfo) -> str:
    return str(Path(info.context or Path.cwd(), os.path.expanduser(path)))  # noqa: PTH111


LocalPath = Annotated[Name, AfterValidator(_from_the_files_folder)]


class Spec(BaseModel):
    """An object in a file that people write: no coercion, and no key that means nothing."""

    model_config = ConfigDict(strict=True, frozen=True, extra="forbid", defer_build=True)

    schema_url: str | None = Field(None, alias="$schema")
    description: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _only_known_keys(cls, data: Any) -> Any:
        if isinstance(data, dict):
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in data:
                if key not in known:
                    raise fault(key, f"unknown key. {nearest(key, known)}")
        return data


def fault(place: str, problem: str) -> PydanticCustomError:
    """A validator's error about `place`, a dotted path below the object being validated."""
    # Made printable here, because pydantic cannot carry a lone surrogate in a message.
    context = {"place": visible(place), "problem": visible(problem)}
    return PydanticCustomError("fault", "{problem}", context)


def nearest(word: str, known: list[str]) -> str:
    """A sentence that offers the known word which is most like `word`."""
    closest = difflib.get_close_matches(word[:100], known, n=1, cutoff=0)
    return f'Did you mean "{closest[0]}"?' if closest else ""


def load_document(path: Path, model: type[T]) -> T:
    """The file as a `model`. Relative paths inside it start from the file's folder."""
    return validate_document(read_json(path), model, str(path), folder=path.absolute().parent)


def validate_document(data: Json, model: type[T], source: str, *, folder: Path | None = None) -> T:
    """Like `load_document`, for a parsed document. `source` names it in an error."""
    try:
        return model.model_validate(data, context=folder)
    except ValidationError as error:
        faults = error.errors()[:MAX_FAULTS_SHOWN]
        lines = (one_line(f"{source}: {_describe(details, data)}") for details in faults)
        raise ConfigError("\n".join(lines)) from None


def _describe(details: ErrorDetails, data: Json) -> str:
    place = list(_place(details["loc"], data))
    context = details.get("ctx", {})
    match details["type"]:
        case "fault":
            place.append(context["place"])
            problem = details["msg"]
        case "missing":
            place.append(str(details["loc"][-1]))
            problem = "this key is required."
        case "model_type" | "dict_type" | "model_attributes_type":
            problem = "should be a JSON object."
        case "string_pattern_mismatch" if context["pattern"] in _IN_WORDS:
            problem = _IN_WORDS[context["pattern"]]
        case _:
            problem = details["msg"].removeprefix("Value error, ").removeprefix("Input ") + "."
    return f"{'.'.join(filter(None, place)) or 'top level'}: {problem}"


def _place(location: tuple[int | str, ...], data: Json) -> Iterator[str]:
    """The steps of a location that are in the document; the rest are pydantic's own labels."""
    for step in location:
        in_object = isinstance(data, dict) and step in data
        if in_object or (isinstance(data, list) and isinstance(step, int)):
            data = data[step]
            yield str(step)
