"""Untrusted text, made safe to print."""


def visible(text: str) -> str:
    """Spell out each character that a terminal would obey or a reader could not see.

    Newlines and tabs are kept; use `one_line` where the text must not start a line of its own.
    """
    if text.isprintable():
        return text
    return "".join(c if _shows(c) else c.encode("unicode_escape").decode() for c in text)


def one_line(text: str) -> str:
    """`visible`, with newlines and tabs spelled out too."""
    return visible(text).replace("\n", "\\n").replace("\t", "\\t")


def _shows(character: str) -> bool:
    return character.isprintable() or character in "\n\t"
