"""The short campaign, and proof that its audit can fail."""

import sys

import pytest

if sys.platform != "linux":
    pytest.skip("the campaign sets limits on a running process", allow_module_level=True)

from campaign.audit import breaches
from campaign.facts import Facts
from campaign.plan import ENDINGS, PRIVATE, SCENARIOS, Call, Plan
from campaign.rounds import Round

CALM = {"ending": "end of input", "posture": "guard", "stubborn": None, "window": 16}


# Each round: what it is, its calls, and its bugs with the breaches that each must lead to.
PLANTED = {
    "records and the gate": (
        {"scenario": "one guard", "mode": "enforce"},
        [("write_file", "honest"), ("declined", "honest"), ("new", "honest"), ("post", "honest")],
        {
            "drops_records": ["1: missing record"],
            "opens_the_gate": ["3: held call at the server"],
            "respells_messages": [
                "4: changed bytes at the server",
                "4: changed bytes at the client",
            ],
            "shows_every_definition": ["7: unreviewed sentence shown"],
        },
    ),
    "shadow": (
        {"scenario": "one guard", "mode": "shadow"},
        [("write_shared", "honest"), ("get_record", "honest"), ("post", "honest")],
        {
            "swaps_calls": ["4: calls out of order", "4: reply differs from that with no guard"],
            "sends_twice": ["5: repeated write"],
            "logs_arguments": ["6: value kept"],
        },
    ),
    "several guards": (
        {"scenario": "several guards", "mode": "enforce", "window": 1},
        [("write_shared", "honest")] * 30,
        {"ignores_other_guards": ["2: false FAIL"]},
    ),
    "retries": (
        {"scenario": "restart", "mode": "enforce", "ending": "guard SIGKILL"},
        [("post", "honest")],
        {"forgets_doubts": ["5: retry made a duplicate"]},
    ),
    "approvals": (
        {"scenario": "approvals", "mode": "enforce", "window": 1},
        [("unticked", "honest"), ("write_file", "honest"), ("write_file", "corrupt")],
        {
            "takes_any_answer_for_yes": ["3: pinned without approval"],
            "inverts_comparisons": ["2: false PASS", "2: false FAIL"],
        },
    ),
    "learning": (
        {"scenario": "learning", "mode": "shadow", "window": 1},
        [*[("save_note", "honest")] * 5, ("save_note", "drop")],
        {
            "learns_to_pass_everything": ["2: false PASS"],
            "learns_with_any_read": ["5: call of a tool that does more than look"],
        },
    ),
    "sign-in": (
        {"scenario": "sign-in", "mode": "shadow"},
        [("post", "honest")],
        {"copies_tokens": ["6: credential leaked"]},
    ),
}


def played(plan, folder, bugs=()):
    (one := Round(plan, folder, bugs)).play()
    return Facts(one)


@pytest.mark.parametrize("index", range(len(ENDINGS)), ids=ENDINGS)
def test_the_promises_hold_in_a_round_of_faults(tmp_path, index):
    # The first rounds have every scenario, so the rest need start only one guard.
    choices = {"scenario": "one guard"} if index >= len(SCENARIOS) else {}
    facts = played(Plan(1, index, 90, **choices), tmp_path)
    assert breaches(facts) == []
    assert facts.tally()["calls"]


@pytest.mark.slow
@pytest.mark.parametrize("name", PLANTED)
def test_the_audit_finds_planted_bugs(tmp_path, name):
    choices, pattern, bugs = PLANTED[name]
    calls = []
    for number, (tool, fate) in enumerate(pattern * 4):
        key = "shared" if tool in ("write_shared", "get_record") else f"none-{number}"
        calls.append(Call(tool, key, f"{PRIVATE}-{number}.", fate, delay=0.005))
    plan = Plan(1, 0, len(calls), **CALM | choices, calls=calls)
    found = "\n".join(breaches(played(plan, tmp_path, bugs)))
    assert [each for expected in bugs.values() for each in expected if each not in found] == []
