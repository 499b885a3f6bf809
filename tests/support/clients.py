"""The official SDK's clients in front of the rig's server, in whichever release is installed."""

import os
from contextlib import asynccontextmanager
from datetime import timedelta

import mcp
from mcp.client.stdio import stdio_client

from fourgate.proxy import wrap
from support.quick_start import inherited

IS_2X = hasattr(mcp, "Client")
# A ClientSession, and the high-level Client in each era.
KINDS = ["session", "legacy", "auto"] if IS_2X else ["session"]


def parameters(command):
    program, *words = map(str, command)
    env = inherited() | {"FOURGATE_STATE_DIR": os.environ["FOURGATE_STATE_DIR"]}
    return mcp.StdioServerParameters(command=program, args=words, env=env)


def options(rig, **more):
    """For `wrap`, with the label, the log and the pins of the rig's guards."""
    return {"server": "s", "log": rig.log, "pins": rig.pins, **more}


@asynccontextmanager
async def wrapped(rig, kind, more=None, **callbacks):
    """An open, wrapped client that nobody closes but the SDK."""
    transport, chosen = stdio_client(parameters(rig.server)), options(rig, **more or {})
    if kind == "session":
        async with transport as streams, mcp.ClientSession(*streams, **callbacks) as session:
            session.greeting = await wrap(session, **chosen).initialize()
            yield session
    else:
        async with mcp.Client(transport, mode=kind, **callbacks) as client:
            yield wrap(client, **chosen)


def wire(model):
    return model.model_dump(by_alias=True, mode="json", exclude_none=True)


def seconds(number):
    return number if IS_2X else timedelta(seconds=number)
