"""The `mongodb` read-back: which deployment the server writes to, and how to sign in to it."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from fourgate.core import Reason
from fourgate.core.readbacks import LastingDoubt, Resource
from fourgate.verify._packs.launch import flag_value, starts_here, variable_value
from fourgate.verify._packs.stores import DatabaseReadback, Store

_PROGRAM = "mongodb-mcp-server"
_URL = re.compile(r"mongodb(\+srv)?://")
_ONE_HOST = re.compile(r"(?i)mongodb://([^/]*@)?[^/,]*(/(?!.*(replicaSet|loadBalanced|direct)).*)?")
_SIGN_IN = {
    "--username": "username",
    "--password": "password",
    "--authenticationDatabase": "authSource",
    "--tlsCAFile": "tlsCAFile",
    "--tlsCertificateKeyFile": "tlsCertificateKeyFile",
}


class MongodbReadback(DatabaseReadback):
    """Check a call to mongodb-mcp-server in MongoDB itself."""

    driver = "pymongo"
    writes_module = "fourgate.verify._packs.mongodb.writes"

    type: Literal["mongodb"]

    def resource_named(self, name: str, client_roots: Sequence[str]) -> Resource:
        return (self.type, *name.split("/", 1))  # a database's name has no slash

    def open(self, environ: Mapping[str, str]) -> Store:
        from fourgate.verify._packs.mongodb.database import MongodbStore

        return MongodbStore(self.options(environ), self.timeout_ms / 1000)

    def options(self, environ: Mapping[str, str]) -> dict[str, Any]:
        """What pymongo connects with: Fourgate's own address if it has one, or the server's."""
        if own_url := self.own_url(environ):
            return {"host": own_url}
        if not (url := _servers_url(self.launch, environ)):
            raise LastingDoubt(Reason.STORE_UNCERTAIN)
        options: dict[str, Any] = {
            option: value
            for flag, option in _SIGN_IN.items()
            if (value := flag_value(flag, self.launch))
        }
        if _ONE_HOST.fullmatch(url):  # like the server, do not go on to the hosts that it names
            options["directConnection"] = True
        return {"host": url, **options}


def _servers_url(launch: Sequence[str], environ: Mapping[str, str]) -> str | None:
    """The server's connection string, unless its arguments could mean another address."""
    if not starts_here(_PROGRAM, launch):
        return None
    last = max(place for place, word in enumerate(launch) if starts_here(_PROGRAM, [word]))
    arguments = launch[last + 1 :]
    if flag_value("--host", arguments) or flag_value("--port", arguments):
        return None
    if arguments and not arguments[0].startswith("-") and not _URL.match(arguments[0]):
        return None
    flagged = flag_value("--connectionString", arguments)
    positional = (word for word in arguments if _URL.match(word) and word != flagged)
    inherited = variable_value("MDB_MCP_CONNECTION_STRING", launch, environ)
    return next(positional, flagged or inherited)
