"""Writing a config, and what is kept in the state folder so that the change can be undone."""

import json
import os
import shutil
import stat
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from fourgate.cli.wiring.documents import Document
from fourgate.core import (
    ConfigError,
    FourgateError,
    JsonObject,
    Spec,
    load_document,
    write_atomically,
)
from fourgate.proxy.pins import state_dir


class Receipt(Spec):
    """What wiring did to one entry."""

    version: Literal[1] = 1
    passed: list[str]  # the variables that it passed on
    added: list[str]  # the keys that it added
    remote: JsonObject = {}  # the keys that it took out of a remote entry
    before: str = ""  # the stretch of text that it changed
    after: str = ""


def read_receipt(label: str) -> Receipt | None:
    path = _receipt_path(label)
    try:
        return load_document(path, Receipt) if path.exists() else None
    except ConfigError as error:
        raise ConfigError(f"{error} Delete this file: unwiring works without it.") from error


def check_writable(document: Document) -> None:
    """Raise unless the file may be written, and is still what the preview was made from."""
    path = document.path
    try:
        unchanged = path.read_bytes() == document.data
    except OSError as error:
        raise FourgateError(f"{path}: cannot be read: {error.strerror}.") from error
    if not unchanged:
        raise FourgateError(
            f"{path}: changed since the preview, and was not written. Close the client, "
            "then run this again."
        )
    if not (path.stat().st_mode & stat.S_IWUSR and os.access(path, os.W_OK)):
        raise FourgateError(f"{path}: is read-only, and was not written. Make it writable.")


def save(document: Document, receipts: Mapping[str, Receipt]) -> Path:
    """Back the file up, replace it in one step, and return the backup's path."""
    target, backups = document.path.resolve(), state_dir() / "backups"

    def make_like_the_original(draft: Path) -> None:
        old, new = target.stat(), draft.stat()
        if (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
            shutil.chown(draft, old.st_uid, old.st_gid)
        shutil.copymode(target, draft)
        check_writable(document)

    moment = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    backup = backups / f"{moment}-{os.urandom(4).hex()}-{document.path.name}"
    try:
        backups.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(backup, document.data)
        write_atomically(target, document.encoded(), before_replacing=make_like_the_original)
        for label, receipt in receipts.items():
            path = _receipt_path(label)
            path.parent.mkdir(mode=0o700, exist_ok=True)
            write_atomically(path, json.dumps(receipt.model_dump(exclude_none=True)).encode())
    except OSError as error:
        place = error.filename or target
        raise FourgateError(f"{place}: cannot be written: {error.strerror}.") from error
    return backup


def _receipt_path(label: str) -> Path:
    return state_dir() / "wiring" / f"{label}.json"
