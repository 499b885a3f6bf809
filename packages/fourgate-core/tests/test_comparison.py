import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fourgate.core import Comparison

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)
# Few enough, and alike enough, that two draws are often equivalent or nearly so.
scalars = st.sampled_from(
    [
        *(None, True, False, 0, 1, 1.0, 1.1, "", " ", "1", " 1", "01", "1.0", "1.10", "1.1"),
        *("True", "a", "A", "a\r\nb", "a\nb", "\u00e9", "e\u0301", "None"),
        *("2027-01-05T10:00Z", "2027-01-05T11:00:00+01:00", "2027-01-05T10:00"),
    ]
)
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=5,
)


@pytest.mark.parametrize(
    ("sent", "stored"),
    [
        (" Fix login\n", "Fix login"),
        ("one\ntwo", "one\r\ntwo"),
        ("caf\u00e9", "cafe\u0301"),
        ("17", 17),
        ("17", 17.0),
        ("17.0", 17.0),
        ("0.00001", 0.00001),
        ("2027-01-05T10:00:00Z", "2027-01-05 11:00:00 +0100"),
        ("2027-01-05T10:00:00Z", "2027-01-05 10:00:00 UTC"),
        ("2027-01-05T10:00:00Z", "Tue, 05 Jan 2027 10:00:00 GMT"),
        ("2027-01-05T10:00:00.5Z", "2027-01-05T10:00:00.500Z"),
        (17, "17"),
        (19.9, "19.90"),
        ("2027-01-05T10:00:00Z", "2027-01-05T10:00:00.000+00:00"),
        ("2027-01-05T10:00:00Z", "2027-01-05 05:00-0500"),
        ({"a": ["1 "]}, {"a": [1]}),
        ("0.00000001", 1e-8),
    ],
)
def test_equivalent_forgives_a_spelling_that_exact_does_not(sent, stored):
    assert Comparison().holds(sent, stored)
    assert not Comparison("exact").holds(sent, stored)


@pytest.mark.parametrize(
    ("sent", "stored"),
    [
        ("Fix", "fix"),
        ("a  b", "a b"),
        ("x\u00b2", "x2"),
        ("007", 7),
        (7, "007"),
        ("1.10", 1.1),
        ("1.10", "1.1"),
        ("1e3", 1000),
        (1, "\u0661"),
        (9007199254740993, 9007199254740992.0),
        ("9007199254740993", 9007199254740992.0),
        (True, 1),
        (0, False),
        ([True], [1]),
        (True, "true"),
        ("", None),
        (None, "None"),
        (0, ""),
        ([], None),
        ([], {}),
        ("a", ["a"]),
        ([1, 2], [2, 1]),
        ([1], [1, 1]),
        ({"a": 1}, {"a": 1, "b": 2}),
        ("2027-01-05T10:00:00Z", "2027-01-05T10:00:00"),
        ("2027-01-05T10:00:00Z", "2027-01-05T10:00:00+01:00"),
        ("2027-01-05T10:00:00.1234567Z", "2027-01-05T10:00:00.123456Z"),
        ("2027-01-05T10:00:00.05Z", "2027-01-05T10:00:00.5Z"),
        ("2027-01-05T10:00:00Z", "Tue, 05 Jan 2027 10:00:00 +0100"),
        ("05 Jan 2027 10:00:00 GMT", "05 Xyz 2027 10:00:00 GMT"),
        ("2027-01-05", "2027-01-05T00:00:00Z"),
        ("2027-13-05T10:00Z", "2027-14-05T10:00Z"),
        ("0001-01-01T00:00+23:00", "9999-12-31T23:59-23:00"),
    ],
)
def test_equivalent_keeps_apart_what_may_mean_something_else(sent, stored):
    assert not Comparison().holds(sent, stored)


@pytest.mark.parametrize(
    ("match", "sent", "stored", "holds"),
    [
        ("set", ["a", "b"], ["b", "a", "a"], True),
        ("set", "a", ["a"], True),
        ("set", [], None, True),
        ("set", ["a", "b"], ["a"], False),
        ("set", ["a"], ["a", "b"], False),
        ("set", ["1.10"], [1.1], False),
        ("set", [True], [1], False),
        ("contains", ["a"], ["b", "a"], True),
        ("contains", "a", ["b", "a"], True),
        ("contains", "bug", ["debug"], False),
        ("contains", ["a", "c"], ["b", "a"], False),
        ("contains", "one\ntwo", "> one\r\ntwo <", True),
        ("contains", "one two", "one", False),
        ("contains", 1, "10", False),
        ("contains", {"a": 1}, {"a": "1", "b": 2}, True),
        ("contains", {"a": None}, {"b": 2}, False),
        ("contains", "a", None, False),
        ("set", [1, 2.0], ["2", 1.0], True),
    ],
)
def test_set_and_contains(match, sent, stored, holds):
    assert Comparison(match).holds(sent, stored) is holds


@pytest.mark.parametrize("match", ["equivalent", "exact", "set", "contains"])
def test_case_is_ignored_only_on_request(match):
    assert Comparison(match, ignore_case=True).holds(["Bug"], ["bUG"])
    assert not Comparison(match, ignore_case=True).holds(["Ma\u00dfe"], ["Masse"])
    assert not Comparison(match).holds(["Bug"], ["bUG"])


@seeded
@given(values, values)
def test_each_match_accepts_all_that_a_stricter_one_does(sent, stored):
    ladder = ["exact", "equivalent", "set"]
    results = [Comparison(match).holds(sent, stored) for match in ladder]
    assert results == sorted(results)
    assert all(Comparison(match).holds(sent, sent) for match in [*ladder, "contains"])


@seeded
@given(
    st.lists(scalars | values, max_size=3), st.lists(scalars | values, max_size=6), st.booleans()
)
def test_lists_compare_as_they_would_pair_by_pair(sent, stored, ignore_case):
    same = Comparison(ignore_case=ignore_case).holds
    all_kept = all(any(same(a, b) for b in stored) for a in sent)
    none_added = all(any(same(a, b) for a in sent) for b in stored)
    assert Comparison("contains", ignore_case).holds(sent, stored) == all_kept
    assert Comparison("set", ignore_case).holds(sent, stored) == (all_kept and none_added)


@seeded
@given(st.text("ab01.-: \n", min_size=1), st.data())
def test_losing_a_visible_character_is_never_equivalent(text, data):
    at = data.draw(st.integers(0, len(text)))
    sent = text[:at] + data.draw(st.sampled_from("a0.-")) + text[at:]
    assert not Comparison().holds(sent, text)
