"""What a client is shown of a changed tool while its new sentences await a person.

A sentence is any string, value or key, that has whitespace or is longer than 64 characters.
In a script that puts no spaces between words, eight letters in a row count as one too.
"""

import re
from typing import NamedTuple
from urllib.parse import unquote

from fourgate.core._files.json_files import Json, JsonObject
from fourgate.core.drift._dates import undated
from fourgate.core.drift._json_values import path_of, strings

LONGEST_WORD = 64

# Thai and Lao, Myanmar, Khmer, kana, and Chinese characters.
_WORDS = r"\s|[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3001-\u30ff\u3400-\u9fff]{8}"
_SCHEMAS = ("inputSchema", "outputSchema")
_PROSE = ("description", "title")
# The keywords that can be left out with no effect on what a schema accepts.
_NOTES = {*_PROSE, "default", "examples", "$comment"}
_SUBSCHEMAS = {
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains", "contentSchema"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else"),
}
_SUBSCHEMAS_BY_NAME = {
    *("properties", "patternProperties", "dependentSchemas", "dependencies"),
    *("$defs", "definitions"),
}


class Sentence(NamedTuple):
    """A new sentence, and the first place where it stands in a definition."""

    path: str
    text: str


def is_sentence(text: str) -> bool:
    # A reference spells the spaces in a name as %20.
    spelled_out = unquote(text) if text.startswith("#") else text
    return len(text) > LONGEST_WORD or re.search(_WORDS, spelled_out) is not None


def new_sentences(trusted: Json, offered: Json) -> list[Sentence]:
    """The sentences of `offered` that `trusted` does not have, dates and spacing aside."""
    old = {text for text in strings(trusted, []) if is_sentence(text)}
    steps: list[str | int] = []
    found: dict[str, Sentence] = {}
    for text in strings(offered, steps):
        if text not in old and text not in found and is_sentence(text):
            found[text] = Sentence(path_of(steps), text)
    known = {undated(text) for text in old} if found else set()
    return [sentence for text, sentence in found.items() if undated(text) not in known]


def withhold(trusted: JsonObject, offered: JsonObject, sentences: list[Sentence]) -> JsonObject:
    """`offered`, with each of its new `sentences` left out or replaced from `trusted`.

    Leaving them out never makes the input schema reject arguments that `trusted` accepts, nor the
    output schema reject a result that `offered` accepts.
    """
    # Most starts see no change, and need not import the schema differ.
    from fourgate.core.drift._schema.diff import accepts_all_of, can_replace

    texts = {sentence.text for sentence in sentences}
    others = {key: value for key, value in offered.items() if key not in _SCHEMAS}
    shown: JsonObject = _Editor(texts).plain(others, trusted)
    if "inputSchema" in offered:
        editor, pinned = _Editor(texts, may_narrow=True), trusted.get("inputSchema")
        schema = editor.schema(offered["inputSchema"], pinned)
        # To the differ a new parameter is benign, even one that the editing left with no valid
        # value. So the editing itself must narrow nothing but the lists of allowed values.
        sound = editor.only_notes or (
            can_replace(pinned or {}, schema)
            and accepts_all_of(
                _Editor(texts).schema(offered["inputSchema"], pinned), offered["inputSchema"]
            )
        )
        shown["inputSchema"] = schema if sound else pinned or {"type": "object"}
    if "outputSchema" in offered:
        editor = _Editor(texts)
        schema = editor.schema(offered["outputSchema"], trusted.get("outputSchema"))
        if editor.only_notes or accepts_all_of(schema, offered["outputSchema"]):
            shown["outputSchema"] = schema
    return shown


def with_wording_of(pinned: Json, offered: Json) -> Json:
    """`offered`, with the descriptions and titles that `pinned` has at the same places."""
    if isinstance(pinned, list) and isinstance(offered, list) and len(pinned) == len(offered):
        return list(map(with_wording_of, pinned, offered))
    if not isinstance(pinned, dict) or not isinstance(offered, dict):
        return offered
    result = {
        key: value if key in ("const", "enum") else with_wording_of(pinned.get(key), value)
        for key, value in offered.items()
    }
    for key in _PROSE:
        # A parameter may be called "description" too, but its value is a schema.
        if all(isinstance(each.get(key), str | None) for each in (pinned, offered)):
            result.pop(key, None)
            result |= {key: pinned[key]} if key in pinned else {}
    return result


class _Editor:
    """Copies a part of a definition without certain texts. `pinned` is the same part of the pin."""

    def __init__(self, texts: set[str], *, may_narrow: bool = False) -> None:
        self._texts, self._may_narrow = texts, may_narrow
        # Whether nothing was left out that could bear on what a schema accepts.
        self.only_notes = True

    def plain(self, members: JsonObject, pinned: Json) -> JsonObject:
        """For an object that is not a schema, such as `annotations` or `_meta`."""
        kept = {}
        for key, value in members.items():
            if key in self._texts:
                continue
            if self._is_clean(value):
                kept[key] = value
            elif isinstance(value, dict):
                kept[key] = self.plain(value, _at(pinned, key))
            elif _at(pinned, key) is not None:
                kept[key] = pinned[key]
        return kept

    def schema(self, schema: Json, pinned: Json) -> Json:
        """For a schema, or a list of them."""
        if isinstance(schema, list):
            # In `dependencies` a list may hold names, and no schema can stand in for a name.
            places = [
                n for n, s in enumerate(schema) if not isinstance(s, str) or self._is_clean(s)
            ]
            self.only_notes &= len(places) == len(schema)
            return [self.schema(schema[place], _at(pinned, place)) for place in places]
        if not isinstance(schema, dict):
            self.only_notes &= self._is_clean(schema)
            return schema if self._is_clean(schema) else {}
        kept = {}
        for keyword, value in schema.items():
            if keyword not in self._texts and self._is_clean(value):
                kept[keyword] = value
            elif (edited := self._keyword(keyword, value, _at(pinned, keyword))) is not None:
                kept[keyword] = edited
        return kept

    def _keyword(self, keyword: str, value: Json, pinned: Json) -> Json:
        """What stands in for a keyword's value. None leaves the keyword out."""
        if keyword in _NOTES:
            # The pinned default would no longer be true.
            return None if keyword == "default" else pinned
        if keyword in _SUBSCHEMAS:
            return self.schema(value, pinned)
        if keyword in _SUBSCHEMAS_BY_NAME and isinstance(value, dict):
            names = [name for name in value if name not in self._texts]
            self.only_notes &= len(names) == len(value)
            return {name: self.schema(value[name], _at(pinned, name)) for name in names}
        self.only_notes = False
        is_longer_list = keyword == "enum" and self._may_narrow and pinned
        if isinstance(value, list) and (keyword == "required" or is_longer_list):
            return [item for item in value if self._is_clean(item)] or None
        return None

    def _is_clean(self, value: Json) -> bool:
        return self._texts.isdisjoint(strings(value, []))


def _at(value: Json, step: str | int) -> Json:
    if isinstance(value, list):
        return value[step] if isinstance(step, int) and step < len(value) else None
    return value.get(step) if isinstance(value, dict) else None
