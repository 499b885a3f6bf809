import asyncio

import pytest

from fourgate.proxy import Command, ServerNotStarted, connect


def test_a_program_that_is_not_there_is_told_from_one_that_fails(tmp_path):
    async def start():
        async with connect(Command([str(tmp_path / "absent")])):
            pass

    with pytest.raises(ServerNotStarted, match="cannot start"):
        asyncio.run(start())


def test_the_last_request_is_as_sent_and_noise_is_kept_whole(rig):
    async def call():
        async with connect(Command(rig.server)) as session:
            await session.call_tool("create", {"emit": ["x" * 5000]})
            return session

    session = asyncio.run(call())
    assert [session.last_request] == rig.seen("tools/call")
    assert session.noise == ["x" * 5000]
