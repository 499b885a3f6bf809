import pytest

from fourgate.core._matching.edits import EditedText
from fourgate.core.readbacks import Doubt, Mismatch, Overlap
from support.readbacks import argument, contract, http, verdict

PASS, MISMATCH = "pass postcondition_satisfied", "fail field_mismatch"
SHAPE, NOTHING = "unknown readback_shape_invalid", "unknown nothing_to_compare"
URL = "https://api.example.com"
ERRORS = {"errors": [{"message": "try later"}]}


@pytest.mark.parametrize(
    ("path", "match", "sent", "record", "expected"),
    [
        ("a.b", "equivalent", 1, {"a": {"b": 1}}, PASS),
        ("a.b", "equivalent", 1, {"a": {"b": None}}, MISMATCH),
        ("a.b", "equivalent", 1, {"a": None}, MISMATCH),
        ("a.b", "equivalent", 1, {"a": {}}, SHAPE),
        ("a.b", "equivalent", None, {"a": {}}, SHAPE),
        ("a.*.b", "set", [1], {"a": None}, MISMATCH),
        ("a.b.*", "set", [], {"a": None}, SHAPE),
        ("a.*.b", "set", [1], {"a": [{"b": 1}, {}]}, SHAPE),
        ("a", "contains", " ", {"a": "x"}, NOTHING),
        ("a", "contains", [], {"a": [1]}, NOTHING),
        ("a", "contains", 0, {"a": [1]}, MISMATCH),
        # One item without the path does not hide the others.
        ("a.*.b.c", "contains", 1, {"a": [{"b": None}, {"b": {"c": 1}}]}, PASS),
        ("a.*.b", "contains", 1, {"a": [{}, {"b": 2}]}, SHAPE),
        # A null beside an error is a failed read, whether or not it looks like what was sent.
        ("data.b", "equivalent", 1, {"data": None, **ERRORS}, SHAPE),
        ("data.b", "equivalent", 1, {"data": {"b": None}, **ERRORS}, SHAPE),
        ("data.b", "equivalent", None, {"data": {"b": None}, **ERRORS}, SHAPE),
        ("data.*.b", "set", [], {"data": None, **ERRORS}, SHAPE),
        ("data.*.b", "set", [1], {"data": None, **ERRORS}, SHAPE),
        ("data.b", "equivalent", 1, {"data": {"b": 1}, **ERRORS}, PASS),
        ("data.*.b", "excludes", 1, {"data": [{"b": 2}, {"b": None}], **ERRORS}, SHAPE),
        ("data.*.b", "set", [1, 2], {"data": [{"b": 2}, {"b": None}], **ERRORS}, SHAPE),
        ("data.*.b", "contains", 2, {"data": [{"b": 2}, {"b": None}], **ERRORS}, PASS),
        # A stored object may have more members than the one that was sent.
        ("a", "contains", [{"n": "x"}], {"a": [{"n": "x", "id": 1}]}, PASS),
        ("a", "contains", [{"n": "x", "id": 2}], {"a": [{"n": "x", "id": 1}, {"id": 2}]}, MISMATCH),
        ("a", "contains", [{}], {"a": [{"n": "x"}]}, MISMATCH),
        ("a", "excludes", [{"id": 1}], {"a": [{"n": "x", "id": 1}]}, MISMATCH),
        ("a", "excludes", {"id": 2}, {"a": [{"n": "x", "id": 1}]}, PASS),
        ("a", "excludes", [{"login": "x"}], {"a": [{"n": "x"}]}, SHAPE),
        ("a", "excludes", ["x", "y"], {"a": ["xy", None]}, PASS),
        ("a", "excludes", ["x", "y"], {"a": ["y "]}, MISMATCH),
        ("a", "excludes", ["x", "y"], {"a": "a y b"}, MISMATCH),
        ("a", "excludes", "x", {"a": "a y b"}, PASS),
        ("a", "excludes", "x", {"a": None}, PASS),
        ("a", "excludes", 1, {"a": 2}, PASS),
        ("a", "excludes", [{"n": 1}], {"a": [{"n": 2}]}, PASS),
        ("a", "excludes", [], {"a": [1]}, NOTHING),
        ("a.b", "excludes", "x", {"a": None}, SHAPE),
        # Not finding a value where it could never be found is no evidence that it is gone.
        ("a", "excludes", "x", {"a": {"x": 1}}, SHAPE),
        ("a", "excludes", {"x": 1}, {"a": {"x": 1, "y": 2}}, SHAPE),
        ("a", "excludes", "x", {"a": [{"name": "x"}]}, SHAPE),
        ("a", "excludes", [{"name": "x"}], {"a": ["x"]}, SHAPE),
        ("a.*.b", "excludes", "x", {"a": [{"b": ["x"]}]}, SHAPE),
        ("a", "excludes", [["x"]], {"a": [{"x": 1}]}, SHAPE),
        ("a", "excludes", ["1"], {"a": [2]}, PASS),
        ("a", "contains", {"x": 1}, {"a": "x"}, MISMATCH),
        ("a", "contains", "x", {"a": {"x": 1}}, MISMATCH),
        ("a", "contains", ["1.10"], {"a": ["1.10", "1.1"]}, PASS),
        ("a", "contains", [1], {"a": ["1"]}, PASS),
        ("a", "contains", ["x", "y"], {"a": "x,y"}, SHAPE),
        ("a", "contains", ["x", "z"], {"a": "x,y"}, MISMATCH),
        ("a", "contains", 42, {"a": "see 42"}, SHAPE),
        ("a", "contains", 42, {"a": "42"}, PASS),
        ("a", "excludes", "x", {"ok": False, "a": None}, SHAPE),
        ("a", "excludes", 17, {"a": "16, 17"}, SHAPE),
        ("a", "excludes", ["x", " "], {"a": "y"}, SHAPE),
    ],
)
def test_verdict_on_one_field(path, match, sent, record, expected):
    readback = http(URL, expected_fields={path: {"field": "x", "match": match}})
    assert verdict(readback.judge(record, {"x": sent})) == expected


