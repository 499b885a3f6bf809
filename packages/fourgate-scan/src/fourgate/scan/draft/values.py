"""The values of a call that could say where its record is, each with a selector for any call."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from fourgate.core import Json, JsonObject, look_up
from fourgate.core.readbacks import Doubt, Selector, Sources
from fourgate.core.tools import blocks_of, text_of
from fourgate.scan.draft.marks import Sent, Write
from fourgate.scan.draft.names import id_rank, is_id, last_key, walk

MAX_TEXT, MAX_ID, MAX_CANDIDATES = 20_000, 200, 200
_TEXTS = "result.content.*.text"
_TOKEN = r"\w+(?:[-.]\w+)*"


@dataclass(frozen=True, slots=True)
class Value:
    """A value of this call, and the selector that finds its like in any call."""

    name: str  # its key, or the word before it
    value: Json
    selector: JsonObject
    depth: int = 0

    @property
    def in_reply(self) -> bool:
        return bool(self.selector["source"] == "result")

    @property
    def label(self) -> str:
        return " ".join(
            self.selector[k] for k in ("path", "field", "pattern") if k in self.selector
        )


def argument(sent: Sent, write: Write) -> Value:
    """In a batch, that of the first item."""
    selector: JsonObject = {"source": "arguments", "path": sent.path}
    if write.batch and (rest := sent.path.removeprefix(f"{write.batch}.*.")) != sent.path:
        value = look_up(write.arguments, f"{write.batch}.0.{rest}")
        return Value(last_key(rest), value, {"source": "item", "path": rest})
    return Value(last_key(sent.path), sent.value, selector)


def locators(write: Write) -> list[Value]:
    """The arguments that fit into an address."""
    every = (argument(each, write) for each in write.sent)
    return [each for each in every if type(each.value) in (str, int)]


def given_locators(write: Write) -> list[Value]:
    """Those that are not marks."""
    given = [argument(each, write) for each in write.sent if not each.marked]
    return [each for each in locators(write) if each in given]


def ids_in(response: JsonObject, write: Write) -> list[Value]:
    """What could be an id in the reply, the likeliest first."""
    sent = [str(value) for _, value in walk(write.arguments) if type(value) in (str, int)]
    found = []
    for each in islice(_candidates(response, sent, bool(write.batch)), MAX_CANDIDATES):
        # A key that is itself an id or a value of this call will not be in the next reply.
        steps = f"{each.selector['path']}.{each.selector.get('field', '')}".split(".")
        if any(step in sent or re.search(r"\d\d|^[1-9]$", step) for step in steps):
            continue
        with suppress(Doubt):
            sources = Sources(write.arguments, response, position=0)
            if Selector.model_validate(each.selector).select(sources) == each.value:
                found.append(each)
    return sorted(found, key=lambda x: (not is_id(x.name), x.depth, id_rank(x.name)))


def _candidates(response: JsonObject, sent: list[str], batch: bool) -> Iterator[Value]:
    root = "result.structuredContent"
    for path, value in _leaves(look_up(response, root)):
        # In a batch, each item has its own place in the reply's list.
        place = re.sub(r"\.0\b", ".#", f"{root}.{path}", count=1) if batch else f"{root}.{path}"
        selector, depth = {"source": "result", "path": place}, path.count(".")
        if _could_be_id(value):
            yield Value(last_key(path), value, selector, depth)
        elif isinstance(value, str) and not batch:
            yield from _in_text(value, selector, sent, depth + 1)
    if batch:  # a search of the text would give the first item's id for all of them
        return
    selector = {"source": "result", "path": _TEXTS}
    for text in filter(None, map(text_of, blocks_of(response.get("result")))):
        leaves = [*_leaves(_embedded(text))]
        for path, value in leaves:
            if _could_be_id(value):
                embedded = selector | {"parse": "embedded_json", "field": path}
                yield Value(last_key(path), value, embedded, path.count("."))
        yield from _in_text(text, selector, sent, 2 if leaves else 0)


def _leaves(document: Json) -> list[tuple[str, Json]]:
    leaves = [(path, value) for path, value in walk(document, "0") if type(value) in (str, int)]
    return sorted((leaf for leaf in leaves if leaf[0]), key=lambda leaf: leaf[0].count("."))


def _could_be_id(value: Json) -> bool:
    return 0 < len(str(value)) <= MAX_ID and not re.search(r"\s|://", str(value))


def _embedded(text: str) -> Json:
    if start := re.search(r'\{\s*"', text):
        with suppress(ValueError, RecursionError):
            return json.JSONDecoder().raw_decode(text, start.start())[0]
    return None


def _in_text(text: str, selector: JsonObject, sent: list[str], depth: int) -> Iterator[Value]:
    """Each word that looks like an id, known by the fixed text just before it."""
    text = text[:MAX_TEXT]
    echoes = [x.span() for value in filter(None, sent) for x in _echoes(value, text)]
    word, end = "", 0
    for token in re.finditer(_TOKEN, text):
        gap, start = text[end : token.start()], token.start()
        is_echo = any(first <= start and token.end() <= last for first, last in echoes)
        name = "number" if gap.endswith("#") else word
        is_named = is_id(name) or gap == "/"
        if not is_echo and (is_named or re.search(r"\d", token[0])) and len(gap) < 20:
            anchor = rf"\b{word}" if word else "" if end else "^"
            shape = r"\d+" if token[0].isdecimal() else _TOKEN
            pattern = anchor + re.escape(gap).replace("\\ ", " ") + rf"({shape})\b"
            # Another call's text could imitate the anchor, so search from the other side.
            sides = ["(?s).*"] if any(last <= start for _, last in echoes) else ["", "(?s).*"]
            for side in sides if anchor or gap.strip() else ():
                found = (
                    re.search(side + pattern, text) if not side else re.match(side + pattern, text)
                )
                if found and found.start(1) == start:
                    search = {"parse": "regex", "pattern": side + pattern}
                    yield Value(name or "id", token[0], selector | search, depth)
                    break
        is_fixed = token[0].isalpha() and len(token[0]) < 40 and not is_echo
        word, end = token[0] if is_fixed else "", token.end()


def _echoes(value: str, text: str) -> Iterator[re.Match[str]]:
    return re.finditer(rf"(?i)(?<!\w){re.escape(value)}(?!\w)", text)
