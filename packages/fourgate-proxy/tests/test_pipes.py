import asyncio
import os

from fourgate.proxy._transports.pipes import Outlet


def test_what_a_thread_writes_is_written_before_anything_else_happens(tmp_path):
    path = tmp_path / "stderr"

    async def write(descriptor):
        outlet, sizes = Outlet(descriptor, lambda: None, patience=60), []
        for _ in range(200):
            outlet.write(b"x")
            sizes.append(os.fstat(descriptor).st_size)
        outlet.close()
        return sizes

    with path.open("wb") as file:
        assert asyncio.run(write(file.fileno())) == [*range(1, 201)]
