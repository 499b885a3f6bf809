"""What server a launch is, whatever its version and its other arguments."""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from fourgate.core._servers import launchers
from fourgate.core._servers.launchers import LAUNCHERS, Launcher

_URL = re.compile(r"(?i)(https?)://(?:[^/?#]*@)?([^/?#]*)([^?#]*)")
_ASSIGNMENT = re.compile(r"\w+=")
_SCRIPT = re.compile(r"(?i).*\.(pyw?|[cm]?[jt]s)$")
_LOCAL = re.compile(r"file:|[./~\\]|[A-Za-z]:[/\\]")


class ServerIdentity(NamedTuple):
    """A server, by what stays the same when it is upgraded or given other arguments.

    Do not print or log `name`: the path of a URL may hold a key.
    """

    kind: Literal["package", "image", "path", "url"]
    name: str

    @property
    def short_name(self) -> str:
        """What a person calls it: the package, the host, or the image's or file's last name.

        A file that npm installed goes by the name of its package.
        """
        if self.kind == "url":
            return re.sub(r":\d+$", "", self.name.split("/")[2])
        if self.kind == "package" and "://" not in self.name:
            return self.name
        path = self.name.replace("\\", "/")
        installed = re.match(r".*/node_modules/((?:@[^/]+/)?[^/.][^/]*)/", path)
        return installed[1] if installed else _program(path)


def identify(launch: Sequence[str], cwd: Path | None = None) -> ServerIdentity:
    """The server that a command line starts from `cwd`, or that a lone URL names.

    `launch` has at least one word. This looks at the disk, to resolve paths, and runs nothing.
    """
    folder = (cwd or Path()).absolute()
    try:
        return _command(list(launch), folder)
    except RecursionError:  # hundreds of launchers, each of which starts the next
        return _executable(launch[0], folder)


def _command(words: list[str], folder: Path) -> ServerIdentity:
    while len(words) > 1 and _ASSIGNMENT.match(words[0]):
        words = words[1:]
    first, *arguments = words
    if url := _url(first):
        return url
    if _program(first) in launchers.SHELLS and (inner := _in_shell(arguments, folder)):
        return inner
    return _behind(_program(first), arguments, folder) or _or_behind(
        _executable(first, folder), arguments, folder
    )


def _or_behind(found: ServerIdentity, arguments: list[str], folder: Path) -> ServerIdentity:
    """What was found, unless it is only a launcher or a bridge in its turn."""
    return _behind(found.short_name, arguments, folder) or found


def _behind(program: str, arguments: list[str], folder: Path) -> ServerIdentity | None:
    """The server that a launcher, bridge or wrapper leads to. None for any other program."""
    if program in launchers.WRAPPERS and "--" in arguments[:-1]:
        return _command(arguments[arguments.index("--") + 1 :], folder)
    if program in launchers.BRIDGES:
        urls = (_url(re.sub(r"^--[\w-]+=", "", word)) for word in arguments)
        if url := next(filter(None, urls), None):
            return url
    # Options may stand before a subcommand, as in `uv --directory app run`.
    for name in sorted((n for n in LAUNCHERS if n.split()[0] == program), key=len, reverse=True):
        launcher, subcommand = LAUNCHERS[name], name.split()[1:]
        before, rest = launcher.split(arguments) if subcommand else ({}, arguments)
        if rest[: len(subcommand)] == subcommand:
            options, operands = launcher.split(rest[len(subcommand) :])
            return _launched(launcher, before | options, operands, folder)
    return None


def _launched(
    launcher: Launcher, options: dict[str, str], operands: list[str], folder: Path
) -> ServerIdentity | None:
    folders = [options[flag] for flag in launchers.FOLDER_OPTIONS if options.get(flag)]
    if launcher.starts == "task":
        task = operands[0] if operands else "run"
        return _file(task, folder.joinpath(*folders[:1]))
    if launcher.starts == "script" and options.get("-m"):
        return _or_behind(_module(options["-m"], folder), operands, folder)
    if not operands:
        return None
    first, *arguments = operands
    match launcher.starts:
        case "npm" | "pypi":
            named = (options.get(flag) for flag in launchers.PACKAGE_OPTIONS[launcher.starts])
            package = _package(next(filter(None, named), first), launcher.starts, folder)
            inner = _behind(_program(first), arguments, folder)
            return inner or _or_behind(package, arguments, folder)
        case "image":
            image = ServerIdentity("image", _image(first))
            return _or_behind(image, arguments, folder) if _is_bridge(image) else image
        case "script":
            return _or_behind(_script(first, folder), arguments, folder)
        case "host":
            remote = _in_shell(["-c", *arguments], Path("/"))
            return ServerIdentity("path", f"{first}:{remote.name if remote else ''}")
    folder = folder.joinpath(*folders[:1])
    if "-m" in options or "--module" in options:
        return _module(first, folder)
    return _file(first, folder) if _SCRIPT.match(first) else _command(operands, folder)


