"""Whether an earlier statement has done the work of an UPDATE or DELETE that matches no row.

An agent that deletes a parent and then its children has made no mistake, even if a foreign key or a
trigger has already deleted them.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from fourgate.verify._packs.sql.database import Database, Link
from fourgate.verify._packs.sql.definitions import Definition
from fourgate.verify._packs.sql.statements import Change, Write
from fourgate.verify._packs.sql.tokens import Name

_RESETTING = ("SET NULL", "SET DEFAULT")


@dataclass(frozen=True)
class EarlierChanges:
    """The tables that the server has been asked to delete from, and to update."""

    deleted_from: frozenset[Name] = frozenset()
    updated: frozenset[Name] = frozenset()

    def plus(self, writes: Iterable[Write]) -> "EarlierChanges":
        deleted_from, updated = {*self.deleted_from}, {*self.updated}
        for write in writes:
            if isinstance(write, Change):
                (updated if write.assignments else deleted_from).add(write.target.name)
            elif isinstance(write, Definition):
                deleted_from.update(write.emptied)
        return EarlierChanges(frozenset(deleted_from), frozenset(updated))

    def explain(self, db: Database, change: Change) -> bool:
        """Whether they may have cascaded to the rows that `change` looks for."""
        table = change.target.name
        followed = (link for link in db.links(table) if change.where.mentions([link.column]))
        if any(self._may_have_changed(db, link) for link in followed):
            return True
        # An UPDATE of rows that have been deleted has not had its effect, so it gets no excuse.
        if change.assignments:
            return False
        others = (db.table(name) for name in self.deleted_from if name.name != table.name)
        return _has_one_of(self.deleted_from, _ancestors(db, table)) or any(
            other and other.has_triggers for other in others
        )

    def _may_have_changed(self, db: Database, link: Link) -> bool:
        if link.on_update in ("CASCADE", *_RESETTING) and _has_one_of(self.updated, [link.parent]):
            return True
        return link.on_delete in _RESETTING and _has_one_of(
            self.deleted_from, {link.parent, *_ancestors(db, link.parent)}
        )


def _ancestors(db: Database, table: Name) -> set[Name]:
    """The tables whose deletes cascade to this one. It may be among them itself."""
    found: set[Name] = set()
    waiting = [table]
    while waiting:
        parents = {link.parent for link in db.links(waiting.pop()) if link.on_delete == "CASCADE"}
        waiting += parents - found
        found |= parents
    return found


def _has_one_of(tables: Iterable[Name], others: Iterable[Name]) -> bool:
    """Schemas are not compared, since a statement may leave its own out."""
    return not {table.name for table in tables}.isdisjoint(other.name for other in others)
