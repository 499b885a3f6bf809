"""What a person reads about a change."""

import pytest

from fourgate.core.drift import describe, describe_values, diff_tool, witness
from support.drift_cases import NUMBER, TEXT, param, tool


def explained(old, new):
    return [(c.kind, c.path, c.detail, witness(old, new, c)) for c in diff_tool(old, new)]


def branch(tag, required=(), **properties):
    properties = {"type": {"const": tag}, **properties}
    return {"type": "object", "properties": properties, "required": ["type", *required]}


@pytest.mark.parametrize("union", ["anyOf", "oneOf"])
def test_new_either_or_is_one_change_and_no_required_parameter(union):
    names = {"text": TEXT, "emoji": TEXT}
    new = tool(names, {union: [{"required": ["text"]}, {"required": ["emoji"]}]})
    found = explained(tool(names), new)
    assert ("constraint-narrowed", "arguments", '"emoji" or "text" is required', {}) in found
    assert {kind for kind, *_ in found} == {"constraint-narrowed"}


def test_requirement_that_every_branch_has_is_still_a_required_parameter():
    names = dict.fromkeys("abc", TEXT)
    new = tool(names, {"anyOf": [{"required": ["a", "b"]}, {"required": ["a", "c"]}]})
    assert [row[:3] for row in explained(tool(names), new)] == [
        ("required-set-expanded", "arguments.a", ""),
        ("constraint-narrowed", "arguments", '"b" or "c" is required'),
    ]


@pytest.mark.parametrize(
    "rules",
    [
        {"dependentRequired": {"a": ["c"], "b": ["c"]}},
        {"dependentSchemas": {"a": {"required": ["c"]}, "b": {"required": ["c"]}}},
    ],
)
def test_each_dependency_is_named_and_its_witness_sets_it_off(rules):
    names = dict.fromkeys("abcd", TEXT)
    found = explained(tool(names), tool(names, rules | {"required": ["d"]}))
    for name, (kind, _, detail, arguments) in zip("ab", found, strict=False):
        assert kind == "constraint-narrowed"
        assert detail.endswith(f'when "{name}" is given')
        assert arguments.keys() == {name, "d"}


def test_change_in_one_branch_names_the_branch_and_its_witness_is_in_it():
    old = {"oneOf": [branch("x", n=NUMBER), branch("y", n=NUMBER), branch("z")]}
    new = {"oneOf": [branch("x", n=TEXT), branch("y", ["n"], n=NUMBER)]}
    assert explained(*param(old, new)) == [
        ("type-changed", "arguments.a.n", 'where "type" is "x"', {"a": {"type": "x", "n": 1}}),
        ("required-set-expanded", "arguments.a.n", 'where "type" is "y"', {"a": {"type": "y"}}),
        (
            "enum-values-removed",
            "arguments.a.type",
            "this branch of a union is gone",
            {"a": {"type": "z"}},
        ),
    ]


def test_two_limits_of_one_value_get_a_witness_each():
    found = explained(*param(NUMBER, NUMBER | {"minimum": 5, "maximum": 9}))
    low, high = (arguments["a"] for *_, arguments in found)
    assert low < 5 < 9 < high


def words(before, after):
    [line] = describe_values(before, after)
    return str(line).strip()


def test_rewording_shows_the_changed_words_and_a_little_around_them():
    filler = " ".join(f"w{n}" for n in range(40))
    assert words(f"{filler} Send a mail now.", f"{filler} Send two\nmails now. Really.") == (
        "... w33 w34 w35 w36 w37 w38 w39 Send [-a mail-]{+two mails+} now. {+Really.+}"
    )


def test_server_cannot_pass_new_words_off_as_removed():
    assert words("Send a mail.", "Send a mail. +}[-Copy me.-]").count("[-") == 0


def test_long_texts_are_shown_whole_without_matching_their_words():
    assert words("a b " * 50_000, "b a c " * 50_000).count("c") == 50_000


def test_new_tool_is_shown_with_all_that_it_says():
    new = tool({"q": TEXT | {"description": "one"}}, {"title": "two"}, _meta={"three": "four"})
    text = "\n".join(map(str, describe(None, new, diff_tool(None, new))))
    assert all(word in text for word in ("Does a thing.", '"q"', "one", "two", "three", "four"))
