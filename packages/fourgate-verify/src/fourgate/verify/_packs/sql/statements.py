"""The statements of a call, each cut into the clauses that a forecast needs."""

import re
from contextlib import suppress
from enum import Enum, auto
from typing import Literal, NamedTuple, TypeAlias

from fourgate.core import Doubt
from fourgate.verify._packs.sql.definitions import Definition, parse_definition
from fourgate.verify._packs.sql.tokens import MAX_TOKENS, Dialect, Name, Sql, scan, unclear

# `only_reads` runs on the event loop. It parses a short text, and only searches a longer one.
MAX_PARSED_AT_ONCE = 5_000
MAX_SEARCHED_AT_ONCE = 500_000
MAX_INNER_WRITES = 8

WRITING_WORDS = ("insert", "update", "delete", "merge", "into")
_READING_WORDS = ("select", "with", "values", "table", "show", "explain", "(")
_MAY_WRITE = re.compile(rf"\b(?:{'|'.join(WRITING_WORDS)})\b|;\s*\S", re.IGNORECASE)
_PRAGMAS_THAT_DESCRIBE = re.compile(r".*_(x?info|list|check)")
_ANALYZE = ("analyze verbose", "analyze true", "analyze")
_ROW_LOCKS = [
    f"for {strength} {waiting}"
    for strength in ("update", "no key update", "share", "key share")
    for waiting in ("skip locked", "nowait", "")
]
# These settings change neither which rows a statement writes nor their values.
_HARMLESS_SETTINGS = (
    *("statement_timeout", "lock_timeout", "idle_in_transaction_session_timeout", "transaction"),
    *("application_name", "client_min_messages", "work_mem", "maintenance_work_mem", "constraints"),
)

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


Write: TypeAlias = Insert | Change | Definition | Other


def only_reads(text: str, dialect: Dialect) -> bool:
    """Whether the call has no statement that writes. It is quick, however long the text is."""
    with suppress(Doubt):
        first = next(scan(text[:MAX_PARSED_AT_ONCE], dialect), None)
        if first and first.value not in (*_READING_WORDS, "pragma", ";"):
            return False
        is_searched = first and first.value in _READING_WORDS and len(text) <= MAX_SEARCHED_AT_ONCE
        if is_searched and not _MAY_WRITE.search(text):
            return True
        if len(text) <= MAX_PARSED_AT_ONCE:
            return all(map(_is_query, _split(Sql.of(text, dialect))))
    return False


def parse_script(text: str, dialect: Dialect) -> list[Write | Control]:
    """The statements in order, without those that change nothing."""
    statements: list[Write | Control] = []
    for sql in _split(Sql.of(text, dialect)):
        try:
            if not (_is_query(sql) or _is_harmless(sql.copy())):
                control = _control(sql.copy())
                statements += [control] if control else _writes(sql.copy())
        except Doubt:
            statements.append(Other(may_undo=sql.starts_with("rollback", "abort", "prepare")))
    return statements


def _split(script: Sql) -> list[Sql]:
    statements = []
    triggers = ("create trigger", "create temp trigger", "create temporary trigger")
    while script:
        statement = script.take_until(";", "begin atomic")
        has_body = script.dialect == "sqlite" and statement.starts_with(*triggers)
        if has_body or script.starts_with("begin atomic"):
            statement = statement.up_to_end_of(script.take_until("; end"))
            script.take("; end")
        script.take(";")
        statements.append(statement)
    return [statement for statement in statements if statement]


def _is_harmless(sql: Sql) -> bool:
    if sql.take("set local", "set session", "set", "reset"):
        return sql.starts_with(*_HARMLESS_SETTINGS)
    return sql.starts_with("lock")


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


def _writes(sql: Sql) -> list[Write]:
    """The writes of one statement. PostgreSQL allows more of them in its WITH clause."""
    if sql.take("explain") and not sql.take(*_ANALYZE):  # only then does it run the statement
        options = sql.take_group().items()
        if not any(option.take(*_ANALYZE) and not option for option in options):
            raise unclear()
    if not sql.starts_with("with", "insert", "replace", "update", "delete"):
        return [parse_definition(sql)]
    skips_locked_rows = sql.has_word("skip") and sql.has_word("locked")
    if sql.has_word("for"):  # a forecast reads the same rows, and must not lock them
        sql = sql.without(*_ROW_LOCKS)
    writes = _with_inner_writes(sql) if sql.starts_with("with") else [_write(sql)]
    if skips_locked_rows:
        return [
            w._replace(skips_locked_rows=True) if isinstance(w, Change) else Other() for w in writes
        ]
    return writes


def _with_inner_writes(sql: Sql) -> list[Write]:
    """The writes in a WITH clause and after it, each with the queries that it can refer to."""
    whole, opening = sql.copy(), sql.take("with recursive", "with")
    writes: list[Write] = []
    queries: list[str] = []
    unforeseen: set[str] = set()  # the names of results that only the call itself can give

    def parse(statement: Sql) -> Write:
        if statement.mentions(unforeseen):
            return Other()
        prefix = f"{opening} {', '.join(queries)}" if queries else ""
        return _write(Sql.of(f"{prefix} {statement}", sql.dialect))

    while True:
        heading = sql.take_until("as")
        sql.take("as not materialized", "as materialized", "as")
        body = sql.take_group()
        if body.starts_with("insert", "update", "delete"):
            if len(writes) >= MAX_INNER_WRITES:
                raise unclear()
            writes.append(parse(body))
            query = _rows_returned_by(body)
        else:
            query = str(body)
        if query is None or body.mentions(unforeseen):
            unforeseen.add(heading.take_word())
        else:
            queries.append(f"{heading} AS ({query})")
        if not sql.take(","):
            break
    if not writes:
        return [_write(whole)]
    return writes if _is_query(sql) else [*writes, parse(sql)]


def _rows_returned_by(write: Sql) -> str | None:
    """A query for what a DELETE of one table returns. Other writes return values not yet known."""
    sql = write.copy()
    if not sql.take("delete from") or sql.has_word("using"):
        return None
    rows = sql.take_until("returning")
    return f"SELECT {sql.take_clause('returning')} FROM {rows}"


def _write(sql: Sql) -> Write:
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
