"""Checks of the blocks that a page's content is made of."""

from contextlib import aclosing

from fourgate.core import Failed, JsonObject, Outcome, Passed, Reason
from fourgate.verify._packs.notion.api import NotionCall, plain_id
from fourgate.verify._packs.notion.values import compare_value
from fourgate.verify._packs.web_checks import Fields

_TRASH = ("in_trash", "archived")


async def new_blocks(call: NotionCall) -> Outcome:
    """The blocks stand in order from the first one that the reply names."""
    sent, fields = call.arguments, Fields()
    previous: str | None = None
    new: list[JsonObject] = []
    async with aclosing(call.children(sent["block_id"])) as children:
        async for block in children:
            if new or block["id"] == call.id:
                new.append(block)
            else:
                previous = plain_id(block["id"])
            if len(new) == len(sent["children"]):
                break
    if not new:
        return Failed(Reason.RECORD_MISSING)
    if sent.get("after"):
        fields.compare("after", plain_id(sent["after"]), previous, "exact")
    await _compare_blocks(call, fields, sent["children"], new)
    return fields.verdict()


async def block(call: NotionCall) -> Outcome:
    sent, stored = call.arguments, await call.get("/blocks/{block_id}")
    fields = Fields(stored)
    compare_trash_state(fields, sent, stored)
    # The tool's schema puts the content under `type`. The API, and so many calls, have it beside.
    content = sent["type"] if isinstance(sent.get("type"), dict) else {}
    content |= {key: sent[key] for key in sent.keys() - {"block_id", "type", *_TRASH}}
    if content:
        is_bare = content.keys() <= stored[stored["type"]].keys()
        compare_value(fields, "", {stored["type"]: content} if is_bare else content, stored)
    return fields.verdict()


async def deleted_block(call: NotionCall) -> Outcome:
    stored = await call.get("/blocks/{block_id}")
    return Passed() if _is_in_trash(stored) else Failed(Reason.RECORD_PRESENT)


async def compare_children(
    call: NotionCall, fields: Fields, sent: list[JsonObject], parent_id: str
) -> None:
    if sent:
        stored = [block async for block in call.children(parent_id)]
        await _compare_blocks(call, fields, sent, stored)


async def _compare_blocks(
    call: NotionCall, fields: Fields, sent: list[JsonObject], stored: list[JsonObject]
) -> None:
    """`stored` begins with the blocks that were sent. Another call may have added more since."""
    fields.compare("children", len(sent), min(len(sent), len(stored)))
    for wanted, held in zip(sent, stored, strict=False):
        compare_value(fields, "children.*", wanted, held)
        nested = wanted.get("children") or wanted.get(held["type"], {}).get("children")
        await compare_children(call, fields, nested or [], held["id"])


def compare_trash_state(fields: Fields, sent: JsonObject, stored: JsonObject) -> None:
    """`archived` is the older name of `in_trash`."""
    wanted = {sent[key] for key in _TRASH if sent.get(key) is not None}
    if len(wanted) > 1:
        fields.doubt("in_trash", Reason.EFFECT_UNCLEAR)
    elif wanted:
        fields.compare("in_trash", wanted.pop(), _is_in_trash(stored))


def _is_in_trash(record: JsonObject) -> bool:
    return bool(record["in_trash"] if "in_trash" in record else record["archived"])
