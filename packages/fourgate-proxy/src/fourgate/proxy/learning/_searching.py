"""Reading around a write whose tool has no check yet."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from fourgate.core import JsonObject, Outcome
from fourgate.core.readbacks import Doubt
from fourgate.core.tools import Parameter
from fourgate.proxy.learning import _trials
from fourgate.proxy.learning._answers import Answer, State
from fourgate.proxy.learning._candidates import candidate_reads, definition_digest
from fourgate.proxy.learning._evidence import MAX_VALUES, Evidence
from fourgate.proxy.learning._formats import Check, LearnedFile, Lesson, Read, Search
from fourgate.proxy.learning._judging import judge
from fourgate.proxy.learning._reads import Reply, arguments_for
from fourgate.proxy.learning._server import PAUSE_SECONDS, Server
from fourgate.proxy.learning._watch import Watch
from fourgate.proxy.learning._writes import Write

MAX_READS = 20
# Of those: reads made both before and after the write, and reads by an id from its reply.
READS_AROUND, READS_BY_REPLY = 8, 3
SEARCH_SECONDS = 3.0  # after this long, a round of reads starts no further one


class Searching(Watch):
    """A write whose tool has no check yet."""

    is_check = False

    def __init__(
        self,
        server: Server,
        write: Write,
        reads: Mapping[str, JsonObject],
        lesson: Lesson,
        search: Search,
    ) -> None:
        super().__init__(server, write)
        self._reads, self._search = reads, search
        self._suspended = lesson.check
        self._reads_left = MAX_READS
        self._before: list[tuple[Read, Answer | None]] = []

    async def begin(self) -> None:
        deadline = time.monotonic() + SEARCH_SECONDS
        candidates = candidate_reads(self._write, self._reads)
        for read in _trials.next_reads(self._search, candidates, READS_AROUND):
            if asked := await self._ask(read, None, deadline):
                self._before.append((read, asked[1]))

    async def finish(self, result: JsonObject, overlapped: Callable[[], bool]) -> None:
        reply = Reply(result, self._write)
        candidates = candidate_reads(self._write, self._reads, reply)
        by_reply = _trials.next_reads(self._search, candidates, READS_BY_REPLY)
        delayed = reply.says_queued or any(trial.delayed for trial in self._search.trials)
        if delayed:
            await asyncio.sleep(PAUSE_SECONDS)
        # No read that was made before is left without its pair for want of time.
        deadline = time.monotonic() + 2 * SEARCH_SECONDS
        observed: list[Evidence] = []
        for read, before in [*self._before, *((read, None) for read in by_reply)]:
            if asked := await self._ask(read, reply, deadline):
                arguments, after = asked
                earlier = self._server.sent_earlier(read, arguments, self._write)
                if before is None and (old := _there_before(observed)):
                    earlier = old.union(earlier or ())
                observed.append(
                    Evidence(self._write, reply, read, arguments, before, after, earlier)
                )
        if observed and not any(map(_trials.shows_the_write, observed)) and not overlapped():
            observed = await self._read_again(observed, reply)
            delayed = delayed or any(map(_trials.shows_the_write, observed))
        if overlapped():  # another write may be why a read has changed, or why it shows nothing
            observed = [each for each in observed if "added" in each.roles().values()]
        if not self._server.is_backing_off:
            await self._server.save(lambda file: self._advanced(file, observed, delayed))

    async def _read_again(self, observed: list[Evidence], reply: Reply) -> list[Evidence]:
        await asyncio.sleep(PAUSE_SECONDS)
        deadline = time.monotonic() + SEARCH_SECONDS
        again = []
        for old in observed:
            asked = await self._ask(old.read, reply, deadline)
            again.append(old.with_answer(asked[1]) if asked else old)
        return again

    async def _ask(
        self, read: Read, reply: Reply | None, deadline: float
    ) -> tuple[JsonObject, Answer] | None:
        arguments = arguments_for(read, self._parameters(read), self._write, reply)
        if arguments is not None and self._reads_left and time.monotonic() < deadline:
            self._reads_left -= 1
            with suppress(Doubt):
                return arguments, await self._server.read(read.tool, arguments)
        return None

    def _advanced(self, file: LearnedFile, observed: list[Evidence], delayed: bool) -> LearnedFile:
        def verdict(trial: Check, evidence: Evidence) -> Outcome:
            tool = self._reads[trial.read.tool]
            return judge(trial, evidence, tool, unchanged=evidence.is_unchanged)

        name, definition = self._write.name, definition_digest(self._write.definition)
        lesson = file.tools.get(name, Lesson())
        is_settled = lesson.check and lesson.check != self._suspended
        if is_settled or file.is_dropped(name):
            return file  # another guard or a person was quicker
        allowed = [each for each in observed if each.read.tool not in file.struck]
        search = lesson.search_with(self._search.definitions)
        search = _trials.advanced(search, allowed, verdict, delayed=delayed)
        if check := _trials.winner(search):
            lesson = Lesson(definition=definition, check=check)
        else:
            lesson = lesson.model_copy(update={"search": search})
        return file.with_lesson(name, lesson)

    def _parameters(self, read: Read) -> Parameter:
        return Parameter.root(self._reads[read.tool])


def _there_before(observed: list[Evidence]) -> frozenset[int]:
    """The hashes of the values that some read found before the write, which are no sign of it."""
    found = (each for each in observed if each.before and each.before.state is State.FOUND)
    seen = (each.sighting(value) for each in found for value in each.values[:MAX_VALUES])
    return frozenset(hash(each.value.data) for each in seen if each.was_there)
