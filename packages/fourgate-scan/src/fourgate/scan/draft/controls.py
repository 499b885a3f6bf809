"""Controls: a draft must pass the true record, and fail what is not true."""

import re
from collections.abc import Callable
from dataclasses import replace

from fourgate.core import Contract, Failed, Json, JsonObject, Outcome, Passed, Reason, look_up
from fourgate.core.files import validate_document
from fourgate.core.readbacks import Doubt
from fourgate.core.tools import blocks_of, text_of
from fourgate.proxy import ServerError, Session
from fourgate.proxy.learning import not_found_in
from fourgate.scan.draft.mapping import Draft
from fourgate.scan.draft.routes import RECORD_ID, Read
from fourgate.verify import CallContext, Verifier

FAR = 900_000_000  # beyond the ids of a test account, and still within 32 bits
READ_MS = 10_000


class Reader:
    """Looks at the record of one call, by the same check that the guard makes."""

    def __init__(self, verifier: Verifier, session: Session, arguments: Json) -> None:
        self._verifier, self._session, self._arguments = verifier, session, arguments
        self.response: JsonObject = {"result": {}}
        self.complaint = ""  # what the read tool last said
        self.last_call: tuple[str, Json] | None = None

    async def look(self, read: Read) -> Outcome:
        """If there is a record, it is in the outcome's trace."""
        values = {"unused": None} | {name: each.value for name, each in read.values.items()}
        return await self.check(
            {"extract": {}, "readback": read.readback | {"expect": "exists"}}, values
        )

    async def look_closely(self, read: Read) -> tuple[Read, Outcome]:
        """Like `look`, but if a tool's text holds data, with the read that takes it as data."""
        outcome = await self.look(read)
        body = outcome.trace.body
        texts = [*body.values()] if isinstance(body, dict) and "tool" in read.readback else []
        if len(texts) == 1 and isinstance(texts[0], str) and re.search(r"[\[{]", texts[0][:200]):
            decoding = replace(read, readback=read.readback | {"decode": True})
            if isinstance(decoded := await self.look(decoding), Passed):
                return decoding, decoded
        return read, outcome

    async def finds(self, read: Read) -> bool:
        """Whether there is a record, by a read that finds none for a made-up id."""
        if RECORD_ID not in read.values or not isinstance(await self.look(read), Passed):
            return False
        real = read.values[RECORD_ID]
        made_up = read.values | {RECORD_ID: replace(real, value=_another(real.value))}
        return not isinstance(await self.look(replace(read, values=made_up)), Passed)

    async def check(self, contract: JsonObject, instead: JsonObject) -> Outcome:
        """The verdict of one attempt, as if the call had given the values in `instead`."""
        selectors = {
            name: {"source": "result", "path": f"result.instead.{name}"} for name in instead
        }
        changes = {
            "extract": contract["extract"] | selectors,
            "readback": contract["readback"] | {"attempts": 1, "timeout_ms": READ_MS},
        }
        return await self._verifier.check(
            validate_document(contract | changes, Contract, "the draft"),
            self._arguments,
            {"result": self.response["result"] | {"instead": instead}},
            CallContext(call_tool=self._call),
        )

    async def _call(self, tool: str, arguments: Json) -> JsonObject:
        self.last_call = tool, arguments
        try:
            response = await self._session.call_tool(tool, arguments)
        except ServerError as error:
            self.complaint = str(error)
            raise Doubt(Reason.READBACK_TOOL_FAILED) from None
        self.complaint = said_in(response)
        return response


def said_in(response: JsonObject) -> str:
    texts = [*map(text_of, blocks_of(response.get("result"))), look_up(response, "error.message")]
    return " ".join(text for text in texts if isinstance(text, str))


async def prove(draft: Draft, reader: Reader, say: Callable[[str], None]) -> bool:
    """Whether the controls hold. The draft learns how its read says that a record is missing."""

    async def control(name: str, instead: JsonObject) -> Outcome:
        outcome = await reader.check(draft.contract(), instead)
        say(f"  {name}: {outcome.status.upper()} {outcome.reason}")
        return outcome

    say(f"Controls, on {draft.read.label}:")
    if RECORD_ID not in draft.values:
        say("  the answer does not tell this record from others by an id")
        return False
    if not isinstance(await control("the true record", {}), Passed):
        return False
    for name, field in draft.fields.items():
        if name not in draft.read.values:
            value = draft.values[name].value
            outcome = await control(f"{field.sent.path} changed", {name: _another(value)})
            holds = isinstance(outcome, Failed) and field.path in outcome.mismatched_fields
            if holds and field.sent.marked:
                outcome = await control(
                    f"{field.sent.path} nearly right", {name: _near_miss(value)}
                )
            if not holds or isinstance(outcome, Passed):
                return False
    made_up = {RECORD_ID: _another(draft.values[RECORD_ID].value)}
    learned = _sign_of_absence(await reader.check(draft.contract(), made_up), reader.complaint)
    draft.read = replace(draft.read, readback=draft.read.readback | learned)
    outcome = await control("a made-up id", made_up)
    if outcome.status == "unknown":
        say("  The read does not clearly say 'missing', so a lost write will be UNKNOWN, not FAIL.")
    return not isinstance(outcome, Passed)


async def prove_with_another(
    draft: Draft, first: Reader, second: Reader, say: Callable[[str], None]
) -> bool:
    """Whether the draft still tells the truth once a second call has written beside the first."""
    newer, older = [await each.check(draft.contract(), {}) for each in (second, first)]
    say(f"  the second write: {newer.status.upper()} {newer.reason}")
    say(f"  the first, after it: {older.status.upper()} {older.reason}")
    same_address = first.last_call == second.last_call
    if not isinstance(older, Passed):
        # It may have been overwritten, but not if each call has a record of its own.
        return isinstance(newer, Passed) and same_address and not draft.picks_by_value
    if same_address and not draft.picks_by_value and "where" not in draft.read.readback:
        say("  The read shows both together, so an earlier write could pass for a lost one.")
        say("  `fourgate guard --learn` counts values, and can check such a tool.")
        return False
    return isinstance(newer, Passed)


def _sign_of_absence(outcome: Outcome, complaint: str) -> JsonObject:
    """The keys that let a read-back recognise what it was just told of a made-up id."""
    if outcome.trace.status in (404, 410):
        return {"missing_statuses": [outcome.trace.status]}
    words = None if isinstance(outcome, Passed) else not_found_in(complaint)
    return {"missing_text": words.lower()} if words else {}


def _near_miss(value: Json) -> Json:
    """A value that a careless comparison would take for this one."""
    if isinstance(value, list):
        return [_near_miss(value[0]), *value[1:]]
    return value[:-1] if isinstance(value, str) else value + 1


def _another(value: Json) -> Json:
    """A different value of the same shape, which a server will not refuse as malformed."""
    if isinstance(value, list):
        return [_another(value[0]), *value[1:]]
    if not isinstance(value, str):
        return value + FAR if isinstance(value, int | float) else "another"
    if counted := re.fullmatch(r"(\D*)(\d{1,8})", value):
        return f"{counted[1]}{int(counted[2]) + FAR}"
    tail = re.sub(r"[^\W_]", lambda each: _next(each[0]), value[-8:])
    return value[:-8] + tail if tail != value[-8:] else f"{value}0"


def _next(character: str) -> str:
    if character.isdecimal():
        return str((int(character) + 1) % 10)
    letter = "b" if character.lower() == "a" else "a"
    return letter.upper() if character.isupper() else letter
