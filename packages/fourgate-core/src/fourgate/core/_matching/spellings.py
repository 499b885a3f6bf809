"""Values that systems respell by design, although the new spelling may also be the damage."""

import re

from fourgate.core._files.json_files import Json

INVISIBLE = re.compile("[\u200b\u2060\ufe0f\ufeff]")
# Truth values, UUIDs and mail addresses, whose letter case most systems do not keep.
_CASELESS = re.compile(r"true|false|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|[^\s@]+@[^\s@]+")
_TIME_OF_DAY = re.compile(r"(\d\d:\d\d)(?::00|(:\d\d))?(?:\.0+)?z?")
_SITE = re.compile(r"https?://[^\s/?#]+/?")
_HOLDS_A_LITERAL = re.compile(r"""[\[{(]\s*["']""")
_ESCAPE = re.compile(r"""\\(?:u([\da-fA-F]{4})|([nrt"'/\\]))""")


def may_be_respelled(sent: Json, stored: Json) -> bool:
    if not (isinstance(sent, str | bool) and isinstance(stored, str | bool)):
        return False
    return _usual_form(str(sent)) == _usual_form(str(stored))


def _usual_form(text: str) -> str:
    lower = text.strip().lower()
    if _CASELESS.fullmatch(lower) or _SITE.fullmatch(lower):
        return lower.removesuffix("/")
    if time := _TIME_OF_DAY.fullmatch(lower):
        return "".join(time.groups(""))
    # Editors tidy the ends of lines and runs of blank ones, and put in spaces that do not break.
    text = re.sub("[\xa0\u202f]", " ", INVISIBLE.sub("", text))
    return re.sub("\n{3,}", "\n\n", "\n".join(line.rstrip() for line in text.strip().splitlines()))


def without_escapes(text: str) -> str:
    """A text that shows JSON or a Python literal, with its escapes undone."""

    def character(escape: re.Match[str]) -> str:
        if escape[1]:
            return chr(int(escape[1], 16))
        return {"n": "\n", "r": "\r", "t": "\t"}.get(escape[2], escape[2])

    if "\\" not in text or not _HOLDS_A_LITERAL.search(text):
        return text
    # By way of UTF-16, which joins the two halves of an emoji.
    halves = _ESCAPE.sub(character, text).encode("utf-16", "surrogatepass")
    return halves.decode("utf-16", "surrogatepass")


def items_in(text: str) -> list[Json]:
    """The items of a list that a system keeps in one text, such as `a;b` or `["a", "b"]`."""
    items = (item.strip(" \"'") for item in re.split("[,;]", text.strip().strip("[]{}")))
    return [item for item in items if item]