def _is_bridge(identity: ServerIdentity) -> bool:
    return identity.short_name in launchers.BRIDGES


def _in_shell(arguments: list[str], folder: Path) -> ServerIdentity | None:
    """The last command of a shell's `-c` or `/c`, after any `cd` that comes before it."""
    flags = [re.fullmatch(r"(?i)-l?i?c|/[ck]|-command", word) for word in arguments[:-1]]
    if not any(flags):
        return None
    words = arguments[[bool(flag) for flag in flags].index(True) + 1 :]
    if len(words) == 1 or " " in words[0]:
        lexer = shlex.shlex(words[0], posix=True, punctuation_chars=True)
        lexer.whitespace_split, lexer.escape = True, ""  # a backslash may part a Windows path
        try:
            words = list(lexer)
        except ValueError:
            return None
    commands: list[list[str]] = [[]]
    for word in words:
        if word in ("&&", ";"):
            commands.append([])
        else:
            commands[-1].append(word)
    commands = [command for command in commands if command]
    for command in commands[:-1]:
        if command[0] == "cd":
            folder = Path(_file(command[-1], folder).name)
    return _command(commands[-1], folder) if commands else None


def _url(word: str) -> ServerIdentity | None:
    if not (url := _URL.match(word)):
        return None
    scheme, host = url[1].lower(), url[2].lower()
    host = host.removesuffix(":443" if scheme == "https" else ":80")
    return ServerIdentity("url", f"{scheme}://{host}{url[3].rstrip('/')}")


def _package(spec: str, registry: str, folder: Path) -> ServerIdentity:
    if _LOCAL.match(spec):
        return _file(spec.removeprefix("file:"), folder)
    if source := re.match(r"(?:git\+)?(\w+://)(?:[^/]*@)?([^@#?]*)", spec):
        return ServerIdentity("package", source[1] + source[2].removesuffix(".git"))
    if registry == "pypi":
        name = re.split(r"[^\w.-]", spec)[0]
        return ServerIdentity("package", re.sub(r"[-_.]+", "-", name).lower())
    return ServerIdentity("package", re.sub(r"(?<=.)[@#].*", "", re.sub("^(npm|jsr):", "", spec)))


def _image(reference: str) -> str:
    registry, slash, last = reference.partition("@")[0].rpartition("/")
    name = registry + slash + last.partition(":")[0]
    return re.sub(r"^((index\.)?docker\.io/)?(library/)?", "", name)


def _script(word: str, folder: Path) -> ServerIdentity:
    """A file, unless it is a package that Deno or Go fetches."""
    if re.match(r"npm:|jsr:|https?://|[\w-]+\.\w+/.*@", word):
        return _package(word, "npm", folder)
    return _file(word, folder)


def _module(name: str, folder: Path) -> ServerIdentity:
    """A module in the folder is that project's own, and any other is an installed package."""
    top = name.partition(".")[0]
    if any(os.access(folder / each, os.F_OK) for each in (top, f"{top}.py", f"src/{top}")):
        return _file(name.replace(".", "/"), folder)
    return _package(name, "pypi", folder)


def _executable(word: str, folder: Path) -> ServerIdentity:
    """A name that is not on the PATH is taken to be one of the folder's own commands."""
    found = (Path(word).name == word and shutil.which(word)) or word
    resolved = _file(found, folder)
    if resolved.short_name in launchers.SHIMS:
        return ServerIdentity("path", os.path.normpath(folder / found))
    return resolved


def _file(path: str, folder: Path) -> ServerIdentity:
    home = Path(path).expanduser() if path.startswith("~/") else path
    resolved = os.path.realpath(folder / home)
    return ServerIdentity("path", os.path.normcase(resolved))


def _program(path: str) -> str:
    """A program's bare name: `python` for `C:\\Python\\Python3.12.exe`."""
    name = re.sub(r"\.(exe|cmd|bat|ps1)$", "", re.split(r"[/\\]", path)[-1].lower())
    return re.sub(r"^(pythonw?|pypy)[\d.]+t?$", r"\1", name)