def test_a_difference_outweighs_a_path_that_is_not_there():
    readback = http(URL, expected_fields={"c": "x", "b": "x", "a": "x", "d": "x"})
    outcome = readback.judge({"a": "other", "c": "other", "d": "sent"}, {"x": "sent"})
    assert outcome.mismatched_fields == ("a", "c")
    assert outcome.trace.mismatches[0] == Mismatch("c", "sent", "other")
    assert "other" not in repr(outcome)


def test_values_that_were_not_sent_are_skipped_but_never_all_of_them():
    readback = http(URL, expected_fields={"a": "x", "b": "y"})
    assert verdict(readback.judge({"a": 1, "b": 2}, {"x": 1})) == PASS
    assert verdict(readback.judge({"a": 1, "b": 2}, {"y": 1})) == MISMATCH
    assert verdict(readback.judge({"a": 1, "b": 2}, {})) == NOTHING


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ({"id": 1}, "fail record_present"),
        ([{"id": 1}], "fail record_present"),
        ({}, "unknown readback_unconfirmed"),
        ([], "unknown readback_unconfirmed"),
        ({"error": "Later."}, "unknown readback_unconfirmed"),
        ({"data": None}, "unknown readback_unconfirmed"),
        ({"results": [], "total": 0}, "unknown readback_unconfirmed"),
        ({"success": False, "message": "Later."}, "unknown readback_unconfirmed"),
        ({"ok": False, "error": "not_found"}, "unknown readback_unconfirmed"),
    ],
)
def test_a_delete_fails_only_on_a_record(record, expected):
    assert verdict(http(URL, expect="absent", expected_fields=None).judge(record, {})) == expected


@pytest.mark.parametrize(
    ("how", "edit", "stored", "status"),
    [
        ({}, ("b", "c"), "a c\n", "pass"),
        ({"match": "exact"}, ("b", "c"), "a c\n", "fail"),
        ({"match": "exact", "ignore_case": True}, ("b", "c"), "A C", "pass"),
        ({"match": "contains"}, ("b", "c"), "> a c", "pass"),
        ({}, ("b", "c"), None, "fail"),
        # The text is as it was, and the match would forgive that.
        ({}, ("b", "b\n"), "a b", "fail"),
        ({}, ("x", "y"), "a b", "fail"),
        ({"ignore_case": True}, ("b", "B"), "a b", "fail"),
        ({"match": "contains"}, (" b", ""), "a b", "fail"),
    ],
)
def test_a_match_forgives_a_spelling_but_never_a_lost_edit(how, edit, stored, status):
    readback = http("https://api.example.com", expected_fields={"text": {"field": "x", **how}})
    sent = EditedText("a b", [edit], Overlap.NONE)
    assert readback.judge({"text": stored}, {"x": sent}).status == status


def test_an_edit_that_a_twin_could_have_made_is_no_pass():
    readback = http("https://api.example.com", expected_fields={"text": "x"})

    def judged(before, stored):
        sent = EditedText(before, [("TODO", "DONE")], Overlap.TWINS)
        return readback.judge({"text": stored}, {"x": sent}).status

    with pytest.raises(Doubt) as doubt:
        judged("TODO\nTODO\n", "DONE\nTODO\n")
    assert doubt.value.reason == "calls_overlapped"
    assert judged("TODO\nTODO\n", "TODO\nTODO\n") == "fail"
    # Made twice, it would leave the same text as made once.
    assert judged("TODO\n", "DONE\n") == "pass"


def test_a_calls_changes_leave_out_the_text_that_only_says_where():
    edited = {"source": "before", "path": "text", "replace": {"old": "*.old", "new": "*.new"}}
    readback = {"type": "file", "roots": ["."], "path": "a", "expected_fields": {"text": "x"}}
    tool = contract(extract={"x": edited, "y": argument("y")}, before={}, readback=readback)
    edits = [{"old": "a: TODO!", "new": "a: DONE!"}, {"old": " H\r\n", "new": " H\r\n row\n"}]
    assert tool.changes(edits) == {("TODO", "DONE"), ("", " row\n")}
    assert tool.changes([{"old": 1}]) == set()


def test_a_local_time_is_read_in_the_zone_that_the_call_gave():
    readback = http(URL, expected_fields={"at": {"field": "at", "match": "instant", "zone": "tz"}})
    values = {"at": "2027-01-05T11:00", "tz": "Europe/Paris"}
    assert readback.judge({"at": "2027-01-05T10:00Z"}, values).status == "pass"
    assert readback.judge({"at": "2027-01-05T11:00Z"}, values).status == "fail"


def test_a_record_that_is_still_there_outweighs_a_twin_that_may_be_deleted():
    readback = http(URL, expect="absent", expected_fields=None)
    twins = [{"id": 1, "deleted": True}, {"id": 1}]
    assert verdict(readback.judge_among(twins, {})) == "fail record_present"


def test_a_rewritten_value_is_kept_as_it_was_found():
    outcome = http(URL, expected_fields={"a": "a"}).judge({"a": "R&amp;D"}, {"a": "R&D"})
    assert outcome.trace.mismatches == (("a", "R&D", "R&amp;D"),)
