"""Reading around a write whose tool has a check."""

import asyncio
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from fourgate.core import Failed, JsonObject, Outcome, Passed, Reason, Unknown
from fourgate.core.readbacks import Doubt
from fourgate.core.tools import Parameter
from fourgate.proxy.learning._answers import Answer, State
from fourgate.proxy.learning._evidence import MAX_VALUES, Evidence
from fourgate.proxy.learning._formats import Check, LearnedFile, Lesson
from fourgate.proxy.learning._judging import judge, taught
from fourgate.proxy.learning._omissions import other_reads, shows_what_is_missing
from fourgate.proxy.learning._reads import Reply, arguments_for
from fourgate.proxy.learning._server import PAUSE_SECONDS, Server
from fourgate.proxy.learning._watch import Finding, Watch
from fourgate.proxy.learning._writes import Write

# For a server that has been seen to answer first and write afterwards.
DELAYED_PAUSES = (0.05, 0.15, 0.4, 0.8, 1.2)
SECOND_OPINION_SECONDS = 2.0  # after this long, no further read is asked


class Checking(Watch):
    """A write whose tool has a check."""

    is_check = True

    def __init__(
        self,
        server: Server,
        write: Write,
        reads: Mapping[str, JsonObject],
        lesson: Lesson,
        check: Check,
    ) -> None:
        super().__init__(server, write)
        self._lesson, self._check = lesson, check
        self._reads, self._tool = reads, reads[check.read.tool]
        self._parameters = Parameter.root(self._tool)
        self._before: Answer | Doubt | None = None

    async def begin(self) -> None:
        if not self._check.read.needs_reply:
            try:
                arguments = self._arguments(None)
                self._before = await self._read(arguments)
            except Doubt as doubt:
                self._before = doubt

    async def finish(self, result: JsonObject, overlapped: Callable[[], bool]) -> Finding:
        try:
            outcome = await self._verdict(Reply(result, self._write), overlapped)
        except Doubt as doubt:
            outcome = doubt.outcome
        return Finding(outcome, self._lesson.approved)

    async def _verdict(self, reply: Reply, overlapped: Callable[[], bool]) -> Outcome:
        server, check, before = self._server, self._check, self._before
        if isinstance(before, Doubt):
            raise before
        arguments = self._arguments(reply)
        earlier = server.sent_earlier(check.read, arguments, self._write)
        last_reply = server.last_replies.get(self._write.name)
        if check.entry_ids:
            server.last_replies[self._write.name] = reply
        delayed = check.delayed or reply.says_queued
        previous: Answer | None = None
        for pause in (*(DELAYED_PAUSES if delayed else [PAUSE_SECONDS]), None):
            after = await self._read(arguments)
            evidence = Evidence(
                self._write, reply, check.read, arguments, before, after, earlier, last_reply
            )
            unchanged = evidence.is_unchanged or _only_a_clock_moved(check, evidence, previous)
            outcome = judge(check, evidence, self._tool, unchanged=unchanged)
            if isinstance(outcome, Passed):
                server.queue_is_long = False
                await self._teach(evidence, was_late=previous is not None)
                return outcome
            if pause is None or not _may_yet_show(outcome, evidence, delayed):
                break
            if overlapped():
                return Unknown(Reason.CALLS_OVERLAPPED, outcome.trace)
            previous = after
            await asyncio.sleep(pause)
        was_behind, server.queue_is_long = server.queue_is_long, delayed and pause is None
        if not isinstance(outcome, Failed):
            self._remember(outcome, evidence, unchanged)
            return outcome
        if (delayed and was_behind) or self._was_foreseen(outcome, evidence):
            return Unknown(Reason.WRITE_NOT_SHOWN, outcome.trace)
        return await self._second_opinion(outcome, evidence, overlapped)

    def _remember(self, outcome: Outcome, evidence: Evidence, unchanged: bool) -> None:
        """Keep what this call shows of the read's blind spots, for the rest of the session."""
        if outcome.reason == Reason.ALREADY_SO and self._check.adds and self._check.adds_entry:
            self._server.twins += (hash(each.data) for each in evidence.values[:MAX_VALUES])
        if evidence.before and not unchanged:
            self._server.rewritten += _compared(outcome, evidence, are_there=False)

    def _was_foreseen(self, failed: Failed, evidence: Evidence) -> bool:
        """Whether an earlier call has shown why the read would not change with this one."""
        is_delete = failed.reason == Reason.RECORD_PRESENT
        values = _compared(failed, evidence, are_there=is_delete)
        # Sent again, a value that the server rewrites leaves the record as it was.
        known = self._server.twins if is_delete else self._server.rewritten
        return bool(values) and values.issubset(known)

    async def _second_opinion(
        self, failed: Failed, evidence: Evidence, overlapped: Callable[[], bool]
    ) -> Outcome:
        """The FAIL, unless another read has what the check's read lacks."""
        write, reply = self._write, evidence.reply
        deadline = time.monotonic() + SECOND_OPINION_SECONDS
        if overlapped():
            return Unknown(Reason.CALLS_OVERLAPPED, failed.trace)
        for read in other_reads(self._check, evidence, self._reads):
            arguments = arguments_for(read, Parameter.root(self._reads[read.tool]), write, reply)
            if arguments is not None and time.monotonic() < deadline:
                with suppress(Doubt):
                    answer = await self._server.read(read.tool, arguments)
                    other = Evidence(write, reply, read, arguments, None, answer)
                    if shows_what_is_missing(self._check, evidence, other):
                        return Unknown(Reason.READBACK_INCOMPLETE, failed.trace)
        return failed

    async def _read(self, arguments: JsonObject) -> Answer:
        answer = await self._server.read(self._check.read.tool, arguments)
        # An error that has twice gone with a record's absence is this server's way to say so.
        if (wording := answer.wording(arguments)) and self._check.absences.count(wording) > 1:
            answer.state = State.MISSING
        return answer

    def _arguments(self, reply: Reply | None) -> JsonObject:
        arguments = arguments_for(self._check.read, self._parameters, self._write, reply)
        if arguments is None:
            raise Doubt(Reason.SUCCESS_WITHOUT_RECORD_ID if reply else Reason.CALL_UNFAMILIAR)
        return arguments

    async def _teach(self, evidence: Evidence, *, was_late: bool) -> None:
        def wiser(check: Check) -> Check:
            delayed = check.delayed or was_late
            return taught(check, evidence).model_copy(update={"delayed": delayed})

        def change(file: LearnedFile) -> LearnedFile:
            lesson = file.tools.get(self._write.name, Lesson())
            if not lesson.check or lesson.check.read != self._check.read:
                return file  # it was dropped or replaced meanwhile
            update = {"check": wiser(lesson.check), "search": None}
            return file.with_lesson(self._write.name, lesson.model_copy(update=update))

        if self._lesson.search or wiser(self._check) != self._check:
            await self._server.save(change)


