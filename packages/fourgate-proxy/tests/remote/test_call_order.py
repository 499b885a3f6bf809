"""Tool calls are written in their order, although each has a connection of its own."""

import asyncio
import json
import re

from fourgate.core.files import MIB
from fourgate.proxy import Remote
from fourgate.proxy._jsonrpc.framing import encode


def request(request_id, method, **params):
    return encode({"jsonrpc": "2.0", "id": request_id, "method": method, "params": params})


def test_a_call_waits_until_the_one_before_it_is_written_but_not_for_its_answer():
    heard = []

    async def run():
        may_read, second_came, answers = asyncio.Event(), asyncio.Event(), asyncio.Queue()

        async def serve(reader, writer):
            size = int(
                re.search(rb"(?i)content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"))[1]
            )
            if size > MIB:  # more than the sockets hold, so its sender cannot finish
                await may_read.wait()
            request_id = json.loads(await reader.readexactly(size))["id"]
            heard.append(request_id)
            if request_id == "second":
                second_came.set()
            if request_id == "first":
                await second_came.wait()
            body = encode({"jsonrpc": "2.0", "id": request_id, "result": {}})
            head = "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nConnection: close\r\n"
            writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
            writer.close()

        async with await asyncio.start_server(serve, "127.0.0.1") as server:
            url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/mcp"
            upstream = Remote(url).open(answers.put_nowait, lambda: None, ())
            upstream.send(request("first", "tools/call", name="a", arguments={"x": "x" * 40 * MIB}))
            upstream.send(request("second", "tools/call", name="a"))
            for ping in range(3):
                upstream.send(request(ping, "ping"))
                await answers.get()
            assert heard == [0, 1, 2]
            may_read.set()
            ids = {json.loads(await answers.get())["id"] for _ in range(2)}
            await upstream.stop()
            return ids

    assert asyncio.run(run()) == {"first", "second"}
