"""Which of a server's write tools are verified, and by what."""

from collections.abc import Collection, Mapping
from typing import NamedTuple, Self

from fourgate.core._files.json_files import Json
from fourgate.core._tools.effects import is_write


class Coverage(NamedTuple):
    """The sorted names of one server's write tools. Each is in exactly one of the lists."""

    contract: list[str]
    pack: list[str]
    learned: list[str]
    unverified: list[str]

    @classmethod
    def of(
        cls,
        definitions: Mapping[str, Json],
        *,
        contract: Collection[str] = (),
        pack: Collection[str] = (),
        learned: Collection[str] = (),
    ) -> Self:
        """A tool that has a contract counts as a write, whatever it says of itself."""
        coverage = cls([], [], [], [])
        for name in sorted(definitions):
            if name in contract:
                coverage.contract.append(name)
            elif name in pack:
                coverage.pack.append(name)
            elif is_write(definitions[name]):
                (coverage.learned if name in learned else coverage.unverified).append(name)
        return coverage

    @property
    def writes(self) -> int:
        return sum(map(len, self))

    @property
    def verified(self) -> int:
        return self.writes - len(self.unverified)
