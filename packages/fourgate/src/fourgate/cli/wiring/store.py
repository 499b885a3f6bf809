"""Writing a config, and what is kept in the state folder so that the change can be undone."""

import hashlib
import json
import os
import shutil
import stat
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import model_validator

from fourgate.cli.wiring.documents import Document
from fourgate.cli.wiring.spelling import Edits
from fourgate.core import ConfigError, FourgateError, JsonObject
from fourgate.core.files import Spec, load_document, read_errors, write_atomically
from fourgate.system import state_dir

BACKUPS_KEPT = 3  # of each config
BACKUP_DAYS = 30


class Receipt(Spec):
    """What wiring did to one entry."""

    version: Literal[2] = 2
    client: str = ""
    config: str = ""  # the entry's file
    project: str = ""  # the folder that the entry is for
    passed: list[str]  # the variables that it passed on
    added: list[str]  # the keys that it added
    refused: list[str] = []  # the flags that the user does not want
    remote: JsonObject = {}  # the keys that it took out of a remote entry
    edits: Edits = []

    @model_validator(mode="before")
    @classmethod
    def _from_version_1(cls, data: Any) -> Any:
        """Version 1 kept the whole stretch of text that was changed, `before` and `after`."""
        if isinstance(data, dict) and data.get("version") == 1:
            data = dict(data, version=2)
            data["edits"] = [[data.pop("after", ""), data.pop("before", "")]]
        return data


def read_receipt(label: str) -> Receipt | None:
    path = _receipts() / f"{label}.json"
    try:
        return load_document(path, Receipt) if path.exists() else None
    except ConfigError as error:
        raise ConfigError(f"{error} Delete this file: unwiring works without it.") from error


def all_receipts() -> dict[str, Receipt]:
    """By label, those that can be read."""
    receipts = {}
    for path in sorted(_receipts().glob("*.json")):
        with suppress(ConfigError):
            receipts[path.stem] = load_document(path, Receipt)
    return receipts


def check_writable(document: Document) -> None:
    """Raise unless the file may be written, and is still what the preview was made from."""
    path = document.path
    with read_errors(path):
        unchanged = path.read_bytes() == document.data
    if not unchanged:
        raise FourgateError(
            f"{path}: changed since the preview, and was not written. Close the client, "
            "then run this again."
        )
    if not (path.stat().st_mode & stat.S_IWUSR and os.access(path, os.W_OK)):
        raise FourgateError(f"{path}: is read-only, and was not written. Make it writable.")


def save(document: Document, receipts: Mapping[str, Receipt | None]) -> Path:
    """Back the file up, replace it in one step, and return the backup's path.

    An entry that is no longer wired has None for its receipt.
    """
    target = document.path.resolve()

    def make_like_the_original(draft: Path) -> None:
        old, new = target.stat(), draft.stat()
        if (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
            shutil.chown(draft, old.st_uid, old.st_gid)
        shutil.copymode(target, draft)
        check_writable(document)

    place = hashlib.sha256(os.fsencode(target)).hexdigest()[:8]
    backup = _backups() / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}-{place}-{document.path.name}"
    try:
        for folder in (state_dir(), _backups(), _receipts()):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(backup, document.data)
        write_atomically(target, document.encoded(), before_replacing=make_like_the_original)
        for label, receipt in receipts.items():
            path = _receipts() / f"{label}.json"
            if receipt:
                write_atomically(path, json.dumps(receipt.model_dump(exclude_none=True)).encode())
            else:
                path.unlink(missing_ok=True)
    except OSError as error:
        fault = f"{error.filename or target}: cannot be written: {error.strerror}."
        raise FourgateError(fault) from error
    prune_backups()
    return backup


def prune_backups() -> None:
    """A backup holds its config's secrets, so only the latest few stay, and not for long."""
    oldest, seen = time.time() - BACKUP_DAYS * 24 * 3600, Counter[str]()
    for path in sorted(_backups().glob("*Z-*"), reverse=True):
        config = path.name.partition("-")[2]
        seen[config] += 1
        with suppress(OSError):
            if seen[config] > BACKUPS_KEPT or path.stat().st_mtime < oldest:
                path.unlink()


def _backups() -> Path:
    return state_dir() / "backups"


def _receipts() -> Path:
    return state_dir() / "wiring"
