"""The short campaign, and proof that its audit can fail."""

import sys

import pytest

if sys.platform != "linux":
    pytest.skip("the campaign sets limits on a running process", allow_module_level=True)

from campaign.audit import Audit
from campaign.plan import ENDINGS, Plan
from campaign.rounds import Round

# Each is run as the guard starts, with the breaches that it must lead to.
BUGS = {
    "verdicts": (
        "from fourgate.core import Comparison\n"
        "holds = Comparison.holds\n"
        "Comparison.holds = lambda *args: not holds(*args)",
        ["false PASS", "false FAIL"],
    ),
    "traffic": (
        "from fourgate.proxy._jsonrpc import message\n"
        "from fourgate.proxy._relay.drift import gate\n"
        "from fourgate.proxy._runtime import log\n"
        "message.Message.forward = lambda self: self.replace(self.body)\n"
        "gate.Gate.screen = lambda *_: gate.Screening.ALLOW\n"
        "log.LogWriter.write = lambda *_: None",
        ["changed bytes at the client", "held call at the server", "missing record"],
    ),
}


def audited(plan, folder):
    played = Round(plan, folder)
    played.play()
    return Audit(played)


@pytest.mark.parametrize("index", range(len(ENDINGS)), ids=ENDINGS)
def test_the_promises_hold_in_a_round_of_faults(tmp_path, index):
    audit = audited(Plan(1, index, 120), tmp_path)
    assert audit.breaches() == []
    assert audit.tally()["calls"]


@pytest.mark.parametrize("bug", BUGS)
def test_the_audit_finds_a_planted_bug(tmp_path, monkeypatch, bug):
    code, expected = BUGS[bug]
    (tmp_path / "sitecustomize.py").write_text(code)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    found = "\n".join(audited(Plan(1, 0, 120), tmp_path).breaches())
    assert [breach for breach in expected if breach not in found] == []
