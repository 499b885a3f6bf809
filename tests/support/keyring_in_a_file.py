"""A keyring for PYTHON_KEYRING_BACKEND, which keeps its passwords in the file KEYRING_FILE."""

import json
import os
from pathlib import Path

from keyring.backend import KeyringBackend

FILE = Path(os.environ["KEYRING_FILE"])


def _read():
    return json.loads(FILE.read_text()) if FILE.exists() else {}


class Keyring(KeyringBackend):
    priority = 1

    def get_password(self, service, username):
        return _read().get(username)

    def set_password(self, service, username, password):
        FILE.write_text(json.dumps(_read() | {username: password}))

    def delete_password(self, service, username):
        FILE.write_text(json.dumps({key: text for key, text in _read().items() if key != username}))
