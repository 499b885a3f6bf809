"""The MCP proxy that runs Fourgate's outcome guard and drift gate. Pins are in `proxy.pins`."""

from fourgate.core.drift import Posture
from fourgate.proxy.client import (
    RemoteError,
    ServerEnded,
    ServerNotStarted,
    ServerTimeout,
    Session,
    connect,
)
from fourgate.proxy.guard import run_guard
from fourgate.proxy.process import Command
from fourgate.proxy.remote import Remote
from fourgate.proxy.settings import Settings, label_fault
from fourgate.proxy.upstream import ServerError, Target
from fourgate.proxy.wrapping import wrap

__all__ = [
    "Command",
    "Posture",
    "Remote",
    "RemoteError",
    "ServerEnded",
    "ServerError",
    "ServerNotStarted",
    "ServerTimeout",
    "Session",
    "Settings",
    "Target",
    "connect",
    "label_fault",
    "run_guard",
    "wrap",
]
