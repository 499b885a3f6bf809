"""The thread that keeps evidence and notifies, so that no call ever waits for either."""

import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from fourgate.core.records import OutcomeRecord, Record
from fourgate.proxy._relay.actions import CheckedCall
from fourgate.proxy._settings import Settings
from fourgate.proxy._stderr import warn
from fourgate.proxy.monitoring._evidence import EvidenceStore
from fourgate.proxy.monitoring._gathering import gather
from fourgate.proxy.monitoring._messages import message_for
from fourgate.proxy.monitoring._notifier import Notifier
from fourgate.system import state_dir

MAX_WAITING = 1000


class Monitor:
    """Is handed the records of one guard, other than its PASSes, until it is finished."""

    def __init__(self, settings: Settings) -> None:
        self._store = EvidenceStore(state_dir()) if settings.evidence else None
        self._notifier = Notifier(settings, warn) if settings.notify else None
        self._secrets = settings.secrets
        self._jobs: queue.Queue[Callable[[], None] | None] = queue.Queue(MAX_WAITING)
        self._thread = threading.Thread(target=self._work, name="fourgate-monitor", daemon=True)
        self._thread.start()

    def take(self, record: Record, call: CheckedCall | None) -> None:
        """Returns at once. If the disk cannot keep up, the record is left to the log alone."""
        with suppress(queue.Full):
            # The evidence comes first, because the notification names it.
            if self._store and call and isinstance(record, OutcomeRecord):
                self._jobs.put_nowait(partial(self._keep, self._store, record, call))
            if self._notifier and (message := message_for(record)):
                self._jobs.put_nowait(partial(self._notifier.tell, message))

    def finish(self, seconds: float) -> None:
        """Wait, for at most this long, until all that was taken has been dealt with."""
        deadline = time.monotonic() + seconds
        with suppress(queue.Full):
            self._jobs.put(None, timeout=seconds)
        self._thread.join(max(0, deadline - time.monotonic()))
        if self._notifier:
            self._notifier.wait(deadline)

    def _keep(self, store: EvidenceStore, record: OutcomeRecord, call: CheckedCall) -> None:
        store.keep(gather(record, call, self._secrets))

    def _work(self) -> None:
        if self._store:
            with suppress(OSError):
                self._store.prune()
        while job := self._jobs.get():
            try:
                job()
            except Exception as error:  # noqa: BLE001 - the next record must still be dealt with
                # The error's own words may quote a value.
                cause = error.strerror if isinstance(error, OSError) else type(error).__name__
                warn(f"evidence or a notification was lost: {cause}")
