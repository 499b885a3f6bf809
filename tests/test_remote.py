"""`guard --url` in front of the scripted server, behind the HTTP bridge."""

import pytest

from support.remote import Bridge, guard_at
from support.rig import contract, tool, verdict_in

both_eras = pytest.mark.parametrize("stateless", [False, True], ids=["handshake", "stateless"])
PASS = ("pass", "postcondition_satisfied")


@pytest.fixture
def enforce(rig, api):
    api.records["/records/1"] = {"title": "A"}
    return [*rig.protect(create=contract(api.url)), "--mode", "enforce"]


@both_eras
@pytest.mark.parametrize("form", [[], ["--json"]], ids=["events", "json"])
def test_both_gates_work_at_a_url(rig, enforce, stateless, form):
    with Bridge(rig, *form) as bridge:
        guard = guard_at(rig, bridge.url, *enforce, stateless=stateless)
        assert verdict_in(guard.call(title="A")) is None
        assert verdict_in(guard.call(title="A", id="2"))["kind"] == "outcome_failed"
        rig.serve([tool(description="Does something else.")])
        assert guard.tools() == [tool()]
        assert verdict_in(guard.call(title="A"))["kind"] == "contract_drift"
        assert guard.close() == 0
    assert rig.outcomes() == [PASS, ("fail", "record_missing")]
    assert len(rig.seen("tools/call")) == 2
