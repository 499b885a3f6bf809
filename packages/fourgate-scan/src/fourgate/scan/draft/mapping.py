"""Where each argument came back in a record, and the contract that follows from it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from fourgate.core import Comparison, Json, JsonObject, look_up
from fourgate.core.readbacks import Gap, names_in, split_path
from fourgate.scan.draft.marks import MIN_NUMBER, Sent, Write
from fourgate.scan.draft.names import is_id, last_key, likeness, nouns, walk, whole_list, words
from fourgate.scan.draft.routes import RECORD_ID, Read, free_name
from fourgate.scan.draft.values import Value, argument, given_locators

# These hold the account that wrote, which a test account's own name matches by chance.
_ACTORS = {"user", "author", "creator", "by", "owner", "poster", "reporter", "sender"}
# A short, plain mark survives in these, where real text would be escaped or cut.
_DERIVED = {"slug", "excerpt", "snippet", "preview", "html", "rendered"}
_ENCODED = re.compile(r"</\w+>|^\w+://\S+$|^/\S+$")
_EMPTY: tuple[Json, ...] = (None, "", [], {})


@dataclass(frozen=True, slots=True)
class Field:
    """An argument, and how it is compared with the record."""

    sent: Sent
    path: str  # in the record
    comparison: Comparison


class Draft:
    """What one read's answer makes of the write."""

    def __init__(
        self, write: Write, read: Read, record: Json, ids: list[Value], *, existed: bool
    ) -> None:
        """`existed` says that the read found a record before the write too."""
        self.write, self.read = write, read
        if read.readback["type"] == "mcp":
            record = self._narrow(record, ids)
        if asked := self._asked_for(existed=existed):
            self.read = replace(self.read, values=self.read.values | {RECORD_ID: asked})
        self.values = dict(self.read.values)
        self.fields: dict[str, Field] = {}  # by extracted name
        self.unchecked = dict.fromkeys(write.unsent, "not sent; give it with --arg to check it")
        own = {str(x.value) for x in self.values.values()} | {str(x.value) for x in write.sent}
        leaves = (path for path, value in walk(record) if not isinstance(value, dict | list))
        # A path with this record's id or name in it would fit no other record.
        paths = (whole_list(p) for p in leaves if own.isdisjoint(split_path(p)))
        self._stored = {path: look_up(record, path) for path in dict.fromkeys(paths)}
        for sent in sorted(write.sent, key=lambda each: (not each.marked, each.optional)):
            if why := self._map(sent):
                self.unchecked[sent.path] = _loss(sent, record) or why

    @property
    def score(self) -> int:
        """How much it shows that no other record would. Without marks, the given values count."""
        marks = self._own_marks()
        if not any(each.marked for each in self.write.sent):
            return len(self.fields)
        return sum(each.sent in marks for each in self.fields.values())

    @property
    def is_complete(self) -> bool:
        """Whether no other read could do better."""
        return self.score == len(self._own_marks()) and RECORD_ID in self.values

    @property
    def picks_by_value(self) -> bool:
        """Whether the record is picked out of a container by a value that the read is not given."""
        readback = self.read.readback
        return not {*names_in(readback.get("where"))} <= {*names_in(readback.get("arguments"))}

    def contract(self) -> JsonObject:
        extract = {name: dict(each.selector) for name, each in self.values.items()}
        groups: list[JsonObject] = [{}]
        for name, each in self.fields.items():
            if each.sent.optional and name not in self.read.values:
                unset = [None, ""] if each.sent.schema.get("default") == "" else [None]
                extract[name] |= {"optional": True, "ignore": unset}
            expected: JsonObject = {"field": name}
            if each.comparison.match != "equivalent":
                expected["match"] = each.comparison.match
            if each.comparison.ignore_case:
                expected["ignore_case"] = True
            # A read-back names a path once, so more texts within one text each need their own.
            groups += [{}] if each.path in groups[0] else []
            group = groups[-1] if each.path in groups[0] else groups[0]
            group[each.path] = expected if len(expected) > 1 else name
        parts = {
            "when": self.write.when,
            "unless": self.write.unless,
            "for_each": self.write.batch,
            "extract": extract,
            "record_id_field": RECORD_ID if RECORD_ID in extract else None,
            "readback": self.read.readback | {"expected_fields": groups[0]},
            "also": [{"expected_fields": group} for group in groups[1:]],
        }
        return {key: value for key, value in parts.items() if value}

    @property
    def _reads_where_it_wrote(self) -> bool:
        """Whether the read is told the place that the call gave, or the one that the reply gave."""
        asked = self.read.values.values()
        return any(x.in_reply for x in asked) or all(x in asked for x in given_locators(self.write))

    def _own_marks(self) -> list[Sent]:
        """The marked arguments that the read is not given, since it could merely repeat those."""
        asked = [self.read.values[name] for name in names_in(self.read.readback.get("arguments"))]
        marked = [each for each in self.write.sent if each.marked]
        return [each for each in marked if argument(each, self.write) not in asked] or marked

    def _narrow(self, record: Json, ids: list[Value]) -> Json:
        """If the answer lists records, have the read pick this one by its id, or by a mark."""
        marked = [argument(each, self.write) for each in self._own_marks()]
        own = [each.value for each in marked]
        if any(value in own for path, value in walk(record) if "*" not in path):
            return record
        # Where the read's id names a container, something else must name the record within it.
        asked_id = self.read.values.get(RECORD_ID)
        texts = [each for each in marked if isinstance(each.value, str)]
        known = [asked_id, *texts, *ids] if asked_id else ids
        lists = [(p, x) for p, x in walk(record) if isinstance(x, list) and "*" not in p]
        items = [(path, _members(item)) for path, each in lists for item in each]
        shown = [mark for mark in own if mark in _within(record)]
        for path, item in items:
            if not (shown and all(mark in _within(item) for mark in shown)):
                continue
            for each in known:
                keys = [k for k, v in item.items() if str(v) == str(each.value) and "." not in k]
                if keys:
                    key = max(keys, key=lambda key: likeness(each.name, key))
                    is_id_itself = self.read.values.get(RECORD_ID, each) == each
                    name = RECORD_ID if is_id_itself else free_name(each.name, self.read.values)
                    search = {"records": path, "where": {key: f"{{{name}}}"}}
                    values = self.read.values | {name: each}
                    self.read = replace(
                        self.read, readback=self.read.readback | search, values=values
                    )
                    return item
        return record

    def _asked_for(self, *, existed: bool) -> Value | None:
        """The argument that names the record. A reply names whichever one the server changed."""
        if not (found := self.read.values.get(RECORD_ID)):
            return None

        def signs(each: Value) -> tuple[bool, ...]:
            # A new record's id may equal a project_id by chance, but an old one was asked for.
            is_old = existed and is_id(each.name)
            return (
                self._is_subject(each),
                is_id(each.name) and likeness(each.name, found.name) == 2,
                is_old and not nouns(each.name),
                is_old,
            )

        others = [each for name, each in self.read.values.items() if name != RECORD_ID]
        same = [x for x in given_locators(self.write) if str(x.value) == str(found.value)]
        return max((x for x in same if x not in others and any(signs(x))), key=signs, default=None)

    def _is_subject(self, value: Value) -> bool:
        """Whether it is named after what is read, as issue_number is and parent_issue_id is not."""
        return nouns(value.name) == self.read.subject != []

    def _holds_id(self, value: Value, place: Field) -> bool:
        """Whether the record itself has this id under its name, which is not chance."""
        if value.value in _EMPTY or value.value == place.sent.schema.get("default"):
            return False
        like = likeness(value.name, place.path)
        is_named = like == 2 or (like == 1 and self._is_subject(value) and not nouns(place.path))
        return is_id(value.name) and is_named and "." not in place.path

    def _map(self, sent: Sent) -> str | None:
        """Add the argument's field, or say why it has none."""
        value = argument(sent, self.write)
        located = [name for name, each in self.read.values.items() if each == value]
        if not sent.marked and (located or sent.path in self.write.when):
            return None
        places = sorted(self._places(sent, value), key=lambda each: _rank(value, each))
        as_id = [each for each in places if not sent.marked and self._holds_id(value, each)]
        if _is_commonplace(sent) and not as_id:
            return "a boolean, a small number or a default could match by chance"
        if not places:
            return None if located else "did not come back in a form that can be compared"
        best = (as_id or places)[0]
        if not sent.marked and not as_id and not self._is_unambiguous(value, places):
            return f"came back at {best.path}, but perhaps by chance"
        if sent.optional and any(each.path == best.path for each in self.fields.values()):
            return f"is optional, and shares {best.path} with another argument"
        name = located[0] if located else free_name(value.name, self.values)
        self.values[name], self.fields[name] = value, best
        return None

    def _places(self, sent: Sent, value: Value) -> Iterator[Field]:
        for path, stored in self._stored.items():
            if isinstance(stored, Gap) or _DERIVED & {*words(path)} - {*words(sent.path)}:
                continue
            if sent.is_grid:
                matches = ["cells"] * self._reads_where_it_wrote
            elif isinstance(stored, list):
                matches = ["set", "contains"] if isinstance(value.value, list) else ["contains"]
            elif isinstance(value.value, list):
                continue
            else:
                is_prose = sent.marked and isinstance(stored, str) and not _ENCODED.search(stored)
                matches = ["equivalent", "contains"] if is_prose else ["equivalent"]
            ways = (Comparison(match, loose) for match in matches for loose in (False, True))  # type: ignore[arg-type]
            if way := next((each for each in ways if each.holds(value.value, stored)), None):
                yield Field(sent, path, way)

    def _is_unambiguous(self, value: Value, places: list[Field]) -> bool:
        """For a given value, which unlike a mark may be in the record for another reason."""
        best, like = places[0], likeness(value.name, places[0].path)
        if any(each.path == best.path for each in self.fields.values()):
            return False
        if like == 2 and "." not in best.path:
            return True
        if sum(each.value == best.sent.value for each in self.write.sent) > 1:
            return False
        if like:
            # Several members of one object, such as a login and a username, are one finding.
            rivals = [each for each in places if _rank(value, each) == _rank(value, best)]
            return len({each.path.rpartition(".")[0] or each.path for each in rivals}) == 1
        is_text = all(isinstance(x, str | list) for _, x in walk(value.value))
        is_free = is_text and "enum" not in best.sent.schema
        return is_free and len(places) == 1 and _ACTORS.isdisjoint(words(best.path))


