"""The three files of a pin set: the pins, the review notes and the ledger."""

import json
import re
from enum import StrEnum
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from fourgate.core import MIB, Json, JsonObject, Spec, fault
from fourgate.core.drift import Posture, reveal

VERSION: Literal[1] = 1
MAX_BYTES = 256 * MIB
# Well inside what `json` reads back, so that no definition can make its own file unreadable.
MAX_DEPTH = 500

_NOT_ASCII = re.compile(r"[^\x00-\x7e]")


class PinFile(Spec):
    """The trusted definitions of one server's tools, and its trusted instructions."""

    version: Literal[1]
    server: str = Field(description="The pin set's key: the label given with --server.")
    instructions: str | None = Field(
        None, description="Null when the server has none. Left out until they are first seen."
    )
    tools: dict[str, JsonObject] | None = Field(
        None, description="Each tool's whole definition, by name. Left out until the first list."
    )

    @model_validator(mode="after")
    def _tools_stand_under_their_names(self) -> Self:
        for name, tool in (self.tools or {}).items():
            if tool.get("name") != name:
                raise fault(f"tools.{name}.name", "should equal the key that it stands under.")
        return self


class Note(Spec):
    """What this machine knows of one tool, or of the instructions when `tool` is absent."""

    tool: str | None = None
    # What the server offers: no definition for a removal, and several for a duplicate.
    pending: list[Json] | None = None
    shown: list[Json] | None = None
    # Earlier pins, the latest last. Null stands for "not pinned".
    previous: list[Json] | None = None
    scanned: str | None = None


class ReviewFile(Spec):
    version: Literal[1]
    posture: Annotated[Posture, Field(strict=False)] | None = None
    first_page_at: float | None = None
    reviewing: bool = False
    notes: list[Note] = []


class Event(StrEnum):
    PINNED = "pinned"
    SEEN = "seen"
    WITHDRAWN = "withdrawn"
    REPINNED = "repinned"
    APPROVED = "approved"
    REVERTED = "reverted"
    SCANNED = "scanned"


class LedgerEntry(Spec):
    """One line of the ledger. `tool` is null for the instructions."""

    version: Literal[1]
    time: str
    event: Annotated[Event, Field(strict=False)]
    tool: str | None
    kinds: list[str]
    fingerprint: str | None


def members(model: Spec) -> JsonObject:
    """The keys that were given, with their values as they are: pydantic would rewrite those."""
    fields = type(model).model_fields
    return {fields[k].alias or k: value for k, value in model if k in model.model_fields_set}


def readable(document: Json) -> str:
    """Sorted and indented, with each character that a reviewer could not see escaped."""
    text = json.dumps(document, sort_keys=True, indent=2, ensure_ascii=False)
    return _NOT_ASCII.sub(lambda match: _escaped(match[0]), text) + "\n"


def _escaped(character: str) -> str:
    shows = character.isprintable() and reveal(character) == character
    return character if shows else json.dumps(character)[1:-1]


def storable(value: Json) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        inner = (v.values() if isinstance(v, dict) else v for v in level)
        level = [v for values in inner for v in values if isinstance(v, dict | list)]
        if not level:
            return True
    return False
