"""CREATE, ALTER, DROP and their like, as the entries that they add to the catalog or remove."""

from collections.abc import Iterator
from typing import NamedTuple

from fourgate.verify._packs.sql.tokens import Name, Sql, unclear

_RELATIONS = ("table", "view", "materialized view", "index", "sequence")
_ON_A_TABLE = ("trigger", "policy")
_KINDS = (
    *_RELATIONS,
    *_ON_A_TABLE,
    "schema",
    "type",
    "domain",
    "function",
    "procedure",
    "extension",
    "role",
)
_CONSTRAINTS = ("constraint", "primary key", "foreign key", "unique", "check", "exclude using")


class Entry(NamedTuple):
    """One thing in the catalog that a statement adds, rewrites or removes."""

    kind: str
    name: str | None  # None where the database chooses it
    schema: str | None = None
    parent: str | None = None  # the table or type that it belongs to
    removed: bool = False
    optional: bool = False  # as with IF NOT EXISTS: nothing happens if it is already there
    wording: str = ""  # text of the statement that SQLite keeps as the definition

    @property
    def namesake(self) -> "Entry":
        """What IF NOT EXISTS looks for. Tables, views and indexes share their names."""
        is_shared = self.optional and self.kind in _RELATIONS
        return self._replace(kind="relation", parent=None) if is_shared else self


class Definition(NamedTuple):
    """A statement that changes the catalog, or the contents of whole tables."""

    target: Name
    entries: list[Entry]
    emptied: list[Name] = []  # by TRUNCATE
    filled_by: Sql | None = None  # the query of CREATE TABLE ... AS
    may_do_nothing: bool = False
    creates_table: bool = False


def parse_definition(sql: Sql) -> Definition:
    parsers = {
        "create": _create,
        "drop": _drop,
        "alter": _alter,
        "truncate": _truncate,
        "comment on": _comment,
        "analyze": _analyze,
        "refresh materialized view": _refresh,
    }
    verb = sql.take(*parsers)
    if verb is None:
        raise unclear()
    return parsers[verb](sql)


def temporary_made_by(sql: Sql) -> str | None:
    """The name of the temporary table or view that it makes, or of a temporary trigger's table."""
    if not sql.take("create"):
        return None
    is_temporary = sql.take("temp", "temporary")
    if not (kind := sql.take("table", "virtual table", "view", "trigger")):
        return None
    sql.take("if not exists")
    name = sql.take_name()
    if not is_temporary and name.schema != "temp":
        return None
    if kind == "trigger":
        sql.take_until("on")
        sql.take("on")
        name = sql.take_name()
    return name.name


def _analyze(sql: Sql) -> Definition:
    if sql.dialect != "sqlite":  # PostgreSQL may skip a table with only a warning
        raise unclear()
    return Definition(Name(None, "sqlite_stat1"), [Entry("statistics", None)])


def _refresh(sql: Sql) -> Definition:
    if sql.take("concurrently"):  # this changes rows, and not the catalog
        raise unclear()
    view = sql.take_name()
    return Definition(view, [Entry("materialized view", view.name, view.schema)])


def _kind(sql: Sql) -> str:
    kind = sql.take(*_KINDS)
    if kind is None:  # a temporary table, for one, is seen only by the server's own connection
        raise unclear()
    sql.take("concurrently")
    return kind


def _create(sql: Sql) -> Definition:
    while sql.take("or replace", "unique", "unlogged", "virtual", "recursive", "constraint"):
        pass
    kind, optional = _kind(sql), bool(sql.take("if not exists"))
    if kind == "index" and sql.take("on only", "on"):
        table = sql.take_name()
        return Definition(table, [Entry(kind, None, table.schema, table.name)])
    name = sql.take_name()
    entry = Entry(kind, name.name, name.schema, optional=optional, wording=str(sql))
    if kind == "index" or kind in _ON_A_TABLE:
        sql.take_until("on")
        sql.take("on only", "on")
        table = sql.take_name()
        return Definition(name, [entry._replace(schema=table.schema, parent=table.name)])
    if kind != "table":
        return Definition(name, [entry])
    listed = sql.take_group().items() if sql.starts_with("(") else []
    columns = [item.take_word() for item in listed if not item.starts_with(*_CONSTRAINTS, "like")]
    entries = [entry, *(Entry("column", column, name.schema, name.name) for column in columns)]
    if query := sql.take_clause("as", "with data", "with no data"):
        entries[0] = entry._replace(wording="")
    filled_by = None if sql.take("with no data") else query
    return Definition(name, entries, filled_by=filled_by, creates_table=True)


