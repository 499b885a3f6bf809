"""The GETs that might show the record, and the ways to fill in their parameters."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

from fourgate.core import ConfigError, JsonObject
from fourgate.core.files import validate_document
from fourgate.core.readbacks import ReadbackFile, fill
from fourgate.scan.draft.brief import Brief
from fourgate.scan.draft.names import likeness, nouns, words
from fourgate.scan.draft.values import Value

MAX_ROUTES, MAX_IDS = 6, 6
SLOT = re.compile(r"\{([^{}]+)\}")


@dataclass(frozen=True, slots=True)
class Route:
    """A URL template, and the parameters that it has."""

    label: str
    slots: list[str]
    # The read-back, given each slot's "{name}" or fixed value.
    readback: Callable[[Mapping[str, str | Value]], JsonObject]


@dataclass(frozen=True, slots=True)
class Read:
    """A read-back that expects nothing yet, and the values that it takes, by extracted name."""

    label: str
    readback: JsonObject
    values: dict[str, Value] = field(default_factory=dict)

    @classmethod
    def of(cls, readback: JsonObject, values: dict[str, Value]) -> "Read":
        """With a label that shows the request."""
        template = readback.get("url_template") or readback["arguments"]
        shown = fill(template, {name: each.value for name, each in values.items()})
        if "tool" in readback:
            shown = f"{readback['tool']} {json.dumps(shown, ensure_ascii=False)}"
        return cls(str(shown), readback, values)

    @property
    def subject(self) -> list[str]:
        """What it reads, if it says: "issue", for get_issue and for /issues/{record_id}.json."""
        name = self.readback.get("url_template") or self.readback["tool"]
        return nouns(name.partition(f"{{{RECORD_ID}}}")[0])[-1:]


RECORD_ID = "record_id"


def url_route(template: str, brief: Brief, source: str) -> Route:
    access = {k: v for k, v in {"token_env": brief.token_env, "auth": brief.auth}.items() if v}
    usual = {"type": "http", "url_template": template, **access}
    validate_document(usual | {"expect": "exists"}, ReadbackFile, source)

    def readback(filled: Mapping[str, str | Value]) -> JsonObject:
        def text(slot: re.Match[str]) -> str:
            given = filled[slot[1]]
            return f"{{{given.name}}}" if isinstance(given, Value) else quote(given, safe="")

        return usual | {"url_template": SLOT.sub(text, template)}

    return Route(f"GET {template}", [*dict.fromkeys(SLOT.findall(template))], readback)


def lifted(template: str, arguments: list[Value]) -> str:
    """The URL with {name} for each part that spells out an argument, as the next call's differs."""

    def slot(part: re.Match[str]) -> str:
        names = [each.name for each in arguments if str(each.value) == unquote(part[0])]
        if len(names) > 1:
            raise ConfigError(f'--readback-url: for "{part[0]}", write {{{names[0]}}} or its like.')
        return f"{{{names[0]}}}" if names else part[0]

    return re.sub(r"(?<=[^/]/)[^/?]+|(?<==)[^&]+", slot, template)


def id_slot(route: Route, params: Mapping[str, str], arguments: list[Value]) -> str | None:
    """The last parameter that nothing else accounts for."""
    free = [slot for slot in route.slots if slot not in params]
    unmatched = [slot for slot in free if all(likeness(slot, x.name) < 2 for x in arguments)]
    return next(reversed(unmatched or free), None)


def scope(
    route: Route, params: Mapping[str, str], arguments: list[Value], reply: list[Value]
) -> dict[str, str | Value | None]:
    """What fills each parameter but the id. A value of the call is better than a fixed one."""

    def source(slot: str) -> str | Value | None:
        if slot in params:
            same = [each for each in arguments if str(each.value) == params[slot]]
            return max(same, key=lambda x: likeness(slot, x.name), default=params[slot])
        scored = [(_fit(slot, each), each) for each in [*arguments, *reply]]
        score, best = max(scored, key=lambda pair: pair[0], default=(0, None))
        return best if score else None

    return {s: source(s) for s in route.slots if s != id_slot(route, params, arguments)}


def _fit(slot: str, value: Value) -> int:
    """As `likeness`, except that "id" alone does not make project_id like user_id."""
    path = value.selector.get("field") or value.selector["path"].rpartition("Content.")[2]
    return 2 if likeness(slot, value.name) == 2 else int(bool({*nouns(slot)} & {*words(path)}))


def reads(
    route: Route, params: Mapping[str, str], arguments: list[Value], ids: list[Value]
) -> Iterator[Read]:
    """One for each likely id, if all else can be filled in."""
    around = {s: v for s, v in scope(route, params, arguments, ids).items() if v is not None}
    slot = id_slot(route, params, arguments)
    if len(around) + bool(slot) < len(route.slots):
        return
    if slot is None:
        yield bind(route, around)
        return
    distinct: dict[str, Value] = {}
    # "{id}" is what people write for any id, so it says nothing for "id" against "number".
    named = slot not in ("id", RECORD_ID)
    for each in sorted(ids, key=lambda x: not (named and likeness(slot, x.name) == 2)):
        if each not in around.values():
            distinct.setdefault(str(each.value), each)
    for each in [*distinct.values()][:MAX_IDS]:
        yield bind(route, around | {slot: each}, slot)


def bind(route: Route, filled: Mapping[str, str | Value], record_slot: str | None = None) -> Read:
    values: dict[str, Value] = {}
    renamed = dict(filled)
    for slot, each in filled.items():
        if isinstance(each, Value):
            name = RECORD_ID if slot == record_slot else free_name(each.name, values)
            values[name], renamed[slot] = each, Value(name, each.value, each.selector)
    return Read.of(route.readback(renamed), values)


def free_name(wanted: str, taken: Mapping[str, Value]) -> str:
    name = re.sub(r"\W", "_", wanted, flags=re.ASCII)
    while name in taken or name == RECORD_ID:
        name += "_"
    return name
