"""Reading a server's own command line."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

# These run the server where a path or a host name means something else than it does here.
_ELSEWHERE = {"docker", "podman", "nerdctl", "kubectl", "ssh", "wsl"}


def runs_elsewhere(launch: Sequence[str]) -> bool:
    """Whether the command starts a container or a remote shell, also from behind a wrapper."""
    programs = [*launch[:1], *flag_values("--", launch)]
    if launch and Path(launch[0]).stem.lower() in ("sudo", "env", "cmd"):
        programs = [*launch]
    return any(Path(program).stem.lower() in _ELSEWHERE for program in programs)


def starts_here(program: str, launch: Sequence[str]) -> bool:
    """Whether the command visibly starts this program or package on this machine.

    If it does not, a script or a bridge may give the server settings that cannot be seen here.
    """
    # After the name may come a version, Windows's suffix, or the path of a script in the package.
    named = re.compile(rf"(.*/)?{re.escape(program)}([@=\[]\S*|\.exe|\.cmd|/\S*\.[cm]?js)?")
    # A word with a space in it is a shell's whole command, unless it is a file's path.
    words = (w for w in launch if "://" not in w and (" " not in w or os.access(w, os.F_OK)))
    return not runs_elsewhere(launch) and any(named.fullmatch(w.replace("\\", "/")) for w in words)


def flag_values(flag: str, launch: Sequence[str]) -> list[str]:
    """Each value given as `FLAG VALUE` or `FLAG=VALUE`, in order."""
    values = []
    for position, word in enumerate(launch):
        if word.startswith(f"{flag}="):
            values.append(word.partition("=")[2])
        elif word == flag:
            values += launch[position + 1 : position + 2]
    return values


def flag_value(flag: str, launch: Sequence[str]) -> str | None:
    """The value of a flag. If it is given twice, the last one counts."""
    return next(reversed(flag_values(flag, launch)), None)


def variable_value(name: str, launch: Sequence[str], environ: Mapping[str, str]) -> str | None:
    """A variable as the server gets it: from `NAME=VALUE` in the command, or else inherited."""
    assigned = [word for word in launch if word.startswith(f"{name}=")]
    return flag_value(name, assigned) or environ.get(name)


def absolute_path(path: str, launch: Sequence[str]) -> str:
    """A path as the server understands it, from the folder that it starts in."""
    start = flag_value("--directory", launch) or ""  # uv starts the server there
    return str(Path(start, os.path.expanduser(path)).absolute())  # noqa: PTH111
