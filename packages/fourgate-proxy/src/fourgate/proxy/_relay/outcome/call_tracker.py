"""Following a tool call to its final result, through input requests and tasks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from fourgate.core import Json, JsonObject, Outcome, Reason
from fourgate.proxy._jsonrpc.message import Passage, object_at
from fourgate.proxy._jsonrpc.pending import Request
from fourgate.proxy._relay.state import Link, ToolRequest

MAX_UNFINISHED = 1024
TASK_REQUESTS = ("tasks/get", "tasks/result", "tasks/cancel")
TASK_NOTIFICATIONS = ("notifications/tasks", "notifications/tasks/status")


@dataclass(slots=True)
class Reply:
    """A message with a call's final result. `response` is the part that has `result` or `error`."""

    passage: Passage
    response: JsonObject

    def replace_result(self, result: JsonObject) -> None:
        self.response["result"] = result
        self.passage.replace(self.passage.message)


@dataclass(eq=False, slots=True)
class Call:
    """One use of a tool, however many requests it takes."""

    tool: str
    arguments: Json
    meta: JsonObject
    outcome: Outcome | None = None


class Watcher(Protocol):
    def finished(self, call: Call, reply: Reply) -> None:
        """The final result came, and the watcher delivers it. A task's may come more than once."""

    def paused(self, call: Call) -> None:
        """The server asked for input. If the client gives it, the call is submitted again."""

    def lost(self, call: Call, reason: Reason) -> None:
        """No final result is to be expected."""


class Follower:
    def __init__(self, link: Link, watcher: Watcher) -> None:
        self._link, self._watcher = link, watcher
        self._awaiting_input: dict[Call, Json] = {}  # each with its requestState
        self._tasks: dict[str, Call] = {}

    def continued_by(self, request: ToolRequest) -> Call | None:
        """The call that this request retries with the input that the server asked for."""
        params = request.passage.params
        if "inputResponses" not in params and "requestState" not in params:
            return None
        retried = (request.tool, params.get("requestState"), request.arguments)
        for call, state in self._awaiting_input.items():
            if (call.tool, state, call.arguments) == retried:
                del self._awaiting_input[call]
                request.continues = True
                return call
        return None

    def send(self, call: Call, request: ToolRequest) -> None:
        self._link.unsent.discard(request)
        message = request.passage.message
        if "id" in message:
            on_reply = partial(self._answered, call, "task" in request.passage.params)
            on_lost = partial(self._watcher.lost, call)
            self._link.asked_of_server.add(Request(message["id"], "tools/call", on_reply, on_lost))
        request.passage.forward()
        if "id" not in message:
            self._watcher.lost(call, Reason.NO_RESPONSE)

    def on_task_reply(self, method: str, params: JsonObject) -> Callable[[Passage], None]:
        """What to do with the reply to one of TASK_REQUESTS."""
        call = self._task(params)
        if call is None:
            return Passage.forward
        if method == "tasks/result":
            return lambda passage: self._watcher.finished(call, Reply(passage, passage.message))
        return lambda passage: self._task_state(call, passage, passage.result)

    def task_notified(self, passage: Passage) -> None:
        if call := self._task(passage.params):
            self._task_state(call, passage, passage.params)
        else:
            passage.forward()

    def abandon(self) -> None:
        for call in [*self._awaiting_input, *self._tasks.values()]:
            self._watcher.lost(call, Reason.CALL_UNFINISHED)

    def _task(self, params: JsonObject) -> Call | None:
        return self._tasks.get(str(params.get("taskId")))

    def _answered(self, call: Call, asked_for_task: bool, passage: Passage) -> None:
        result = passage.result
        task = result if result.get("resultType") == "task" else None
        if asked_for_task and "taskId" in object_at(result, "task"):
            task = result["task"]
        if task is not None:
            self._follow_task(str(task.get("taskId")), call)
            self._task_state(call, passage, task)
        elif result.get("resultType") == "input_required":
            self._await_input(call, result.get("requestState"))
            passage.forward()
            self._watcher.paused(call)
        else:
            self._watcher.finished(call, Reply(passage, passage.message))

    def _await_input(self, call: Call, state: Json) -> None:
        self._awaiting_input[call] = state
        if len(self._awaiting_input) > MAX_UNFINISHED:
            oldest = next(iter(self._awaiting_input))
            del self._awaiting_input[oldest]
            self._watcher.lost(oldest, Reason.CALL_UNFINISHED)

    def _follow_task(self, task_id: str, call: Call) -> None:
        full = len(self._tasks) >= MAX_UNFINISHED
        if full or task_id in self._tasks:
            displaced = task_id if task_id in self._tasks else next(iter(self._tasks))
            self._watcher.lost(self._tasks.pop(displaced), Reason.CALL_UNFINISHED)
        self._tasks[task_id] = call

    def _task_state(self, call: Call, passage: Passage, task: JsonObject) -> None:
        status = task.get("status")
        if status == "completed" and "result" in task:
            self._watcher.finished(call, Reply(passage, task))
            return
        if status == "failed":
            self._watcher.lost(call, Reason.NOT_SUCCESS_RESULT)
        elif status == "cancelled":
            self._watcher.lost(call, Reason.CALL_CANCELLED)
        passage.forward()
