"""Statements that write rows, each cut into the clauses that a forecast needs."""

from typing import Literal, NamedTuple, TypeAlias

from fourgate.verify._packs.sql.definitions import Definition
from fourgate.verify._packs.sql.tokens import MAX_TOKENS, Name, Sql, unclear

WRITING_WORDS = ("insert", "update", "delete", "merge", "into")
# A column and its new value, which is None where only a part of the column is set.
Assignments: TypeAlias = dict[str, Sql | None]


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
    conflicts: list[Conflict]  # only SQLite allows more than one
    on_error: str | None  # SQLite's OR IGNORE, OR REPLACE and so on
    on_conflict: Sql  # the ON CONFLICT clauses, as written


class Change(NamedTuple):
    """An UPDATE or, with no assignments, a DELETE."""

    prefix: Sql
    target: Target
    assignments: Assignments
    joined: Sql  # FROM or USING
    where: Sql
    tail: Sql  # SQLite's ORDER BY and LIMIT
    on_error: str | None  # SQLite's OR IGNORE, OR REPLACE and so on
    skips_locked_rows: bool = False


class Other(NamedTuple):
    """A statement whose effect cannot be worked out, such as a DO block."""

    may_undo: bool = False  # it may roll back the statements before it
    temporary: str | None = None  # the name of a temporary table that it makes


Write: TypeAlias = Insert | Change | Definition | Other


def parse_write(sql: Sql) -> Insert | Change:
    """An INSERT, REPLACE, UPDATE or DELETE, whose WITH clause only reads."""
    prefix = sql.take_until("insert", "replace into", "update", "delete")
    verb = sql.take("insert", "replace", "update", "delete from")
    if verb is None:
        raise unclear()
    on_error = sql.take_word() if sql.take("or") else None
    if verb in ("insert", "replace"):
        return _insert(prefix, sql, "replace" if verb == "replace" else on_error)
    target = _target(sql)
    ends = ("returning", "order by", "limit")
    assignments = _assignments(sql.take_clause("set", "from", "where", *ends))
    joined = sql.take_clause("from" if verb == "update" else "using", "where", *ends)
    where = sql.take_clause("where", *ends)
    sql.take_clause("returning", *ends)
    if (verb == "update") != bool(assignments) or (sql and not sql.starts_with(*ends)):
        raise unclear()
    return Change(prefix, target, assignments, joined, where, sql, on_error)


def _target(sql: Sql) -> Target:
    only = sql.dialect == "postgres" and bool(sql.take("only"))
    name = sql.take_name()
    follows = ("set", "using", "where", "returning", "order", "limit", "indexed", "not")
    alias = sql.take_word() if sql.take("as") or (sql and not sql.starts_with(*follows)) else None
    if sql.take("indexed by", "not indexed") == "indexed by":
        sql.take_word()
    return Target(name, alias, only)


def _insert(prefix: Sql, sql: Sql, on_error: str | None) -> Insert:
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
    if not prefix and source.starts_with("with"):
        prefix = source.take_until("select", "values")
    clauses = sql.take_until("returning")
    rest, conflicts = clauses.copy(), []
    while rest.take("on conflict"):
        conflicts.append(_conflict(rest))
    if on_error in ("ignore", "replace"):
        conflicts.append(Conflict("ignore" if on_error == "ignore" else "replace"))
    if rest:
        raise unclear()
    return Insert(prefix, target, columns, source, conflicts, on_error, clauses)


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
        if width * len(str(inner)) > MAX_TOKENS:  # the query is repeated for each column
            raise unclear()
        names = [f"c{number}" for number in range(width)]
        query = f"WITH fourgate_row({', '.join(names)}) AS ({inner})"
        return [Sql.of(f"({query} SELECT {name} FROM fourgate_row)", sql.dialect) for name in names]
    if sql or len(values := inner.items()) != width:
        raise unclear()
    return values
