"""The check of a page's content that was written as Markdown, which Notion writes anew."""

import re
from collections import Counter
from functools import partial

from fourgate.core import Comparison, Failed, JsonObject, Outcome, Passed, Reason, Unknown
from fourgate.core.readbacks import Agreement, LastingDoubt, Mismatch, Trace
from fourgate.verify._checks.threads import in_thread
from fourgate.verify._packs.notion.api import NotionCall
from fourgate.verify._packs.web_checks import found

MARKDOWN_VERSION = "2026-03-11"
# What Notion may add, drop or respell.
_MARKUP = re.compile(
    r"""
      <(?:mention-|page\b|database\b)[^<>]*(?<!/)>[^<>]*  # the name of what a tag refers to
    | </?[a-z][^<>\n]*> | &\#?\w+;
    | \{[a-z]+=[^{}\n]*\}  # a block's attributes
    | \]\([^()\n]*\)  # a link's target
    | ```.*  # the language of a code block
    | ^[ \t]*\d+[.)] | \[[xX]\]  # an item's number or tick
    """,
    re.MULTILINE | re.VERBOSE,
)
_WORD = re.compile(r"[^\W_]+")


async def page_markdown(call: NotionCall) -> Outcome:
    return found(await _markdown(call))


async def edited_markdown(call: NotionCall) -> Outcome:
    wanted, stored = _edited(call.before, call.arguments), await _markdown(call)
    return await in_thread(partial(_verdict, call.before, wanted, stored))


async def _markdown(call: NotionCall) -> str:
    page = await call.get("/pages/{page_id}/markdown", version=MARKDOWN_VERSION)
    if page.get("truncated"):
        raise LastingDoubt(Reason.READBACK_INCOMPLETE)
    # The address of an uploaded file is signed anew for each answer.
    return re.sub(r"\?X-Amz-[^\s\")]*", "", page["markdown"])


def _verdict(before: str, wanted: str, stored: str) -> Outcome:
    if _lines(wanted) == _lines(stored):
        return Passed()
    trace = Trace(compared=("markdown",), mismatches=(Mismatch("markdown", wanted, stored),))
    agreement = Comparison("words").compare(wanted, stored)
    if agreement is Agreement.SAME and stored != before:
        return Passed()
    # Notion's notation is not quite Markdown, so the words must bear a difference out.
    if agreement is Agreement.DIFFERENT:
        words = _words_outside_markup(wanted)
        if stored == before and words != _words_outside_markup(stored):
            return Failed(Reason.STATE_UNCHANGED, trace=trace)
        if Counter(words) - Counter(_WORD.findall(stored)):
            return Failed(Reason.FIELD_MISMATCH, mismatched_fields=("markdown",), trace=trace)
    return Unknown(Reason.VALUE_REWRITTEN, trace, ("markdown",))


def _lines(markdown: str) -> list[str]:
    return [line.rstrip() for line in markdown.splitlines() if line.strip()]


def _words_outside_markup(markdown: str) -> list[str]:
    return _WORD.findall(_MARKUP.sub(" ", markdown))


def _edited(text: str, sent: JsonObject) -> str:
    """What the page should hold after the call. Raises Doubt if a selection is not found."""
    edit = sent[sent["type"]]
    match sent["type"]:
        case "replace_content":
            text = edit["new_str"]
        case "update_content":
            for update in edit["content_updates"]:
                _find(text, update["old_str"])
                times = -1 if update.get("replace_all_matches") else 1
                text = text.replace(update["old_str"], update["new_str"], times)
        case "replace_content_range":
            start, end = _selection(text, edit["content_range"])
            text = text[:start] + edit["content"] + text[end:]
        case _:
            at = 0 if (edit.get("position") or {}).get("type") == "start" else len(text)
            if edit.get("after"):  # the new blocks follow the line on which the selection ends
                at = f"{text}\n".index("\n", _selection(text, edit["after"])[1])
            text = f"{text[:at]}\n{edit['content']}\n{text[at:]}"
    return text


def _selection(text: str, selection: str) -> tuple[int, int]:
    """Where a passage is, given as its first words, three dots and its last words."""
    first, _, last = selection.partition("...")
    start = _find(text, first)
    return start, _find(text, last, start + len(first)) + len(last)


def _find(text: str, part: str, start: int = 0) -> int:
    if (at := text.find(part, start)) < 0:
        raise LastingDoubt(Reason.EDIT_UNCLEAR)
    return at
