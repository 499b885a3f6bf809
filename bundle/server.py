"""The bundle's entry point: `fourgate guard`, with the values from the install dialog."""

import os
import shlex
import sys
import sysconfig
from typing import NoReturn

from fourgate.cli import main
from fourgate.proxy.pins import PinStore
from fourgate.system import state_dir


def setting(name: str) -> str:
    """Taken out of the environment, which the server inherits: one setting holds credentials."""
    return os.environ.pop(f"FOURGATE_BUNDLE_{name.upper()}", "").strip()


def refuse(title: str, fault: str) -> NoReturn:
    print(f"fourgate: {title}: {fault}. Mend it in the extension's settings.", file=sys.stderr)
    sys.exit(2)


def words(name: str, title: str) -> list[str]:
    lexer = shlex.shlex(setting(name), posix=True)
    # Backslashes and # stay as typed, for Windows paths and for tokens.
    lexer.whitespace_split, lexer.escape, lexer.commenters = True, "", ""
    try:
        return list(lexer)
    except ValueError:
        refuse(title, "a quote is not closed")


def leave_own_environment() -> None:
    """Undo `uv run`, so that a server's `python` is the user's and not the bundle's."""
    os.environ.pop("VIRTUAL_ENV", None)
    own = sysconfig.get_path("scripts")
    os.environ["PATH"] = os.pathsep.join(each for each in os.get_exec_path() if each != own)


def guard_arguments() -> list[str]:
    server = words("command", "Server command") or refuse("Server command", "it is empty")
    for pair in words("variables", "Environment variables"):
        name, equals, value = pair.partition("=")
        if not (name and equals):
            refuse("Environment variables", "each should be NAME=value")
        os.environ[name] = value
    label = setting("label") or PinStore().key_for(None, server, adopt=True)
    flags = {name: setting(name).lower() for name in ("posture", "mode")}
    flags |= {"contracts": setting("contracts"), "server": label}
    flags["log"] = str(state_dir() / "logs" / f"{label}.jsonl")
    return [*(f"--{name}={value}" for name, value in flags.items() if value), "--", *server]


if __name__ == "__main__":
    leave_own_environment()
    main(["guard", *guard_arguments()], prog_name="fourgate")
