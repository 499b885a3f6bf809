"""Where a sign-in is kept: in the system's keyring, or else in a file that only its owner reads."""

import asyncio
import json
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Literal

from filelock import AsyncFileLock, Timeout
from pydantic import BaseModel, ConfigDict, Field

from fourgate.core import ConfigError
from fourgate.core.files import MIB, read_json, write_atomically
from fourgate.proxy._stderr import warn
from fourgate.proxy._transports.http.signin.options import SignInError

KEYRING_SERVICE = "fourgate"
LOCK_SECONDS = 60.0
# A grant is made of three answers, each of at most 1 MiB.
MAX_BYTES = 4 * MIB

_SESSION_BUS = "DBUS_SESSION_BUS_ADDRESS"


class Record(BaseModel):
    """Data of a sign-in. No error quotes it, because it may hold a credential."""

    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)


class Client(Record):
    """Fourgate as one authorization server knows it."""

    id: str
    secret: str | None = Field(None, repr=False)
    auth_method: str = Field("none", pattern="^(none|client_secret_(basic|post))$")
    preregistered: bool = False  # the operator gave the id


class Grant(Record):
    """What one authorization server has allowed one client to do at one resource."""

    resource: str
    issuer: str
    token_endpoint: str
    revocation_endpoint: str | None = None
    client: Client
    client_credentials: bool = False
    redirect_uri: str | None = None
    scopes: tuple[str, ...] = ()  # as they were asked for
    access_token: str = Field("", repr=False)
    refresh_token: str | None = Field(None, repr=False)
    refresh_at: float | None = None  # seconds since 1970: a little before the token expires


class _File(Record):
    """A sign-in's file. Where it holds no grant, the keyring does."""

    sign_in_version: Literal[1] = 1
    grant: Grant | None = None
    session_bus: str | None = None  # how Linux reaches that keyring


class Store:
    """One sign-in, shared by all of a user's guards. Hold `lock` to change it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._reported: str | None = None

    @asynccontextmanager
    async def lock(self, purpose: str = "write", wait: float = LOCK_SECONDS) -> AsyncIterator[bool]:
        """Exclude other processes. Says whether one of them had the lock first."""
        lock = AsyncFileLock(self.path.with_suffix(f".{purpose}.lock"), run_in_executor=False)
        async with AsyncExitStack() as stack:
            try:
                self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                waited = False
                try:
                    await lock.acquire(blocking=False)
                except Timeout:
                    waited = True
                    await lock.acquire(timeout=wait)
            except Timeout:
                raise SignInError("another Fourgate is taking too long to sign in") from None
            except OSError as error:
                raise self._unwritable(error) from None
            stack.push_async_callback(lock.release)
            yield waited

    def modified_at(self) -> int | None:
        try:
            return self.path.stat().st_mtime_ns
        except OSError:
            return None

    async def load(self) -> Grant | None:
        """The grant, unless there is none or it cannot be read: signing in again mends both."""
        return await asyncio.to_thread(self._load)

    async def save(self, grant: Grant) -> None:
        await asyncio.to_thread(self._save, grant)

    async def delete(self) -> None:
        await asyncio.to_thread(self._delete)

    def _read_file(self) -> _File | None:
        if self.modified_at() is None:
            return None
        try:
            # As JSON again, since pydantic then refuses text that no request could carry.
            file = _File.model_validate_json(json.dumps(read_json(self.path, limit=MAX_BYTES)))
        except ConfigError as error:
            self._report(str(error))
            return None
        except ValueError:
            self._report(f"{self.path}: not a sign-in that this release can read.")
            return None
        if file.session_bus:
            # Most clients start a server with only a few variables, and this is not among them.
            os.environ.setdefault(_SESSION_BUS, file.session_bus)
        return file

    def _report(self, fault: str) -> None:
        if fault != self._reported:
            self._reported = fault
            warn(f"{fault} It counts as no sign-in, and `fourgate login` replaces it.")

    def _load(self) -> Grant | None:
        file = self._read_file()
        if file is None or file.grant:
            return file.grant if file else None
        import keyring

        # Each keyring has errors of its own, not all of which the library wraps.
        with suppress(Exception):
            text = keyring.get_password(KEYRING_SERVICE, str(self.path))
            return Grant.model_validate_json(text or "")
        return None

    def _save(self, grant: Grant) -> None:
        if self._save_in_keyring(grant.model_dump_json()):
            file = _File(session_bus=os.environ.get(_SESSION_BUS))
        else:
            self._delete_from_keyring()
            file = _File(grant=grant)
        try:
            write_atomically(self.path, file.model_dump_json(indent=2).encode(), only_writer=True)
        except OSError as error:
            raise self._unwritable(error) from None

    def _save_in_keyring(self, text: str) -> bool:
        import keyring

        # There may be no keyring, a locked one, or one with too little room, as on Windows.
        with suppress(Exception):
            keyring.set_password(KEYRING_SERVICE, str(self.path), text)
            return keyring.get_password(KEYRING_SERVICE, str(self.path)) == text
        return False

    def _delete_from_keyring(self) -> None:
        import keyring

        if (file := self._read_file()) and not file.grant:
            with suppress(Exception):
                keyring.delete_password(KEYRING_SERVICE, str(self.path))

    def _delete(self) -> None:
        self._delete_from_keyring()
        try:
            self.path.unlink(missing_ok=True)
        except OSError as error:
            raise self._unwritable(error) from None

    def _unwritable(self, error: OSError) -> SignInError:
        return SignInError(f"{self.path.parent} cannot be written ({error.strerror})")
