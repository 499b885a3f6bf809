"""The file of what was learned about a server. It holds names and paths, and no record's values."""

from collections.abc import Mapping
from typing import Literal, TypeAlias

from pydantic import Field

from fourgate.core import Json, JsonObject
from fourgate.core.files import Name, Spec
from fourgate.core.tools import only_looks

CALLS_TO_LEARN = 3
CALLS_TO_GIVE_UP = 10

# What a write does to an argument's value, as a read shows it.
Role: TypeAlias = Literal["added", "removed", "kept", "hidden"]
Stage: TypeAlias = Literal["learning", "learned", "approved", "suspended", "given up", "dropped"]


class Source(Spec):
    """Where the value for one parameter of a read comes from."""

    # `label` and `prefix` find an id in the reply's text: after that word, or starting that way.
    kind: Literal["argument", "reply", "label", "prefix", "constant"]
    name: str = ""
    value: Json = None  # a constant, which is taken from the read's schema
    optional: bool = False


class Read(Spec):
    """One way to call a read tool for a write. `arguments` is keyed by dotted path."""

    tool: Name
    definition: str
    arguments: dict[str, Source] = {}

    @property
    def needs_reply(self) -> bool:
        """Whether the write's reply names the record, which then cannot be read beforehand."""
        return any(s.kind not in ("argument", "constant") for s in self.arguments.values())

    @property
    def addresses(self) -> list[str]:
        """The parameters that say which record to read."""
        return [path for path, source in self.arguments.items() if source.kind != "constant"]


class Check(Spec):
    """A read, and what it has shown of a tool's writes."""

    read: Read
    record: Literal["created", "removed"] | None = None
    roles: dict[str, Role] = {}
    # For each argument, the kinds of value that this read is known to cope with.
    familiar: dict[str, list[str]] = {}
    # Where in the answer that which a delete removes was seen to stand.
    places: list[str] = []
    # A digest for each error that the read gave while the record did not exist.
    absences: list[str] = []
    # Whether a write may show as one more entry of a list, which the server can filter or cut.
    adds_entry: bool = True
    # Where the reply gives the id under which that entry then stands in the answer.
    entry_ids: list[Source] = []
    delayed: bool = False  # the server answers first, and writes afterwards
    shown: int = Field(0, ge=0)
    missed: int = Field(0, ge=0)

    def paths(self, role: Role) -> list[str]:
        return [path for path, each in self.roles.items() if each == role]

    @property
    def adds(self) -> bool:
        """Whether the write shows by what appears, rather than only by what goes."""
        return self.record == "created" or "added" in self.roles.values()

    def summary(self) -> str:
        names = [
            next(step for step in reversed(path.split(".")) if not step.isdecimal())
            for path in self.read.addresses
        ]
        effects = {
            "created": ["expects the record to appear"],
            "removed": ["expects the record to be gone"],
            None: [],
        }[self.record]
        if added := self.paths("added"):
            effects.append(f"compares {_listed(added)}")
        elif not self.adds and (removed := self.paths("removed")):
            effects.append(f"expects {_listed(removed)} to be gone")
        if hidden := self.paths("hidden"):
            effects.append(f"does not check {_listed(hidden)}")
        return "; ".join([f"read back with {self.read.tool}({', '.join(names)})", *effects])


class Search(Spec):
    """The state of the search for one tool's check."""

    definitions: str  # a digest of the tool and of every read that it may use
    calls: int = Field(0, ge=0)
    trials: list[Check] = []  # the reads that have shown a write
    fruitless: list[str] = []  # a digest of a read for each time that it showed nothing

    @property
    def given_up(self) -> bool:
        return self.calls >= CALLS_TO_GIVE_UP * (2 if self.trials else 1)


class Lesson(Spec):
    """What is known about one write tool, or one operation of a tool that has several."""

    definition: str = ""  # a digest of the tool, as it was when `check` was learned
    check: Check | None = None
    approved: bool = False
    dropped: bool = False
    search: Search | None = None

    @property
    def stage(self) -> Stage:
        if self.dropped:
            return "dropped"
        if self.check and self.search:
            return "suspended"
        if self.check:
            return "approved" if self.approved else "learned"
        return "given up" if self.search and self.search.given_up else "learning"

    def search_with(self, definitions: str) -> Search:
        """The search so far. Other definitions are a reason to begin it again."""
        if self.search and self.search.definitions == definitions:
            return self.search
        return Search(definitions=definitions)

    def summary(self) -> str:
        """The lesson in plain words."""
        if self.check and self.stage in ("learned", "approved"):
            return self.check.summary()
        search = self.search or Search(definitions="")
        shown = max((trial.shown for trial in search.trials), default=0)
        return {
            "dropped": "nothing is read around it",
            "suspended": "its definition or its read's has changed, so it is being learned again",
            "given up": f"no read showed its writes in {search.calls} calls",
            "learning": f"a read has shown {shown} of the {CALLS_TO_LEARN} writes needed",
        }[self.stage]


class LearnedFile(Spec):
    """All that was learned about one server."""

    version: Literal[1]
    server: Name
    struck: list[str] = []  # the read tools that the operator does not let it call
    # Keyed by the tool's name. A space and the operation follow it if the tool has several.
    tools: dict[str, Lesson] = {}

    @property
    def checked_tools(self) -> set[str]:
        """The write tools that have a check in force."""
        in_force = (n for n, each in self.tools.items() if each.stage in ("learned", "approved"))
        return {name.partition(" ")[0] for name in in_force}

    def reads_among(self, definitions: Mapping[str, JsonObject]) -> list[str]:
        """The tools that may be called unasked."""
        return [n for n, tool in definitions.items() if only_looks(tool) and n not in self.struck]

    def is_dropped(self, name: str) -> bool:
        """Whether a person has dropped this lesson, or its whole tool."""
        names = {name, name.partition(" ")[0]}
        return any(self.tools[each].dropped for each in names & self.tools.keys())

    def with_lesson(self, name: str, lesson: Lesson) -> "LearnedFile":
        return self.model_copy(update={"tools": self.tools | {name: lesson}})


def _listed(paths: list[str]) -> str:
    return ", ".join(dict.fromkeys(path.replace(".*", "") for path in paths))
