"""Where Fourgate keeps its state, and how it starts a program, on Linux, macOS and Windows.

On some systems the guard needs this to start its server ahead of its other imports, so it stands
apart from `fourgate.core`, and must stay quick to import.
"""

import errno
import os
import re
import subprocess
import sys
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import IO, Any

__all__ = [
    "OWN_GROUP",
    "command_line",
    "environment_without",
    "launchable",
    "start_server",
    "state_dir",
    "use_state_dir",
]

# Popen options that start a child as the leader of its own group, so that the group can be stopped.
OWN_GROUP: dict[str, Any]
if sys.platform == "win32":
    OWN_GROUP = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
else:
    OWN_GROUP = {"start_new_session": True}

_chosen_state_dir: Path | None = None


def state_dir() -> Path:
    """The user's state folder for Fourgate, unless `use_state_dir` or FOURGATE_STATE_DIR says."""
    if _chosen_state_dir:
        return _chosen_state_dir
    if override := os.environ.get("FOURGATE_STATE_DIR"):
        return Path(override).expanduser()
    import platformdirs

    return platformdirs.user_state_path("fourgate", appauthor=False)


def use_state_dir(folder: Path | None) -> None:
    """Choose this process's state folder, without changing what a server inherits."""
    global _chosen_state_dir  # noqa: PLW0603 - it is a setting of the whole process
    _chosen_state_dir = folder and folder.expanduser().absolute()


def launchable(argv: Sequence[str]) -> list[str]:
    """`argv` with {python} filled in and, on Windows, a shim such as npx.cmd found by name."""
    program, *arguments = (sys.executable if word == "{python}" else word for word in argv)
    if sys.platform == "win32":
        import shutil

        program = shutil.which(program) or program
    return [program, *arguments]


def command_line(argv: Sequence[str]) -> list[str] | str:
    """What to start `argv` with: its words, or for a batch file a line for cmd.exe.

    Raises OSError for an argument that a batch file cannot be given.
    """
    words = launchable(argv)
    if sys.platform != "win32" or not words[0].lower().endswith((".cmd", ".bat")):
        return words
    if any("\n" in word or "\r" in word for word in words):
        raise OSError(errno.EINVAL, "an argument of a .cmd or .bat file cannot hold a line break")
    return " ".join(map(_quoted_for_cmd, [os.path.normpath(words[0]), *words[1:]]))


def _quoted_for_cmd(word: str) -> str:
    """The word, in a form that outlasts cmd.exe's reading of it, and then a batch file's `%*`."""
    if re.fullmatch(r"[\w#$*+./:?@\\-]+", word):
        return word
    # A doubled quote never ends the quoting, inside which &, |, <, > and ^ mean nothing.
    word = re.sub(r'(\\+)(?="|$)', r"\1\1", word).replace('"', '""')
    # Nothing escapes a %. An empty slice of %cd% after it keeps it from starting a variable's name.
    return '"' + word.replace("%", "%%cd:~,%") + '"'


def environment_without(names: Collection[str]) -> dict[str, str]:
    hidden = {name.upper() for name in names} if sys.platform == "win32" else names
    return {name: value for name, value in os.environ.items() if name not in hidden}


def start_server(
    launch: Sequence[str],
    withheld: Collection[str],
    cwd: Path | None = None,
    stderr: IO[bytes] | int | None = None,
) -> subprocess.Popen[bytes]:
    """Start a server on pipes, without the variables in `withheld`. Raises OSError."""
    command = command_line(launch)
    return subprocess.Popen(
        command,
        shell=isinstance(command, str),
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=stderr,
        cwd=cwd,
        env=environment_without(withheld),
        **OWN_GROUP,
    )
