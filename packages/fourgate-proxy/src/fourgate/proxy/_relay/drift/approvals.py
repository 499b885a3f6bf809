"""Asking the person at the client to approve the change that holds a call.

In the handshake era the question is a request to the client, and the call waits for the answer.
In the stateless era the question is the call's result, and the client calls again with the answer.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial

from fourgate.core import FourgateError, Json, JsonObject
from fourgate.proxy._jsonrpc.framing import without_params
from fourgate.proxy._jsonrpc.mcp import CAPABILITIES_KEY, CLIENT_KEY
from fourgate.proxy._jsonrpc.message import Message, object_at
from fourgate.proxy._relay.actions import UsePins
from fourgate.proxy._relay.drift.dialog_text import dialog_text
from fourgate.proxy._relay.outcome.states import Call
from fourgate.proxy._relay.state import RelayState
from fourgate.proxy.pins import Proposal, Warden

ELICIT = "elicitation/create"
# The calls behind a question wait this long. An answer that comes later still counts.
ANSWER_SECONDS = 300.0

_KEY = "fourgate-approval"
_FORM = {
    "type": "object",
    "properties": {"approve": {"type": "boolean", "title": "Trust this definition"}},
    # A client that accepts every dialog unseen leaves a required field empty, or declines.
    "required": ["approve"],
}


class _Stage(Enum):
    """What a question is waiting for."""

    WORDING = auto()  # its text, for which a witness may have to be found
    HANDOVER = auto()  # in the stateless era, a held call to be the result of
    ANSWER = auto()
    PINNING = auto()
    NOTHING = auto()  # it was approved
    REFUSED = auto()


@dataclass(slots=True)
class _Question:
    """One change that is put to the person."""

    proposal: Proposal
    in_result: bool  # whether it is asked in the stateless way
    stage: _Stage = _Stage.WORDING
    params: JsonObject | None = None
    token: str = ""
    answered_at: int = 0


class Approvals:
    """Asks about each tool at most once for a call, and never again after a refusal.

    `on_approved` is called once the approval is on disk.
    """

    def __init__(self, state: RelayState, label: str, on_approved: Callable[[], None]) -> None:
        self._state, self._label, self._on_approved = state, label, on_approved
        self._questions: dict[str, _Question] = {}
        self._takes_requests = False
        self._client_name: Json = None

    def client_declared(self, greeting: JsonObject) -> None:
        if _has_forms(object_at(greeting, "capabilities")):
            self._takes_requests = True
            self._client_name = object_at(greeting, "clientInfo").get("name")

    def client_left(self) -> None:
        self._takes_requests = False
        for question in self._questions.values():
            if question.stage in (_Stage.WORDING, _Stage.ANSWER):
                question.stage = _Stage.REFUSED

    def keeps_waiting(self, call: Call, proposal: Proposal | None) -> bool:
        """Whether a call that would be held should wait for the person, whom this may ask."""
        question = self._questions.get(call.tool)
        if question is None or self._may_ask_again(question, call):
            in_result = not self._takes_requests
            if proposal is None or (in_result and not _can_ask_in_result(call)):
                return False
            question = self._questions[call.tool] = _Question(proposal, in_result)
            client = object_at(call.meta, CLIENT_KEY).get("name", self._client_name)
            wording = partial(dialog_text, self._label, proposal, client)
            # It needs no pins, but the search for a witness is too slow for the event loop.
            self._state.do(UsePins(lambda _: wording(), partial(self._ask, question)))
        if question.stage is _Stage.ANSWER:
            return not question.in_result
        return question.stage in (_Stage.WORDING, _Stage.PINNING)

    def result_that_asks(self, call: Call) -> JsonObject | None:
        """The result for a held call of the stateless era, if there is a question to ask."""
        question = self._questions.get(call.tool)
        if not (question and question.stage is _Stage.HANDOVER and _can_ask_in_result(call)):
            return None
        question.stage, question.token = _Stage.ANSWER, f"{_KEY}-{os.urandom(16).hex()}"
        return {
            "resultType": "input_required",
            "inputRequests": {_KEY: {"method": ELICIT, "params": question.params}},
            "requestState": question.token,
        }

    def take_answer_from(self, request: Message) -> None:
        """If a call comes again with an answer for the gate, take that out of it."""
        params = request.params
        token = params.get("requestState")
        if not (isinstance(token, str) and token.startswith(_KEY)):
            return
        answer = object_at(object_at(params, "inputResponses"), _KEY)
        for key in (keys := ("requestState", "inputResponses")):
            params.pop(key, None)
        request.frame = without_params(request.frame, keys)
        question = self._questions.get(str(params.get("name")))
        if question and question.token == token:
            question.token = ""
            self._answered(question, answer)

    def _may_ask_again(self, question: _Question, call: Call) -> bool:
        # A server that rewords a tool each time that it is listed must not get a dialog for each.
        return question.stage is _Stage.NOTHING and call.arrived > question.answered_at

    def _ask(self, question: _Question, text: str | None) -> None:
        if question.stage is not _Stage.WORDING or text is None:
            question.stage = _Stage.REFUSED
            return
        question.params = {"message": text, "requestedSchema": _FORM}
        if question.in_result:
            question.stage = _Stage.HANDOVER
            return
        question.stage = _Stage.ANSWER
        give_up = partial(self._give_up, question)
        self._state.ask_client(
            ELICIT, question.params, lambda reply: self._answered(question, reply.result), give_up
        )
        self._state.later(ANSWER_SECONDS, give_up)

    def _give_up(self, question: _Question, *_: object) -> None:
        if question.stage is _Stage.ANSWER:
            question.stage = _Stage.REFUSED

    def _answered(self, question: _Question, answer: JsonObject) -> None:
        question.answered_at = self._state.next_moment()
        if answer.get("action") == "accept" and object_at(answer, "content").get("approve") is True:
            question.stage = _Stage.PINNING
            pin = partial(_pin, question.proposal)
            self._state.do(UsePins(pin, partial(self._pinned, question)))
        else:
            question.stage = _Stage.REFUSED

    def _pinned(self, question: _Question, fault: str | None) -> None:
        question.stage = _Stage.REFUSED if fault else _Stage.NOTHING
        if fault:
            self._state.warn(f"an approval could not be saved: {fault}")
        else:
            self._on_approved()


def _has_forms(capabilities: JsonObject) -> bool:
    """A client that names no mode of elicitation has forms."""
    modes: Json = capabilities.get("elicitation")
    return isinstance(modes, dict) and ("form" in modes or "url" not in modes)


def _can_ask_in_result(call: Call) -> bool:
    # A call that carries answers for the server would lose them.
    is_plain = call.request.params.keys().isdisjoint(("requestState", "inputResponses"))
    can_answer = "id" in call.request.body and not call.request.in_batch
    return is_plain and can_answer and _has_forms(object_at(call.meta, CAPABILITIES_KEY))


def _pin(proposal: Proposal, warden: Warden) -> str | None:
    try:
        warden.approve(proposal)
    except FourgateError as error:
        return str(error)
    return None
