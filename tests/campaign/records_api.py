"""The system of record: it serves what the server wrote, unless the key calls for trouble.

It speaks just enough HTTP for the guard, since a stock server would cost more than the check does.
"""

import asyncio
import gzip
from functools import cache


@cache
def _bomb():
    return gzip.compress(b" " * 2**26)


def _answer(status, body=b"", headers=b""):
    head = b"HTTP/1.1 %d -\r\nContent-Type: application/json\r\nContent-Length: %d\r\n%b\r\n"
    return head % (status, len(body), headers) + body


class RecordsApi:
    """Serves the files in `store`, in an `async with`, and keeps the head of each request."""

    def __init__(self, store):
        self._store, self._connections = store, {}
        self.requests = []

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0, backlog=1024)
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *exc_info):
        self._server.close()
        for writer in self._connections.values():
            writer.transport.abort()
        await asyncio.gather(*self._connections)

    async def _serve(self, reader, writer):
        self._connections[asyncio.current_task()] = writer
        try:
            while not writer.is_closing():
                self.requests.append(head := await reader.readuntil(b"\r\n\r\n"))
                await self._reply(head.split()[1].decode().removeprefix("/records/"), writer)
        except (OSError, asyncio.IncompleteReadError):
            writer.close()  # a guard may hang up whenever it likes

    async def _reply(self, key, writer):
        match key.partition("-")[0]:
            case "drip":
                writer.write(_answer(200, b" " * 9999)[:-9999])
                while not writer.is_closing():
                    writer.write(b" ")
                    await asyncio.sleep(0.1)
            case "reset":
                writer.transport.abort()
            case "bomb":
                writer.write(_answer(200, _bomb(), b"Content-Encoding: gzip\r\n"))
            case "busy":
                writer.write(_answer(503))
            case "cut":
                writer.write(_answer(404, b"{}")[:-1])
                writer.close()
            case _ if (file := self._store / key).exists():
                writer.write(_answer(200, file.read_bytes()))
            case _:
                writer.write(_answer(404, b"{}"))
