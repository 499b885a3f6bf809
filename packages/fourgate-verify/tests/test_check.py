"""A whole call through `Verifier.check`."""

import json
import shutil
import threading
import time
from functools import partial

import anyio
import pytest

from fourgate.core import Failed, load_contracts
from fourgate.verify import Verifier
from fourgate.verify._checks import planning
from support.api import Reply
from support.readbacks import argument, contract, corpus, response, result, verdict

EXTRACT = {"id": result("structuredContent.id"), "title": argument("title")}


def inline(api, **keys):
    usual = {"type": "http", "url_template": api.url + "/issues/{id}", "missing_statuses": [404]}
    return usual | {"expected_fields": {"title": "title"}, "attempts": 1} | keys


def check(*call, **options):
    async def once():
        async with Verifier({"READBACK_TOKEN": "t0k"}) as verifier:
            return await verifier.check(*call, **options)

    return anyio.run(once)


@pytest.fixture
def _reads_take_no_time(monkeypatch):
    """A check's clock moves only when it waits, so a slow read costs it no attempt."""
    now = time.monotonic()

    async def sleep_until(deadline):
        nonlocal now
        now = max(now, deadline)

    monkeypatch.setattr(anyio, "current_time", lambda: now)
    monkeypatch.setattr(anyio, "sleep_until", sleep_until)


def test_a_failure_carries_names_and_the_recovery(api):
    api.records["/issues/7"] = {"title": "B"}
    tool = contract(extract=EXTRACT, readback=inline(api), recovery="ask_user")
    outcome = check(tool, {"title": "A"}, response(id=7))
    assert outcome == Failed("field_mismatch", ("id", "title"), ("title",), "ask_user")


@pytest.mark.usefixtures("_reads_take_no_time")
def test_a_late_record_passes(api):
    api.answer = lambda _: Reply(200, {"title": "A"}) if len(api.requests) > 2 else Reply(404)
    tool = contract(extract=EXTRACT, readback=inline(api, attempts=None))
    outcome = check(tool, {"title": "A"}, response(id=7))
    assert (outcome.status, outcome.trace.attempts) == ("pass", 3)


def test_the_list_of_reasons_governs_a_verifier_but_not_an_inline_readback(api, tmp_path):
    (tmp_path / "readback.json").write_text(json.dumps(inline(api)))
    command = ["{python}", "-m", "fourgate.verify_http", "readback.json"]
    verifier = {"command": command, "cwd": str(tmp_path), "timeout_ms": 2000}
    tool = partial(contract, extract=EXTRACT, allowed_failure_reasons=["field_mismatch"])
    call = {"title": "A"}, response(id=7)
    assert verdict(check(tool(verifier=verifier), *call)) == "unknown verifier_malformed"
    assert verdict(check(tool(readback=inline(api)), *call)) == "fail record_missing"


@pytest.mark.timers(overtime=0)
def test_the_callers_limit_cuts_a_longer_timeout(api):
    api.answer = lambda _: Reply(200, {"title": "A"}, delay=9)
    tool = contract(extract=EXTRACT, readback=inline(api, timeout_ms=10_000))
    outcome = check(tool, {"title": "A"}, response(id=7), limit_ms=100)
    assert verdict(outcome) == "unknown readback_timeout"


@pytest.mark.timers(planning_overtime=0)
def test_the_deadline_covers_the_selectors_too(api, monkeypatch):
    plan, may_end = planning._plan, threading.Event()
    monkeypatch.setattr(planning, "_plan", lambda *given: may_end.wait(60) and plan(*given))
    search = result("content.0.text", parse="embedded_json", field="id")
    tool = contract(extract=EXTRACT | {"copy": search}, readback=inline(api, timeout_ms=1))
    outcome = check(tool, {"title": "A"}, response('{"id": 7}', id=7))
    may_end.set()
    assert verdict(outcome) == "unknown selector_timeout"


def test_checks_run_side_by_side(api):
    everyone, statuses = threading.Barrier(20, timeout=10), {}

    def answer(request):
        everyone.wait()
        return Reply(200, {"title": request.path})

    api.answer = answer
    tool = contract(extract=EXTRACT, readback=inline(api, timeout_ms=10_000))

    async def burst():
        async def one(n):
            outcome = await verifier.check(tool, {"title": f"/issues/{n}"}, response(id=n))
            statuses[n] = outcome.status

        async with Verifier() as verifier, anyio.create_task_group() as group:
            for n in range(20):
                group.start_soon(one, n)

    anyio.run(burst)
    assert statuses == dict.fromkeys(range(20), "pass")


def test_every_labelled_case_gets_its_verdict(api):
    cases, got = json.loads(corpus("readback-cases.json").read_text()), {}
    for case in cases:
        api.answer = lambda _, case=case: Reply(case["api_status"], case["api_body"])
        keys = {"url_template": api.url + "/{issue_id}", "expected_fields": {}} | case["readback"]
        tool = contract(extract=case["extract"], readback=inline(api, **keys))
        reply = {"result": case["tool_result"]} if "tool_result" in case else response(issue_id=7)
        got[case["name"]] = check(tool, case["arguments"], reply).status
    assert got == {case["name"]: case["verdict"] for case in cases}


@pytest.mark.usefixtures("_reads_take_no_time")
def test_a_contract_written_by_0_3_0_verifies(api, tmp_path):
    shutil.copy(corpus("v0.3/runtime.json"), tmp_path)
    text = corpus("v0.3/readback.json").read_text()
    (tmp_path / "readback.json").write_text(text.replace("https://api.example.com", api.url))
    tool = load_contracts(tmp_path / "runtime.json").tools["create_issue"]
    api.records["/issues/7"] = {"title": "A"}
    assert check(tool, {"title": "A"}, response(id=7)).checked_fields == ("record_id", "title")
    assert api.requests[0].headers["Authorization"] == "Bearer t0k"
    assert verdict(check(tool, {"title": "A"}, response(id=8))) == "fail record_missing"
    assert len(api.requests) == 1 + 3
