"""The system of record: it serves what the server wrote, unless the key calls for trouble."""

import gzip
import json
import threading
from functools import cache

from support.api import Api, Reply


@cache
def _bomb():
    return gzip.compress(b" " * 2**26)


class RecordsApi(Api):
    def __init__(self, writes):
        super().__init__()
        self._writes, self._read, self._lock = writes, 0, threading.Lock()

    def answer(self, request):
        self._catch_up()
        match request.path.removeprefix("/records/").partition("-")[0]:
            case "drip":
                return Reply(200, self._drip())
            case "reset":
                raise ConnectionResetError
            case "bomb":
                return Reply(200, _bomb(), {"Content-Encoding": "gzip"})
            case "busy":
                return Reply(503)
            case "cut":
                return Reply(404, iter([b"{"]), {"Content-Length": "99"})
        return super().answer(request)

    def _catch_up(self):
        with self._lock, self._writes.open("rb") as file:
            file.seek(self._read)
            for line in file:
                if line.endswith(b"\n"):
                    write, self._read = json.loads(line), self._read + len(line)
                    self.records[f"/records/{write['key']}"] = write

    def _drip(self):
        while not self.closing.wait(0.1):
            yield b" "
