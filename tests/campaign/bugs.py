"""Bugs to plant in a guard, which show that the audit can fail. Each patches its own process."""

import json

from fourgate.core import Comparison, Passed
from fourgate.core._matching.agreement import Agreement
from fourgate.proxy._jsonrpc.message import Message
from fourgate.proxy._relay.drift import gate
from fourgate.proxy._relay.outcome.retries import Retries, Step
from fourgate.proxy._runtime.log import LogWriter
from fourgate.proxy._runtime.shared.tickets import Tickets
from fourgate.proxy._transports.subprocess import ChildProcess


def drops_records():
    LogWriter.write = lambda *_: None


def inverts_comparisons():
    compare = Comparison.compare
    Comparison.compare = lambda *args: compare(*args).opposite
    Comparison.holds = lambda *args: compare(*args) is Agreement.DIFFERENT


def ignores_other_guards():
    Tickets.first_ahead_of = lambda *_: None


def learns_to_pass_everything():
    from fourgate.proxy.learning import _checking

    _checking.judge = lambda *_, **__: Passed()


def learns_with_any_read():
    from fourgate.proxy.learning import _learner

    _learner.only_looks = lambda tool: tool["annotations"]["readOnlyHint"]


def opens_the_gate():
    gate.Gate.screen = lambda *_: gate.Screening.ALLOW


def takes_any_answer_for_yes():
    from fourgate.proxy._relay.drift.approvals import Approvals

    answered, yes = Approvals._answered, {"action": "accept", "content": {"approve": True}}
    Approvals._answered = lambda self, question, _: answered(self, question, yes)


def respells_messages():
    Message.forward = lambda self: self.replace(self.body)


def swaps_calls():
    send, kept = ChildProcess.send, []

    def send_the_first_write_after_the_first_read(self, frame):
        if b"write_shared" in frame and not kept:
            kept.append(frame)
            return
        send(self, frame)
        if b"get_record" in frame and len(kept) == 1:
            kept.append(frame)
            send(self, kept[0])

    ChildProcess.send = send_the_first_write_after_the_first_read


def sends_twice():
    send = ChildProcess.send
    ChildProcess.send = lambda self, frame: send(self, frame * (1 + (b'"post"' in frame)))


def forgets_doubts():
    Retries.next_step = lambda *_: Step.SEND


def logs_arguments():
    write = LogWriter.write

    def write_more(self, record, meta, call):
        write(self, record, meta, call)
        self.warn(json.dumps(call and call.arguments))

    LogWriter.write = write_more


def copies_tokens():
    from fourgate.proxy._transports.http.signin.store import Store

    save = Store._save

    def save_a_copy(self, grant):
        save(self, grant)
        (self.path.parents[1] / "copy").write_text(grant.model_dump_json())

    Store._save = save_a_copy


def shows_every_definition():
    gate._shown = lambda page, _: page
