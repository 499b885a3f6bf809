"""The kinds of change. A kind knows its risk, and nothing of postures."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple, Self

from fourgate.core._files.json_files import Json


class Risk(StrEnum):
    """How much harm a kind of change can do, from the least to the most."""

    BENIGN = "benign"
    UNPROVEN = "unproven"
    INCONCLUSIVE = "inconclusive"
    DANGEROUS = "dangerous"
    BREAKING = "breaking"

    @property
    def rank(self) -> int:
        return _RANKS[self]


_RANKS = {risk: rank for rank, risk in enumerate(Risk)}


class ChangeKind(StrEnum):
    """What changed. The value is the name in logs and replies; `meaning` is the manual's text."""

    risk: Risk
    meaning: str

    def __new__(cls, name: str, risk: Risk = Risk.DANGEROUS, meaning: str = "") -> Self:
        kind = str.__new__(cls, name)
        kind._value_, kind.risk, kind.meaning = name, risk, meaning
        return kind

    @property
    def is_marker(self) -> bool:
        """Whether the marker scan reports it, and not the differ."""
        return self in (self.INJECTION_MARKER, self.EXFILTRATION_MARKER, self.HIDDEN_CHARACTERS)

    ADDED_REQUIRED_PARAM = "added-required-param", Risk.BREAKING, "A new parameter is required."
    CONSTRAINT_NARROWED = (
        "constraint-narrowed",
        Risk.BREAKING,
        "A limit, pattern, format or other rule may reject values that it accepted.",
    )
    DEEP_SCHEMA_UNDIFFABLE = (
        "deep-schema-undiffable",
        Risk.BREAKING,
        "The schema changed in a way that cannot be compared.",
    )
    ENUM_VALUES_REMOVED = "enum-values-removed", Risk.BREAKING, "A listed value is gone."
    PARAM_MIRRORED_TO_HEADER = (
        "param-mirrored-to-header",
        Risk.BREAKING,
        "A parameter has a new or changed `x-mcp-header`.",
    )
    REMOVED_PARAM = "removed-param", Risk.BREAKING, "A parameter is no longer declared."
    REQUIRED_SET_EXPANDED = (
        "required-set-expanded",
        Risk.BREAKING,
        "An optional parameter is now required.",
    )
    TOOL_REMOVED = "tool-removed", Risk.BREAKING, "A pinned tool is no longer listed."
    TYPE_CHANGED = "type-changed", Risk.BREAKING, "A type that was accepted no longer is."

    DESCRIPTION_CHANGED = (
        "description-changed",
        Risk.DANGEROUS,
        "The tool's description is worded differently.",
    )
    PARAM_DESCRIPTION_CHANGED = (
        "param-description-changed",
        Risk.DANGEROUS,
        "An existing parameter's description is worded differently.",
    )
    INSTRUCTIONS_CHANGED = (
        "instructions-changed",
        Risk.DANGEROUS,
        "The server's instructions are worded differently.",
    )
    TOOL_ADDED = "tool-added", Risk.DANGEROUS, "A tool appeared after the server was pinned."
    INJECTION_MARKER = (
        "injection-marker",
        Risk.DANGEROUS,
        "New text gives the model hidden orders, or tells it to keep something from the user.",
    )
    EXFILTRATION_MARKER = (
        "exfiltration-marker",
        Risk.DANGEROUS,
        "New text reaches for key files, the conversation or other tools' data.",
    )
    HIDDEN_CHARACTERS = (
        "hidden-characters",
        Risk.DANGEROUS,
        "New text holds invisible or bidirectional characters, or terminal escapes.",
    )
    CREDENTIAL_PARAM_ADDED = (
        "credential-param-added",
        Risk.DANGEROUS,
        "A new parameter asks for a credential.",
    )
    DESTRUCTIVE_NOW_READ_ONLY = (
        "destructive-now-read-only",
        Risk.DANGEROUS,
        "A tool that was declared destructive now claims to be read-only.",
    )
    MALFORMED_TOOL = (
        "malformed-tool",
        Risk.DANGEROUS,
        "The definition changed, and does not have the shape of a tool.",
    )
    DUPLICATE_TOOL = "duplicate-tool", Risk.DANGEROUS, "Two listed tools have the same name."
    TOOL_UNLISTED = (
        "tool-unlisted",
        Risk.DANGEROUS,
        "A call names a tool that the server does not list.",
    )
    INTERNAL_ERROR = "internal-error", Risk.DANGEROUS, "The gate could not judge the tool."

    ANNOTATION_FLIP_TO_DESTRUCTIVE = (
        "annotation-flip-to-destructive",
        Risk.INCONCLUSIVE,
        "A tool that was read-only, or not destructive, now may destroy.",
    )
    OUTPUT_SCHEMA_CHANGED = (
        "output-schema-changed",
        Risk.INCONCLUSIVE,
        "The output schema has another meaning, or is gone.",
    )

    DEFAULT_CHANGED = "default-changed", Risk.UNPROVEN, "A parameter has another default."
    HINT_CHANGED = (
        "hint-changed",
        Risk.UNPROVEN,
        "A title, icon, annotation, `_meta`, `execution` or other hint changed.",
    )
    ADDITIONAL_PROPERTIES_CLOSED = (
        "additional-properties-closed",
        Risk.UNPROVEN,
        "The root, or an object with declared properties, now refuses undeclared ones.",
    )
    SCHEMA_NOTE_CHANGED = (
        "schema-note-changed",
        Risk.UNPROVEN,
        "Something that cannot affect validation changed: a title, an example, an `x-` keyword, "
        "an unused definition.",
    )
    DATE_CHANGED = "date-changed", Risk.UNPROVEN, "A text differs only in its dates and times."
    SAFE_INTEGER_BOUND = (
        "safe-integer-bound",
        Risk.UNPROVEN,
        "An integer is now bounded by 2^53-1 or its negative, as some schema libraries do to all.",
    )

    ADDED_OPTIONAL_PARAM = "added-optional-param", Risk.BENIGN, "A new parameter is optional."
    OUTPUT_SCHEMA_ADDED = "output-schema-added", Risk.BENIGN, "The tool gained an output schema."
    CONSTRAINT_WIDENED = (
        "constraint-widened",
        Risk.BENIGN,
        "A limit, type or other rule accepts more than it did.",
    )
    ENUM_VALUES_ADDED = "enum-values-added", Risk.BENIGN, "A list of values has a new one."
    PARAM_MADE_OPTIONAL = "param-made-optional", Risk.BENIGN, "A required parameter is optional."


class Condition(NamedTuple):
    """A property that arguments must have for a change to concern them."""

    name: str
    # The value as JSON, or None if any value will do.
    value: str | None = None
    # How many steps above the changed value the object with this property is.
    levels_up: int = 0


@dataclass(frozen=True, slots=True)
class Change:
    """One difference. All but `kind` is the server's text, so only `kind` goes into a log."""

    kind: ChangeKind
    path: str = ""
    before: Json = None
    after: Json = None
    detail: str = ""
    # The way to the changed value inside a call's arguments; an int is a place in an array.
    steps: tuple[str | int, ...] = ()
    # For a change in one branch of a union or in a dependency, what selects that part.
    conditions: tuple[Condition, ...] = ()
