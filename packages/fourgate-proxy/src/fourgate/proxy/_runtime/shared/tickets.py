"""The queue in which all of a user's guards take turns at a resource.

A call that wants its turn leaves a numbered ticket, and may go once no earlier ticket is for an
overlapping resource. So turns are fair, and a call gets all its resources at once or none of them.
"""

import hashlib
import json
import os
from collections.abc import Hashable, Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from fourgate.core.files import MIB
from fourgate.core.readbacks import Resource
from fourgate.proxy._runtime.shared.presence import Presence, file_lock, make_private, remove

if TYPE_CHECKING:
    from filelock import BaseFileLock

VERSION = 1
MAX_TICKET_BYTES = 64 * MIB
_NUMBERING_LOCK = "numbering.lock"


class _Ticket(NamedTuple):
    """Digests of a call's resources, and of the resources that they lie within."""

    guard: str
    resources: frozenset[str]
    parents: frozenset[str]

    def overlaps(self, other: "_Ticket") -> bool:
        theirs = other.resources | other.parents
        return bool(self.resources & theirs or self.parents & other.resources)


class Tickets:
    """This guard's tickets in that queue. Use it from one thread. Its methods raise OSError."""

    def __init__(self, state: Path, presence: Presence) -> None:
        self._folder, self._presence = state / "turns", presence
        self._own: dict[Hashable, tuple[Path, _Ticket]] = {}
        self._last_number = 0

    def first_ahead_of(self, owner: Hashable, resources: set[Resource]) -> str | None:
        """The name of what `owner` must wait for, or None if it is its turn."""
        if owner not in self._own:
            try:
                self._own[owner] = self._take_ticket(resources)
            except TimeoutError:
                return _NUMBERING_LOCK
        mine, ticket = self._own[owner]
        for name in self._queue():
            if name >= mine.name:
                break
            if self._presence.name in name or not (other := _read(path := self._folder / name)):
                continue  # the relay keeps this guard's own calls apart
            if not self._presence.is_alive(other.guard):
                remove(path)
            elif ticket.overlaps(other):
                return name
        return None

    def pass_over(self, name: str) -> None:
        """Take a stuck guard out of the queue, for everyone who waits behind it."""
        remove(self._folder / name)

    def leave(self, owner: Hashable) -> None:
        if owner in self._own:
            remove(self._own.pop(owner)[0])

    def _take_ticket(self, resources: set[Resource]) -> tuple[Path, _Ticket]:
        self._presence.announce()
        make_private(self._folder)
        parents = (path[:steps] for path in resources for steps in range(1, len(path)))
        ticket = _Ticket(self._presence.name, _digests(resources), _digests({*parents}))
        document = json.dumps({"version": VERSION, **ticket._asdict()}, default=sorted)
        with self._numbering_lock:
            latest = [int(name[:15]) for name in self._queue()[-1:]]
            # A name is never used twice, so a waiter can tell a busy guard from a stuck one.
            self._last_number = max([self._last_number, *latest]) + 1
            path = self._folder / f"{self._last_number:015}-{ticket.guard}.json"
            path.write_text(document, encoding="ascii")
        return path, ticket

    @cached_property
    def _numbering_lock(self) -> "BaseFileLock":
        return file_lock(self._folder / _NUMBERING_LOCK)

    def _queue(self) -> list[str]:
        names = os.listdir(self._folder)  # noqa: PTH208 - it is quicker, and every write comes here
        return sorted(name for name in names if name[:15].isdecimal())


def _read(path: Path) -> _Ticket | None:
    try:
        with path.open("rb") as file:  # a longer one is cut, and so counts as damaged
            document = json.loads(file.read(min(os.fstat(file.fileno()).st_size, MAX_TICKET_BYTES)))
        return _Ticket(
            document["guard"], *map(frozenset, (document["resources"], document["parents"]))
        )
    except (FileNotFoundError, PermissionError):  # its turn has just ended
        return None
    except (ValueError, KeyError, TypeError, RecursionError):
        # It was written before ours was numbered, so its guard died in the middle of writing it.
        remove(path)
        return None


def _digests(resources: Iterable[Resource]) -> frozenset[str]:
    return frozenset(hashlib.sha256(json.dumps(r).encode()).hexdigest()[:24] for r in resources)
