"""A message on its way from one side to the other, alone or in a batch."""

from collections.abc import Callable
from typing import TypeAlias

from fourgate.core import Json, JsonObject
from fourgate.proxy._jsonrpc.framing import encode, join_batch, split_batch

Send: TypeAlias = Callable[[bytes], None]

_MEMBERS = frozenset({"id", "method", "params", "result", "error"})


class Message:
    """A JSON-RPC message and its bytes. Its holder must forward, replace or drop it, once."""

    in_batch = False
    __slots__ = ("_send", "body", "frame")

    def __init__(self, body: JsonObject, frame: bytes, send: Send) -> None:
        self.body = body
        self.frame = frame
        self._send = send

    @property
    def params(self) -> JsonObject:
        return object_at(self.body, "params")

    @property
    def result(self) -> JsonObject:
        return object_at(self.body, "result")

    def forward(self) -> None:
        """Send it on, byte for byte."""
        self._settle(self.frame)

    def replace(self, body: JsonObject) -> None:
        self._settle(encode(body))

    def drop(self) -> None:
        self._settle(None)

    def alone(self) -> "Message":
        """This message apart from its batch, for when it must wait for others in that batch."""
        return self

    def frame_for_answer(self, response: JsonObject) -> bytes:
        """A frame that answers this message in the form in which it came."""
        return encode(response)

    def _settle(self, frame: bytes | None) -> None:
        if frame is not None:
            self._send(frame)


class Batch:
    """Leaves as one frame once each member is settled: the frame that came, if none changed."""

    def __init__(self, messages: list[Json], frame: bytes, send: Send) -> None:
        self._frame, self._send = frame, send
        self._original = split_batch(frame)
        # A lenient reader would find uninspected messages in a batch within the batch.
        self._parts = [None if part.startswith(b"[") else part for part in self._original]
        self.members: list[Message] = [
            _Member(message, part, send, self, index)
            for index, (message, part) in enumerate(zip(messages, self._original, strict=True))
            if isinstance(message, dict)
        ]
        self._unsettled = len(self.members)

    def settle(self, index: int, part: bytes | None) -> None:
        self._parts[index] = part
        self._unsettled -= 1
        if self._unsettled:
            return
        if self._parts == self._original:
            self._send(self._frame)
        elif kept := [part for part in self._parts if part]:
            self._send(join_batch(kept))


class _Member(Message):
    """A message that came in a batch, and leaves with it."""

    in_batch = True
    __slots__ = ("_batch", "_index")

    def __init__(self, body: JsonObject, frame: bytes, send: Send, batch: Batch, index: int):
        super().__init__(body, frame, send)
        self._batch, self._index = batch, index

    def alone(self) -> Message:
        self.drop()
        return Message(self.body, self.frame, self._send)

    def frame_for_answer(self, response: JsonObject) -> bytes:
        return encode([response])

    def _settle(self, frame: bytes | None) -> None:
        self._batch.settle(self._index, frame)


def is_json_rpc(body: JsonObject) -> bool:
    """Whether an object is a message, and not just JSON that a program printed, such as a log line.

    Some peers leave out "jsonrpc", so an object without it counts if it has a message's shape.
    """
    if "jsonrpc" in body:
        return not _MEMBERS.isdisjoint(body)
    if "id" in body and isinstance(body.get("result"), dict):
        return True
    if not _MEMBERS.issuperset(body):
        return False
    if "method" in body:
        return not (
            isinstance(body["method"], str) and body["method"].isupper()
        )  # GET and POST are from a request log
    return "id" in body and ("result" in body or "error" in body)


def object_at(parent: JsonObject, key: str) -> JsonObject:
    """`parent[key]` if that is an object; otherwise an empty one."""
    value = parent.get(key)
    return value if isinstance(value, dict) else {}
