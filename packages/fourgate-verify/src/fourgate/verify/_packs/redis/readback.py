"""The `redis` read-back: which Redis the server writes to, and how to sign in to it."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal
from urllib.parse import parse_qsl, unquote, urlsplit

from fourgate.core import Reason
from fourgate.core.readbacks import LastingDoubt, Resource
from fourgate.verify._packs.launch import flag_value, starts_here, variable_value
from fourgate.verify._packs.stores import DatabaseReadback, Store

Options = dict[str, Any]  # as redis-py takes them

_DEFAULTS = {"host": "127.0.0.1", "port": "6379", "db": "0"}
_TLS = ("ssl_ca_path", "ssl_keyfile", "ssl_certfile", "ssl_cert_reqs", "ssl_ca_certs")
_VARIABLES = {
    **{key: f"REDIS_{key.upper()}" for key in (*_DEFAULTS, *_TLS, "username")},
    "password": "REDIS_PWD",
}
_SWITCHES = {"ssl": "REDIS_SSL", "cluster_mode": "REDIS_CLUSTER_MODE"}


class RedisReadback(DatabaseReadback):
    """Check a call to redis-mcp-server in Redis itself."""

    driver = "redis"
    writes_module = "fourgate.verify._packs.redis.writes"

    type: Literal["redis"]

    def resource_named(self, name: str, client_roots: Sequence[str]) -> Resource:
        return (self.type, name)

    def open(self, environ: Mapping[str, str]) -> Store:
        from fourgate.verify._packs.redis.keys import RedisStore

        try:
            return RedisStore(self.options(environ), self.timeout_ms / 1000)
        except ValueError:  # its message may quote a password
            raise LastingDoubt(Reason.READBACK_UNREACHABLE) from None

    def options(self, environ: Mapping[str, str]) -> Options:
        """Fourgate's own address if it has one, or else the server's."""
        servers, own_url = _servers_options(self.launch, environ), self.own_url(environ)
        if own_url is None:
            options = servers
        else:
            options = _from_url(own_url)
            for key in options.keys() & {"username", "password"}:
                options[key] = unquote(options[key])
            shared = {key: (servers or {}).get(key) for key in ("db", "cluster_mode", *_TLS)}
            options = {key: value for key, value in shared.items() if value} | options
            if servers and int(options["db"]) != int(servers["db"]):
                options = None
        if options is None:
            raise LastingDoubt(Reason.STORE_UNCERTAIN)
        options = _DEFAULTS | options
        return options | {"port": int(options["port"]), "db": int(options["db"])}


def _servers_options(launch: Sequence[str], environ: Mapping[str, str]) -> Options | None:
    """The address as the server works it out, or None if that cannot be told from here."""
    inherited: Options = {
        key: value
        for key, name in _VARIABLES.items()
        if (value := variable_value(name, launch, environ))
    }
    for key, name in _SWITCHES.items():
        if variable_value(name, launch, environ) in ("true", "1", "t"):
            inherited[key] = True
    if starts_here("main.py", launch):  # run from a checkout, it reads only its environment
        return _DEFAULTS | inherited if "host" in inherited else None
    if not starts_here("redis-mcp-server", launch):
        return None
    if (url := (flag_value("--url", launch) or "").strip()) not in ("", "${REDIS_URL}"):
        return inherited | _DEFAULTS | _from_url(url)
    flags: Options = {key: value for key in _VARIABLES if (value := flag_value(_flag(key), launch))}
    flags |= {key: True for key in _SWITCHES if _flag(key) in launch}
    # The flags' defaults prevail over these variables, although the server's manual says otherwise.
    overruled = (inherited.keys() & {*_DEFAULTS, *_SWITCHES}) - flags.keys()
    if any(inherited[key] != _DEFAULTS.get(key) for key in overruled):
        return None
    return _DEFAULTS | inherited | flags


def _flag(key: str) -> str:
    return "--" + key.replace("_", "-")


def _from_url(text: str) -> Options:
    """What a URL says. The server takes a password as it is written, without decoding it."""
    url = urlsplit(text)
    if url.scheme not in ("redis", "rediss"):
        raise ValueError("not a Redis URL")
    parts = {
        "host": url.hostname,
        "port": url.port,
        "db": url.path.lstrip("/"),
        "username": url.username,
        "password": url.password,
        **{key: value for key, value in parse_qsl(url.query) if key in ("db", *_TLS)},
    }
    return {"ssl": url.scheme == "rediss"} | {key: value for key, value in parts.items() if value}
