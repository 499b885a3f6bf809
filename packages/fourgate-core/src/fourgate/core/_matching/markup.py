"""Reading a text as its words and signs: as it stands, as HTML or chat markup, and as Markdown."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from html import escape, unescape
from html.parser import HTMLParser
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote

from fourgate.core._matching.spellings import INVISIBLE
from fourgate.core._matching.tokens import TOKEN
from fourgate.core._matching.wiki import wiki_as_markdown

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

# Reading Markdown costs some 10 microseconds a character, and cannot be interrupted.
MAX_MARKDOWN = 200_000

_INLINE = (
    "a abbr at b cite code del em emoji font i ins kbd mark s small span strike strong sub sup "
    "time tt u"
)
_BLOCKS = (
    "article blockquote body caption center colgroup dd details div dl dt figcaption figure footer "
    "h1 h2 h3 h4 h5 h6 head header html html-blob main o:p ol pre section summary table tbody "
    "tfoot thead ul"
)
_MAY_STAY_OPEN = "br col hr img input li meta p td th tr"
_INLINE_TAGS, _OPEN_TAGS = {*_INLINE.split()}, {*_MAY_STAY_OPEN.split()}
_TAGS = _INLINE_TAGS | _OPEN_TAGS | {*_BLOCKS.split()}
_ATTRIBUTE = r"""\s+(?:[\w:-]+=(?:"[^"<]*"|'[^'<]*'|[^\s"'<>]+)|checked|disabled|open)"""
_TAG_OR_BRACKET = re.compile(rf"<(?:/?([\w:-]++)(?:{_ATTRIBUTE})*+\s*/?>)?")
_CONFLUENCE = ("ac:", "ri:")  # how the tags of its macros and links begin
_ADDED_BY_CONFLUENCE = ("ac:schema-version", "ac:macro-id", "ac:local-id", "ri:version-at-save")
_CDATA = re.compile(r"<!\[CDATA\[((?:(?!\]\]>|<!\[CDATA\[).)*+)\]\]>", re.DOTALL)
# Mail services make a whole page of a text, and add these to it.
_PAGE = re.compile(r"\s*<(?:!doctype )?html\b", re.IGNORECASE)
_NOT_SHOWN = re.compile(
    r"<style\b[^<>]*>(?:[^<]|<!--)*+</style>|<!(?:--|doctype)[^<>]*>", re.IGNORECASE
)
# A browser reads the `&copy` of `?a=1&copy=2` as a sign, and that is damage.
_BARE_AMPERSAND = re.compile(r"&(?!#?\w{1,32};)")

_CHAT_LINK = re.compile(r"<((?:https?://|mailto:|tel:)[^\s<>|\"]+)(?:\|([^<>]*))?>")
_CHAT_NAME = re.compile(r"<([#@])\w+\|([^<>]+)>|<!(here|channel|everyone)(?:\|@?\w+)?>")
_CHAT_FENCE = re.compile(r"```(?![\w+#-]*+\s*?$)", re.MULTILINE)  # code begins on the same line
_CHAT_STRIKE = re.compile(r"(?<![\w~])~([^\s~][^~\n]*+)(?<!\s)~(?![\w~])")
_MAY_BE_MARKDOWN = re.compile(r"[*_~`\[\\|]|^\s{0,3}(?:[-+>#=]|\d+[.)])", re.MULTILINE)
_LIST_NUMBER = re.compile(r"^[ \t>*+-]*+\d++[.)](?=\s)", re.MULTILINE)

# Stands before a character that is layout in one notation and left out of another.
_SOFT = "\ufdd0"
# Emphasis that Markdown's rules did not take up, as they often do not between Han characters.
_PAIRED_SIGNS = re.compile(r"(?<![*_~])([*_~]{1,2})([^\s*_~][^*_~\n]*+)(?<!\s)\1")
_LAYOUT = re.compile(r"[\u2022\u25e6]|\[[ xX]\]")
_TOKEN = re.compile(rf"{_SOFT}?(?:{TOKEN})")


class Reading(NamedTuple):
    """One way to read a text."""

    tokens: tuple[str, ...]
    # The tokens without bullets, list numbers and the like, which only some notations keep.
    essentials: tuple[str, ...]
    links: tuple[str, ...] = ()  # the targets that the words do not show
    code: tuple[str, ...] = ()  # the lines of its code blocks, with their indentation


def read_plain(text: str) -> Reading:
    text = unicodedata.normalize("NFC", INVISIBLE.sub("", text))
    text = _PAIRED_SIGNS.sub(lambda pair: f"{_soft(pair[1])}{pair[2]}{_soft(pair[1])}", text)
    found = _TOKEN.findall(_LAYOUT.sub(lambda layout: _soft(layout[0]), text))
    essentials = tuple(token for token in found if token[0] != _SOFT)
    return Reading(tuple(token.lstrip(_SOFT) or token for token in found), essentials)


def read_html(html: str) -> Reading:
    if _PAGE.match(html):
        html = _NOT_SHOWN.sub("", html)
    html = _BARE_AMPERSAND.sub("&amp;", _CDATA.sub(lambda data: escape(data[1]), html))
    closed = {name.lower() for name in re.findall(r"</([\w:-]+)", html)}
    tags = _TAGS & (closed | _OPEN_TAGS)

    def escaped_unless_a_tag(found: re.Match[str]) -> str:
        # `List<String>` and "the <b> tag" are words, and losing them is damage.
        name = (found[1] or "").lower()
        return found[0] if name in tags or name.startswith(_CONFLUENCE) else f"&lt;{found[0][1:]}"

    reader = _HtmlReader()
    reader.feed(_TAG_OR_BRACKET.sub(escaped_unless_a_tag, html))
    reader.close()
    code = tuple(line.rstrip() for line in "".join(reader.code).splitlines() if line.strip())
    return read_plain("".join(reader.parts))._replace(links=tuple(reader.links), code=code)


def readings_of(text: str) -> Iterator[Reading]:
    """The text as it stands, and then in each notation that it may be written in."""
    yield read_plain(text)
    html = _CHAT_LINK.sub(lambda link: f'<a href="{link[1]}">{link[2] or link[1]}</a>', text)
    html = _CHAT_NAME.sub(lambda name: f"{name[1] or '@'}{name[2] or name[3]}", html)
    try:
        if "<" in text or "&" in text:
            yield read_html(html)
        if _MAY_BE_MARKDOWN.search(text):
            yield read_html(_rendered(_CHAT_STRIKE.sub(r"<s>\1</s>", html)))
        if (converted := wiki_as_markdown(text)) != text:
            yield read_html(_rendered(converted))
        if (converted := _CHAT_FENCE.sub("\n```\n", html)) != html:
            yield read_html(_rendered(without_entities(converted)))
    except ValueError:  # an entity with thousands of digits, so this is no markup
        return


def is_too_long(value: object) -> bool:
    """Whether this is a text that may be Markdown, and that is too long to be read as that."""
    is_long = isinstance(value, str) and len(value) > MAX_MARKDOWN
    return is_long and _MAY_BE_MARKDOWN.search(str(value)) is not None


def has_blocks(text: str) -> bool:
    """Whether the text is laid out by HTML tags, so that its own white space means nothing."""
    return re.search(r"</(?:p|li|div)>|<br ?/?>", text) is not None


def without_entities(text: str) -> str:
    return re.sub(r"&#?\w{1,32};", lambda entity: unescape(entity[0]), text)


def _rendered(markdown: str) -> str:
    html: str = _markdown().render(markdown)
    # The parser drops a table's spare cells and what is nested very deeply. They still count.
    written, shown = (
        {*re.findall(r"[^\W_]+", unquote(without_entities(text)))}
        for text in (_LIST_NUMBER.sub("", markdown), html)
    )
    return html + _soft(" ".join(sorted(written - shown)))


@cache
def _markdown() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # A link's definition would vanish from the output, and its words with it.
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).disable("reference")