def _compared(outcome: Outcome, evidence: Evidence, *, are_there: bool) -> set[int]:
    """The hashes of the compared values that the answer has, or of those that it lacks."""
    values = (each for each in evidence.values[:MAX_VALUES] if each.path in outcome.trace.compared)
    return {hash(each.data) for each in values if evidence.sighting(each).is_there == are_there}


def _only_a_clock_moved(check: Check, evidence: Evidence, previous: Answer | None) -> bool:
    """Whether the answer differs from the one before only as it also does with no write between."""
    before, after = evidence.before, evidence.after
    if before is None or previous is None or previous.text == after.text:
        return False
    # A number that the call sent may be the very one that moves, as a time to live does.
    added = [each for each in evidence.values if check.roles.get(each.path) == "added"][:MAX_VALUES]
    absent = (str(each.data) for each in added if not evidence.sighting(each).is_there)
    has_words = not added or any(re.search(r"[^\W\d]", text) for text in absent)
    return has_words and before.differs_only_in_numbers(after)


def _may_yet_show(outcome: Outcome, evidence: Evidence, delayed: bool) -> bool:
    """Whether another read could change the verdict."""
    if isinstance(outcome, Failed):
        return True
    before, after = evidence.before, evidence.after
    if outcome.reason == Reason.WRITE_NOT_SHOWN and before and before.text != after.text:
        return delayed or before.differs_only_in_numbers(after)
    settled = (Reason.ALREADY_SO, Reason.VALUE_REWRITTEN, Reason.READBACK_TOO_LARGE)
    return delayed and outcome.reason not in settled
