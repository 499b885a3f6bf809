import click

from fourgate.core import Pack, load_document, one_line
from fourgate.verify import find_packs


@click.command("packs")
def command() -> None:
    """List the packs: ready-made contracts, for `guard --pack NAME`.

    Your own are the .json files in the folders that FOURGATE_PACKS names.
    """
    for name, file in sorted(find_packs().items()):
        pack = load_document(file, Pack)
        trials = [
            f"{trial.server} {trial.version}" + (f" ({trial.mock})" if trial.mock else "")
            for trial in pack.tested_against
        ]
        rows = [
            ("tools", ", ".join(pack.tools)),
            ("run against", "; ".join(trials) or "not stated"),
        ]
        for setting in pack.settings.values():
            places = [*setting.flags, *setting.env, *setting.server_env] or [
                "the server's arguments"
            ]
            rows.append(("finds", f"{setting.description or 'a setting'}: {' or '.join(places)}"))
        click.echo(f"{click.style(one_line(name), bold=True)}  {one_line(pack.description or '')}")
        for label, text in rows:
            click.echo(f"  {label:<13}{one_line(text)}")
