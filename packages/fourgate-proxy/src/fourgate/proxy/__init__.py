"""The MCP proxy that runs Fourgate's outcome guard and drift gate. Pins are in `proxy.pins`."""

from fourgate.core.drift import Posture
from fourgate.proxy._client import (
    RemoteError,
    ServerEnded,
    ServerNotStarted,
    ServerTimeout,
    Session,
    connect,
)
from fourgate.proxy._inprocess.wrap import wrap
from fourgate.proxy._runtime.signals import on_stop_signals
from fourgate.proxy._runtime.stdio import run_guard
from fourgate.proxy._settings import DESKTOP, Settings, label_fault, notify_fault
from fourgate.proxy._transports.base import ServerError, Target
from fourgate.proxy._transports.http import Remote, SignIn, SignInError, Terminal
from fourgate.proxy._transports.subprocess import Command

__all__ = [
    "DESKTOP",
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
    "SignIn",
    "SignInError",
    "Target",
    "Terminal",
    "connect",
    "label_fault",
    "notify_fault",
    "on_stop_signals",
    "run_guard",
    "wrap",
]
