"""The arguments of the one write: real values where given, and values seen nowhere else."""

import math
import random
import re
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from fourgate.core import ConfigError, Json, JsonObject, look_up
from fourgate.core.drift import Examples
from fourgate.core.files import nearest
from fourgate.core.readbacks import Gap, split_path
from fourgate.core.tools import branches
from fourgate.scan.draft.names import MAX_DEPTH, join, last_key, walk, whole_list, words

MIN_MARK, MIN_NUMBER, MAX_LENGTH, MAX_VALUES = 6, 100, 10_000, 1000
# Each is matched against the last word of a name.
_PROSE = re.compile("title|body|description|content|text|note|summary|comment|message|subject")
_REFERENCE = re.compile(
    "id|number|owner|org|repo|repository|project|parent|branch|ref|sha|channel|path|file|user"
    "|username|assignee|to|recipient|phone|query|sql|command|script"
)
_MODE = re.compile("method|action|operation|op|mode")
_REHEARSAL = re.compile("dry run|validate only|preview|simulate")


@dataclass(frozen=True, slots=True)
class Sent:
    """One argument: a scalar, or all the scalars of a list."""

    path: str
    value: Json
    marked: bool
    optional: bool
    schema: JsonObject

    @property
    def is_grid(self) -> bool:
        return isinstance(self.value, list) and any(isinstance(row, list) for row in self.value)


