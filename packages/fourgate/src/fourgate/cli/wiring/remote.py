"""A remote entry as the guard's flags and back, where nothing is lost on the way."""

import re
from collections.abc import Iterator, Mapping
from urllib.parse import urlsplit

from fourgate.cli.wiring.clients import CODEX, GEMINI, Client, Unfit
from fourgate.cli.wiring.environment import INPUT
from fourgate.cli.wiring.launch import REMOTE_FLAGS, Flags, Launch
from fourgate.core import Json, JsonObject
from fourgate.core.files import check_url

KEYS = ("type", "url", "httpUrl", "headers", "oauth")
KEYS_OF_CODEX = (
    "url",
    "bearer_token_env_var",
    "env_http_headers",
    "http_headers",
    "oauth",
    "scopes",
)
# What means the same for a local server. Any other key may be part of how the client signs in.
_NEUTRAL = re.compile(
    r"description|gallery|version|trust|required|alwaysLoad|(en|dis)abled(_tools)?|tools"
    r"|(in|ex)cludeTools|timeout|(startup|tool)_timeout_(sec|ms)|default_tools_approval_mode"
)
_VARIABLE = "([A-Za-z_][A-Za-z0-9_]*)"
_PROMPTED = re.compile(rf"(\w+ )?{INPUT.pattern}")
_PROXIES = ("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY")


def keys_of(client: Client) -> tuple[str, ...]:
    return KEYS_OF_CODEX if client is CODEX else KEYS


def network_variables(client: Client) -> list[str]:
    """Those that Codex heeds for its own connections, but withholds from a program."""
    if client is not CODEX:
        return []
    return [*_PROXIES, *map(str.lower, _PROXIES), "SSL_CERT_FILE", "SSL_CERT_DIR"]


def to_flags(client: Client, entry: JsonObject) -> Flags:
    url = _url(client, entry)
    for key in entry:
        if key not in keys_of(client) and not _NEUTRAL.fullmatch(key):
            raise Unfit(f'its "{key}" would be lost, and may be how the client signs in')
    found = [
        ("--url", url),
        *(_codex_headers(entry) if client is CODEX else _headers(client, entry)),
    ]
    return {flag: values for flag in REMOTE_FLAGS if (values := [v for f, v in found if f == flag])}


def prompted_headers(entry: JsonObject) -> dict[str, str]:
    """A variable for each header that VS Code asks the user for: it fills `env` in the same way."""
    headers = _table(entry.get("headers", {})).items()
    return {_variable_for(name): v for name, v in headers if _PROMPTED.fullmatch(str(v))}


def prompted_variables(wired: JsonObject, launch: Launch) -> dict[str, str]:
    """What `prompted_headers` gave, as the wired entry has it now."""
    env = wired.get("env", {})
    return {
        v: env[v] for name, v in launch.headers.items() if v == _variable_for(name) and v in env
    }


def from_launch(client: Client, launch: Launch, prompted: Mapping[str, str]) -> JsonObject:
    url, token, variables = launch.url, launch.token, launch.headers
    if client is CODEX:
        entry = {"url": url, "bearer_token_env_var": token, "env_http_headers": variables}
    elif client.references:
        headers = {name: prompted.get(v, client.reference(v)) for name, v in variables.items()}
        if token:
            headers["Authorization"] = f"Bearer {client.reference(token)}"
        address = {"httpUrl": url} if client is GEMINI else {"type": client.remote_type, "url": url}
        entry = {**address, "headers": headers}
    else:
        raise Unfit(f"{client.title} has no remote form for it")
    return {key: value for key, value in entry.items() if value}


def _url(client: Client, entry: JsonObject) -> str:
    url, kind = entry.get("httpUrl", entry.get("url")), entry.get("type")
    if not isinstance(url, str):
        raise Unfit("it has neither a command nor a URL")
    if not (client.references or client.lists_variables):
        raise Unfit(f"remote entries are not wired for {client.title}")
    if re.search(r"[${}]", url):
        raise Unfit("its URL holds a variable, whose value would show in the process list")
    try:
        path = urlsplit(check_url(url)).path
    except ValueError as error:
        raise Unfit("the guard takes only https:// or loopback URLs with no credentials") from error
    if kind == "sse" or (kind in (None, "remote") and path.rstrip("/").endswith("/sse")):
        raise Unfit("it uses SSE, and the guard speaks streamable HTTP")
    if kind not in (None, client.remote_type, "streamable-http"):
        raise Unfit("its type is not streamable HTTP")
    return url


def _headers(client: Client, entry: JsonObject) -> Iterator[tuple[str, str]]:
    for name, value in _table(entry.get("headers", {})).items():
        text, what = str(value), f'the value of its header "{name}"'
        if _PROMPTED.fullmatch(text):
            yield "--header", f"{name}={_variable_for(name)}"
        elif name.lower() == "authorization" and text.lower().startswith("bearer "):
            yield "--token-env", variable_in(client, text[len("bearer ") :], what)
        else:
            yield "--header", f"{name}={variable_in(client, text, what)}"


def variable_in(client: Client, value: Json, what: str) -> str:
    """The variable that a value refers to. Raises Unfit, about `what`, if there is none."""
    for form in client.references:
        if found := re.fullmatch(re.escape(form).replace("NAME", _VARIABLE), str(value)):
            return found[1]
    example = f", as {client.reference('NAME')} is" if client.references else ""
    raise Unfit(f"{what} is not just a variable{example}")


def _codex_headers(entry: JsonObject) -> Iterator[tuple[str, str]]:
    if entry.get("http_headers"):
        raise Unfit("its http_headers are literal values. Move them to env_http_headers")
    if "bearer_token_env_var" in entry:
        yield "--token-env", _variable(entry["bearer_token_env_var"])
    for name, variable in _table(entry.get("env_http_headers", {})).items():
        # Codex leaves out a header whose variable is unset, and with the "?" so does the guard.
        yield "--header", f"{name}={_variable(variable)}?"


def _variable_for(header: str) -> str:
    return "FOURGATE_HEADER_" + re.sub("[^A-Z0-9]", "_", header.upper())


def _table(headers: Json) -> JsonObject:
    if not isinstance(headers, dict):
        raise Unfit("its headers should be an object")
    return headers


def _variable(name: Json) -> str:
    if not isinstance(name, str) or not re.fullmatch(_VARIABLE, name):
        raise Unfit("it has a value where the name of a variable belongs")
    return name
