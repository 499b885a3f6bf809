"""What server a launch is, whatever its version and its other arguments."""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from typing import Literal, NamedTuple

from fourgate.core._servers import launchers
from fourgate.core._servers.launchers import LAUNCHERS, Launcher

_URL = re.compile(r"(?i)(https?)://(?:[^/?#]*@)?([^/?#]*)([^?#]*)")
_ASSIGNMENT = re.compile(r"\w+=")
_SCRIPT = re.compile(r"(?i).*\.(pyw?|[cm]?[jt]s)$")
_COMMAND_FLAG = re.compile(r"(?i)-[eilux]*c[eilux]*|/[ck]|-command")
_SHELL_SCRIPT = re.compile(r"(?i)\.(sh|bash|zsh|ps1|bat|cmd)$|./")
_LOCAL = re.compile(r"file:|[./~\\]|[A-Za-z]:[/\\]|[\w./-]+\.(whl|tgz|tar\.gz)$")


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
        launcher = LAUNCHERS[name]
        options, operands = launcher.split(arguments)
        for subcommand in name.split()[1:]:
            if operands[:1] != [subcommand]:
                break
            more, operands = launcher.split(operands[1:])
            options |= more
        else:
            return _launched(launcher, options, operands[launcher.own_operands :], folder)
    return None


def _launched(
    launcher: Launcher, options: dict[str, str], operands: list[str], folder: Path
) -> ServerIdentity | None:
    if launcher.starts in ("task", "project"):
        return _task(launcher, options, operands, folder)
    if launcher.starts in launchers.PACKAGE_OPTIONS:
        return _fetched(launcher.starts, options, operands, folder)
    if launcher.starts == "script" and options.get("-m"):
        return _or_behind(_module(options["-m"], folder), operands, folder)
    if not operands:
        return None
    first, *arguments = operands
    match launcher.starts:
        case "image":
            return _in_image(ServerIdentity("image", _image(first)), arguments, folder)
        case "service":
            compose_file = folder / (_given(options, ("-f", "--file")) or "compose.yaml")
            return _file(first, compose_file.parent)
        case "script":
            return _or_behind(_script(first, folder), arguments, folder)
        case "host":
            remote = _in_shell(["-c", *arguments], Path("/"))
            return ServerIdentity("path", f"{first}:{remote.name if remote else ''}")
    return _in_environment(options, operands, folder / _given(options, launchers.FOLDER_OPTIONS))


def _in_environment(
    options: dict[str, str], operands: list[str], folder: Path
) -> ServerIdentity | None:
    """The module, script or command that `uv run`, `env` and their like start."""
    first = operands[0]
    if "-m" in options or "--module" in options:
        return _module(first, folder)
    if _SCRIPT.match(first):
        return _script(first, folder)
    # `uv run --with NAME NAME` is another way to write `uvx NAME`.
    if "--with" in options and _package(options["--with"], "pypi", folder).name == first:
        return _fetched("pypi", {}, operands, folder)
    return _command(operands, folder)


def _given(options: dict[str, str], flags: Sequence[str]) -> str:
    """The value of the first of these options that has one."""
    return next(filter(None, map(options.get, flags)), "")


def _task(
    launcher: Launcher, options: dict[str, str], operands: list[str], folder: Path
) -> ServerIdentity:
    """A project's task, or its program, for which the operands are only arguments."""
    task = operands[0] if operands and launcher.starts == "task" else "run"
    if launcher.starts == "task":
        # npm also takes its own options after the task's name.
        later, _ = launcher.split(operands[1:])
        options = options | {f: later[f] for f in ("--prefix", "-w", "--workspace") if f in later}
    project = folder / _given(options, launchers.FOLDER_OPTIONS)
    return _file(task, project / _given(options, launchers.MEMBER_OPTIONS))


def _fetched(
    registry: str, options: dict[str, str], operands: list[str], folder: Path
) -> ServerIdentity | None:
    """The package behind `npx`, `uvx` and their like, or the server that it leads to."""
    named = _given(options, launchers.PACKAGE_OPTIONS[registry])
    if not operands:
        return _package(named, registry, folder) if named else None
    first, *arguments = operands
    package = _package(named or first, registry, folder)
    program = _program(first if named else package.name)
    # A scoped package is no launcher for being called @acme/mcp or @acme/python.
    leads_on = named or program in launchers.BRIDGES | launchers.WRAPPERS
    inner = _behind(program, arguments, folder) if leads_on else None
    return inner or _or_behind(package, arguments, folder)


def _in_image(image: ServerIdentity, command: list[str], folder: Path) -> ServerIdentity:
    """The image, unless it is a bridge, or a runtime in which a package is fetched."""
    if image.short_name in launchers.BRIDGES:
        return _or_behind(image, command, folder)
    if command and _program(command[0]) in ("npx", "uvx", "bunx", "pnpm", "pipx"):
        inner = _behind(_program(command[0]), command[1:], folder)
        return inner if inner and inner.kind != "path" else image
    return image


def _in_shell(arguments: list[str], folder: Path) -> ServerIdentity | None:
    """The last command of a shell's `-c` or `/c`, after any `cd` that comes before it."""
    # What follows the name of a script belongs to that script.
    own = takewhile(lambda word: not _SHELL_SCRIPT.search(word), arguments[:-1])
    flag = next((place for place, word in enumerate(own) if _COMMAND_FLAG.fullmatch(word)), None)
    if flag is None:
        return None
    words = arguments[flag + 1 :]
    if len(words) == 1 or " " in words[0]:
        line = re.sub(r"(?m)(?<!\S)#.*", "", words[0]).replace("\\\n", " ").replace("\n", " ; ")
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split, lexer.escape = True, ""  # a backslash may part a Windows path
        lexer.commenters = ""  # comments are gone, and a "#" inside a word starts none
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
