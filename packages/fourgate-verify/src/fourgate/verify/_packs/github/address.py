"""Which GitHub a server talks to. The read token goes there, so a guess is not good enough."""

import re
from collections.abc import Sequence
from pathlib import PureWindowsPath
from urllib.parse import urlsplit

from fourgate.core import ConfigError
from fourgate.core.tools import identify

_HOSTED_SERVER = re.compile(r"api\.githubcopilot\.com|copilot-api\.(?P<tenant>[\w-]+\.ghe\.com)")
# An option that loads variables from a file, or a host in a spelling that was not understood.
_HIDES_THE_HOST = re.compile(r"--env[-_]?file|\WGITHUB_HOST=|^-eGITHUB_HOST=|\s--gh-host")
# Programs and subcommands that start the server with variables which Fourgate does not see.
_OTHER_ENVIRONMENT = {
    *("ssh", "wsl", "kubectl", "compose", "docker-compose", "exec", "start", "attach"),
    *("sh", "bash", "zsh", "dash", "fish", "powershell", "pwsh"),
    *("op", "doppler", "infisical", "dotenv", "dotenv-cli", "dotenvx", "direnv", "mise"),
}


def github_api(host: str | None, default: str | None, launch: Sequence[str]) -> str:
    """The REST API of the server started so. `host` is the one that it was seen to be given."""
    server = identify(launch) if launch else None
    url = server if server and server.kind == "url" else None
    if url and (hosted := _HOSTED_SERVER.fullmatch(url.short_name)):
        return _api_of(hosted["tenant"] or "github.com")
    if host:
        return _api_of(host)
    if url or not default or any(map(_may_change_the_host, launch)):
        raise ConfigError(
            "it is not known which GitHub this server uses, so no token is sent. Set GITHUB_HOST "
            "for Fourgate, to https://github.com or to the address of your own GitHub."
        )
    return _api_of(default)


def _may_change_the_host(word: str) -> bool:
    # A Windows path takes both kinds of slash.
    program = PureWindowsPath(word).name.lower().removesuffix(".exe")
    is_script = program.endswith((".sh", ".ps1", ".bat"))
    return is_script or program in _OTHER_ENVIRONMENT or bool(_HIDES_THE_HOST.search(word))


def _api_of(host: str) -> str:
    try:
        url = urlsplit(host if "://" in host else f"https://{host}")
    except ValueError as error:
        raise ConfigError(f"the GitHub host is not an address: {error}.") from None
    name = url.hostname or ""
    if f".{name}".endswith(".github.com"):
        return "https://api.github.com"
    if name.endswith(".ghe.com"):
        return f"https://api.{name}"
    return f"{url.scheme}://{url.netloc}/api/v3"
