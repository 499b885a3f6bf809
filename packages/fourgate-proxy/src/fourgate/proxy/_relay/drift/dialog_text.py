"""The text of the question that asks a person to approve a change inside their client.

A person must be able to read all that they approve, and a client's dialog does not scroll.
"""

import textwrap

from fourgate.proxy.pins import Proposal

ROWS, COLUMNS = 24, 100
# Claude Code shows four lines of a message, and cuts each at the edge of the terminal.
_NARROW_CLIENT = "claude-code"
NARROW_ROWS, NARROW_COLUMNS = 4, 74


def dialog_text(label: str, proposal: Proposal, client: object) -> str | None:
    """The change as this client can show it whole, or None if it is too long for that."""
    changes = [str(line) for line in proposal.describe()]
    if client == _NARROW_CLIENT:
        text = " ".join([f"Fourgate holds {proposal.title}:", *map(str.strip, changes)])
        rows = textwrap.wrap(text, NARROW_COLUMNS, break_on_hyphens=False, max_lines=ROWS)
        return "\n".join(rows) if len(rows) <= NARROW_ROWS else None
    what = "is new" if proposal.pinned is None else "has changed since you trusted it"
    lines = [f"Fourgate is holding a call: the {proposal.title} of {label} {what}.", *changes]
    return "\n".join(lines) if sum(1 + len(line) // COLUMNS for line in lines) <= ROWS else None
