"""scan.json: a server, the test account that it writes to, and the writes to try."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Discriminator,
    Field,
    PrivateAttr,
    Tag,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from fourgate.core import ConfigError, Contract, JsonObject
from fourgate.core.files import Name, Spec, Variable, fault, load_document, nearest
from fourgate.core.readbacks import AnyReadback
from fourgate.proxy import Command, Remote, Target


class Server(Spec):
    """What a scan says of its server, however that is reached."""

    test_account: Name
    protocol_version: Literal["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"] | None = None
    call_timeout_ms: Annotated[int, Field(ge=1, le=10_000)] = 5000

    @property
    def variables(self) -> set[str]:
        """Those that hold the server's own credentials."""
        return set()

    @field_validator("test_account")
    @classmethod
    def _not_blank(cls, account: str) -> str:
        if account.isspace():
            raise ValueError("should name the disposable account that the server writes to")
        return account


class StdioServer(Server):
    """A server that is started in the scan contract's folder."""

    transport: Literal["stdio"]
    command: Annotated[list[Annotated[Name, Field(pattern=r"^[^\x00]*$")]], Field(min_length=1)]

    def target(self, folder: Path) -> Target:
        return Command(self.command, cwd=folder)


class HttpServer(Server):
    """A server that is reached over Streamable HTTP."""

    transport: Literal["http"]
    url: Name
    token_env: Variable | None = None
    headers: dict[str, Variable] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        try:
            self.target(Path())
        except ConfigError as error:
            raise ValueError(str(error).removesuffix(".")) from None
        return self

    @property
    def variables(self) -> set[str]:
        return {name for name in (self.token_env, *self.headers.values()) if name}

    def target(self, folder: Path) -> Target:
        return Remote(self.url, self.token_env, self.headers)


def _transport(server: Any) -> str:
    return f"[{server.get('transport') if isinstance(server, dict) else 'stdio'}]"


AnyServer = Annotated[
    Annotated[StdioServer, Tag("[stdio]")] | Annotated[HttpServer, Tag("[http]")],
    Discriminator(
        _transport,
        custom_error_type="fault",
        custom_error_message="should be 'stdio' or 'http'.",
        custom_error_context={"place": "transport"},
    ),
]


class Case(Spec):
    """One write, and how to read it back."""

    tool: Name
    arguments: JsonObject
    readback: AnyReadback | None = None  # before the contract, which is built with it
    outcome_contract: Contract

    _unused_credentials: set[str] = PrivateAttr(default_factory=set)

    @field_validator("outcome_contract", mode="wrap")
    @classmethod
    def _readback_takes_priority(
        cls, written: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo
    ) -> Any:
        if "readback" not in info.data:
            return written  # the read-back is faulty, which is the error to show
        if info.data["readback"] and isinstance(written, dict):
            readback = info.data["readback"].model_dump(by_alias=True, exclude_unset=True)
            written = written | {"readback": readback, "verifier": None}
        return validate(written)

    @model_validator(mode="wrap")
    @classmethod
    def _keep_unused_credentials(cls, data: Any, validate: Callable[[Any], Self]) -> Self:
        case = validate(data)
        # A verifier that gave way to the read-back does not run, but its secrets are still secret.
        match data:
            case {"outcome_contract": {"verifier": {"secret_env": list(names)}}}:
                case._unused_credentials = set(map(str, names))
        return case

    @property
    def credentials(self) -> set[str]:
        return self.outcome_contract.credentials | self._unused_credentials


class ScanContract(Spec):
    """scan.json"""

    scan_version: Literal[1]
    server: AnyServer
    write_tools: Annotated[list[Name], Field(min_length=1)]
    cases: Annotated[list[Case], Field(min_length=1)]

    @model_validator(mode="after")
    def _calls_only_the_write_tools(self) -> Self:
        allowed = set(self.write_tools)
        if len(allowed) < len(self.write_tools):
            raise fault("write_tools", "a name stands twice. Keep one.")
        for place, case in enumerate(self.cases):
            if case.tool not in allowed:
                hint = nearest(case.tool, self.write_tools)
                raise fault(f"cases.{place}.tool", f'"{case.tool}" is not in write_tools. {hint}')
            reads = case.outcome_contract.reads
            if any(read.tool_call and read.tool_call[0] in allowed for read in reads):
                raise fault(f"cases.{place}.readback.tool", "is in write_tools. Name a read tool.")
        return self

    @property
    def credentials(self) -> set[str]:
        """Every variable that holds a read credential. The server must see none of them."""
        return {name for case in self.cases for name in case.credentials}


def load_scan(path: Path | str) -> ScanContract:
    return load_document(Path(path), ScanContract)
