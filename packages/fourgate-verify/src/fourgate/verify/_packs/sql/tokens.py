"""SQL text as a tree of tokens, which can be cut at keywords and still gives back the exact text.

A forecast is only right if the database evaluates the very expressions that the agent wrote. A
parser that prints its syntax tree again does not promise that: sqlglot, for one, turns SQLite's
CAST(x AS NUMERIC) into CAST(x AS REAL). So expressions are never parsed here, only cut out.
"""

import re
import string
from collections.abc import Collection, Iterator, Sequence
from typing import Literal, NamedTuple, TypeAlias

from fourgate.core import Reason
from fourgate.core.readbacks import LastingDoubt

Dialect: TypeAlias = Literal["sqlite", "postgres"]

MAX_TOKENS = 300_000
MAX_DEPTH = 200
MAX_NAME_BYTES = 63  # PostgreSQL cuts a longer name short

_LETTER = r"A-Za-z_\x80-\U0010ffff"
_STRING, _QUOTED = r"'(?:[^']++|'')*+'", r'"(?:[^"]++|"")*+"'
_ESCAPED = r"'(?:[^'\\]++|''|\\.)*+'"
# PostgreSQL joins two strings that have a line break between them, and E'' then applies to both.
_CONTINUED = r"(?:[ \t\f\v]|--[^\n\r]*+)*+[\n\r](?:[ \t\n\r\f\v]|--[^\n\r]*+)*+"
_DOLLAR_TAG = rf"\$(?:[{_LETTER}][{_LETTER}0-9]*+)?\$"
_COMMON = rf"""
    | (?P<comment>/\*) | (?P<number>\.?[0-9][0-9_.]*+(?:[eE][+-]?[0-9]++|[xX][0-9a-fA-F]++)?)
    | (?P<word>[{_LETTER}][{_LETTER}0-9$]*+) | (?P<open>[(\[]) | (?P<close>[)\]]) | (?P<sign>.)
"""
# "refused" is a quote that is never closed, or a name with escapes, which could spell any function.
_TOKEN = {
    "sqlite": rf"""
        (?P<blank>[ \t\r\n\f\v\ufeff]++ | --[^\n]*+) | (?P<string>[xX]?{_STRING})
        | (?P<quoted>{_QUOTED} | `(?:[^`]++|``)*+` | \[[^\]]*+\]) | (?P<refused>['"`\[]) {_COMMON}
    """,
    "postgres": rf"""
        (?P<blank>[ \t\r\n\f\v]++ | --[^\n\r]*+) | (?P<quoted>{_QUOTED})
        | (?P<string>{_STRING} | [eE]{_ESCAPED}(?:{_CONTINUED}{_ESCAPED})*+
            | (?P<tag>{_DOLLAR_TAG}).*?(?P=tag))
        | (?P<refused>[eE]?' | " | [uU]&" | {_DOLLAR_TAG}) {_COMMON}
    """,
}
_COMMENT_EDGE = {"sqlite": r"\*/", "postgres": r"/\*|\*/"}  # only PostgreSQL nests comments
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def unclear() -> LastingDoubt:
    return LastingDoubt(Reason.EFFECT_UNCLEAR)


def folded(name: str) -> str:
    """A name in lower case, as both databases do it: for ASCII letters only."""
    return name.translate(_LOWER)


class Token(NamedTuple):
    """A word, name, literal or sign; or, as kind "group", brackets with the tokens inside."""

    kind: str
    value: str  # a word is folded, and a quoted name has lost its quotes
    start: int
    end: int
    inner: Sequence["Token"] = ()


class Name(NamedTuple):
    """The name of a table or another object, with its schema if the statement gives one."""

    schema: str | None
    name: str


def scan(text: str, dialect: Dialect) -> Iterator[Token]:
    """The tokens in order, without comments, and with each bracket as a token of its own."""
    pattern, position = re.compile(_TOKEN[dialect], re.VERBOSE | re.DOTALL), 0
    while match := pattern.match(text, position):
        kind, value, position = match.lastgroup or "", match[0], match.end()
        if kind == "comment":
            position = _end_of_comment(text, position, dialect)
        elif kind == "refused":
            raise unclear()
        elif kind != "blank":
            if kind == "quoted":
                value = value[1:-1].replace(value[-1] * 2, value[-1])
            if kind == "word" or (kind == "quoted" and dialect == "sqlite"):
                value = folded(value)
            if kind in ("word", "quoted") and dialect == "postgres":
                value = value.encode(errors="replace")[:MAX_NAME_BYTES].decode(errors="ignore")
            yield Token(kind, value, match.start(), position)


def _end_of_comment(text: str, start: int, dialect: Dialect) -> int:
    depth = 1
    for edge in re.compile(_COMMENT_EDGE[dialect]).finditer(text, start):
        depth += 1 if edge[0] == "/*" else -1
        if not depth:
            return edge.end()
    return len(text)