def _drop(sql: Sql) -> Definition:
    kind = _kind(sql)
    # Routines are told apart by their arguments too, and only their names are looked up.
    may_do_nothing = bool(sql.take("if exists")) and kind in ("function", "procedure")
    names = [item.take_name() for item in sql.take_until("on").items()]
    table = sql.take_name() if sql.take("on") else None
    if not names:
        raise unclear()
    entries = [Entry(kind, name.name, name.schema, removed=True) for name in names]
    if table:
        entries = [entry._replace(schema=table.schema, parent=table.name) for entry in entries]
    return Definition(names[0], entries, may_do_nothing=may_do_nothing)


def _truncate(sql: Sql) -> Definition:
    sql.take("table")
    if sql.has_word("only") or not (names := [item.take_name() for item in sql.items()]):
        raise unclear()
    return Definition(names[0], [], emptied=names)


def _comment(sql: Sql) -> Definition:
    of_column = sql.take("column", *_RELATIONS) == "column"
    path = sql.take_path()
    column = path.pop() if of_column else ""
    if not path or not sql.take("is"):
        raise unclear()
    table = Name(path[-2] if len(path) > 1 else None, path[-1])
    return Definition(
        table,
        [Entry("comment", column, *table, removed=sql.starts_with("null", "''", "E''", "e''"))],
    )


def _alter(sql: Sql) -> Definition:
    kind, may_be_absent = _kind(sql), bool(sql.take("if exists"))
    sql.take("only")
    name = sql.take_name()
    if sql.take("rename to"):
        new = Entry(kind, sql.take_word(), name.schema)
        entries = [Entry(kind, name.name, name.schema, removed=True), new]
    elif kind == "type" and sql.take("add value"):
        optional = bool(sql.take("if not exists"))
        entries = [Entry("label", _label(sql), *name, optional=optional)]
    elif kind == "type" and sql.take("rename value"):
        entries = [
            Entry("label", _label(sql), *name, removed=True),
            Entry("label", _label(sql), *name),
        ]
    elif verb := sql.take("attach partition", "detach partition"):
        part = sql.take_name()
        entries = [
            Entry(
                "partition", part.name, part.schema, name.name, removed=verb == "detach partition"
            )
        ]
    elif kind == "table":
        entries = [entry for action in sql.items() for entry in _alter_table(name, action)]
    else:
        raise unclear()
    return Definition(name, entries, may_do_nothing=may_be_absent)


def _label(sql: Sql) -> str:
    """The enum's value that comes next."""
    literal = str(sql.take_until("before", "after", "to"))
    sql.take("to")
    return literal[1:-1].replace("''", "'")


def _alter_table(table: Name, sql: Sql) -> Iterator[Entry]:
    verb = sql.take("add", "drop", "rename", "alter")
    if verb is None:
        yield _row_security(table, sql)
        return
    kind = "constraint" if sql.starts_with(*_CONSTRAINTS) else "column"
    if not sql.take(kind) and kind == "constraint":
        yield Entry(kind, None, *table)
        return
    optional = bool(sql.take("if not exists", "if exists"))
    wording = str(sql)
    entry = Entry(kind, sql.take_word(), *table)
    if verb == "add":
        yield entry._replace(optional=optional, wording=wording)
    elif verb == "alter":
        yield _alter_column(entry, sql)
    else:
        yield entry._replace(removed=True)
        if verb == "rename" and sql.take("to"):
            yield entry._replace(name=sql.take_word())


def _alter_column(column: Entry, sql: Sql) -> Entry:
    if sql.take("type", "set data type"):
        return column
    if action := sql.take("set not null", "drop not null"):
        return column._replace(kind="not null", removed=action == "drop not null", optional=True)
    if action := sql.take("set default null", "set default", "drop default"):
        return column._replace(kind="default", removed=action != "set default")
    raise unclear()


def _row_security(table: Name, sql: Sql) -> Entry:
    action = sql.take("enable", "disable")
    if not sql.take("row level security"):
        raise unclear()
    return Entry("row security", table.name, table.schema, None, action == "disable", optional=True)
