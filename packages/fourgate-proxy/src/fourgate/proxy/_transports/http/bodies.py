"""The body of an HTTP answer, as frames. Each byte is looked at a fixed number of times."""

from codecs import BOM_UTF8
from collections.abc import Iterable

from fourgate.core import Json, Reason
from fourgate.proxy._jsonrpc.framing import MAX_FRAME, Frame, Framer, Unanswered, Unreadable

MAX_FIELD = 8192

# Like a line break, a tab is allowed between JSON tokens and not in a string: no meaning changes.
_JOINT = b"\t"
_FLATTEN = bytes.maketrans(b"\r\n", _JOINT * 2)


def json_frame(body: bytes) -> Frame:
    text = body.removeprefix(BOM_UTF8).strip()
    if max(len(text), len(body) - MAX_FIELD) > MAX_FRAME:
        return Unreadable.too_large(text, b"")
    return text.translate(_FLATTEN) + b"\n"


def unreadable_answer(document: object, ids: Iterable[Json]) -> Unanswered | None:
    """Blame an unreadable response on its own stream's requests, and not on all that are open."""
    if not isinstance(document, Unreadable) or document.has_method:
        return None
    cause = f"the server sent a message that {document.fault}"
    return Unanswered(tuple(ids), cause, Reason.RESPONSE_UNREADABLE)


class Events:
    """Reads server-sent events. `last_id` and `retry` outlast a connection, to resume it with."""

    def __init__(self) -> None:
        self.last_id = b""
        self.retry: float | None = None  # seconds
        self.restart()

    def restart(self) -> None:
        """Forget an event that the last connection left unfinished."""
        self._data = Framer()
        self._line = self._type = b""
        self._id = self.last_id
        self._in_data = self._has_data = self._after_cr = False

    def feed(self, chunk: bytes) -> list[Frame]:
        frames = []
        pieces = (chunk.removeprefix(b"\n") if self._after_cr else chunk).splitlines(keepends=True)
        if chunk:
            self._after_cr = chunk.endswith(b"\r")
        for piece in pieces:
            text = piece.rstrip(b"\r\n")
            self._extend_line(text)
            if len(text) == len(piece):
                continue
            if self._line:
                self._end_field()
            else:
                frames += self._end_event()
        return frames

    def _extend_line(self, text: bytes) -> None:
        if self._in_data:
            self._data.feed(text)
            return
        line = (self._line + text).removeprefix(BOM_UTF8)
        self._line = line[:MAX_FIELD]
        if line.startswith(b"data:") and (value := line[len(b"data:") :]):
            self._data.feed(_JOINT * self._has_data + value.removeprefix(b" "))
            self._in_data = self._has_data = True

    def _end_field(self) -> None:
        name, _, value = self._line.partition(b":")
        value = value.strip()
        if name == b"event":
            self._type = value
        elif name == b"id" and b"\0" not in value:
            self._id = value
        elif name == b"retry" and value.isdigit():
            self.retry = float(value) / 1000
        self._line, self._in_data = b"", False

    def _end_event(self) -> list[Frame]:
        frames, is_message = self._data.finish(), self._type in (b"", b"message")
        self.last_id, self._type, self._has_data = self._id, b"", False
        return frames if is_message else []
