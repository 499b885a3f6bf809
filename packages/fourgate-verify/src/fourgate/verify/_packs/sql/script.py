"""The text of a call, split into statements that read, write or control a transaction."""

import re
from contextlib import suppress
from enum import Enum, auto

from fourgate.core.readbacks import Doubt
from fourgate.verify._packs.sql.definitions import parse_definition, temporary_made_by
from fourgate.verify._packs.sql.statements import (
    WRITING_WORDS,
    Change,
    Insert,
    Other,
    Write,
    parse_write,
)
from fourgate.verify._packs.sql.tokens import Dialect, Sql, scan, unclear

# `only_reads` runs on the event loop. It parses a short text, and only searches a longer one.
MAX_PARSED_AT_ONCE = 5_000
MAX_SEARCHED_AT_ONCE = 500_000
MAX_INNER_WRITES = 8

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


class Control(Enum):
    """A statement that changes no data, but how later ones behave."""

    BEGIN = auto()
    COMMIT = auto()
    ROLLBACK = auto()
    SETTING = auto()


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
    if sql.dialect == "sqlite" and (temporary := temporary_made_by(sql.copy())):
        return [Other(temporary=temporary)]  # PostgreSQL's catalog shows those of any connection
    if not sql.starts_with("with", "insert", "replace", "update", "delete"):
        return [parse_definition(sql)]
    skips_locked_rows = sql.has_word("skip") and sql.has_word("locked")
    if sql.has_word("for"):  # a forecast reads the same rows, and must not lock them
        sql = sql.without(*_ROW_LOCKS)
    writes: list[Write] = _with_inner_writes(sql) if sql.starts_with("with") else [parse_write(sql)]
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
    single_rows: set[str] = set()  # the names of INSERTs that return exactly one row
    unforeseen: set[str] = set()  # the names of results that only the call itself can give

    def parse(statement: Sql) -> Write:
        prefix = f"{opening} {', '.join(queries)}" if queries else ""
        write = parse_write(Sql.of(f"{prefix} {statement}", sql.dialect))
        if not statement.mentions(unforeseen):
            return write
        return _using_new_row(write, single_rows) if isinstance(write, Insert) else Other()

    while True:
        heading = sql.take_until("as")
        sql.take("as not materialized", "as materialized", "as")
        name, body = heading.copy().take_word(), sql.take_group()
        if body.starts_with("insert", "update", "delete"):
            if len(writes) >= MAX_INNER_WRITES:
                raise unclear()
            writes.append(parse(body))
            query = _rows_returned_by(body)
            if _inserts_one_row(writes[-1]):
                single_rows.add(name)
        else:
            query = str(body)
        if query is None or body.mentions(unforeseen):
            unforeseen.add(name)
        else:
            queries.append(f"{heading} AS ({query})")
        if not sql.take(","):
            break
    if not writes:
        return [parse_write(whole)]
    return writes if _is_query(sql) else [*writes, parse(sql)]


def _inserts_one_row(write: Write) -> bool:
    if not isinstance(write, Insert) or write.conflicts:
        return False
    return write.source.starts_with("values (") and len(write.source.items()) == 1


def _using_new_row(insert: Insert, single_rows: set[str]) -> Write:
    """INSERT ... SELECT id, 5 FROM new_row, as VALUES in which only the constants are known."""
    rest = insert.source.copy()
    items = rest.take_clause("select", "from").items()
    is_plain = items and rest.take("from") and len(rest) == 1 and rest.mentions(single_rows)
    if insert.conflicts or not is_plain:
        return Other()
    # A forecast never evaluates random(), so it stands for any value that is not a constant.
    values = [str(item) if item.is_literal else "random()" for item in items]
    return insert._replace(source=Sql.of(f"VALUES ({', '.join(values)})", rest.dialect))


def _rows_returned_by(write: Sql) -> str | None:
    """A query for what a DELETE of one table returns. Other writes return values not yet known."""
    sql = write.copy()
    if not sql.take("delete from") or sql.has_word("using"):
        return None
    rows = sql.take_until("returning")
    return f"SELECT {sql.take_clause('returning')} FROM {rows}"
