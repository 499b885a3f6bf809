"""A real terminal, by way of tmux. For `real` tests."""

import shlex
import subprocess
import tempfile
import time

from support.programs import require, run
from support.rig import PATIENCE


class Terminal:
    """Runs one command in a tmux server of its own, with exactly the variables in `env`."""

    def __init__(self, command, env, cwd, columns=110, rows=50):
        # A socket's path must be short, which a test's own folder is not.
        self._folder = tempfile.TemporaryDirectory()
        self._tmux = [require("tmux"), "-u", "-f", "/dev/null", "-S", f"{self._folder.name}/s"]
        script = f"{shlex.join(map(str, command))}; echo exited with $?; read _"
        size = ["-x", str(columns), "-y", str(rows)]
        run(*self._tmux, "new-session", "-d", *size, "sh", "-c", script, env=env, cwd=cwd)

    def screen(self, *flags):
        return run(*self._tmux, "capture-pane", "-p", "-J", *flags)

    def wait_for(self, *texts):
        """The screen, once one of the texts is on it."""
        deadline = time.monotonic() + 2 * PATIENCE
        while not any(text in (screen := self.screen()) for text in texts):
            assert time.monotonic() < deadline, f"none of {texts} came:\n{screen}"
            time.sleep(0.1)
        return screen

    def press(self, *keys):
        run(*self._tmux, "send-keys", *keys)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        subprocess.run([*self._tmux, "kill-server"], check=False)
        self._folder.cleanup()