def _rank(value: Value, place: Field) -> tuple[int, ...]:
    """The argument's own name comes first, since a copy elsewhere may be cut short or stale."""
    like, way = likeness(value.name, place.path), place.comparison
    return like < 2, way.ignore_case, way.match == "contains", -like, place.path.count(".")


def _loss(sent: Sent, record: Json) -> str | None:
    """What to say if the record's field for this argument is empty."""
    name = nouns(last_key(sent.path))
    namesakes = [(path, x) for path, x in walk(record) if path and nouns(last_key(path)) == name]
    if not (name and namesakes and sent.value) or sent.value == sent.schema.get("default"):
        return None
    path, stored = min(namesakes, key=lambda each: each[0].count("."))
    if stored not in _EMPTY:
        return None
    return (
        f'the write seems to have lost it, since "{path}" came back empty. This draft passes '
        "such a loss. Draft again as a user who may set it"
    )


def _members(item: Json) -> JsonObject:
    """An item of a list as a record. One that is itself a list has its places for keys."""
    if isinstance(item, list):
        return {str(place): member for place, member in enumerate(item)}
    return item if isinstance(item, dict) else {}


def _within(document: Json) -> list[Json]:
    return [value for _, value in walk(document)]


def _is_commonplace(sent: Sent) -> bool:
    items = sent.value if isinstance(sent.value, list) else [sent.value]
    if sent.marked:
        return False
    if sent.value == sent.schema.get("default") or any(
        x in (None, "") or isinstance(x, bool) for x in items
    ):
        return True
    small = re.fullmatch(r"-?\d+(\.\d+)?", str(items[0])) and abs(float(items[0])) < MIN_NUMBER
    return len(items) == 1 and bool(small)
