"""The MCP proxy that runs Fourgate's outcome guard and drift gate. Pins are in `proxy.pins`."""

from fourgate.proxy.client import ServerEnded, ServerNotStarted, ServerTimeout, Session, connect
from fourgate.proxy.guard import run_guard
from fourgate.proxy.process import Command
from fourgate.proxy.settings import Settings
from fourgate.proxy.upstream import ServerError, Target

__all__ = [
    "Command",
    "ServerEnded",
    "ServerError",
    "ServerNotStarted",
    "ServerTimeout",
    "Session",
    "Settings",
    "Target",
    "connect",
    "run_guard",
]
