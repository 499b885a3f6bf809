"""The manual's table of kinds comes from the policy. Run this file to write it anew."""

import re
from pathlib import Path

from fourgate.core.drift import Change, ChangeKind, Posture, decide, repins

PAGE = Path(__file__).parents[4] / "docs" / "changes.md"
TABLE = re.compile(r"(?<=<!-- kinds -->\n).*?(?=<!-- /kinds -->)", re.DOTALL)


def table():
    rows = [["Kind", "Class", *Posture, "Meaning"], ["---"] * (len(Posture) + 3)]
    for kind in ChangeKind:
        changes = [Change(kind)]
        risk = f"{kind.risk}, re-pinned" if repins(changes) else kind.risk
        rows.append([f"`{kind}`", risk, *(decide(changes, p) for p in Posture), kind.meaning])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def test_the_table_of_kinds_is_current():
    assert TABLE.findall(PAGE.read_text("utf-8")) == [table()], f"run: python {__file__}"


if __name__ == "__main__":
    PAGE.write_text(TABLE.sub(lambda _: table(), PAGE.read_text("utf-8")), "utf-8")
