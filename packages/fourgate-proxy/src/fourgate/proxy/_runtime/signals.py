"""The signals with which a client, or a person at a terminal, asks this process to stop."""

import asyncio
import signal
import sys
from collections.abc import Callable


def on_stop_signals(callback: Callable[[int], None]) -> None:
    """Run `callback` on the running loop, with the signal's number, each time that one comes."""
    loop = asyncio.get_running_loop()
    if sys.platform == "win32":
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGBREAK):
            signal.signal(number, lambda n, _: loop.call_soon_threadsafe(callback, n))
    else:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            loop.add_signal_handler(number, callback, number)
