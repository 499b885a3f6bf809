"""The learned file on disk: read without a lock, changed under one, and replaced whole."""

import json
from collections.abc import Callable
from pathlib import Path

from fourgate.core import ConfigError, FourgateError
from fourgate.core.files import load_document, write_atomically
from fourgate.proxy.learning._formats import LearnedFile, Lesson
from fourgate.proxy.pins import PinStore

SUFFIX = ".learned.json"
LOCK_SECONDS = 3


class LearnedStore:
    """What was learned about one server. It lies beside the pins, and all its guards share it."""

    def __init__(self, server: str, folder: Path | None = None) -> None:
        self.server = server
        pins = PinStore(folder).path(server)
        self.path = pins.with_name(pins.name.removesuffix(".pins.json") + SUFFIX)
        self._cached: tuple[tuple[int, ...], LearnedFile] | None = None

    def read(self) -> LearnedFile:
        """The file, which is parsed only when it has changed. Raises ConfigError if damaged."""
        try:
            status = self.path.stat()
        except (FileNotFoundError, NotADirectoryError):
            return LearnedFile(version=1, server=self.server)
        except OSError as error:
            raise ConfigError(f"{self.path}: cannot be read: {error.strerror}.") from error
        stamp = status.st_ino, status.st_mtime_ns, status.st_size
        if not self._cached or self._cached[0] != stamp:
            self._cached = stamp, load_document(self.path, LearnedFile)
        return self._cached[1]

    def edit(self, change: Callable[[LearnedFile], LearnedFile]) -> None:
        """Apply `change`. If it alters anything, apply it afresh under the lock, and save."""
        if change(current := self.read()) == current:
            return
        from filelock import FileLock, Timeout

        lock = self.path.parent / ".review" / f"{self.path.stem}.lock"
        try:
            lock.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(lock, timeout=LOCK_SECONDS):
                document = change(self.read()).model_dump(exclude_defaults=True, by_alias=True)
                text = json.dumps(document, indent=2) + "\n"
                write_atomically(self.path, text.encode(), only_writer=True)
        except Timeout as error:
            raise FourgateError(f"{lock}: another process holds this lock. Try again.") from error
        except OSError as error:
            raise FourgateError(f"{self.path}: cannot be written: {error.strerror}.") from error

    def approve(self, name: str, shown: Lesson) -> None:
        """Let a check change replies in enforce, provided that it is still the one `shown`."""

        def approved(file: LearnedFile) -> LearnedFile:
            lesson = file.tools.get(name, Lesson())
            if (lesson.definition, lesson.summary()) != (shown.definition, shown.summary()):
                raise FourgateError(f"what was learned about {name} has changed. Review it again.")
            return file.with_lesson(name, lesson.model_copy(update={"approved": True}))

        self.edit(approved)

    def drop(self, name: str) -> None:
        """Discard the check of a tool, or of one operation, and read nothing around it again."""
        self.edit(lambda file: _without(file, name).with_lesson(name, Lesson(dropped=True)))

    def strike(self, tool: str) -> None:
        """Never call this read tool, and discard the checks that use it."""

        def struck(file: LearnedFile) -> LearnedFile:
            kept = {
                name: lesson
                for name, lesson in file.tools.items()
                if not (lesson.check and lesson.check.read.tool == tool)
            }
            return file.model_copy(update={"struck": sorted({*file.struck, tool}), "tools": kept})

        self.edit(struck)

    def reset(self, tool: str) -> None:
        """Start over with a tool: undo a drop or a strike, and forget what was learned."""

        def forgotten(file: LearnedFile) -> LearnedFile:
            struck = [name for name in file.struck if name != tool]
            return _without(file, tool).model_copy(update={"struck": struck})

        self.edit(forgotten)

    def export(self, folder: Path) -> Path:
        """Copy the finished lessons and the operator's decisions to another folder of pins."""
        file, copy = self.read(), LearnedStore(self.server, folder)
        finished = {
            name: lesson
            for name, lesson in file.tools.items()
            if lesson.stage in ("learned", "approved", "dropped")
        }
        copy.edit(
            lambda there: file.model_copy(
                update={
                    "tools": there.tools | finished,
                    "struck": sorted({*there.struck, *file.struck}),
                }
            )
        )
        return copy.path


def _without(file: LearnedFile, name: str) -> LearnedFile:
    kept = {n: each for n, each in file.tools.items() if name not in (n, n.partition(" ")[0])}
    return file.model_copy(update={"tools": kept})
