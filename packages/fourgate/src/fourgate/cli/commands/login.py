import click

from fourgate.cli import signin
from fourgate.cli.target import header_option, sign_in_options
from fourgate.proxy import Remote, SignIn


@click.command("login")
@click.argument("url")
@click.option("--no-browser", is_flag=True, help="Only show the address, to be opened by hand.")
@sign_in_options
@header_option
def command(url: str, no_browser: bool, sign_in: SignIn, headers: dict[str, str]) -> None:
    """Sign in to a hosted MCP server, for every command that is given its URL."""
    remote = Remote(url, None, headers, sign_in)
    if signin.sign_in(remote, use_browser=not no_browser):
        click.echo(f"Signed in to {remote.summary}.")
    else:
        click.echo(f"{remote.summary} needs no sign-in.")
