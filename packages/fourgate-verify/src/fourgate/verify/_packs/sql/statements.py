"""The statements of a call, each cut into the clauses that a forecast needs."""

import re
from contextlib import suppress
from enum import Enum, auto
from typing import Literal, NamedTuple, TypeAlias

from fourgate.core import Doubt
from fourgate.verify._packs.sql.definitions import Definition, parse_definition
from fourgate.verify._packs.sql.tokens import Dialect, Name, Sql, scan, unclear

# A longer text is not parsed on the event loop.
QUICK_LENGTH = 10_000

WRITING_WORDS = ("insert", "update", "delete", "merge", "into")
_READING_WORDS = ("select", "with", "values", "table", "show", "explain", "(")
_MAY_WRITE = re.compile(rf"\b(?:{'|'.join(WRITING_WORDS)})\b|;\s*\S", re.IGNORECASE)
_PRAGMAS_THAT_DESCRIBE = re.compile(r".*_(x?info|list|check)")

# A column and its new value, which is None where only a part of the column is set.
Assignments: TypeAlias = dict[str, Sql | None]


class Control(Enum):
    """A statement that changes no data, but how later ones behave."""

    BEGIN = auto()
    COMMIT = auto()
    ROLLBACK = auto()
    SETTING = auto()


class Target(NamedTuple):
    """The table that a statement writes."""

    name: Name
    alias: str | None = None
    only: bool = False  # without the tables that inherit from it


class Conflict(NamedTuple):
    """What an INSERT does with a row whose key is taken."""

    action: Literal["nothing", "ignore", "replace", "update"]
    columns: list[str] | None = None
    constraint: str | None = None
    assignments: Assignments = {}
    where: Sql | None = None


class Insert(NamedTuple):
    """An INSERT or a REPLACE. `source` is its VALUES or SELECT, or empty for DEFAULT VALUES."""

    prefix: Sql  # the WITH clause
    target: Target
    columns: list[str] | None
    source: Sql
    conflict: Conflict | None


class Change(NamedTuple):
    """An UPDATE or, with no assignments, a DELETE."""

    prefix: Sql
    target: Target
    assignments: Assignments
    joined: Sql  # FROM or USING
    where: Sql
    tail: Sql  # SQLite's ORDER BY and LIMIT
    ignores_errors: bool


class Other(NamedTuple):
    """A statement whose effect cannot be worked out, such as a DO block."""


Write: TypeAlias = Insert | Change | Definition | Other


def only_reads(text: str, dialect: Dialect) -> bool:
    """Whether the call has no statement that writes. It is quick, however long the text is."""
    with suppress(Doubt):
        if len(text) <= QUICK_LENGTH:
            return all(map(_is_query, _split(Sql.of(text, dialect))))
    with suppress(Doubt):  # a long text, or a broken one, is judged by its words alone
        first = next(scan(text[:QUICK_LENGTH], dialect), None)
        return bool(first and first.value in _READING_WORDS and not _MAY_WRITE.search(text))
    return False


def parse_script(text: str, dialect: Dialect) -> list[Write | Control]:
    """The statements in order, without those that only read."""
    statements: list[Write | Control] = []
    for sql in _split(Sql.of(text, dialect)):
        try:
            if not _is_query(sql):
                statements.append(_control(sql.copy()) or _write(sql))
        except Doubt:
            statements.append(Other())
    return statements


def _split(script: Sql) -> list[Sql]:
    statements = []
    while script:
        has_body = script.dialect == "sqlite" and script.starts_with("create trigger")
        statements.append(script.take_until("; end" if has_body else ";"))
        script.take("; end", ";")
    return [statement for statement in statements if statement]


def _is_query(statement: Sql) -> bool:
    sql = statement.copy()
    if sql.take("pragma"):
        return bool(_PRAGMAS_THAT_DESCRIBE.fullmatch(sql.take_name().name)) or not sql
    if sql.starts_with("explain") and not sql.has_word("analyze", "analyse"):
        return True
    words = ["", *(token.value for token in sql.walk() if token.kind == "word")]
    return (
        sql.starts_with(*_READING_WORDS)
        and not any(
            word in WRITING_WORDS and words[at] not in ("for", "key")  # as in FOR UPDATE
            for at, word in enumerate(words[1:])
        )
    )


