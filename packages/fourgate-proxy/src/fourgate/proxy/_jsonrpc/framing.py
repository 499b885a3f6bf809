"""Bytes to frames to messages, and back. A frame is one line, and keeps the bytes it came in."""

import gc
import json
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple, TypeAlias

from fourgate.core import Json, JsonObject, Reason
from fourgate.core.files import MIB, SpelledFloat, exact_float

MAX_FRAME = 64 * MIB
# Well inside Python's own limit, so that whatever is read can be compared and written again.
MAX_DEPTH = 800
MAX_BATCH = 10_000
_EDGE = 4096

_SCALAR = rb'(?:"(?:[^"\\]|\\.)*+"|[-+.\w]++)'
_MEMBER = rb"\s*+" + _SCALAR + rb"\s*+:\s*+" + _SCALAR + rb"\s*+"
_ID = rb'\s*+"id"\s*+:\s*+("(?:[^"\\]|\\.)*+"|-?\d{1,20})\s*+'
_LEADING_ID = rb"\s*\{(?:" + _MEMBER + rb",)*?" + _ID + rb","
_TRAILING_ID = rb"," + _ID + rb"(?:," + _MEMBER + rb")*\}\s*\Z"
_METHOD = rb"[\s[]*+\{(?:" + _MEMBER + rb',)*?\s*"(?:method|params)"'
_FALSE_START = re.compile(rb"\r(?=[ \t]*+[\[{])")
_INFINITY = r'("(?:[^"\\]++|\\.)*+")|Infinity'


class Unreadable(NamedTuple):
    """A frame past a limit. Its two ends usually still say who is waiting for it."""

    fault: str
    head: bytes
    tail: bytes

    @classmethod
    def too_large(cls, head: bytes, tail: bytes) -> "Unreadable":
        return cls(f"is over {MAX_FRAME // MIB} MiB", head[:_EDGE], tail[-_EDGE:])

    @property
    def id(self) -> Json:
        found = re.match(_LEADING_ID, self.head) or re.search(_TRAILING_ID, self.tail)
        try:
            return json.loads(found[1]) if found else None
        except ValueError:
            return None

    @property
    def is_batch(self) -> bool:
        return self.head.lstrip().startswith(b"[")

    @property
    def has_method(self) -> bool:
        return re.match(_METHOD, self.head) is not None


class Unanswered(NamedTuple):
    """In place of the responses to `ids`, when the exchange with a remote server failed."""

    ids: tuple[Json, ...]
    cause: str
    reason: Reason

    @property
    def text(self) -> str:
        fate = "was not" if self.reason is Reason.REMOTE_REFUSED else "may have been"
        return f"{self.cause}. The request {fate} carried out."


Frame: TypeAlias = bytes | Unreadable | Unanswered


