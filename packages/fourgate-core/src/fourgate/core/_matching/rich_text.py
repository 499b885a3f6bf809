"""A rich-text document as HTML, so that one reader serves both.

This covers the trees of Atlassian, ProseMirror, Notion, Slack, Contentful, Lexical, Slate, Quill
and Draft.js, which differ in little but the names of their keys.
"""

import re
from html import escape

from fourgate.core._files.json_files import Json, JsonObject
from fourgate.core._matching.paths import look_up, values_at

_KIND_KEYS = ("type", "nodeType", "_type")
_TEXT_PATHS = ("plain_text", "text", "text.content", "value", "insert", "attrs.text")
_CHILD_KEYS = ("content", "children", "elements", "rich_text", "blocks", "ops", "root", "text")
_LINK_PATHS = ("href", "url", "text.link.url", "attrs.url", "data.uri", "attributes.link")
_STRIKE_PATHS = ("annotations.strikethrough", "style.strike", "attributes.strike", "strikethrough")
_INLINE_KINDS = ("", "text", "span", "link", "hyperlink", "mention", "emoji", "inlinecard")
_TAGS = {
    "orderedlist": "ol",
    "bulletlist": "ul",
    "listitem": "li",
    "bulletedlistitem": "li",
    "numberedlistitem": "li",
    "codeblock": "pre",
    "richtextpreformatted": "pre",
    "blockquote": "blockquote",
    "quote": "blockquote",
}


def as_html(document: Json) -> str | None:
    """None if this is not a rich-text document."""
    nodes = document if isinstance(document, list) else [document]
    return _html(nodes) if nodes and all(map(_is_node, nodes)) else None


def _is_node(value: Json) -> bool:
    if not isinstance(value, dict):
        return False
    if value.keys() & {"ops", "blocks", "root", "plain_text", "rich_text", "insert"}:
        return True
    has_content = _first_text(value, _TEXT_PATHS) is not None or bool(_children(value))
    return has_content and (bool(_first_text(value, _KIND_KEYS)) or value.keys() <= {*_CHILD_KEYS})


def _html(node: Json) -> str:
    if isinstance(node, list):
        return "".join(map(_html, node))
    if not isinstance(node, dict):
        return ""
    kind = re.sub("[-_]", "", _first_text(node, _KIND_KEYS) or "").lower()
    text, link = _first_text(node, _TEXT_PATHS), _link(node)
    inner = _html(_children(node)) if text is None else escape(text)
    if link:
        inner = f'<a href="{escape(link)}">{inner or escape(link)}</a>'
    if _is_struck_out(node):
        inner = f"<s>{inner}</s>"
    if kind == "mention":
        inner = f"<at>{inner}</at>"
    if kind in _INLINE_KINDS and (text is not None or link):
        return inner
    tag = _TAGS.get(kind, "div")
    return f"<{tag}>{inner}</{tag}>"


def _children(node: JsonObject) -> list[Json]:
    # Notion keeps a block's content under the name of its type.
    keys = dict.fromkeys([_first_text(node, _KIND_KEYS) or "", *_CHILD_KEYS])
    return [node[key] for key in keys if isinstance(node.get(key), dict | list)]


def _is_struck_out(node: JsonObject) -> bool:
    is_flagged = any(look_up(node, path) is True for path in _STRIKE_PATHS)
    return is_flagged or "strike" in values_at(node, "marks.*.type")


def _link(node: JsonObject) -> str | None:
    marked = (href for href in values_at(node, "marks.*.attrs.href") if isinstance(href, str))
    return _first_text(node, _LINK_PATHS) or next(filter(None, marked), None)


def _first_text(node: Json, paths: tuple[str, ...]) -> str | None:
    return next((text for path in paths if isinstance(text := look_up(node, path), str)), None)
