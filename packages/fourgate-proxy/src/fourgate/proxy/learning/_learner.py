"""The start of each write: whether to check it, to learn from it, or to leave it alone."""

import asyncio
from collections.abc import Callable, Mapping

from fourgate.core import JsonObject
from fourgate.core.tools import only_looks
from fourgate.proxy.learning._candidates import definition_digest
from fourgate.proxy.learning._checking import Checking
from fourgate.proxy.learning._formats import Lesson
from fourgate.proxy.learning._searching import Searching
from fourgate.proxy.learning._server import CallTool, Server
from fourgate.proxy.learning._store import LearnedStore
from fourgate.proxy.learning._watch import Watch
from fourgate.proxy.learning._writes import Write


class Learner:
    """Learns one server's checks, and applies them. It raises FourgateError if its file is bad."""

    def __init__(
        self,
        store: LearnedStore,
        call_tool: CallTool,
        warn: Callable[[str], None],
        *,
        frozen: bool = False,
    ) -> None:
        """If `frozen`, it applies what is in the store and learns nothing."""
        self._store = store
        self._server = Server(call_tool, None if frozen else store, warn)
        self._known: dict[str, tuple[JsonObject, str, bool]] = {}

    async def watch(
        self,
        tool: str,
        arguments: JsonObject,
        definitions: Mapping[str, JsonObject],
        *,
        may_search: bool = True,
    ) -> Watch | None:
        """Read before a write is sent. None if there is nothing to read for it.

        `definitions` has the write's, and that of each tool which may be called.
        """
        file = await asyncio.to_thread(self._store.read)
        write = Write(definitions[tool], arguments)
        lesson = file.tools.get(write.name, Lesson())
        if file.is_dropped(write.name):
            return None
        looking = [name for name in definitions if self._about(definitions[name])[1]]
        reads = {name: definitions[name] for name in looking if name not in file.struck}
        watch: Watch
        if (check := lesson.check) and check.read.tool in reads:
            digests = [self._about(definitions[name])[0] for name in (tool, check.read.tool)]
            if digests == [lesson.definition, check.read.definition]:
                watch = Checking(self._server, write, reads, lesson, check)
                await watch.begin()
                return watch
        digest = definition_digest([self._about(definitions[name])[0] for name in (tool, *reads)])
        search = lesson.search_with(digest)
        if search.given_up or not (may_search and self._server.can_learn):
            return None
        watch = Searching(self._server, write, reads, lesson, search)
        await watch.begin()
        return watch

    def _about(self, definition: JsonObject) -> tuple[str, bool]:
        """A tool's digest, and whether it only looks. Both are worked out once for a definition."""
        known = self._known.get(definition["name"])
        if not known or known[0] is not definition:
            known = definition, definition_digest(definition), only_looks(definition)
            self._known[definition["name"]] = known
        return known[1:]
