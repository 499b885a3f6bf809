"""Where records and warnings go. Nothing that happens here may disturb the traffic."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from fourgate.core import ConfigError, JsonObject
from fourgate.core.files import MIB, one_line
from fourgate.core.records import ObserveRecord, OutcomeRecord, Record
from fourgate.proxy._relay.actions import CheckedCall
from fourgate.proxy._settings import Settings
from fourgate.system import state_dir

if TYPE_CHECKING:
    from fourgate.proxy._runtime.telemetry import Telemetry
    from fourgate.proxy.monitoring._monitor import Monitor

ROTATE_AT_BYTES = 8 * MIB
ROTATED_PARTS = 4
CLOSE_SECONDS = 2.0


class LogFile:
    """A JSON Lines file that many guards append to, each record in a single write.

    It is opened for each record, so that it can be rotated or removed while a guard runs. One
    in the state folder rotates by itself, since nobody else would see to that.
    """

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        self._torn = False
        self._rotates = self._path.parent == state_dir().absolute() / "logs"
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.append(b"")
        except OSError as error:
            raise ConfigError(f"{path}: cannot be written: {error.strerror}.") from error
        # It may be empty, not ours to read, or rotated by another guard at this very moment.
        with suppress(OSError):
            if self._path.is_file():
                with self._path.open("rb") as file:
                    file.seek(-1, os.SEEK_END)
                    self._torn = file.read(1) != b"\n"

    def append(self, line: bytes) -> None:
        # After a cut-off write, a newline keeps the next record out of the torn line.
        data = b"\n" + line if self._torn else line
        descriptor = _open_to_append(self._path)
        try:
            written = os.write(descriptor, data) if data else 0
            is_full = self._rotates and os.lseek(descriptor, 0, os.SEEK_END) >= ROTATE_AT_BYTES
        finally:
            os.close(descriptor)
        if written:
            self._torn = written < len(data)
        if written < len(data) - 1:
            raise OSError("the write was cut short")
        if is_full and written:
            with suppress(OSError):  # as when another guard is at it: the next record tries again
                self._rotate()

    def _rotate(self) -> None:
        from filelock import FileLock

        parts = [self._path, *(Path(f"{self._path}.{n + 1}") for n in range(ROTATED_PARTS))]
        with FileLock(self._path.with_name(".rotation.lock"), timeout=0, mode=0o600):
            if self._path.stat().st_size < ROTATE_AT_BYTES:
                return
            # Only up to the first gap, so that a try which failed half-way drops no further part.
            gap = next((n for n, part in enumerate(parts) if not part.exists()), ROTATED_PARTS)
            for number in reversed(range(gap)):
                parts[number].replace(parts[number + 1])
            self._path.touch(mode=0o600)


def _open_to_append(path: Path) -> int:
    if sys.platform == "win32":
        from fourgate.system.windows import open_to_append

        return open_to_append(str(path))
    return os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)


def _telemetry() -> "Telemetry":
    try:
        from fourgate.proxy._runtime.telemetry import shared

        return shared()
    except ImportError as error:
        mend = 'Install Fourgate with its otel extra: in its checkout, pip install ".[otel]"'
        raise ConfigError(f"--otel needs {error.name}, which is not installed. {mend}") from error


class LogWriter:
    """Sends each record wherever the settings say. `write` and `close` run in a worker thread."""

    def __init__(self, settings: Settings, to_stderr: Callable[[bytes], None]) -> None:
        self.telemetry = _telemetry() if settings.otel else None
        self._log = LogFile(settings.log) if settings.log else None
        self._observations = LogFile(settings.observe) if settings.observe else None
        self._settings, self._to_stderr = settings, to_stderr
        self._monitor: Monitor | None = None

    def write(self, record: Record, meta: JsonObject | None, call: CheckedCall | None) -> None:
        self._append(record)
        if self.telemetry:
            self.telemetry.export(record, meta)
        is_pass = isinstance(record, OutcomeRecord) and record.status == "pass"
        if (self._settings.evidence or self._settings.notify) and not is_pass:
            self._started_monitor().take(record, call)

    def close(self) -> None:
        """Finish whatever is still on its way. No record follows."""
        # Also after a session with nothing to keep, since the monitor removes expired evidence.
        if self._monitor or self._settings.evidence:
            self._started_monitor().finish(CLOSE_SECONDS)
            self._monitor = None

    def _started_monitor(self) -> "Monitor":
        from fourgate.proxy.monitoring._monitor import Monitor

        self._monitor = self._monitor or Monitor(self._settings)
        return self._monitor

    def _append(self, record: Record) -> None:
        if file := self._observations if isinstance(record, ObserveRecord) else self._log:
            with suppress(OSError):
                file.append(record.line())
                return
        self.write_to_stderr(record)

    def write_to_stderr(self, record: Record) -> None:
        if not isinstance(record, ObserveRecord):
            self._to_stderr(b"[FOURGATE_OUTCOME] " + record.line())

    def warn(self, text: str) -> None:
        self._to_stderr(f"fourgate: {one_line(text)}\n".encode())
