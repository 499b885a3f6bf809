"""Finding a record in a document, and filling the templates that say which one."""

import json
from pathlib import Path

import pytest

from fourgate.core.readbacks import Doubt, Index, fill, load_readback
from support.readbacks import readback, verdict

PASS, MISMATCH = "pass postcondition_satisfied", "fail field_mismatch"
SHAPE = "readback_shape_invalid"
ERRORS = {"errors": ["try later"]}
BY_ID, TYPED = {"id": "{id}"}, {"type": "edge", "id": "{id}"}


def in_file(**keys):
    return readback(type="file", roots=["."], path="f", format="json", **keys)


@pytest.mark.parametrize(
    ("where", "wanted", "document", "found"),
    [
        ({}, 1, {"all": [{"a": 1}]}, [{"a": 1}]),
        ({}, 1, {"all": []}, []),
        (BY_ID, 1, {"all": [{"id": 1}, {"id": 2}, {"id": "1"}]}, [{"id": 1}, {"id": "1"}]),
        (BY_ID, 7.0, {"all": [{"id": 7}]}, [{"id": 7}]),
        (BY_ID, "7", {"all": [{"id": 7.0}, {"id": 7.5}]}, [{"id": 7.0}]),
        (BY_ID, "a", {"all": [{"id": "A"}, {"id": "a "}, {}, 5]}, []),
        (BY_ID, True, {"all": [{"id": 1}, {"id": "True"}]}, []),
        (BY_ID, None, {"all": [{"id": None}, {}, None]}, [{"id": None}]),
        (BY_ID, {"a": 1, "b": 2}, {"all": [{"id": {"b": 2, "a": 1}}]}, [{"id": {"a": 1, "b": 2}}]),
        (BY_ID, 1, {"all": []}, []),
        (BY_ID, 1, {"all": {}}, SHAPE),
        (BY_ID, 1, {}, SHAPE),
        # A read that failed in part proves what it holds, and nothing about the rest.
        (BY_ID, 1, {"all": [{"id": 1}], **ERRORS}, [{"id": 1}]),
        (BY_ID, 1, {"all": [{"id": 2}], **ERRORS}, SHAPE),
        (BY_ID, 1, {"all": [], **ERRORS}, SHAPE),
        # A path that no record has is misspelt or renamed, unless they are all of another kind.
        (BY_ID, 1, {"all": [{"ID": 1}]}, SHAPE),
        (TYPED, 1, {"all": [{"type": "edge", "ID": 1}, {"type": "node", "id": 1}]}, SHAPE),
        (TYPED, 1, {"all": [{"kind": "edge", "id": 1}]}, SHAPE),
        (TYPED, 1, {"all": [{"type": "node"}]}, []),
        ({"owner.id": "{id}"}, 1, {"all": [{"owner": None}]}, []),
    ],
)
def test_where_picks_records_or_doubts_the_document(where, wanted, document, found):
    search = in_file(records="all", where=where, expect="exists")
    try:
        assert Index(search, document).find({"id": wanted}) == found
    except Doubt as doubt:
        assert doubt.reason == found


@pytest.mark.parametrize(
    ("records", "expected", "shown"),
    [
        ([], "fail record_missing", None),
        ([{"a": 2}, {}, {"a": 1}], PASS, {"a": 1}),
        ([{"a": 2}, {"b": 1}], f"unknown {SHAPE}", {"b": 1}),
        ([{"a": 2}, {"a": 3}], MISMATCH, {"a": 2}),
    ],
)
def test_the_record_that_fits_best_decides(records, expected, shown):
    outcome = in_file(expected_fields={"a": "x"}).judge_among(records, {"x": 1})
    assert (verdict(outcome), outcome.trace.body) == (expected, shown)
    assert outcome.trace.compared == (("a",) if records else ())


@pytest.mark.parametrize(
    ("expect", "records", "expected"),
    [
        ("absent", [], PASS),
        ("absent", [{"a": 1}], "fail record_present"),
        ("exists", [], "fail record_missing"),
        ("exists", [{"a": 1}], PASS),
        ("exists", [ERRORS], "unknown readback_unconfirmed"),
    ],
)
def test_finding_a_record_can_be_the_whole_verdict(expect, records, expected):
    assert verdict(in_file(expect=expect).judge_among(records, {})) == expected


@pytest.mark.parametrize(
    ("how", "sent", "stored", "expected"),
    [
        ({}, "a", "a ", MISMATCH),
        ({"match": "equivalent"}, "a", "a ", PASS),
        ({"match": "set"}, ["a", 1], [1, "a"], PASS),
        ({"match": "set"}, [1], ["1"], MISMATCH),
        ({"match": "contains"}, {"a": 1}, {"a": "1"}, MISMATCH),
        ({"match": "contains"}, "a\n", "b a\n", PASS),
        ({"match": "contains"}, "a\n", "ba", MISMATCH),
        ({"match": "contains"}, "a", "bA", MISMATCH),
        ({"match": "contains", "ignore_case": True}, "aB", "c Ab", PASS),
        ({"match": "contains", "ignore_case": True}, "aB", "cA", MISMATCH),
        ({"match": "excludes"}, ["a"], ["a "], PASS),
        ({"match": "excludes"}, ["a "], ["a "], MISMATCH),
    ],
)
def test_a_files_items_are_compared_exactly(how, sent, stored, expected):
    search = in_file(expected_fields={"a": {"field": "x", **how}})
    assert verdict(search.judge({"a": stored}, {"x": sent})) == expected


@pytest.mark.parametrize(
    ("template", "value", "filled"),
    [
        ("{x}", [1], [1]),
        ({"a": ["{x}", 2, None]}, True, {"a": [True, 2, None]}),
        ("{x}/{x}.json {}", "a", "a/a.json {}"),
        ("{x}.json", 7, "7.json"),
        ("{x}.json", 7.0, "7.json"),
        ("{x}.json", 7.5, "7.5.json"),
    ],
)
def test_a_template_is_filled(template, value, filled):
    assert fill(template, {"x": value}) == filled


@pytest.mark.parametrize("template", ["{other}", "a{null}", "a{flag}", "a{list}"])
def test_only_a_text_or_a_number_goes_into_a_text(template):
    with pytest.raises(Doubt, match="readback_selector_invalid"):
        fill(template, {"null": None, "flag": True, "list": [1]})


def test_a_root_starts_from_the_folder_of_its_file(tmp_path):
    written = {"type": "file", "roots": ["notes", "~"], "path": "a", "expect": "exists"}
    (tmp_path / "readback.json").write_text(json.dumps(written))
    roots = load_readback(tmp_path / "readback.json").roots
    assert roots == [str(tmp_path / "notes"), str(Path.home())]
