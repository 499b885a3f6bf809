import asyncio

import click

from fourgate.proxy import Remote


@click.command("logout")
@click.argument("url")
def command(url: str) -> None:
    """Forget the sign-in to a hosted MCP server, and have its tokens revoked."""
    remote = Remote(url)
    revoked = asyncio.run(remote.logout())
    if not revoked:
        click.echo(f"There is no sign-in to that URL at {remote.summary}.")
        return
    click.echo(f"Signed out of {remote.summary}.")
    if not all(revoked):
        click.echo(
            "The tokens were not revoked there. You can end them in your account's settings."
        )
