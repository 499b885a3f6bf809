"""A program that sends one notification: VARIABLE TITLE BODY. It exits 0 if that worked.

Apprise takes long to import and waits for its receivers, so it stays out of the guard's process.
"""

import os
import signal
import sys
import threading

PATIENCE_SECONDS = 30


def main(variable: str, title: str, body: str) -> bool:
    # At the end of a session, some clients ask each of the guard's descendants to stop.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    import apprise

    # The guard may be gone by then, and a receiver can drag its answer out for ever.
    timer = threading.Timer(PATIENCE_SECONDS, os._exit, [1])
    timer.daemon = True
    timer.start()
    sender = apprise.Apprise()
    understood = sender.add(os.environ[variable])
    warning, text = apprise.NotifyType.WARNING, apprise.NotifyFormat.TEXT
    return bool(sender.notify(body, title, notify_type=warning, body_format=text) and understood)


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))
