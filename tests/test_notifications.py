"""A person hears of a FAIL, a hold, a new tool and a bad credential, and no call waits for it."""

import os
import time

import pytest

from fourgate.system import state_dir
from support.configs import move_home, start, wired_rig
from support.notifications import Receiver
from support.rig import contract, eventually, read_lines, tool, verdict_in

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the desktop's stand-in is a script")


@pytest.fixture(autouse=True)
def desktop(tmp_path, monkeypatch):
    return move_home(tmp_path, monkeypatch)


def test_many_fails_in_many_guards_make_one_notification_with_no_value(rig, api, desktop):
    api.records["/records/cust-42"] = {"title": "basic-tier"}
    options = ["--notify", "desktop", "--notify", "ALERTS", *rig.protect(create=contract(api.url))]
    with Receiver() as receiver:
        entry = wired_rig(rig, *options, env={"ALERTS": receiver.url})
        for _ in range(2):
            guard = start(rig, entry)
            guard.call(id="cust-42", title="gold-tier")
            guard.call(id="cust-43", title="gold-tier")
            guard.close()
            eventually(lambda: receiver.received and desktop.shown)
    [log] = state_dir().glob("logs/*")
    failed = [record["call_id"] for record in read_lines(log) if record.get("status") == "fail"]
    assert len(failed) == 4 and "withheld from the server: ALERTS" in guard.stderr
    for [text] in (receiver.received, desktop.shown):
        assert "a write failed on crm" in text and text.split()[-1] in failed
        assert "tier" not in text and "cust" not in text


@pytest.mark.slow
def test_each_cause_is_told_once_and_again_after_ten_minutes(rig, api, desktop):
    hostile = "<a/href='x'>@all$(id)*wipe*"  # with spaces it would be a sentence, and not be shown
    contracts = rig.protect(create=contract(api.url, token_env="UNSET_TOKEN"))
    entry = wired_rig(rig, *contracts) | {"env": {}}
    rig.serve([tool(), tool("edit")])
    start(rig, entry).close()
    rig.serve([tool(), tool("edit", description="Makes two records."), tool(hostile)])

    def session():
        guard = start(rig, entry)
        assert verdict_in(guard.call("edit")) and not verdict_in(guard.call(title="A"))
        guard.close()

    session()
    session()
    eventually(lambda: len(desktop.shown) >= 3)
    told = " | ".join(desktop.shown)
    assert "edit is held (description-changed)" in told and "(credential_missing)" in told
    assert "_a_href_x_all_id_wipe_ is hidden" in told and len(desktop.shown) == 3
    [stamp] = state_dir().glob("notified/*.hold")
    os.utime(stamp, (0, time.time() - 601))
    session()
    assert "edit is held" in eventually(lambda: desktop.shown[3:])[0]


@pytest.mark.timers(closing=2)  # the guard must give up on the delivery before its sender does
def test_calls_are_answered_while_a_dead_receiver_keeps_the_notification_waiting(rig, api):
    options = ["--mode", "enforce", "--notify", "ALERTS", *rig.protect(create=contract(api.url))]
    with Receiver(dead=True) as receiver:
        # Apprise waits for this receiver far longer than a test waits for a reply.
        guard = start(rig, wired_rig(rig, *options, env={"ALERTS": f"{receiver.url}?rto=600"}))
        assert verdict_in(guard.call(title="A"))
        eventually(lambda: receiver.received)
        assert all(verdict_in(guard.call(title=f"B{n}")) for n in range(5))
        assert guard.close() == 0 and "could not be delivered" not in guard.stderr


def test_a_failed_delivery_is_a_warning_that_does_not_quote_the_address(rig, api):
    contracts = rig.protect(create=contract(api.url))
    guard = rig.start("--notify", "ALERTS", *contracts, env={"ALERTS": "planted://nothing"})
    guard.call(title="A")
    eventually(lambda: "a notification to ALERTS could not be delivered" in guard.stderr)
    assert "planted" not in guard.stderr


def test_a_bare_guard_imports_none_of_it(rig, api):
    guard = rig.start(*rig.protect(create=contract(api.url)), env={"PYTHONPROFILEIMPORTTIME": "1"})
    guard.call(title="A")
    guard.close()
    assert rig.outcomes() == [("fail", "record_missing")] and "fourgate.proxy" in guard.stderr
    assert not any(name in guard.stderr for name in ("monitoring", "redaction", "apprise"))
