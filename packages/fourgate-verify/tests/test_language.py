"""Conditions, batches, the state before a call and error shapes, on real files and an API."""

import json
import os

import anyio
import pytest

from fourgate.core import ConfigError, Contracts
from fourgate.core.files import validate_document
from fourgate.core.readbacks import Overlap
from fourgate.verify import CallContext, Verifier, resources_of
from support.readbacks import argument, contract, response, result, verdict

PASS = "pass postcondition_satisfied"


def check(tool, arguments, reply=None, between=lambda: None, **context):
    async def run():
        async with Verifier() as verifier:
            before = await verifier.read_before(tool, arguments, CallContext(**context))
            between()
            return await verifier.check(
                tool, arguments, reply or response(), CallContext(before, **context)
            )

    return anyio.run(run)


def on_file(root, readback=None, **keys):
    usual = {"type": "file", "roots": [str(root)], "path": "{path}", "attempts": 1}
    readback = usual | (readback or {"expected_fields": {"text": "content"}})
    extract = {"path": argument("path"), "content": argument("content", optional=True)}
    return contract(**{"extract": extract, "readback": readback} | keys)


def on_api(api, readback, **keys):
    usual = {
        "type": "http",
        "url_template": api.url + "/{id}",
        "missing_statuses": [404],
        "attempts": 1,
    }
    return contract(**{"extract": {"id": argument("id")}, "readback": usual | readback} | keys)


def test_conditions_pick_among_a_tools_contracts():
    def variant(name, **conditions):
        readback = {"type": "http", "url_template": "https://example.com/{id}", "expect": "exists"}
        return {
            "description": name,
            "extract": {"id": argument("id")},
            "readback": readback,
            **conditions,
        }

    tools = {
        "t": [
            variant("new", when={"method": ["create", "copy"]}),
            variant("rest", unless={"dry": True}),
        ]
    }
    contracts = validate_document({"contract_version": 1, "tools": tools}, Contracts, "test")
    calls = [{"method": "copy"}, {"method": "edit"}, {"dry": False}, {"dry": True}, {"dry": 1}]
    picked = [getattr(contracts.for_call("t", call), "description", None) for call in calls]
    assert picked == ["new", "rest", "rest", None, "rest"]


def test_each_item_of_a_batch_is_checked_against_its_own_id(api):
    extract = {"id": result("structuredContent.ids.#"), "to": {"source": "item", "path": "to"}}
    tool = on_api(api, {"expected_fields": {"to": "to"}}, for_each="mails", extract=extract)
    mails, reply = {"mails": [{"to": name} for name in "abc"]}, response(ids=[1, 2, 3])
    api.records = {"/1": {"to": "a"}, "/2": {"to": "c"}}
    failed = check(tool, mails, reply)
    assert (failed.items, failed.mismatched_fields) == ((1, 2), ("to",))
    api.records |= {"/2": {"to": "b"}, "/3": {"to": "c"}}
    assert verdict(check(tool, mails, reply)) == PASS
    assert verdict(check(tool, mails, response(ids=[1, 2]))) == "unknown success_without_record_id"
    assert verdict(check(tool, {"mails": []}, reply)) == "unknown nothing_to_compare"
    assert verdict(check(tool, {}, reply)) == "unknown required_field_missing"


def test_a_delete_of_nothing_is_not_a_pass(api):
    tool = on_api(api, {"expect": "absent"}, before={})
    assert verdict(check(tool, {"id": 1})) == "fail nothing_to_change"
    assert verdict(check(tool, {"id": 1}, overlap=Overlap.OTHERS)) == "unknown calls_overlapped"
    api.records["/1"] = {"id": 1}
    assert verdict(check(tool, {"id": 1})) == "fail record_present"
    assert verdict(check(tool, {"id": 1}, between=api.records.clear)) == PASS


def test_without_the_state_before_there_is_no_verdict(api):
    tool = on_api(api, {"expect": "absent"}, before={})
    outcome = anyio.run(Verifier().check, tool, {"id": 1}, response())
    assert verdict(outcome) == "unknown state_before_unknown"


def test_a_declared_error_shape_is_a_fail_with_nothing_read(api):
    shape = {
        "path": "result.content.0.text",
        "parse": "embedded_json",
        "field": "object",
        "equals": "error",
    }
    tool = on_api(api, {"expect": "exists"}, errors=[shape])
    assert (
        verdict(check(tool, {"id": 1}, response('{"object": "error"}'))) == "fail error_as_success"
    )
    assert api.requests == []
    api.records["/1"] = {"id": 1}
    assert verdict(check(tool, {"id": 1}, response('{"object": "page"}'))) == PASS


def test_an_ignored_value_counts_as_not_given(api):
    extract = {"id": argument("id"), "n": argument("n", optional=True, ignore=[None, 0])}
    tool = on_api(api, {"expected_fields": {"id": "id", "n": "n"}}, extract=extract)
    api.records["/1"] = {"id": 1, "n": 5}
    assert [check(tool, {"id": 1, "n": n}).status for n in (None, 0, False)] == [
        "pass",
        "pass",
        "fail",
    ]


@pytest.mark.timers(overtime=0)
def test_a_settle_window_outlasts_the_limit_on_a_reply(api):
    tool = on_api(api, {"expect": "exists", "attempts": None}, settle_ms=30_000)

    async def run():
        async with Verifier() as verifier, anyio.create_task_group() as group:

            async def appear_late():
                while len(api.requests) < 2:  # the second read is 25 ms after the first
                    await anyio.sleep(0.01)
                api.records["/1"] = {"id": 1}

            group.start_soon(appear_late)
            return await verifier.check(tool, {"id": 1}, response(), limit_ms=1)

    assert verdict(anyio.run(run)) == PASS


