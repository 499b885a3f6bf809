"""What a forecast needs from a database. SQLite and PostgreSQL each provide it in their own way."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import IntEnum
from typing import Any, ClassVar, NamedTuple

from fourgate.core import Reason
from fourgate.core.readbacks import LastingDoubt
from fourgate.verify._databases.base import Reader, Row
from fourgate.verify._packs.sql.definitions import Entry
from fourgate.verify._packs.sql.statements import WRITING_WORDS
from fourgate.verify._packs.sql.tokens import Dialect, Name, Sql, Token

MAX_ROWS = 100_000
SAMPLE_ROWS = 1_000
MAX_BOUND_VALUES = 30_000  # in one query

# PostgreSQL reads these texts as times.
CLOCK_LITERALS = {"'now'", "'now()'", "'today'", "'tomorrow'", "'yesterday'"}


class Purity(IntEnum):
    """How far an expression can be trusted when it is evaluated ahead of the call."""

    PURE = 0
    CLOCK = 1  # harmless to evaluate, but its value moves with the time
    UNKNOWN = 2  # never evaluated: it is random, differs by connection or may have an effect


class Column(NamedTuple):
    """A column that a statement can write."""

    name: str
    type: str
    default: str = "NULL"
    required: bool = False
    indexed: bool = False
    zoned: bool = False  # the same literal means another value in another time zone
    generated: bool = False
    opaque: bool = False  # a cast to its type may run a function that is not known to be pure
    rewritten: bool = False  # a trigger assigns it, so it may not keep the value that was sent


class Key(NamedTuple):
    """Columns whose values are unique together, each with its collation in SQLite."""

    name: str
    columns: tuple[Column, ...]
    collations: tuple[str, ...] = ()


class ComputedKey(NamedTuple):
    """A unique index on expressions, or on only those rows that meet a condition."""

    name: str
    parts: tuple[str, ...]
    condition: str | None


class Link(NamedTuple):
    """A column of a foreign key, through which a write to the parent may change its table."""

    parent: Name
    column: str
    on_delete: str  # as in SQL: CASCADE, SET NULL, SET DEFAULT, RESTRICT or NO ACTION
    on_update: str


class Table(NamedTuple):
    """A table or a view, with all that decides what a write to it does."""

    sql: str  # its full name, quoted
    columns: dict[str, Column]  # by every name that a statement can use
    listed: tuple[Column, ...]  # those that an INSERT with no list of columns fills
    keys: tuple[Key, ...]  # the cheapest to look up comes first
    computed_keys: tuple[ComputedKey, ...]
    has_hidden_keys: bool  # of any other kind, so conflicts cannot be foreseen
    is_stored: bool  # not a view or a virtual table
    has_triggers: bool  # or rules, or tables that inherit from it
    may_be_another: bool = False  # the server may mean a table of this name in another schema
    definition: str = ""  # SQLite's CREATE TABLE
    settles_conflicts: bool = False  # SQLite's definition has ON CONFLICT IGNORE or REPLACE
    rowid: Column | None = None  # the column that SQLite fills when it is given NULL
    version: Column | None = None  # changes whenever PostgreSQL rewrites the row

    @property
    def may_divert(self) -> bool:
        """Whether a write to it may rightly end up elsewhere, or in another form."""
        return self.has_triggers or self.may_be_another or not self.is_stored


class TooManyRows(LastingDoubt):
    """A statement writes more rows than can be compared one by one."""

    def __init__(self, count: int) -> None:
        super().__init__(Reason.READBACK_TOO_LARGE)
        self.count = count


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class Database(ABC):
    """One read of a database, before a call or after it."""

    dialect: ClassVar[Dialect]

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        # The tables that the call's earlier statements change. A read now does not show that yet.
        self.written_earlier: set[str] = set()

    def rows(self, sql: str, bound: Sequence[Any] = ()) -> list[Row]:
        return self._reader.query(sql, bound, MAX_ROWS).rows

    def sample(self, query: str) -> list[Row]:
        return self.rows(f"SELECT * FROM ({query}) AS found LIMIT {SAMPLE_ROWS}")

    def count(self, rows: str) -> int:
        """How many rows there are in a table, or in a query in parentheses."""
        return int(self.rows(f"SELECT count(*) FROM {rows} AS counted")[0][0])

    def all_rows(self, query: str) -> list[Row]:
        """As `rows`, but raises TooManyRows without fetching them."""
        if len(sample := self.sample(query)) < SAMPLE_ROWS:
            return sample
        if (count := self.count(f"({query})")) > MAX_ROWS:
            raise TooManyRows(count)
        return self.rows(query)

    def purity(self, sql: Sql) -> Purity:
        if sql.is_literal:
            return Purity.PURE
        if sql.has_word(*WRITING_WORDS):
            return Purity.UNKNOWN
        return self._purity_of([*sql.walk()])

    def returns_a_set(self, expression: Sql) -> bool:
        """Whether it may give any number of rows in a select list."""
        return False

    @abstractmethod
    def _purity_of(self, tokens: list[Token]) -> Purity: ...

    @abstractmethod
    def last_commit(self) -> object:
        """A value that stays the same only as long as nothing at all is written."""

    @abstractmethod
    def let_next_commit_show(self) -> None:
        """Wait, if need be, until another commit is sure to change `last_commit`."""

    @abstractmethod
    def links(self, name: Name) -> list[Link]:
        """The table's foreign keys."""

    @abstractmethod
    def table(self, name: Name) -> Table | None: ...

    @abstractmethod
    def entries(self, like: Entry, *, on_path: bool = False) -> list[tuple[object, str]]:
        """The identity and the version of each such entry.

        If `like` names no schema, all are searched or, with `on_path`, those on the search path.
        """

    @abstractmethod
    def places_of_new_rows(self, table: Table) -> list[str]:
        """Conditions that hold for no row yet. The last will hold for every row that is inserted.

        The earlier ones are cheaper to search, and usually hold for them too.
        """

    @abstractmethod
    def as_stored(self, expression: str, column: Column) -> str:
        """An expression for a SELECT, whose value `converted` turns into what the column holds."""

    @abstractmethod
    def converted(self, rows: list[Row], columns: Sequence[Column]) -> list[Row]:
        """The values from `as_stored`, as they would be read back from these columns."""

    @abstractmethod
    def bind(self, value: object, column: Column, bound: list[Any]) -> str:
        """Add a value that was read from the column to `bound`, and give its placeholder."""

    @abstractmethod
    def is_one_of(self, column: Column, values: Sequence[object], bound: list[Any]) -> str:
        """A condition that the column has one of these values, none of which is NULL."""
