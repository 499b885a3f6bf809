"""What an update's operators make of a document, worked out here so that nothing is written."""

import time
from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any, NamedTuple

from bson.datetime_ms import DatetimeMS
from bson.regex import Regex
from bson.timestamp import Timestamp

from fourgate.core import Reason
from fourgate.core.readbacks import Gap, LastingDoubt
from fourgate.verify._packs.mongodb.database import CLOCK_SLACK
from fourgate.verify._packs.mongodb.documents import Document, identity, is_number, is_same

ABSENT = Gap.ABSENT
# Applied twice, these leave something else than applied once.
ADDING_UP = {"$inc", "$mul", "$push", "$pop", "$bit"}


def _unclear() -> LastingDoubt:
    return LastingDoubt(Reason.EFFECT_UNCLEAR)


class Now(NamedTuple):
    """Stands for the database's own time, in the place of an older value."""

    replaces: Any

    def is_shown_by(self, value: Any) -> bool:
        if not isinstance(value, DatetimeMS | Timestamp) or is_same(value, self.replaces):
            return False
        seconds = value.time if isinstance(value, Timestamp) else int(value) / 1000
        return abs(seconds - time.time()) < 5 * CLOCK_SLACK


def value_at(document: Any, path: str) -> Any:
    for step in path.split("."):
        document = _member(document, step)
    return document


def _member(parent: Any, step: str) -> Any:
    if isinstance(parent, list) and step.isdecimal() and int(step) < len(parent):
        return parent[int(step)]
    return parent.get(step, ABSENT) if isinstance(parent, dict) else ABSENT


def _put(document: Document, path: str, value: Any) -> None:
    *steps, last = path.split(".")
    parent: Any = document
    for step in steps:
        parent = parent.setdefault(step, {}) if isinstance(parent, dict) else _member(parent, step)
    if isinstance(parent, dict):
        parent[last] = value
    elif _member(parent, last) is not ABSENT:
        parent[int(last)] = value
    else:
        raise _unclear()


def _spelled_out(document: Document, path: str) -> Iterator[str]:
    """The paths that one with `$[]` stands for."""
    array, every, rest = path.partition(".$[]")
    if any(step.startswith("$") for step in array.split(".")):
        raise _unclear()  # which item `$` is depends on how the filter matched
    if not every:
        yield path
        return
    for index in range(len(_array(value_at(document, array)))):
        yield from _spelled_out(document, f"{array}.{index}{rest}")


def _array(value: Any) -> list[Any]:
    if value is not ABSENT and not isinstance(value, list):
        raise _unclear()
    return value if isinstance(value, list) else []


def _number(value: Any) -> Any:
    if value is not ABSENT and not is_number(value):
        raise _unclear()
    return 0 if value is ABSENT else value


def _extreme(pick: Callable[[Any, Any], Any], old: Any, sent: Any) -> Any:
    if old is ABSENT:
        return sent
    is_alike = type(old) is type(sent) and isinstance(old, DatetimeMS)
    return pick(old, sent) if is_alike else pick(_number(old), _number(sent))


def _modifiers(sent: Any) -> Document:
    return sent if isinstance(sent, dict) and "$each" in sent else {"$each": [sent]}


def _push(old: Any, sent: Any) -> list[Any]:
    items, modifiers = _array(old), _modifiers(sent)
    position, keep = modifiers.get("$position", len(items)), modifiers.get("$slice")
    if "$sort" in modifiers or not isinstance(position, int) or not isinstance(keep, int | None):
        raise _unclear()
    items = [*items[:position], *_array(modifiers["$each"]), *items[position:]]
    return items if keep is None else items[:keep] if keep >= 0 else items[keep:]


def _exactly(value: Any) -> Any:
    """To MongoDB, two documents with their keys in another order are different items."""
    if isinstance(value, dict):
        return ("document", *((key, _exactly(member)) for key, member in value.items()))
    return tuple(map(_exactly, value)) if isinstance(value, list) else identity(value)


def _add_to_set(old: Any, sent: Any) -> list[Any]:
    new = {_exactly(item): item for item in _array(_modifiers(sent)["$each"])}
    held = {*map(_exactly, _array(old))}
    return [*_array(old), *(item for key, item in new.items() if key not in held)]