def _soft(signs: str) -> str:
    return "".join(f" {_SOFT}{token} " for token in re.findall(TOKEN, signs))


def _address(link: str) -> str:
    return re.sub("^(?:https?://|mailto:|tel:)", "", unquote(link.strip())).rstrip("/")


class _HtmlReader(HTMLParser):
    """Collects the text that a browser would show, and the targets of the links."""

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self.links: list[str] = []
        self.code: list[str] = []
        self._in_code = self._in_parameter = False
        self._next_numbers: list[int | None] = []  # for each open list; None if it has bullets
        self._link: tuple[str, int] | None = None  # its target, and where its label begins

    def handle_data(self, data: str) -> None:
        self.parts.append(_soft(data) if self._in_parameter else data)
        if self._in_code:
            self.code.append(data)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        if tag not in _INLINE_TAGS:
            self.parts.append("\n")
        match tag:
            case "a" if given.get("href"):
                self._link = given["href"], len(self.parts)
            case "img":
                self.parts.append(f"{given.get('alt', '')} ")
                self.links.append(unquote(given.get("src", "")))
            case "ul" | "ol" | "li":
                self._start_in_a_list(tag, given.get("start", "")[:9])
            case "blockquote":
                self.parts.append(_soft(">"))
            case "pre" | "ac:plain-text-body":
                self._in_code = True
                self.code.append("\n")
            case "emoji":
                self.parts.append(given.get("alt", ""))
            case "ac:parameter":
                self._in_parameter = True
            case _ if tag.startswith(_CONFLUENCE):
                kept = (value for name, value in given.items() if name not in _ADDED_BY_CONFLUENCE)
                self.parts.append(_soft(" ".join(kept)))

    def _start_in_a_list(self, tag: str, start: str) -> None:
        if tag == "ul":
            self._next_numbers.append(None)
        elif tag == "ol":
            self._next_numbers.append(int(start) if start.isdecimal() else 1)
        elif self._next_numbers and (number := self._next_numbers[-1]) is not None:
            self.parts.append(_soft(f"{number}."))
            self._next_numbers[-1] = number + 1
        else:
            self.parts.append("\N{BULLET}")

    def handle_endtag(self, tag: str) -> None:
        if tag not in _INLINE_TAGS:
            self.parts.append("\n")
        self._in_parameter = False
        self._in_code &= tag not in ("pre", "ac:plain-text-body")
        if tag in ("ol", "ul") and self._next_numbers:
            self._next_numbers.pop()
        if tag == "a" and self._link:
            (target, start), self._link = self._link, None
            if _address(target) != _address("".join(self.parts[start:])):
                self.links.append(unquote(target))
