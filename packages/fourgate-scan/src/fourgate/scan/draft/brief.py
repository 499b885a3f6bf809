"""What the operator asked for, checked before anything starts, and the files that it leads to."""

import json
import os
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from fourgate.core import ConfigError, Contracts, JsonObject, load_contracts
from fourgate.core.files import read_json, validate_document
from fourgate.proxy import Remote, Target
from fourgate.scan.contracts import ScanContract, load_scan
from fourgate.scan.redaction import REDACTED, Redactor
from fourgate.scan.starter import RUNTIME, SCAN, from_anywhere, write_all

_SERVER_KEYS = ("command", "url", "test_account")


@dataclass(frozen=True, kw_only=True)
class Brief:
    """With neither `readback_url` nor `openapi`, the read is a tool of the same server."""

    target: Target
    tool: str
    test_account: str
    folder: Path
    existing: Literal["keep", "replace", "add"] = "keep"
    arguments: JsonObject = field(default_factory=dict)  # by path
    params: dict[str, str] = field(default_factory=dict)
    readback_url: str | None = None
    openapi: Path | None = None
    base_url: str | None = None
    read_tool: str | None = None
    token_env: str | None = None
    auth: JsonObject | None = None
    timeout: float = 30

    @property
    def file(self) -> Path:
        return self.folder / RUNTIME

    @property
    def scan_file(self) -> Path:
        return self.folder / SCAN

    @property
    def credentials(self) -> list[str]:
        return [name for name in (self.token_env, (self.auth or {}).get("username_env")) if name]

    def check(self) -> set[str]:
        """Raise ConfigError, or give the variables that the server must not see."""
        if not self.test_account.strip():
            raise ConfigError("--confirm-test-account: name the disposable account.")
        if not all(os.environ.get(name, "").strip() for name in self.credentials):
            # The name is not repeated, in case it is the secret itself.
            raise ConfigError(
                "--token-env or --username-env names a variable that is not set. Set it, and "
                "give its name, not its value."
            )
        target, token = self.target, os.environ.get(self.token_env or "", "").strip()
        shared = isinstance(target, Remote) and target.token_env in self.credentials
        if shared or (token and token in json.dumps([self.arguments, [*target.launch]])):
            raise ConfigError("the server would get the read credential. Give it one of its own.")
        stored = [self.readback_url, self.base_url, *map("=".join, self.params.items())]
        if any(REDACTED in Redactor(environ={"TOKEN": token}).text(x or "") for x in stored):
            raise ConfigError(
                "a URL or --param holds what looks like a credential. Use --token-env."
            )
        self._earlier()
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.folder).close()
        except OSError as error:
            raise ConfigError(f"{self.folder}: cannot be written: {error.strerror}.") from error
        others = load_contracts(self.file).credentials if self.existing == "add" else ()
        return {*self.credentials, *others}

    def write(self, contract: JsonObject, arguments: JsonObject) -> str | None:
        """Write the contract, and a scan that tries it. If there can be no scan, say why."""
        document, folder = self._earlier(), self.folder.absolute()
        document["tools"][self.tool] = contract
        validate_document(document, Contracts, str(self.file), folder=folder)
        try:
            scan = self._scan(contract, arguments)
            validate_document(scan, ScanContract, str(self.scan_file), folder=folder)
        except ConfigError as error:
            write_all({RUNTIME: document}, self.folder)
            return str(error)
        write_all({RUNTIME: document, SCAN: scan}, self.folder)
        return None

    def _scan(self, contract: JsonObject, arguments: JsonObject) -> JsonObject:
        target = self.target
        if any(REDACTED in Redactor(environ={}).text(word) for word in target.launch):
            raise ConfigError("the server's command or URL holds what looks like a credential.")
        server: JsonObject = {"transport": "stdio", "command": from_anywhere(target.launch)}
        if isinstance(target, Remote):
            server = {"transport": "http", "url": target.url}
            server |= {"token_env": target.token_env} if target.token_env else {}
        server |= {"test_account": self.test_account, "call_timeout_ms": 10_000}
        scan: JsonObject = {"scan_version": 1, "server": server, "write_tools": [], "cases": []}
        if self.existing != "replace" and os.path.lexists(self.scan_file):
            load_scan(self.scan_file)
            scan = read_json(self.scan_file)
            same = all(scan["server"].get(key) == server.get(key) for key in _SERVER_KEYS)
            if not same or self.existing == "keep":
                raise ConfigError(f"{self.scan_file} is there already, and is another set's.")
        case = {"tool": self.tool, "arguments": arguments, "outcome_contract": contract}
        tools = list(dict.fromkeys([*scan["write_tools"], self.tool]))
        return scan | {"write_tools": tools, "cases": [*scan["cases"], case]}

    def _earlier(self) -> JsonObject:
        """The document that the draft goes into."""
        if self.file.is_dir():
            raise ConfigError(f"{self.file} is a folder. Use --dir for another place.")
        if self.existing == "add":
            if self.tool in load_contracts(self.file).tools:
                raise ConfigError(f'{self.file}: "{self.tool}" is there already. Remove it first.')
            return dict(read_json(self.file))
        if self.existing == "keep" and os.path.lexists(self.file):
            raise ConfigError(
                f"{self.file} exists. Use --add for another tool, --force to replace it, "
                "or --dir for another folder."
            )
        return {"contract_version": 1, "tools": {}}
