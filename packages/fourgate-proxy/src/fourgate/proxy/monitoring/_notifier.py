"""Sending notifications, each through a process of its own, and not too many."""

import hashlib
import os
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from fourgate.proxy._settings import DESKTOP, Settings
from fourgate.proxy.monitoring._desktop import desktop_command
from fourgate.proxy.monitoring._messages import Message
from fourgate.system import OWN_GROUP, state_dir

QUIET_SECONDS = 600
_APPRISE = [sys.executable, "-E", "-P", str(Path(__file__).with_name("_send_with_apprise.py"))]


def delivery_fault(destination: str) -> str | None:
    """Why no notification can go there from this environment, if none can."""
    if destination != DESKTOP:
        is_set = os.environ.get(destination, "").strip()
        return None if is_set else f"no notification can be sent: {destination} is not set"
    [program, *_], _ = desktop_command("", "")
    return None if shutil.which(program) else f"no notification can be shown: {program} is missing"


class Notifier:
    """Tells a person of each cause on one server at most once in ten minutes."""

    def __init__(self, settings: Settings, warn: Callable[[str], None]) -> None:
        self._destinations, self._warn = dict.fromkeys(settings.notify), warn
        self._environment = {k: v for k, v in os.environ.items() if k not in settings.secrets}
        self._key = settings.server or hashlib.sha256(ascii(sys.argv).encode()).hexdigest()[:16]
        self._told: dict[str, float] = {}
        self._deliveries: list[threading.Thread] = []

    def tell(self, message: Message) -> None:
        """Start the deliveries, and wait for none."""
        if not self._is_due(message.cause):
            return
        self._deliveries = [thread for thread in self._deliveries if thread.is_alive()]
        for destination in self._destinations:
            if problem := delivery_fault(destination):
                self._warn(problem)
            elif destination == DESKTOP:
                self._start(destination, *desktop_command(message.title, message.body))
            else:
                command = [*_APPRISE, destination, message.title, message.body]
                self._start(destination, command, {destination: os.environ[destination]})

    def wait(self, deadline: float) -> None:
        """A delivery that takes longer goes on by itself."""
        for thread in self._deliveries:
            thread.join(max(0, deadline - time.monotonic()))

    def _is_due(self, cause: str) -> bool:
        """Some clients start a guard for each call, so all guards share the time in a file."""
        from filelock import FileLock

        now = time.time()
        if 0 <= now - self._told.get(cause, 0) < QUIET_SECONDS:
            return False
        self._told[cause] = now
        stamp = state_dir() / "notified" / f"{self._key}.{cause}"
        with suppress(OSError):  # better a notification too many than none
            stamp.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(stamp.with_name(".lock"), timeout=2, mode=0o600):
                if stamp.exists() and abs(now - stamp.stat().st_mtime) < QUIET_SECONDS:
                    self._told[cause] = min(now, stamp.stat().st_mtime)
                    return False
                stamp.touch(mode=0o600)
        return True

    def _start(self, destination: str, command: list[str], variables: dict[str, str]) -> None:
        def watch(process: subprocess.Popen[bytes]) -> None:
            if process.wait():
                self._warn(f"a notification to {destination} could not be delivered")

        # What it prints may quote a URL with its key. In its own group it outlasts a killed guard.
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=self._environment | variables,
            **OWN_GROUP,
        )
        self._deliveries.append(threading.Thread(target=watch, args=[process], daemon=True))
        self._deliveries[-1].start()
