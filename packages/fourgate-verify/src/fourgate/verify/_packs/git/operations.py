"""For each git operation: what to note before the call, and the verdict after it."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from fourgate.core import Comparison, Failed, Json, JsonObject, Outcome, Passed, Reason, Unknown
from fourgate.core.readbacks import Agreement, LastingDoubt, Values
from fourgate.verify._packs.git.repository import Repository

_UNCLEAR = Unknown(Reason.EFFECT_UNCLEAR)


class Operation(ABC):
    """One call to a git tool, given the values that its contract extracted."""

    needs: ClassVar[tuple[str, ...]] = ()  # the names of those values

    def __init__(self, repository: Repository, values: Values) -> None:
        self._git, self._values = repository, values

    def note(self) -> JsonObject:
        """What `judge` needs to know of the state before the call."""
        return {}

    @abstractmethod
    def judge(self, earlier: JsonObject) -> Outcome: ...

    def _text(self, name: str) -> str:
        if not isinstance(text := self._values.get(name), str):
            raise LastingDoubt(Reason.READBACK_SELECTOR_INVALID)
        return text


class Commit(Operation):
    """The reply's commit is new on this branch, with the message and all that was staged."""

    needs = ("commit", "message")

    def note(self) -> JsonObject:
        [head] = self._git.commits("HEAD")
        in_index, staged = self._git.staged(head), self._git.staged(head, with_announced=False)
        # An announced file stands in the index as an empty one, and some servers commit that.
        announced = {name: c.new_id for name, c in in_index.items() if staged.get(name) != c}
        return {
            "head": head,
            "staged": {name: c.new_id for name, c in in_index.items() if name not in announced},
            "placeholders": {name: id_ for name, id_ in announced.items() if self._size(name) != 0},
        }

    def judge(self, earlier: JsonObject) -> Outcome:
        head, made = self._git.commits("HEAD", self._text("commit"))
        if head == earlier["head"]:
            return Failed(Reason.RECORD_MISSING)
        if made is None or made not in self._git.commits_since(earlier["head"]):
            return _UNCLEAR  # a hook may have amended it
        # A hook may add to a message, and git may tidy its white space.
        sent, stored = (
            " ".join(t.split()) for t in (self._text("message"), self._git.message(made))
        )
        message = Comparison("contains").compare(sent, stored)
        if message is Agreement.DIFFERENT:
            return _differs("message")
        committed = {n: c.new_id for n, c in self._git.committed(earlier["head"], made).items()}
        if committed.items() & earlier["placeholders"].items():
            return _differs("file contents")
        is_whole = earlier["staged"].items() <= committed.items() and message is Agreement.SAME
        return Passed() if is_whole else _UNCLEAR

    def _size(self, name: str) -> int | None:
        stamp = _stamp(self._git, name)
        return stamp[0] if stamp else None


