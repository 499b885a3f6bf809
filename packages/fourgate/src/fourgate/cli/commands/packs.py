"""`fourgate packs`: which packs there are, and how far the PASS of each one goes."""

from collections import defaultdict
from collections.abc import Iterator

import click

from fourgate.core import Pack
from fourgate.core.files import load_document, one_line
from fourgate.verify import find_packs, pack_file


@click.command("packs")
@click.argument("name", required=False)
def command(name: str | None) -> None:
    """List the packs: ready-made contracts, for `guard --pack NAME`.

    With a NAME, show each write tool of that pack's server, and what PASS means for it. Your own
    packs are the .json files in the folders that FOURGATE_PACKS names.
    """
    out = click.HelpFormatter()
    files = {name: pack_file(name)} if name else find_packs()
    for title, file in sorted(files.items()):
        pack = load_document(file, Pack)
        heading = f"{click.style(one_line(title), bold=True)}  {one_line(pack.description or '')}"
        out.write(f"{heading}\n")
        with out.indentation():
            out.write_dl([(label, one_line(text)) for label, text in _overview(pack)])
        if name:
            _write_tools(out, pack)
    click.echo(out.getvalue(), nl=False)


def _overview(pack: Pack) -> Iterator[tuple[str, str]]:
    covered = len(pack.tools)
    yield "covers", f"{covered} of {covered + len(pack.not_checked.tools)} write tools"
    fits = pack.fits
    if servers := [*fits.packages, *fits.programs, *fits.images, *fits.urls]:
        yield "fits", ", ".join(dict.fromkeys(servers))
    trials = [
        f"{trial.server} {trial.version}" + (f" ({trial.mock})" if trial.mock else "")
        for trial in pack.tested_against
    ]
    yield "run against", "; ".join(trials) or "not stated"
    for setting in pack.settings.values():
        places = [*setting.flags, *setting.env, *setting.server_env] or ["the server's arguments"]
        yield "finds", f"{setting.description or 'a setting'}: {' or '.join(places)}"


def _write_tools(out: click.HelpFormatter, pack: Pack) -> None:
    """Each tool with what PASS means for it. Tools for which it means the same share an entry."""
    tools = defaultdict(list)
    for tool in pack.tools:
        left_out = ", ".join(pack.not_checked.arguments.get(tool, []))
        tools[pack.pass_means.get(tool, "not stated"), left_out].append(tool)
    for (meaning, left_out), names in tools.items():
        with out.section(one_line(", ".join(names))):
            out.write_text(one_line(f"PASS: {meaning}"))
            if left_out:
                out.write_text(one_line(f"Not checked: {left_out}"))
    if pack.not_checked.tools:
        with out.section("Write tools that are not covered"):
            out.write_text(one_line(", ".join(pack.not_checked.tools)))
