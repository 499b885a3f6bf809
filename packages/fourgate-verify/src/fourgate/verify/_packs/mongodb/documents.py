"""MongoDB's values: reading them from a call's Extended JSON, and comparing them."""

import json
import math
from collections.abc import Hashable, Iterator
from datetime import UTC, datetime
from typing import Annotated, Any, TypeAlias

from bson import json_util
from bson.code import Code
from bson.codec_options import DatetimeConversion
from bson.datetime_ms import DatetimeMS
from bson.dbref import DBRef
from bson.decimal128 import Decimal128
from bson.errors import BSONError
from bson.regex import Regex
from pydantic import AfterValidator

from fourgate.core import Json, Reason
from fourgate.core.readbacks import Gap, LastingDoubt

Document: TypeAlias = dict[str, Any]

_OPTIONS = json_util.RELAXED_JSON_OPTIONS.with_options(
    datetime_conversion=DatetimeConversion.DATETIME_MS
)
# These run code, or give another answer each time, so reading with them shows nothing of the call.
_NOT_REPEATABLE = {"$where", "$function", "$accumulator", "$rand", "$sample", "$sampleRate"}
_CLOCKS = ("$$NOW", "$$CLUSTER_TIME")


def _decoded(value: Json) -> Any:
    if isinstance(value, list):
        return [_decoded(item) for item in value]
    if isinstance(value, float):
        return float(value)
    if not isinstance(value, dict):
        return value
    if isinstance(text := value.get("$date"), str):
        # JavaScript takes a bare date for UTC, and a time without a zone for local.
        moment = datetime.fromisoformat(text)
        return DatetimeMS(moment.replace(tzinfo=UTC) if len(text) <= 10 else moment.astimezone(UTC))
    return json_util.object_hook({key: _decoded(each) for key, each in value.items()}, _OPTIONS)


def _from_extended_json(value: Json) -> Any:
    try:
        return _decoded(value)
    except (TypeError, ValueError, KeyError, ArithmeticError, BSONError):
        raise LastingDoubt(Reason.EFFECT_UNCLEAR) from None


SentDocument: TypeAlias = Annotated[Document, AfterValidator(_from_extended_json)]


def shown(value: Any) -> Json:
    """The value as Extended JSON, for a person."""
    return None if isinstance(value, Gap) else json.loads(json_util.dumps(value))


def identity(value: Any) -> Hashable:
    """Equal for two values only if they are the same. A number's type and keys' order are free."""
    match value:
        case dict():
            return frozenset((key, identity(member)) for key, member in value.items())
        case list():
            return ("list", *map(identity, value))
        case DBRef():
            return identity(dict(value.as_doc()))
        case Regex():
            return ("regex", value.pattern, value.flags)
        case Code():
            return ("code", str(value))
        case bool() | DatetimeMS():
            return (type(value).__name__, int(value))
        case Decimal128():
            return ("NaN",) if value.to_decimal().is_nan() else value.to_decimal()
        case float() if math.isnan(value):
            return ("NaN",)
    hashable: Hashable = value
    return hashable


def is_same(one: Any, other: Any) -> bool:
    return identity(one) == identity(other)


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def values_at(value: Any, path: str) -> Iterator[Any]:
    """The values that an index on `path` would hold."""
    if isinstance(value, list):
        for item in value:
            yield from values_at(item, path)
    elif not path:
        yield value
    elif isinstance(value, dict) and (step := path.partition("."))[0] in value:
        yield from values_at(value[step[0]], step[2])


def check_repeatable(query: Any) -> None:
    """Raises Doubt unless a filter or a pipeline runs no code, and depends on the data alone."""
    if isinstance(query, dict):
        if query.keys() & _NOT_REPEATABLE:
            raise LastingDoubt(Reason.EFFECT_UNCLEAR)
        query = [*query.values()]
    if isinstance(query, list):
        for member in query:
            check_repeatable(member)
    elif isinstance(query, Code) or (isinstance(query, str) and query.startswith(_CLOCKS)):
        raise LastingDoubt(Reason.EFFECT_UNCLEAR)