class Sql:
    """A run of tokens. The methods that take something remove it from the front."""

    __slots__ = ("_at", "_source", "_tokens", "dialect")

    def __init__(self, source: str, dialect: Dialect, tokens: Sequence[Token]) -> None:
        self._source, self.dialect, self._tokens, self._at = source, dialect, tokens, 0

    @classmethod
    def of(cls, text: str, dialect: Dialect) -> "Sql":
        levels: list[list[Token]] = [[]]
        for count, token in enumerate(scan(text, dialect)):
            if count > MAX_TOKENS or len(levels) > MAX_DEPTH:
                raise LastingDoubt(Reason.READBACK_TOO_LARGE)
            if token.kind == "open":
                levels.append([token])
            elif token.kind != "close":
                levels[-1].append(token)
            elif len(levels) > 1:
                opening, *inner = levels.pop()
                levels[-1].append(Token("group", opening.value, opening.start, token.end, inner))
            else:
                raise unclear()
        if len(levels) > 1:
            raise unclear()
        return cls(text, dialect, levels[0])

    def __len__(self) -> int:
        return len(self._tokens) - self._at

    def __str__(self) -> str:
        """The text as it was written."""
        return self._source[self._tokens[self._at].start : self._tokens[-1].end] if self else ""

    @property
    def tokens(self) -> Sequence[Token]:
        return self._tokens[self._at :]

    @property
    def is_literal(self) -> bool:
        return len(self) == 1 and self._tokens[-1].kind in ("string", "number")

    def copy(self) -> "Sql":
        return self._part(self.tokens)

    def up_to_end_of(self, following: "Sql") -> "Sql":
        """This run of tokens, joined with the one that comes right after it."""
        return self._part([*self.tokens, *following.tokens])

    def walk(self) -> Iterator[Token]:
        """Every token at any depth, in the order written. A group comes before what is in it."""
        stack = [*reversed(self.tokens)]
        while stack:
            token = stack.pop()
            stack.extend(reversed(token.inner))
            yield token

    def without(self, *phrases: str) -> "Sql":
        """The same SQL, with these phrases left out at any depth."""
        flat = self._part([*self.walk()])
        kept, start = [], self._tokens[self._at].start
        while flat.take_until(*phrases) or flat:
            if flat:
                kept.append(self._source[start : flat._tokens[flat._at].start])
                flat.take(*phrases)
                start = flat._tokens[flat._at - 1].end
        return Sql.of(" ".join([*kept, self._source[start : self._tokens[-1].end]]), self.dialect)

    def mentions(self, names: Collection[str]) -> bool:
        """Whether one of the names is there, at any depth, with or without quotes."""
        return any(token.value in names for token in self.walk())

    def has_word(self, *words: str) -> bool:
        """Whether one of the words is there, at any depth."""
        return any(token.kind == "word" and token.value in words for token in self.walk())

    def starts_with(self, *phrases: str) -> bool:
        return any(self._is_at(self._at, phrase.split()) for phrase in phrases)

    def take(self, *phrases: str) -> str | None:
        """The first of the phrases that comes next. A phrase is keywords or signs, or "("."""
        for phrase in phrases:
            if self._is_at(self._at, words := phrase.split()):
                self._at += len(words)
                return phrase
        return None

    def take_until(self, *phrases: str) -> "Sql":
        """All that comes before the first of the phrases outside brackets, or else the rest."""
        start, stops = self._at, [phrase.split() for phrase in phrases]
        first_words = {words[0] for words in stops}
        while self and not (self._tokens[self._at].value in first_words and self._stops(stops)):
            self._at += 1
        return self._part(self._tokens[start : self._at])

    def take_clause(self, opening: str, *until: str) -> "Sql":
        """What follows `opening`, up to one of `until`. It is empty if `opening` is not next."""
        return self.take_until(*until) if self.take(opening) else self._part(())

    def take_group(self) -> "Sql":
        """What is inside the parentheses that come next."""
        if not self.take("("):
            raise unclear()
        return self._part(self._tokens[self._at - 1].inner)

    def take_word(self) -> str:
        """One identifier. SQLite also accepts a string as one."""
        token = self._tokens[self._at] if self else None
        self._at += bool(token)
        if token and token.kind in ("word", "quoted"):
            return token.value
        if token and token.kind == "string" and self.dialect == "sqlite":
            return folded(token.value[1:-1].replace("''", "'"))
        raise unclear()

    def take_path(self) -> list[str]:
        """Identifiers with dots between them."""
        path = [self.take_word()]
        while self.take("."):
            path.append(self.take_word())
        return path

    def take_name(self) -> Name:
        *before, name = self.take_path()
        return Name(before[-1] if before else None, name)

    def items(self) -> list["Sql"]:
        """The parts between commas."""
        rest, parts = self.copy(), []
        while rest:
            parts.append(rest.take_until(","))
            rest.take(",")
        return parts

    def names(self) -> list[str]:
        """The identifiers in a list that has nothing else."""
        items = self.items()
        if any(len(item) != 1 for item in items):
            raise unclear()
        return [item.take_word() for item in items]

    def _part(self, tokens: Sequence[Token]) -> "Sql":
        return Sql(self._source, self.dialect, tokens)

    def _stops(self, stops: list[list[str]]) -> bool:
        before = [token.value for token in self._tokens[max(0, self._at - 2) : self._at]]
        # Neither the column in t.from nor the FROM of IS DISTINCT FROM begins a clause.
        if before[-1:] == ["."] or before in (["is", "distinct"], ["not", "distinct"]):
            return False
        return any(self._is_at(self._at, words) for words in stops)

    def _is_at(self, position: int, words: list[str]) -> bool:
        found = self._tokens[position : position + len(words)]
        return [token.value for token in found if token.kind != "quoted"] == words