class Framer:
    """Cuts a byte stream into frames. Each byte is searched once, and the buffer has a cap."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._overflow: Unreadable | None = None

    def feed(self, data: bytes) -> list[Frame]:
        frames: list[Frame] = []
        start = 0
        while end := data.find(b"\n", start) + 1:
            line = data[start:end]
            if self._buffer or self._overflow or len(line) > MAX_FRAME:
                self._keep(line)
                frames.append(self._take())
            else:
                frames.append(line)
            start = end
        if start < len(data):
            self._keep(data[start:])
        return frames

    def finish(self) -> list[Frame]:
        """The last frame, if the stream ended without a newline."""
        return self.feed(b"\n") if self._buffer or self._overflow else []

    def _keep(self, data: bytes) -> None:
        if self._overflow:
            self._overflow = Unreadable.too_large(self._overflow.head, self._overflow.tail + data)
            return
        self._buffer += data
        if len(self._buffer) > MAX_FRAME + len(b"\r\n"):
            ends = bytes(self._buffer[:_EDGE]), bytes(self._buffer[-_EDGE:])
            self._overflow, self._buffer = Unreadable.too_large(*ends), bytearray()

    def _take(self) -> Frame:
        frame = self._overflow or bytes(self._buffer)
        self._overflow, self._buffer = None, bytearray()
        return frame


def parse(frame: Frame) -> JsonObject | list[Json] | Unreadable | None:
    """A message or a batch; None for a line that is neither.

    This reads all that a client or server might (NaN, a BOM, stray bytes), so that nothing which
    they would act on goes by uninspected.
    """
    if not isinstance(frame, bytes):
        return frame if isinstance(frame, Unreadable) else None
    try:
        document = _DECODER.decode(frame.decode(errors="replace").removeprefix("\ufeff"))
        if len(frame) > 2 * MAX_DEPTH and _is_too_deep(document):
            raise RecursionError
    except json.JSONDecodeError:
        return None
    except RecursionError:
        fault = "is nested too deeply"
    except ValueError:
        fault = "holds a number with too many digits"
    except MemoryError:
        fault = "needs more memory than there is"
    else:
        if not isinstance(document, list):
            return document if isinstance(document, dict) else None
        if len(document) <= MAX_BATCH:
            return document
        fault = f"is a batch of over {MAX_BATCH:,} messages"
    return Unreadable(fault, frame[:_EDGE], frame[-_EDGE:])


def _is_too_deep(document: Json) -> bool:
    level = [document]
    for _ in range(MAX_DEPTH):
        # The members of all the lists and objects of one level, far quicker than a loop.
        if not (level := gc.get_referents(*level)):
            return False
        if SpelledFloat in level:  # such a number refers to its class, which leads everywhere
            level = [value for value in level if value is not SpelledFloat]
    return any(isinstance(value, dict | list) for value in level)


def as_one_line(frame: bytes) -> bytes:
    """Many readers end a line at a lone CR, and would take what follows for a message."""
    return _FALSE_START.sub(b" ", frame)


def encode(message: Json) -> bytes:
    text = json.dumps(message, separators=(",", ":"))
    if "Infinity" in text:  # how Python spells a number such as 1e999, which JSON does not
        text = re.sub(_INFINITY, lambda found: found[1] or "1e999", text)
    return text.encode() + b"\n"


def split_batch(frame: bytes) -> list[bytes]:
    """Each member of a batch, in its own bytes, as a frame."""
    text = frame.decode(errors="surrogateescape")
    members, position = [], text.index("[") + 1
    while start := _NEXT_MEMBER.match(text, position):
        _, position = _DECODER.raw_decode(text, start.end())
        members.append(text[start.end() : position].encode(errors="surrogateescape") + b"\n")
    return members


def without_params(frame: bytes, keys: Collection[str]) -> bytes:
    """A request without some of its params. Every other value keeps its bytes."""
    text = frame.decode(errors="surrogateescape")
    for key, _, start, end in _members(text, text.index("{")):
        if key == "params":
            kept = (text[a:b] for name, a, _, b in _members(text, start) if name not in keys)
            edited = f"{text[:start]}{{{','.join(kept)}}}{text[end:]}"
            return edited.encode(errors="surrogateescape")
    return frame


def _members(text: str, brace: int) -> Iterator[tuple[str, int, int, int]]:
    """Each key of the object at `brace`, where it starts, and its value's start and end."""
    end = brace + 1
    while gap := _NEXT_KEY.match(text, end):
        key, end = _DECODER.raw_decode(text, gap.end())
        start = _PAST_COLON.match(text, end).end()  # type: ignore[union-attr]
        _, end = _DECODER.raw_decode(text, start)
        yield key, gap.end(), start, end


def join_batch(frames: list[bytes]) -> bytes:
    return b"[" + b",".join(frame.rstrip() for frame in frames) + b"]\n"


_DECODER = json.JSONDecoder(parse_float=exact_float)
_NEXT_KEY = re.compile(r'[\s,]*+(?=")')
_PAST_COLON = re.compile(r"[\s:]*")
_NEXT_MEMBER = re.compile(r"[\s,]*+(?!\])")
