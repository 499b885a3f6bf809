"""Where records and warnings go. Nothing that happens here may disturb the traffic."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from fourgate.core import ConfigError, JsonObject, ObserveRecord, Record, one_line
from fourgate.proxy._relay.actions import CheckedCall
from fourgate.proxy._settings import Settings

if TYPE_CHECKING:
    from fourgate.proxy._runtime.telemetry import Telemetry


class LogFile:
    """A JSON Lines file that many guards append to, each record in a single write.

    It is opened for each record, so that it can be rotated or removed while a guard runs.
    """

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        self._torn = False
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.append(b"")
            if self._path.is_file() and self._path.stat().st_size:
                with suppress(PermissionError), self._path.open("rb") as file:
                    file.seek(-1, os.SEEK_END)
                    self._torn = file.read(1) != b"\n"
        except OSError as error:
            raise ConfigError(f"{path}: cannot be written: {error.strerror}.") from error

    def append(self, line: bytes) -> None:
        # After a cut-off write, a newline keeps the next record out of the torn line.
        data = b"\n" + line if self._torn else line
        with open(self._path, "ab", buffering=0, opener=_private) as file:
            written = file.write(data) if data else 0
        if written:
            self._torn = written < len(data)
        if written < len(data) - 1:
            raise OSError("the write was cut short")


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _telemetry() -> "Telemetry":
    try:
        from fourgate.proxy._runtime.telemetry import shared

        return shared()
    except ImportError as error:
        mend = 'Install Fourgate with its otel extra: in its checkout, pip install ".[otel]"'
        raise ConfigError(f"--otel needs {error.name}, which is not installed. {mend}") from error


class Journal:
    """Sends each record to the log and the exports. `write` and `close` run in a worker thread."""

    def __init__(self, settings: Settings, to_stderr: Callable[[bytes], None]) -> None:
        self.telemetry = _telemetry() if settings.otel else None
        self._log = LogFile(settings.log) if settings.log else None
        self._observations = LogFile(settings.observe) if settings.observe else None
        self._to_stderr = to_stderr

    def write(self, record: Record, meta: JsonObject | None, call: CheckedCall | None) -> None:
        self._append(record)
        if self.telemetry:
            self.telemetry.export(record, meta)

    def close(self) -> None:
        """Finish whatever is still on its way. No record follows."""

    def _append(self, record: Record) -> None:
        line, is_observation = record.line(), isinstance(record, ObserveRecord)
        if file := self._observations if is_observation else self._log:
            with suppress(OSError):
                file.append(line)
                return
        if not is_observation:
            self._to_stderr(b"[FOURGATE_OUTCOME] " + line)

    def warn(self, text: str) -> None:
        self._to_stderr(f"fourgate: {one_line(text)}\n".encode())