@pytest.mark.parametrize(
    ("stored", "sent", "expected"),
    [
        ("é\r\n".encode(), "é\r\n", PASS),
        (b"", "", PASS),
        (b"\xef\xbb\xbfa", "\ufeffa", PASS),
        (b"a\r\n", "a\n", "fail field_mismatch"),
        (b"\xff", "\ufffd", "fail field_mismatch"),
        (None, "a", "fail record_missing"),
    ],
)
def test_a_text_file_is_compared_exactly(tmp_path, stored, sent, expected):
    if stored is not None:
        (tmp_path / "f").write_bytes(stored)
    assert verdict(check(on_file(tmp_path), {"path": "f", "content": sent})) == expected


@pytest.mark.parametrize("path", ["../secret", "link", "{outside}", "../root-2/secret"])
def test_a_file_outside_the_roots_is_never_read(tmp_path, path):
    for folder in ("root", "root-2"):
        (tmp_path / folder).mkdir()
    for secret in (tmp_path / "secret", tmp_path / "root-2/secret"):
        secret.write_text("s")
    (tmp_path / "root/link").symlink_to(tmp_path / "secret")
    arguments = {"path": path.format(outside=tmp_path / "secret"), "content": "s"}
    outcome = check(on_file(tmp_path / "root"), arguments, client_roots=[str(tmp_path)])
    assert verdict(outcome) == "unknown readback_outside_roots"


def test_odd_files_and_names_are_unknown_and_never_hang(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(65 * 2**20)
    reasons = [
        check(on_file(tmp_path), {"path": p, "content": ""}).reason
        for p in ("pipe", "huge", "a\0", ["a"])
    ]
    assert reasons == [
        "readback_unconfirmed",
        "readback_too_large",
        *["readback_selector_invalid"] * 2,
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_record_is_found_among_json_lines_as_people_save_them(tmp_path, encoding):
    lines = [{"name": "Alice", "tags": ["a\u2028b", "x "]}, {"name": 7, "tags": ["y"]}, [1]]
    text = "\r\n\r\n".join(json.dumps(line, ensure_ascii=False) for line in lines)
    (tmp_path / "f").write_bytes(text.encode(encoding))
    fields = {"tags": {"field": "content", "match": "contains"}}
    tool = on_file(
        tmp_path,
        {"format": "jsonl", "path": "f", "where": {"name": "{path}"}, "expected_fields": fields},
    )
    asked = [("Alice", "a\u2028b"), ("7", "y"), ("Alice", "x"), ("alice", "x ")]
    found = [verdict(check(tool, {"path": name, "content": [tag]})) for name, tag in asked]
    assert found == [PASS, PASS, "fail field_mismatch", "fail record_missing"]


@pytest.mark.parametrize(
    ("text", "reason"), [("{", "readback_error"), ('{"other": []}', "readback_shape_invalid")]
)
def test_a_document_that_cannot_be_searched_proves_no_absence(tmp_path, text, reason):
    (tmp_path / "f").write_text(text)
    readback = {"format": "json", "records": "items", "where": {"id": "{path}"}, "expect": "absent"}
    assert verdict(check(on_file(tmp_path, readback), {"path": "f"})) == f"unknown {reason}"


def test_spellings_of_one_path_are_one_resource(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "f")
    tool = on_file(tmp_path, resources=["{path}"])
    found = [
        resources_of(tool, {"path": p}, ()) for p in ("f", "./x/../f", str(tmp_path / "f"), "link")
    ]
    assert found == [{(tmp_path / "f").resolve().parts}] * 4


@pytest.mark.parametrize(
    ("keys", "error"),
    [
        ({"resources": ["{pth}"]}, 'resources: "pth" is not extracted. Did you mean "path"'),
        ({"before": {"pth": "x"}}, 'before.pth: unknown key. Did you mean "path"'),
        (
            {"extract": {"path": result("id"), "content": argument("c")}, "before": {}},
            "is not known until",
        ),
        ({"extract": {"path": {"source": "item", "path": ""}}}, '"item" needs "for_each"'),
        ({"extract": {"path": {"source": "before", "path": ""}}}, 'needs a "before" read'),
    ],
)
def test_a_contract_that_cannot_work_is_refused(tmp_path, keys, error):
    with pytest.raises(ConfigError, match=error):
        on_file(tmp_path, **keys)


@pytest.mark.parametrize("expect", ["absent", "exists"])
def test_a_root_that_is_not_there_is_no_evidence(tmp_path, expect):
    tool = on_file(tmp_path / "mistyped", {"expect": expect})
    assert verdict(check(tool, {"path": "a"})) == "unknown readback_unreachable"


def test_a_store_that_is_not_there_does_not_prove_a_delete(tmp_path):
    search = {"path": "mistyped.json", "format": "json", "where": {"id": "{path}"}}
    deleted, created = (on_file(tmp_path, search | {"expect": e}) for e in ("absent", "exists"))
    assert verdict(check(deleted, {"path": "a"})) == "unknown readback_unreachable"
    assert verdict(check(created, {"path": "a"})) == "fail record_missing"


def test_a_source_that_another_call_may_have_written_again_does_not_fail_a_move(tmp_path):
    tool = on_file(tmp_path, also=[{"path": "source", "expect": "absent"}])
    for name in ("source", "moved"):
        (tmp_path / name).write_text("a")
    moved, lost = ({"path": "moved", "content": text} for text in "ab")
    assert verdict(check(tool, moved)) == "fail record_present"
    assert verdict(check(tool, moved, overlap=Overlap.OTHERS)) == "unknown calls_overlapped"
    assert verdict(check(tool, lost, overlap=Overlap.OTHERS)) == "fail field_mismatch"
