"""The campaign's client: it keeps a window of calls open, and every byte that passes."""

import json
import os
import subprocess
import threading
import time
from contextlib import suppress
from itertools import count

from support.rig import PATIENCE, STATELESS

_DECODER = json.JSONDecoder()


def members(line):
    """Each message of a line, with its own bytes."""
    text = line.decode(errors="surrogateescape")
    if not text.startswith("["):
        return [(json.loads(text), line.removesuffix(b"\n"))]
    found, end = [], 0
    while (start := text.find("{", end)) > 0:
        message, end = _DECODER.raw_decode(text, start)
        found.append((message, text[start:end].encode(errors="surrogateescape")))
    return found


class Client:
    def __init__(self, command, plan, env):
        self._plan = plan
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        self.guard = subprocess.Popen(command, env=os.environ | env, process_group=0, **pipes)
        self.said, self.heard, self.stderr = [], [], b""
        self.sent_at, self.answered_at = {}, {}  # by id, on one count of moments
        self.deaf_until, self.hanging_up, self.stalled = 0.0, False, False
        self._moments, self._open, self._ended = count(), set(), False
        self._changed = threading.Condition()
        self._readers = [threading.Thread(target=t) for t in (self._listen, self._read_stderr)]
        for reader in self._readers:
            reader.start()

    def message(self, method, params, request_id=None):
        message = {"jsonrpc": "2.0", "method": method, "params": params}
        if request_id is not None:
            message |= {"id": request_id}
            message["params"] = params | ({"_meta": STATELESS} if self._plan.stateless else {})
            with self._changed:
                self._open.add(request_id)
                self.sent_at[request_id] = next(self._moments)
        # In a spelling that no encoder would give back.
        return b'{"x" :[1.50,"\xc3\xa9\\/"],\t' + json.dumps(message).encode()[1:]

    def send(self, *messages):
        line = messages[0] if len(messages) == 1 else b"[" + b" ,".join(messages) + b" ]"
        self.said.append(line + b"\n")
        cut = self._plan.chance.randrange(len(line)) if self._plan.chance.random() < 0.1 else 0
        self.write(line[:cut], line[cut:] + b"\n")

    def write(self, *pieces):
        with suppress(BrokenPipeError):
            for piece in pieces:
                self.guard.stdin.write(piece)
                self.guard.stdin.flush()

    def ask(self, method, **params):
        self.send(self.message(method, params, method))

    def cancel(self, request_id):
        self.send(self.message("notifications/cancelled", {"requestId": request_id}))
        with self._changed:
            self._open.discard(request_id)

    def wait_for_room(self, window):
        """Until fewer than `window` requests are open. False if no more replies will come."""
        with self._changed:
            self.stalled |= not self._changed.wait_for(
                lambda: self._ended or len(self._open) < window, PATIENCE
            )
            return not (self._ended or self.stalled)

    def end_input(self):
        with suppress(BrokenPipeError):
            self.guard.stdin.close()

    def join(self):
        self.end_input()
        for reader in self._readers:
            reader.join()

    def _listen(self):
        try:
            with self.guard.stdout:
                for line in self.guard.stdout:
                    if self.hanging_up or not line.endswith(b"\n"):
                        break
                    self._take(line)
                    if (pause := self.deaf_until - time.monotonic()) > 0:
                        time.sleep(pause)
        finally:
            with self._changed:
                self._ended = True
                self._changed.notify()

    def _take(self, line):
        self.heard.append(line)
        with self._changed:
            for message, _ in members(line):
                self._open.discard(message.get("id"))
                self.answered_at[message.get("id")] = next(self._moments)
            self._changed.notify()

    def _read_stderr(self):
        with self.guard.stderr:
            self.stderr = self.guard.stderr.read()
