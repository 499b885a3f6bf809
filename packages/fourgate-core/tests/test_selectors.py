from functools import reduce

import pytest

from fourgate.core import look_up
from fourgate.core.readbacks import Doubt, Gap, Selector, Sources, join_path, split_path
from support.readbacks import argument, response, result

DOCUMENT = {"a": [{"b": [1, 2], "c": 0}, {"b": [3]}], "0": "zero", "null": None, "none": []}


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("", DOCUMENT),
        (".", DOCUMENT),
        ("0", "zero"),
        ("a.-1.b", [3]),
        ("a.-3", Gap.ABSENT),
        ("null", None),
        ("a.1.b", [3]),
        ("a.*.b", [[1, 2], [3]]),
        ("a.*.b.*", [1, 2, 3]),
        ("a.1.b.*", [3]),
        ("none.*.b", []),
        ("null.*", []),
        ("null.b", Gap.NULL_PARENT),
        ("a.*.c", Gap.ABSENT),
        ("a.2", Gap.ABSENT),
        ("a.\u00b2", Gap.ABSENT),
        ("0.0", Gap.ABSENT),
        ("*", Gap.ABSENT),
    ],
)
def test_paths(path, value):
    assert look_up(DOCUMENT, path) == value


def select(*texts, **keys):
    return Selector(**result("content.*.text", **keys)).select(Sources({}, response(*texts)))


@pytest.mark.parametrize(
    ("texts", "pattern", "group", "value"),
    [
        (["#1 and #2"], r"#(\d+)", 1, "1"),
        (["Saved.", "ID: c-17"], r"ID: (?P<id>\S+)", "id", "c-17"),
        (["x" * 100_000 + " a=7"], r" (a)=(\d)", 2, "7"),
        (["ID: "], r"ID: (\S*)", 1, Gap.ABSENT),
        (["b"], r"(a)|b", 1, Gap.ABSENT),
        ([17], r"(\d+)", 1, Gap.ABSENT),
    ],
)
def test_regex_yields_the_first_capture(texts, pattern, group, value):
    assert select(*texts, parse="regex", pattern=pattern, group=group) == value


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('Made {it}: { "id": 7} {"id": 8}', 7),
        ('{"user": {"id": 1}, "id": 7}', 7),
        ('{"items": [{"id": 7}, {"id": 8}]}', 7),
        ('{"cut": {"id": 7}, "sho', 7),
        ('{"id": null}', None),
        ('{"status": 401}', Gap.ABSENT),
        ('{"id": ' + "9" * 5000 + "}", Gap.ABSENT),
        ('{"a":' + "[" * 100_000, Gap.ABSENT),
    ],
    ids=range(8),
)
def test_embedded_json_yields_the_first_object_with_the_field(text, value):
    assert select(text, parse="embedded_json", field="id") == value


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("a" * 100, {"parse": "regex", "pattern": r"(a|aa)+\1[^a]"}),
        ('{"a":' * 1_000_000, {"parse": "embedded_json", "field": "id"}),
    ],
    ids=["regex", "embedded_json"],
)
@pytest.mark.shipped_timers
def test_an_endless_search_is_given_up(text, keys):
    with pytest.raises(Doubt, match="selector_timeout"):
        select(text, **keys)


@pytest.mark.parametrize("arguments", [{}, {"ls": None}, {"ls": ""}, {"ls": [{"id": 3}, None]}])
def test_an_optional_value_that_was_left_out_is_skipped(arguments):
    found = Selector(**argument("ls.*.name", optional=True)).select(Sources(arguments))
    assert isinstance(found, Gap) or found == []


@pytest.mark.parametrize(
    "labels", [[{"name": "bug"}, {"id": 3}], [None, {"name": "a"}], ["a"], "a"]
)
def test_an_optional_value_of_another_shape_is_not_taken_for_left_out(labels):
    with pytest.raises(Doubt) as doubt:
        Selector(**argument("ls.*.name", optional=True)).select(Sources({"ls": labels}))
    assert doubt.value.reason == "required_field_missing"


@pytest.mark.parametrize("steps", [["@odata.id"], ["a.b", "c", "d.e.f"], ["a\\b", "c"]])
def test_a_dot_inside_a_key_is_escaped(steps):
    document = reduce(lambda inner, key: {key: inner}, reversed(steps), "found")
    assert (look_up(document, join_path(steps)), split_path(join_path(steps))) == ("found", steps)


@pytest.mark.parametrize(
    ("arguments", "value"),
    [({}, []), ({"bcc": ""}, []), ({"bcc": None}, None), ({"bcc": "a"}, "a")],
)
def test_a_default_stands_in_for_a_value_that_is_absent_or_ignored(arguments, value):
    assert Selector(**argument("bcc", default=[], ignore=[""])).select(Sources(arguments)) == value
