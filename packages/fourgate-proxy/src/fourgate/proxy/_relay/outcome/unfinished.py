"""Calls whose first reply was not their result: the server asked for input, or started a task."""

from fourgate.core import Json, JsonObject
from fourgate.proxy._jsonrpc.message import Message, object_at
from fourgate.proxy._relay.outcome.states import Call

MAX_REMEMBERED = 1024


class Unfinished:
    """Finds the call that a later message belongs to. It remembers only the latest of each kind."""

    def __init__(self) -> None:
        self._awaiting_input: dict[Call, Json] = {}  # each with its requestState
        self._tasks: dict[str, Call] = {}

    def await_input(self, call: Call, request_state: Json) -> Call | None:
        """Remember a call that was asked for input. Returns the call that it displaces, if any."""
        self._awaiting_input[call] = request_state
        if len(self._awaiting_input) <= MAX_REMEMBERED:
            return None
        oldest = next(iter(self._awaiting_input))
        del self._awaiting_input[oldest]
        return oldest

    def continued_by(self, params: JsonObject, tool: str, arguments: Json) -> Call | None:
        """The call that this request repeats, now with the input that the server asked for."""
        if "inputResponses" not in params and "requestState" not in params:
            return None
        for call, state in self._awaiting_input.items():
            if (call.tool, state, call.arguments) == (tool, params.get("requestState"), arguments):
                del self._awaiting_input[call]
                return call
        return None

    def follow_task(self, task: JsonObject, call: Call) -> Call | None:
        """Remember a call by its task. Returns the call that it displaces, if any."""
        task_id = str(task.get("taskId"))
        displaced = self._tasks.pop(task_id, None)
        if len(self._tasks) >= MAX_REMEMBERED:
            displaced = self._tasks.pop(next(iter(self._tasks)))
        self._tasks[task_id] = call
        return displaced

    def call_of_task(self, params: JsonObject) -> Call | None:
        return self._tasks.get(str(params.get("taskId")))


def task_in(reply: Message, request: Message) -> JsonObject | None:
    """The task that the server started in place of a result, in either era's form."""
    result = reply.result
    if "task" in request.params and "taskId" in object_at(result, "task"):
        return object_at(result, "task")
    return result if result.get("resultType") == "task" else None
