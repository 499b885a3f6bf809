"""The manual's table of kinds comes from the policy. Run this file to write it anew."""

import re
from pathlib import Path

from fourgate.core.drift import Change, ChangeKind, Posture, decide, repins

PAGE = Path(__file__).parents[4] / "docs" / "changes.md"
TABLE = re.compile(r"(?<=<!-- kinds -->\n).*?(?=<!-- /kinds -->)", re.DOTALL)


def table():
    """A section for each class of change, with what the postures do about it."""
    sections = {}
    for kind in ChangeKind:
        changes = [Change(kind)]
        guard, strict = (decide(changes, p) for p in (Posture.GUARD, Posture.STRICT))
        assert decide(changes, Posture.MONITOR) == "ALLOW", "as the page says in prose"
        ruling = f"{guard} at `guard`, and {strict} at `strict`."
        if guard == strict:
            ruling = f"{guard}, and the tool is re-pinned." if repins(changes) else f"{guard}."
        heading = f"\n**{kind.risk.capitalize()}:** {ruling}\n\n"
        sections.setdefault(heading, []).append(f"- `{kind}`: {kind.meaning}\n")
    return "".join(heading + "".join(items) for heading, items in sections.items()) + "\n"


def test_the_table_of_kinds_is_current():
    assert TABLE.findall(PAGE.read_text("utf-8")) == [table()], f"run: python {__file__}"


if __name__ == "__main__":
    PAGE.write_text(TABLE.sub(lambda _: table(), PAGE.read_text("utf-8")), "utf-8")