def _meets(value: Any, condition: Any) -> bool:
    """Whether `$pull` takes an item. Only plain conditions on plain values are worked out."""
    if isinstance(value, list) or isinstance(condition, list | Regex) or condition is None:
        raise _unclear()
    if not isinstance(condition, dict):
        return is_same(value, condition)
    if condition.keys() == {"$in"}:
        return any(_meets(value, _plain(each)) for each in _array(condition["$in"]))
    if any(key.startswith("$") or "." in key for key in condition):
        raise _unclear()
    return isinstance(value, dict) and all(
        _meets(value.get(key, ABSENT), _plain(each)) for key, each in condition.items()
    )


def _plain(condition: Any) -> Any:
    if isinstance(condition, dict) and condition.keys() != {"$in"}:
        raise _unclear()
    return condition


def _pull_all(old: Any, sent: Any) -> list[Any]:
    unwanted = {*map(_exactly, _array(sent))}
    return [item for item in _array(old) if _exactly(item) not in unwanted]


_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "$set": lambda old, sent: sent,
    "$setOnInsert": lambda old, sent: sent,
    "$inc": lambda old, sent: _number(old) + _number(sent),
    "$mul": lambda old, sent: _number(old) * _number(sent),
    "$min": lambda old, sent: _extreme(min, old, sent),
    "$max": lambda old, sent: _extreme(max, old, sent),
    "$currentDate": lambda old, sent: Now(old),
    "$push": _push,
    "$addToSet": _add_to_set,
    "$pop": lambda old, sent: _array(old)[1:] if sent == -1 else _array(old)[:-1],
    "$pull": lambda old, sent: [item for item in _array(old) if not _meets(item, sent)],
    "$pullAll": _pull_all,
}
_TAKING_AWAY = {"$pop", "$pull", "$pullAll"}


def written_by(update: Document, document: Document, *, inserting: bool = False) -> Document:
    """The value that each path must have after the update. Raises Doubt if that is unclear."""
    wanted: Document = {}
    for operator, fields in update.items():
        if operator == "$setOnInsert" and not inserting:
            continue
        for pattern, sent in fields.items():
            for path in _spelled_out(document, pattern):
                wanted |= _effect(operator, document, path, sent)
    return wanted


def _effect(operator: str, document: Document, path: str, sent: Any) -> Document:
    old = value_at(document, path)
    if operator == "$unset":
        is_item = isinstance(value_at(document, path.rpartition(".")[0]), list)
        return {path: None if is_item and old is not ABSENT else ABSENT}
    if operator == "$rename" and isinstance(sent, str):
        return {path: ABSENT} if old is ABSENT else {path: ABSENT, sent: old}
    if operator not in _OPERATORS:
        raise _unclear()
    if operator in _TAKING_AWAY and old is ABSENT:
        return {path: ABSENT}
    return {path: _OPERATORS[operator](old, sent)}


def upserted_by(update: Document, query: Document) -> Document:
    """As `written_by`, for the document that an upsert makes from its filter's equalities."""
    fixed, seed = dict(_equalities(query)), Document()
    for path, value in fixed.items():
        _put(seed, path, deepcopy(value))
    written = written_by(update, seed, inserting=True)

    def is_rewritten(path: str) -> bool:
        return any(f"{w}.".startswith(f"{path}.") or path.startswith(f"{w}.") for w in written)

    return {path: value for path, value in fixed.items() if not is_rewritten(path)} | written


def _equalities(query: Document) -> Iterator[tuple[str, Any]]:
    for path, condition in query.items():
        if path == "$and":
            for part in condition:
                yield from _equalities(part)
        elif path.startswith("$") or isinstance(condition, Regex):
            continue
        elif not isinstance(condition, dict) or not any(key[:1] == "$" for key in condition):
            yield path, condition
        elif "$eq" in condition:
            yield path, condition["$eq"]
        elif isinstance(choices := condition.get("$in"), list) and len(choices) == 1:
            yield from _equalities({path: choices[0]})