def _control(sql: Sql) -> Control | None:
    if sql.has_word("prepared", "chain"):
        return None
    if sql.take("begin", "start transaction", "savepoint"):
        return Control.BEGIN
    if sql.take("commit", "end"):
        return Control.COMMIT
    if sql.take("rollback", "abort") and not sql.has_word("to"):
        return Control.ROLLBACK
    return Control.SETTING if sql.take("set", "reset") else None


def _write(sql: Sql) -> Write:
    if not sql.starts_with("with", "insert", "replace", "update", "delete"):
        return parse_definition(sql)
    prefix = sql.take_until("insert", "replace into", "update", "delete")
    verb = sql.take("insert", "replace", "update", "delete from")
    if verb is None:
        raise unclear()
    on_error = sql.take_word() if sql.take("or") else verb
    if verb in ("insert", "replace"):
        return _insert(prefix, sql, on_error)
    target = _target(sql)
    ends = ("returning", "order by", "limit")
    assignments = _assignments(sql.take_clause("set", "from", "where", *ends))
    joined = sql.take_clause("from" if verb == "update" else "using", "where", *ends)
    where = sql.take_clause("where", *ends)
    sql.take_clause("returning", *ends)
    if (verb == "update") != bool(assignments) or (sql and not sql.starts_with(*ends)):
        raise unclear()
    return Change(prefix, target, assignments, joined, where, sql, on_error == "ignore")


def _target(sql: Sql) -> Target:
    only = sql.dialect == "postgres" and bool(sql.take("only"))
    name = sql.take_name()
    follows = ("set", "using", "where", "returning", "order", "limit", "indexed", "not")
    alias = sql.take_word() if sql.take("as") or (sql and not sql.starts_with(*follows)) else None
    if sql.take("indexed by", "not indexed") == "indexed by":
        sql.take_word()
    return Target(name, alias, only)


def _insert(prefix: Sql, sql: Sql, on_error: str) -> Insert:
    if not sql.take("into"):
        raise unclear()
    name = sql.take_name()
    target = Target(name, sql.take_word() if sql.take("as") else None)
    has_columns = sql.starts_with("(") and not sql.copy().take_group().starts_with("select", "with")
    columns = sql.take_group().names() if has_columns else None
    sql.take("overriding system value")
    if sql.take("default values"):
        columns = []
    source = sql.take_until("on conflict", "returning")
    conflict = _conflict(sql) if sql.take("on conflict") else None
    if on_error in ("ignore", "replace"):
        if conflict:
            raise unclear()
        conflict = Conflict("ignore" if on_error == "ignore" else "replace")
    if sql and not sql.starts_with("returning"):
        raise unclear()
    return Insert(prefix, target, columns, source, conflict)


def _conflict(sql: Sql) -> Conflict:
    constraint = sql.take_word() if sql.take("on constraint") else None
    columns = None
    if sql.starts_with("("):
        # An expression keeps its text, which is the name of no column.
        columns = [i.take_word() if len(i) == 1 else str(i) for i in sql.take_group().items()]
        sql.take_clause("where", "do")
    if sql.take("do nothing"):
        return Conflict("nothing", columns, constraint)
    ends = ("on conflict", "returning")
    assignments = _assignments(sql.take_clause("do update set", "where", *ends))
    return Conflict("update", columns, constraint, assignments, sql.take_clause("where", *ends))


def _assignments(sql: Sql) -> Assignments:
    assignments: Assignments = {}
    for item in sql.items():
        left = item.take_until("=")
        item.take("= =", "=")
        if left.starts_with("("):
            names = left.take_group().names()
            assignments.update(zip(names, _row(item, len(names)), strict=True))
        else:
            name = left.take_word()
            assignments[name] = None if left else item
    return assignments


def _row(sql: Sql, width: int) -> list[Sql]:
    """One expression for each column of the right side of SET (a, b) = ..."""
    sql.take("row")
    inner = sql.take_group()
    if inner.starts_with("select", "with"):
        names = [f"c{number}" for number in range(width)]
        query = f"WITH fourgate_row({', '.join(names)}) AS ({inner})"
        return [Sql.of(f"({query} SELECT {name} FROM fourgate_row)", sql.dialect) for name in names]
    if sql or len(values := inner.items()) != width:
        raise unclear()
    return values
