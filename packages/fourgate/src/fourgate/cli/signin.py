"""Signing in to a hosted server from a terminal, for `login` and `wire`."""

import asyncio
import select
import sys
from dataclasses import replace

import click

from fourgate.core.files import visible
from fourgate.proxy import Remote, RemoteError, SignIn, SignInError, Terminal, connect


def sign_in(remote: Remote, *, again: bool = True, use_browser: bool = True) -> bool:
    """Sign in, and prove it by listing the tools. Returns False if the server needs no sign-in.

    Unless `again`, a stored sign-in is kept if it works. Raises FourgateError.
    """
    terminal = Terminal(lambda text: click.echo(visible(text), err=True), _typed_line, use_browser)
    return asyncio.run(_sign_in(remote, terminal, again))


async def _sign_in(remote: Remote, terminal: Terminal, again: bool) -> bool:
    if remote.signed_in and not again:
        try:
            await _list_tools(remote)
        except RemoteError:
            terminal.say("The stored sign-in does not work.")
        else:
            return True
    try:
        signed_in = await remote.login(terminal)
    except SignInError as error:
        raise SignInError(f"not signed in: {error}.") from None
    # With none of the options, since the stored sign-in is to serve a bare --url.
    await _list_tools(replace(remote, sign_in=SignIn()))
    return signed_in


async def _list_tools(remote: Remote) -> None:
    async with connect(remote) as session:
        if "tools" in (session.greeting.get("capabilities") or {}):
            await session.list_tools()


def _typed_line() -> str | None:
    """A line from stdin if one is on its way. A blocked read would steal a later prompt's input."""
    if sys.platform == "win32":
        import msvcrt

        ready = msvcrt.kbhit() if sys.stdin.isatty() else True
    else:
        ready = bool(select.select([sys.stdin], [], [], 0)[0])
    return (sys.stdin.readline() or None) if ready else ""
