"""runtime.json: the contracts of one server's tools."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import Discriminator, Field, PrivateAttr, Tag, model_validator

from fourgate.core._contracts.contract import Contract
from fourgate.core._files.json_files import Json
from fourgate.core._files.models import Name, Spec, Variable, fault, load_document
from fourgate.core._readbacks.command import MAX_DELAY_MS


def _form(value: Any) -> str:
    return "[several]" if isinstance(value, list) else "[one]"


OneOrSeveral: TypeAlias = Annotated[
    Annotated[Contract, Tag("[one]")]
    | Annotated[list[Contract], Field(min_length=1), Tag("[several]")],
    Discriminator(_form),
]


class Contracts(Spec):
    """runtime.json"""

    contract_version: Literal[1]
    tools: Annotated[dict[Name, OneOrSeveral], Field(min_length=1)]
    shared_env: list[Variable] = []

    # The tools of each pack that these contracts came from, by the pack's name.
    _packs: dict[str, frozenset[str]] = PrivateAttr(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _is_no_other_format(cls, data: Any) -> Any:
        if isinstance(data, dict) and "tools" not in data and {"scan_version", "type"} & {*data}:
            raise fault("", "this is a scan contract or a read-back. Give runtime.json instead.")
        return data

    @model_validator(mode="after")
    def _each_can_run_in_a_guard(self) -> Self:
        for tool, contract in self.each():
            readback = contract.readback
            if contract.runs_a_command and not contract.allowed_failure_reasons:
                raise fault(f"tools.{tool}.allowed_failure_reasons", "list at least one reason.")
            stated = readback and "timeout_ms" in readback.model_fields_set
            if stated and contract.timeout_ms > MAX_DELAY_MS:
                problem = f'a reply may wait at most {MAX_DELAY_MS} ms. Use "settle_ms" for more.'
                raise fault(f"tools.{tool}.readback.timeout_ms", problem)
            for read in contract.reads:
                if (called := read.tool_call) and self.for_call(*called):
                    problem = f'"{called[0]}" has a contract, so it writes. Name a read tool.'
                    raise fault(f"tools.{tool}.readback.tool", problem)
        return self

    def of(self, tool: str) -> list[Contract]:
        listed = self.tools.get(tool, [])
        return listed if isinstance(listed, list) else [listed]

    def each(self) -> Iterator[tuple[str, Contract]]:
        return ((tool, contract) for tool in self.tools for contract in self.of(tool))

    def for_call(self, tool: str, arguments: Json) -> Contract | None:
        """The first of the tool's contracts whose conditions hold."""
        return next((each for each in self.of(tool) if each.applies_to(arguments)), None)

    @property
    def credentials(self) -> set[str]:
        """The variables that hold a read credential which the server must not see."""
        named = {name for _, contract in self.each() for name in contract.credentials}
        return named - {*self.shared_env}

    def merged_with(self, other: "Contracts") -> "Contracts":
        """Both sets. This one prevails for a tool that both have, or a variable it withholds."""
        shared = {*self.shared_env, *other.shared_env} - self.credentials
        tools = other.tools | self.tools
        merged = self.model_copy(update={"tools": tools, "shared_env": sorted(shared)})
        merged._packs = other._packs | self._packs
        return merged

    def as_pack(self, name: str) -> "Contracts":
        """The same contracts, known to come from this pack."""
        marked = self.model_copy()
        marked._packs = {name: frozenset(self.tools)}
        return marked

    def unlisted_tools(self, listed: Collection[str]) -> list[str]:
        """The tools with a contract that the server should list, and does not.

        A pack's tools are not among them: it also covers other releases and settings of its server.
        """
        accounted_for = {*listed}.union(*self._packs.values())
        return [tool for tool in self.tools if tool not in accounted_for]

    def unfitting_packs(self, listed: Collection[str]) -> list[str]:
        """The packs that cover none of the tools which the server lists."""
        return [name for name, tools in self._packs.items() if tools.isdisjoint(listed)]


def load_contracts(path: Path | str) -> Contracts:
    return load_document(Path(path), Contracts)
