"""Pins: the trusted definitions of a server's tools, how they are judged, and their review."""

from fourgate.proxy.pins._formats import Event, How, LedgerEntry, PinFile
from fourgate.proxy.pins._names import pin_key
from fourgate.proxy.pins._proposals import Proposal, Subject, title_of
from fourgate.proxy.pins._store import Overview, PinStore
from fourgate.proxy.pins._warden import Judgement, Ruling, Warden

__all__ = [
    "Event",
    "How",
    "Judgement",
    "LedgerEntry",
    "Overview",
    "PinFile",
    "PinStore",
    "Proposal",
    "Ruling",
    "Subject",
    "Warden",
    "pin_key",
    "title_of",
]
