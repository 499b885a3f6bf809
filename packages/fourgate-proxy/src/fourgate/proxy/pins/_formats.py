"""The three files of a pin set: the pins, the review notes and the ledger."""

import json
import re
from enum import StrEnum
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import Field, model_validator

from fourgate.core import Json, JsonObject
from fourgate.core.drift import Posture, reveal
from fourgate.core.files import MIB, Spec, fault

VERSION: Literal[2] = 2
MAX_BYTES = 256 * MIB
# Well inside what `json` reads back, so that no definition can make its own file unreadable.
MAX_DEPTH = 500

_NOT_ASCII = re.compile(r"[^\x00-\x7e]")


class PinFile(Spec):
    """The trusted definitions of one server's tools, and its trusted instructions."""

    version: Literal[1, 2]
    server: str = Field(description="The pin set's key, such as the label given with --server.")
    instructions: str | None = Field(
        None, description="Null when the server has none. Left out until they are first seen."
    )
    tools: dict[str, JsonObject] | None = Field(
        None, description="Each tool's whole definition, by name. Left out until the first list."
    )
    shown: dict[str, JsonObject] = Field(
        {}, description="What the client is shown of each pin whose new sentences await review."
    )
    optional: list[str] = Field([], description="The tools whose absence is not reported.")
    keep_wording: list[str | None] = Field(
        [], description="The tools that are shown in their pinned words. Null is the instructions."
    )

    @model_validator(mode="after")
    def _tools_stand_under_their_names(self) -> Self:
        for key, tools in (("tools", self.tools or {}), ("shown", self.shown)):
            for name, tool in tools.items():
                if tool.get("name") != name:
                    raise fault(f"{key}.{name}.name", "should equal the key that it stands under.")
        return self


class Note(Spec):
    """What this machine knows of one tool, or of the instructions when `tool` is absent."""

    tool: str | None = None
    # What the server offers: no definition for a removal, and several for a duplicate.
    pending: list[Json] | None = None
    # Whether the pending tool is new, and appeared in the middle of a session.
    late: bool | None = None
    # What `pins diff` last showed of the offer.
    shown: list[Json] | None = None
    # Earlier pins, the latest last. Null stands for "not pinned".
    previous: list[Json] | None = None
    # What the client is shown of an earlier pin that had unreviewed sentences, by its fingerprint.
    previous_shown: dict[str, Json] | None = None
    scanned: str | None = None


class ReviewFile(Spec):
    """This machine's notes on a pin set."""

    version: Literal[1, 2]
    # The SHA-256 of the pin file as Fourgate last knew it, by which an edit is noticed.
    pins_digest: str | None = None
    posture: Annotated[Posture, Field(strict=False)] | None = None
    first_page_at: float | None = None
    reviewing: bool = False
    notes: list[Note] = []


class Event(StrEnum):
    """What a line of the ledger tells."""

    PINNED = "pinned"
    SEEN = "seen"
    WITHDRAWN = "withdrawn"
    REPINNED = "repinned"
    APPROVED = "approved"
    REVERTED = "reverted"
    SCANNED = "scanned"
    MADE_OPTIONAL = "made-optional"
    WORDING_KEPT = "wording-kept"
    WORDING_RELEASED = "wording-released"
    EDITED = "edited"
    IMPORTED = "imported"


# How an approval was given: in `fourgate review`, at the question of `pins approve`, with its
# --yes, or in the client's dialog.
How: TypeAlias = Literal["review", "prompt", "yes-flag", "client"]


class LedgerEntry(Spec):
    """One line of the ledger. `tool` is null for the instructions."""

    version: Literal[1, 2]
    time: str
    event: Annotated[Event, Field(strict=False)]
    tool: str | None
    kinds: list[str]
    fingerprint: str | None
    how: How | None = None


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
    """Whether a value is shallow enough to be written and read back."""
    level = [value]
    for _ in range(MAX_DEPTH):
        inner = (v.values() if isinstance(v, dict) else v for v in level)
        level = [v for values in inner for v in values if isinstance(v, dict | list)]
        if not level:
            return True
    return False
