"""Asking git about a repository, without taking a lock or running any of the repository's code."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from fourgate.core import Reason
from fourgate.core.readbacks import Doubt, LastingDoubt

# Only plumbing commands are used: `git diff` and `git status` may lock and rewrite the index.
_HARMLESS = {"core.fsmonitor": "false", "protocol.allow": "never"}
_FILTER_OFF = {"clean": "", "process": "", "required": "false"}


class Change(NamedTuple):
    """One path in git's raw diff format. A side that lacks the path has the mode 000000."""

    old_mode: str
    new_mode: str
    old_id: str
    new_id: str
    status: str


class Repository:
    """One repository, for the length of one read. Each method blocks, and may raise Doubt."""

    def __init__(self, folder: Path, environ: Mapping[str, str], seconds: float) -> None:
        self.folder, self._environ, self._seconds = folder, environ, seconds

    def commits(self, *names: str) -> list[str | None]:
        """The id of the commit that each name leads to, if any."""
        if any("\n" in name for name in names):
            raise LastingDoubt(Reason.READBACK_SELECTOR_INVALID)
        asked = "".join(f"{name}^{{commit}}\n" for name in names)
        lines = self._run("cat-file", "--batch-check=%(objectname)", given=asked).split("\n")
        return [None if " " in line else line for line in lines[:-1]]

    def branch(self) -> str | None:
        """The full name of the branch that is checked out."""
        return self._run("symbolic-ref", "--quiet", "HEAD", may_miss=True).rstrip("\n") or None

    def commits_since(self, earlier: str | None) -> list[str]:
        return self._run("rev-list", "HEAD", *([f"^{earlier}"] if earlier else []), "--").split()

    def message(self, commit: str) -> str:
        shown = self._run("rev-list", "-1", "--format=%B", "--encoding=UTF-8", commit, "--")
        return shown.partition("\n")[2]

    def staged(self, head: str | None, *, with_announced: bool = True) -> dict[str, Change]:
        """How the index differs from `head`. An announced file is one from `git add -N`."""
        announced = f"--ita-{'' if with_announced else 'in'}visible-in-index"
        return self._changes("diff-index", "--cached", announced, head or self._empty_tree, "--")

    def committed(self, earlier: str | None, commit: str) -> dict[str, Change]:
        return self._changes("diff-tree", "-r", earlier or self._empty_tree, commit, "--")

    def listing(self, files: Sequence[str]) -> tuple[dict[str, str], bool]:
        """The index entry of each path, or "?" if it has none; and whether each of `files` matched.

        An entry is its state's letter, its mode, its id and its stage.
        """
        words = ("-vsz", "--cached", "--others", "--exclude-standard", "--error-unmatch", "--")
        done = self._start(("ls-files", *words, *files), may_miss=True)
        entries = {}
        for line in os.fsdecode(done.stdout).split("\0")[:-1]:
            entry, _, name = line.partition(" " if line.startswith("? ") else "\t")
            entries[name] = entry
        return entries, done.returncode == 0

    def touched(self, files: Sequence[str]) -> dict[str, Change]:
        """The tracked files that may differ from the index. Some have only a newer time."""
        return self._changes("diff-files", "--ignore-submodules=dirty", "--", *files, reads=True)

    def filtered(self, names: Sequence[str]) -> set[str]:
        """Those that git stores through a filter, such as LFS, which must not be run from here."""
        given = "".join(f"{name}\0" for name in names)
        told = self._run("check-attr", "--stdin", "-z", "filter", given=given).split("\0")
        pairs = zip(told[::3], told[2::3], strict=False)
        return {name for name, value in pairs if value not in ("unspecified", "unset")}

    def blob_ids(self, names: Sequence[str]) -> list[str]:
        """The id that each file would have if it were staged now."""
        escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})
        given = "".join(f'"{name.translate(escapes)}"\n' for name in names)
        return self._run("hash-object", "--stdin-paths", given=given, reads=True).split()

    @cached_property
    def _empty_tree(self) -> str:
        return self._run("hash-object", "-t", "tree", "--stdin").strip()

    @cached_property
    def _filters_off(self) -> dict[str, str]:
        keys = self._run("config", "-z", "--name-only", "--get-regexp", r"^filter\.", may_miss=True)
        filters = {key.rpartition(".")[0] for key in keys.split("\0")[:-1]}
        return {f"{name}.{key}": value for name in filters for key, value in _FILTER_OFF.items()}

    def _changes(self, command: str, *words: str, reads: bool = False) -> dict[str, Change]:
        parts = self._run(command, "--raw", "-z", "--no-abbrev", *words, reads=reads).split("\0")
        pairs = zip(parts[::2], parts[1::2], strict=False)
        return {name: Change(*facts.removeprefix(":").split()) for facts, name in pairs}

    def _run(
        self, *words: str, given: str = "", may_miss: bool = False, reads: bool = False
    ) -> str:
        return os.fsdecode(self._start(words, given, may_miss=may_miss, reads=reads).stdout)

    def _start(
        self, words: Sequence[str], given: str = "", *, may_miss: bool, reads: bool = False
    ) -> subprocess.CompletedProcess[bytes]:
        """`may_miss` allows exit status 1. `reads` says that git may read the working files."""
        settings = _HARMLESS | (self._filters_off if reads else {})
        if any("=" in key for key in settings):  # `-c` could not turn such a filter off
            raise LastingDoubt(Reason.READBACK_UNCONFIRMED)
        options = [word for key, value in settings.items() for word in ("-c", f"{key}={value}")]
        try:
            done = subprocess.run(
                ["git", "-C", self.folder, "--no-optional-locks", *options, *words],
                input=os.fsencode(given),
                capture_output=True,
                env={**self._environ, "GIT_NO_LAZY_FETCH": "1"},
                timeout=self._seconds,
                check=False,
            )
        except subprocess.TimeoutExpired as error:
            raise Doubt(Reason.READBACK_TIMEOUT) from error
        except OSError as error:
            raise LastingDoubt(Reason.READBACK_UNREACHABLE) from error
        except ValueError as error:
            raise LastingDoubt(Reason.READBACK_SELECTOR_INVALID) from error
        if done.returncode not in ((0, 1) if may_miss else (0,)):
            raise LastingDoubt(Reason.READBACK_UNREACHABLE)
        return done