class Add(Operation):
    """The index holds the named files as they are on the disk."""

    needs = ("files",)

    def note(self) -> JsonObject:
        entries, all_matched = self._git.listing(self._files)
        suspects = self._suspects(entries)
        noted = {name: [entries.get(name), _stamp(self._git, name)] for name in suspects}
        return {"unstaged": noted, "all_matched": all_matched}

    def judge(self, earlier: JsonObject) -> Outcome:
        entries, _ = self._git.listing(self._files)
        unstaged, filtered = self._unstaged(entries)
        noted = earlier["unstaged"]
        passed_over = [n for n in unstaged if n in noted and noted[n][0] == entries.get(n)]
        if any(n not in filtered and noted[n][1] == _stamp(self._git, n) for n in passed_over):
            return _differs("index")
        # A file that is unstaged now may have been written again after it was staged.
        if passed_over or (unstaged and not noted):
            return _UNCLEAR
        return Passed() if earlier["all_matched"] else Unknown(Reason.NOTHING_TO_COMPARE)

    @property
    def _files(self) -> Sequence[str]:
        files = self._values.get("files")
        if not (files and isinstance(files, list) and all(isinstance(f, str) for f in files)):
            raise LastingDoubt(Reason.READBACK_SELECTOR_INVALID)
        return files

    def _suspects(self, entries: dict[str, str]) -> dict[str, bool]:
        """The paths that may not be staged, and whether only their content can tell."""
        named = {os.path.normpath(self._git.folder / each) for each in self._files}
        suspects = {name: False for name, entry in entries.items() if entry == "?"}
        for name, entry in entries.items():
            # git does not look at a file that it was told to take for unchanged.
            if entry[0] not in "H?" and os.path.normpath(self._git.folder / name) in named:
                suspects[name] = True
        for name, change in self._git.touched(self._files).items():
            suspects[name] = change.old_mode == change.new_mode and change.old_mode[:3] == "100"
        return suspects

    def _unstaged(self, entries: dict[str, str]) -> tuple[set[str], set[str]]:
        """The paths that differ from the index, and those among them that only may."""
        suspects = self._suspects(entries)
        unsure = [name for name, by_content in suspects.items() if by_content]
        filtered = self._git.filtered(unsure) if unsure else set()
        readable = [n for n in unsure if n not in filtered and (self._git.folder / n).is_file()]
        ids = zip(readable, self._git.blob_ids(readable) if readable else (), strict=True)
        return suspects.keys() - {n for n, id_ in ids if id_ in entries.get(n, "")}, filtered


class CreateBranch(Operation):
    """The branch is new, and is at its base."""

    needs = ("branch",)

    def note(self) -> JsonObject:
        branch, *bases = self._commits()
        return {"existed": branch is not None, "bases": bases}

    def judge(self, earlier: JsonObject) -> Outcome:
        branch, *bases = self._commits()
        if branch is None:
            return Failed(Reason.RECORD_MISSING)
        if branch not in [*bases, *earlier["bases"]]:
            return _differs("base") if any(bases) else _UNCLEAR
        return _UNCLEAR if earlier["existed"] else Passed()

    def _commits(self) -> list[str | None]:
        bases = ["HEAD"]
        if self._values.get("base"):
            bases = [kind + self._text("base") for kind in ("", "refs/heads/", "refs/remotes/")]
        name = self._text("branch")
        # Given a full name, git puts it below refs/heads/ once more, and libraries do not.
        names = (f"refs/heads/{name}", f"refs/heads/{name.removeprefix('refs/heads/')}")
        as_given, as_full_name, *found = self._git.commits(*names, *bases)
        return [as_given or as_full_name, *found]


class Checkout(Operation):
    """HEAD is on the branch, or is detached at the commit that any other name led to."""

    needs = ("branch",)

    def note(self) -> JsonObject:
        # A name such as HEAD~1 means something else once HEAD has moved.
        return {"target": self._git.commits(self._text("branch"))[0]}

    def judge(self, earlier: JsonObject) -> Outcome:
        wanted, current = f"refs/heads/{self._text('branch')}", self._git.branch()
        branch, head = self._git.commits(wanted, "HEAD")
        if branch:
            return Passed() if current == wanted else _differs("HEAD")
        if earlier["target"] not in (None, head):
            return _differs("HEAD")
        return Passed() if earlier["target"] and current is None else _UNCLEAR


class Reset(Operation):
    """Nothing is staged."""

    def judge(self, earlier: JsonObject) -> Outcome:
        return _differs("index") if self._git.staged(*self._git.commits("HEAD")) else Passed()


def _differs(part: str) -> Failed:
    return Failed(Reason.FIELD_MISMATCH, mismatched_fields=(part,))


def _stamp(repository: Repository, name: str) -> Json:
    """A file's size and times, which tell whether it has been written since."""
    try:
        facts = (repository.folder / name).lstat()
    except OSError:
        return None
    return [facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns]