class Write:
    """One call's arguments. Raises ConfigError if none can be made that the schema accepts."""

    def __init__(self, schema: JsonObject, given: JsonObject, chance: random.Random) -> None:
        self._root, self._given, self._chance = schema, dict(given), chance
        self._marks: list[Json] = []
        self._made = 0
        try:
            self.arguments = self._object([schema], "")
        except (TypeError, AttributeError, RecursionError) as error:
            raise ConfigError(f"the tool's input schema cannot be used: {error}") from None
        for name in self._given:
            advice = nearest(name, [*self._members([schema])])
            raise ConfigError(f'--arg: the tool has no argument "{name}". {advice}')
        for place, fault in Examples(schema).faults(self.arguments):
            advice = "Give a value with --arg or --arg-json."
            raise ConfigError(f"{place or 'the arguments'}: {fault}. {advice}")
        self.sent = [*self._sent()]

    @property
    def unsent(self) -> dict[str, JsonObject]:
        """The declared arguments that were left out."""
        return {
            join(path, name): self._merged(member)
            for path, value in walk(self.arguments)
            if isinstance(value, dict)
            for name, member in self._members(self._at(path)[0]).items()
            if name not in value
        }

    @property
    def batch(self) -> str | None:
        """The list of objects that holds every mark, which makes each of them a record."""
        lists = {each.path.partition(".*.")[0] for each in self.sent if each.marked}
        return lists.pop() if len(lists) == 1 and not lists & {x.path for x in self.sent} else None

    @property
    def when(self) -> JsonObject:
        """The arguments that choose what the tool does, since only this choice was tried."""
        chosen = [each for each in self.sent if _is(_MODE, each.path) and "*" not in each.path]
        return {each.path: each.value for each in chosen if not each.marked}

    @property
    def unless(self) -> JsonObject:
        declared = self._members([self._root])
        return {name: True for name in declared if _REHEARSAL.fullmatch(" ".join(words(name)))}

    def _sent(self) -> Iterator[Sent]:
        leaves = (
            path for path, value in walk(self.arguments) if not isinstance(value, dict | list)
        )
        # The cells of a grid are one argument, like the items of a list.
        for path in dict.fromkeys(whole_list(leaf) for leaf in leaves):
            if not isinstance(value := look_up(self.arguments, path), Gap):
                schemas, optional = self._at(path)
                marked = any(each in self._marks for _, each in walk(value))
                yield Sent(path, value, marked, optional, self._merged(schemas))

    def _at(self, path: str) -> tuple[list[Json], bool]:
        """The schemas of a path, and whether a call may leave it out."""
        schemas: list[Json] = [self._root]
        optional = False
        for step in split_path(path):
            if step == "*":
                schemas = [self._merged(schemas).get("items")]
            else:
                optional |= not any(step in s.get("required", ()) for s in self._chosen(schemas))
                schemas = self._members(schemas).get(step, [])
        return schemas, optional

    def _chosen(self, schemas: list[Json]) -> list[JsonObject]:
        """The schemas that apply, given the first choice that is not null in each union."""
        found: list[JsonObject] = []
        stack = schemas[::-1]
        while stack:
            if isinstance(each := stack.pop(), dict) and not any(each is seen for seen in found):
                found.append(each)
                for union in ("anyOf", "oneOf"):
                    stack += [x for x in each.get(union, ()) if x != {"type": "null"}][:1]
                stack += [*branches(self._root, [{"$ref": each.get("$ref")}])][1:2]
                stack += each.get("allOf", ())
        return found

    def _merged(self, schemas: list[Json]) -> JsonObject:
        return {key: value for each in self._chosen(schemas)[::-1] for key, value in each.items()}

    def _members(self, schemas: list[Json]) -> dict[str, list[Json]]:
        listed = [each.get("properties", {}) for each in self._chosen(schemas)]
        return {name: [x[name] for x in listed if name in x] for each in listed for name in each}

    def _object(self, schemas: list[Json], path: str) -> JsonObject:
        members, made = self._members(schemas), {}
        required = [name for each in self._chosen(schemas) for name in each.get("required", ())]
        is_open = not members or self._merged(schemas).get("additionalProperties")
        extra = [name.partition(".")[0] for name in self._given] if is_open and not path else []
        for name in dict.fromkeys([*members, *required, *extra]):
            here, member = join(path, name), members.get(name, [])
            asked = any(f"{each}.".startswith(f"{here}.") for each in self._given)
            if asked or name in required or _is_harmless(name, self._merged(member)):
                made[name] = self._value(member, here)
        return made

    def _value(self, schemas: list[Json], path: str) -> Json:
        if path in self._given:
            return self._given.pop(path)
        schema, self._made = self._merged(schemas), self._made + 1
        kind, choices = (
            _kind(schema),
            [schema["const"]] if "const" in schema else schema.get("enum"),
        )
        if path.count(".") >= MAX_DEPTH or self._made > MAX_VALUES:
            raise _must_be_given(path.partition(".")[0], "is too large or deep to make up")
        if choices and (len(choices) == 1 or not _is(_MODE, path)):
            return schema.get("default", choices[0])
        if kind == "object":
            return self._object(schemas, path)
        if kind == "array":
            items = [schema.get("items")]
            # Two marks tell a list from a lone value, but two objects could be two records.
            usual = 2 if self._merged(items).keys().isdisjoint({"enum", "const"}) else 1
            usual = 1 if _kind(self._merged(items)) == "object" else usual
            count = min(max(usual, schema.get("minItems", 0)), schema.get("maxItems", math.inf))
            return [self._value(items, join(path, str(at))) for at in range(int(count))]
        if kind in ("boolean", "null"):
            return None if kind == "null" else schema.get("default", False)
        if choices or _is(_REFERENCE, path):
            raise _must_be_given(path, "picks an action or something that exists")
        return self._text(schema, path) if kind == "string" else self._number(schema, kind)

    def _text(self, schema: JsonObject, path: str) -> str:
        mark = f"fg{self._chance.getrandbits(48):012x}"
        moment = datetime.now(UTC) + timedelta(minutes=self._chance.randrange(50_000, 500_000))
        by_format = {
            "date": f"{moment:%Y-%m-%d}",
            "date-time": f"{moment:%Y-%m-%dT%H:%M}:00Z",
            "time": f"{moment:%H:%M}:00Z",
            "email": f"{mark}@example.com",
            "hostname": f"{mark}.example.com",
            "uri": f"https://example.com/{mark}",
            "url": f"https://example.com/{mark}",
            "uuid": str(uuid.UUID(int=self._chance.getrandbits(128), version=4)),
        }
        shortest = min(int(schema.get("minLength", 0)), MAX_LENGTH)
        longest = int(schema.get("maxLength", MAX_LENGTH))
        # Capitals and spaces tell prose from a slug that was made of it.
        forms = [f"Fourgate test {mark}"] if _is(_PROSE, path) and longest >= 28 else []
        letters = mark.translate(str.maketrans("0123456789", "hjkmnpqrst"))
        forms += [mark, mark.upper(), letters, letters.upper(), str(int(mark[2:], 16))]
        forms = [form.ljust(shortest, form[-1])[:longest] for form in forms]
        if formatted := by_format.get(schema.get("format") or "".join(words(last_key(path))[-1:])):
            forms = [formatted]
        elif "format" in schema and schema["format"] not in (
            "password",
            "textarea",
            "markdown",
            "binary",
        ):
            forms = []
        for text in forms:
            if Examples({"pattern": schema.get("pattern", "")}).accepts(text):
                self._marks += [text] if len(text) >= MIN_MARK else []
                return text
        raise _must_be_given(path, "has a pattern or format that no marked value fits")

    def _number(self, schema: JsonObject, kind: str) -> float:
        low = max(schema.get("minimum", -math.inf), schema.get("exclusiveMinimum", -math.inf))
        high = min(schema.get("maximum", math.inf), schema.get("exclusiveMaximum", math.inf))
        # Four digits if the limits allow, and positive if they allow that.
        start = max(low, 1000 if high > 2000 else 0 if high > 0 else high - 9000)
        step, end = schema.get("multipleOf", 1), min(high, start + 9000)
        first = math.floor(start / step) + (start != schema.get("minimum") or start % step != 0)
        last = math.ceil(end / step) - (end != schema.get("maximum") or end % step != 0)
        if first > last:
            return float(start + end) / 2 if kind == "number" else int(start)
        number: float = self._chance.randint(first, last) * step
        self._marks += [number] if abs(number) >= 1000 and last - first >= MIN_NUMBER else []
        return number


def _kind(schema: JsonObject) -> str:
    stated = schema.get("type", "object" if "properties" in schema else "string")
    return next((x for x in stated if x != "null"), "null") if isinstance(stated, list) else stated


def _is(kind: re.Pattern[str], path: str) -> bool:
    return bool(kind.fullmatch("".join(words(last_key(path))[-1:])))


def _is_harmless(name: str, schema: JsonObject) -> bool:
    """Only free text is. Any other option may name a person, a place or a way of working."""
    is_free = _kind(schema) == "string" and schema.keys().isdisjoint({"enum", "pattern", "format"})
    return is_free and (_is(_PROSE, name) or name == "name")


def _must_be_given(path: str, why: str) -> ConfigError:
    return ConfigError(f'"{path}" {why}. Give it with --arg {path}=TEXT or --arg-json.')
