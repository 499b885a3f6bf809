"""The token of one connection: which one to send, and how to get another when it is refused."""

import asyncio
import re
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from fourgate.proxy._transports.http.failures import Challenge
from fourgate.proxy._transports.http.signin import oauth
from fourgate.proxy._transports.http.signin.browser import CONSENT_SECONDS
from fourgate.proxy._transports.http.signin.discovery import covers
from fourgate.proxy._transports.http.signin.login import Login
from fourgate.proxy._transports.http.signin.options import SignInError, sign_in_file
from fourgate.proxy._transports.http.signin.store import Grant, Store
from fourgate.proxy._transports.http.signin.web import Unreachable

REQUEST_WAIT_SECONDS = 100.0  # how long a request waits for a person, who may go on afterwards
LAST_REFRESH_SECONDS = 5.0
POLL_SECONDS = 0.5

_PLAIN_SCOPES = re.compile(r"[\w:./-]{1,80}( [\w:./-]{1,80}){0,4}", re.ASCII)


class _Shared:
    """Work that all who need it wait for together, and that goes on if they stop waiting."""

    def __init__(self) -> None:
        self.task: asyncio.Task[Any] | None = None
        self._waiters: set[asyncio.Future[Any]] = set()

    @property
    def running(self) -> bool:
        return self.task is not None and not self.task.done()

    async def join(self, work: Callable[[], Coroutine[Any, Any, Any]]) -> Any:
        if self.task is None or self.task.done():
            self.task = asyncio.create_task(work())
            # With nobody left waiting, asyncio would report its error as a bug.
            self.task.add_done_callback(lambda task: task.cancelled() or task.exception())
        waiter = asyncio.shield(self.task)
        self._waiters.add(waiter)
        try:
            return await waiter
        finally:
            self._waiters.discard(waiter)

    async def let_waiters_go_first(self) -> None:
        if self._waiters:
            await asyncio.wait([*self._waiters])


class Account:
    """Keeps one connection signed in, in step with the other guards that share its store."""

    def __init__(self, login: Login) -> None:
        self._login, self._options = login, login.options
        # Only `fourgate login` lets a client's own sign-in take the place of a person's.
        apart = self._options.client_credentials and not login.terminal
        own = self._options.client_id if apart else None
        self._store = Store(sign_in_file(login.web.server_url, own))
        self._keeps_secret = own is None
        self._grant: Grant | None = None
        self._loading, self._refreshing, self._signing_in = _Shared(), _Shared(), _Shared()
        # Why the browser is not opened again, for each set of scopes that was asked for in vain.
        self._in_vain: dict[tuple[str, ...], str] = {}

    @property
    def _token(self) -> str | None:
        return self._grant.access_token if self._grant else None

    async def token(self, *, in_order: bool) -> str | None:
        """The token to send. A request that is `in_order` overtakes none that awaits a token."""
        if self._loading.task is None or self._loading.running:
            await self._loading.join(self._adopt_stored)
        if (grant := self._grant) and _is_due(grant):
            with suppress(SignInError):  # the token may still do, and if not the server will say
                await self._refreshing.join(lambda: self._refresh(grant.access_token))
            if self._grant and _is_due(self._grant):
                self._grant = self._grant.model_copy(update={"refresh_at": None})
        if in_order:
            for step in (self._loading, self._refreshing, self._signing_in):
                await step.let_waiters_go_first()
        return self._token

    def note_accepted(self) -> None:
        """The server took the token. If it refuses it later, a person may be asked again."""
        self._in_vain.pop((), None)

    async def replace(
        self, refused: str | None, challenge: Challenge, *, may_refresh: bool, may_ask: bool
    ) -> bool:
        """Get another token. Says whether it is newly issued, and not one that was in the store."""
        try:
            if self._token == refused:
                await self._loading.join(self._adopt_stored)
            if self._token != refused:
                return False
            if may_refresh and refused and not challenge.wants_scope:
                issued: bool = await self._refreshing.join(lambda: self._refresh(refused))
                if self._token not in (refused, None):
                    return issued
            await self._sign_in(challenge, may_ask)
        except SignInError as error:
            raise SignInError(f"{error}. {self._advice(challenge)}") from None
        return True

    async def sign_in_again(self, challenge: Challenge | None) -> bool:
        """Sign in now. Returns False if the server neither asks for that nor offers it."""
        if challenge is None and not await self._login.is_offered():
            return False
        await self._save_new(await self._login.run(challenge or Challenge(), await self._stored()))
        return True

    async def aclose(self) -> None:
        if task := self._signing_in.task:
            task.cancel()
            await asyncio.wait([task])
        if task := self._refreshing.task:
            # The old refresh token may be spent already, so the new one must reach the store.
            await asyncio.wait([task], timeout=LAST_REFRESH_SECONDS)

    async def _stored(self) -> Grant | None:
        """The grant in the store, if it is for this server, client and issuer."""
        grant, options = await self._store.load(), self._options
        if not grant or not covers(grant.resource, self._login.web.server_url):
            return None
        if options.client_id not in (None, grant.client.id):
            return None
        if options.issuer and options.issuer.rstrip("/") != grant.issuer.rstrip("/"):
            return None
        self._login.web.allow(grant.issuer)
        if secret := self._login.client_secret:
            return _with_secret(grant, secret)
        return grant

    async def _adopt_stored(self) -> None:
        before = self._grant
        stored = await self._stored()
        if self._grant is before:  # or else a refresh has ended meanwhile, with a newer one
            self._grant = stored

    async def _save(self, grant: Grant) -> None:
        self._grant = grant
        await self._store.save(grant if self._keeps_secret else _with_secret(grant, None))

    async def _save_new(self, grant: Grant) -> None:
        async with self._store.lock():
            await self._save(grant)

    async def _refresh(self, stale: str) -> bool:
        """Replace a token without a person, if that can be done. Says whether one was issued."""
        # A refresh token may work only once, so one guard uses it and the others take the result.
        async with self._store.lock():
            self._grant = grant = await self._stored()
            if not grant or (grant.access_token != stale and not _is_due(grant)):
                return False
            if not (grant.refresh_token or grant.client_credentials):
                return False
            try:
                await self._save(await oauth.renew(self._login.web, grant))
            except oauth.Refused:
                if not grant.client_credentials:
                    await self._save(grant.model_copy(update={"refresh_token": None}))
                return False
            return True

    async def _sign_in(self, challenge: Challenge, may_ask: bool) -> None:
        grant = self._grant
        wanted = challenge.scopes if challenge.wants_scope else ()
        if challenge.wants_scope and grant and set(wanted) <= set(grant.scopes):
            raise SignInError("the sign-in does not allow this, though its scopes were asked for")
        if self._login.needs_person(grant) and not self._signing_in.running:
            if why := self._in_vain.get(wanted):
                raise SignInError(why)
            if not may_ask:
                raise SignInError("Fourgate is not signed in")
        try:
            async with asyncio.timeout(REQUEST_WAIT_SECONDS):
                await self._signing_in.join(lambda: self._get_grant(challenge, wanted))
        except TimeoutError:
            raise SignInError("the sign-in in the browser is not finished") from None

    async def _get_grant(self, challenge: Challenge, wanted: tuple[str, ...]) -> None:
        """Sign in, unless `fourgate login` or another guard does so first."""
        refused, seen = self._token, self._store.modified_at()
        self._in_vain[wanted] = "the server does not accept the new sign-in"
        own = asyncio.create_task(self._run_login(challenge))
        try:
            while not own.done():
                await asyncio.wait([own], timeout=POLL_SECONDS)
                if not own.done() and (modified := self._store.modified_at()) != seen:
                    seen = modified
                    grant = await self._stored()
                    if grant and grant.access_token != refused and {*wanted} <= {*grant.scopes}:
                        self._grant = grant
                        return
            own.result()
        except Unreachable:
            self._in_vain.pop(wanted, None)
            raise
        except SignInError as error:
            self._in_vain[wanted] = str(error)
            raise
        finally:
            own.cancel()
            await asyncio.gather(own, return_exceptions=True)

    async def _run_login(self, challenge: Challenge) -> None:
        refused = self._token
        # Guards that start together must not each open a browser.
        async with self._store.lock("browser", CONSENT_SECONDS) as waited:
            await self._adopt_stored()
            if self._token not in (refused, None):
                return
            if waited and self._login.needs_person(self._grant):
                raise SignInError("the sign-in that another Fourgate began was not finished")
            await self._save_new(await self._login.run(challenge, self._grant))

    def _advice(self, challenge: Challenge) -> str:
        if self._options.client_credentials:
            return "Check the client's id, secret and scopes"
        scopes = " ".join(challenge.scopes)
        # Scopes are the server's words, and this text may reach a model.
        shown = challenge.wants_scope and _PLAIN_SCOPES.fullmatch(scopes)
        flag = f' --scope "{scopes}"' if shown else ""
        return f"To sign in, a person runs `fourgate login URL{flag}` with this server's URL"


def _is_due(grant: Grant) -> bool:
    return grant.refresh_at is not None and time.time() >= grant.refresh_at


def _with_secret(grant: Grant, secret: str | None) -> Grant:
    return grant.model_copy(update={"client": grant.client.model_copy(update={"secret": secret})})
