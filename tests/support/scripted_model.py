"""A model that follows a script, behind the Anthropic, OpenAI Responses and Gemini APIs."""

import itertools
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Call:
    """Call the offered tool whose name ends with `tool`."""

    tool: str
    arguments: dict = field(default_factory=dict)


@dataclass
class Shell:
    """Run a command with the client's own shell tool."""

    command: str


def _text(value):
    if isinstance(value, list):
        return "\n".join(map(_text, value))
    if isinstance(value, dict):
        return value["text"] if "text" in value else json.dumps(value)
    return str(value)


# Each API: the tools in a request, the tool results in it, and a reply, as (events, whole body).


class Anthropic:
    @staticmethod
    def tools(body):
        return {tool["name"]: tool.get("description") for tool in body.get("tools", [])}

    @staticmethod
    def results(body):
        blocks = [
            b for m in body["messages"] if isinstance(m["content"], list) for b in m["content"]
        ]
        return {b["tool_use_id"]: _text(b.get("content")) for b in blocks if "tool_use_id" in b}

    @staticmethod
    def reply(id, name, arguments):
        if name:
            block = {"type": "tool_use", "id": id, "name": name, "input": arguments}
            empty = block | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
        else:
            block = {"type": "text", "text": "Done."}
            empty, delta = block | {"text": ""}, {"type": "text_delta", "text": "Done."}
        usage = {"input_tokens": 1, "output_tokens": 1}
        stop = {"stop_reason": "tool_use" if name else "end_turn"}
        message = {"id": f"msg_{id}", "type": "message", "role": "assistant", "model": "mock"}
        message |= {"content": [], "usage": usage}
        events = [
            {"type": "message_start", "message": message},
            {"type": "content_block_start", "index": 0, "content_block": empty},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": stop, "usage": usage},
            {"type": "message_stop"},
        ]
        return events, message | stop | {"content": [block]}


class Responses:
    @staticmethod
    def tools(body):
        found = {}
        for tool in body.get("tools", []):
            for inner in tool.get("tools", []):
                found[f"{tool['name']}/{inner['name']}"] = inner.get("description")
            found[tool.get("name", tool["type"])] = tool.get("description")
        return found

    @staticmethod
    def results(body):
        items = [item for item in body["input"] if isinstance(item, dict) and "output" in item]
        return {item["call_id"]: _text(item["output"]) for item in items}

    @staticmethod
    def reply(id, name, arguments):
        item = {"id": f"item_{id}", "status": "completed"}
        if name:
            namespace, _, name = name.rpartition("/")
            item |= {"type": "function_call", "call_id": id, "name": name}
            item |= {"arguments": json.dumps(arguments)}
            item |= {"namespace": namespace} if namespace else {}
        else:
            text = {"type": "output_text", "text": "Done.", "annotations": []}
            item |= {"type": "message", "role": "assistant", "content": [text]}
        response = {"id": f"resp_{id}", "object": "response", "output": [item]}
        events = [
            {"type": "response.created", "response": {"id": response["id"]}},
            {"type": "response.output_item.done", "output_index": 0, "item": item},
            {"type": "response.completed", "response": response},
        ]
        return events, response


class Gemini:
    @staticmethod
    def tools(body):
        found = [f for tool in body.get("tools", []) for f in tool.get("functionDeclarations", [])]
        return {each["name"]: each.get("description") for each in found}

    @staticmethod
    def results(body):
        parts = [part for content in body["contents"] for part in content["parts"]]
        found = [part["functionResponse"] for part in parts if "functionResponse" in part]
        return {each.get("id", n): json.dumps(each["response"]) for n, each in enumerate(found)}

    @staticmethod
    def reply(id, name, arguments):
        call = {"functionCall": {"id": id, "name": name, "args": arguments}}
        content = {"role": "model", "parts": [call if name else {"text": "Done."}]}
        body = {"candidates": [{"content": content, "finishReason": "STOP"}]}
        return [body], body


class Model(ThreadingHTTPServer):
    """The Anthropic Messages, OpenAI Responses and Gemini APIs, on one loopback port."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.ids = itertools.count(1)
        self.play([])
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def play(self, script):
        """Each step is a Call, a Shell, or a function to run between two turns."""
        self.script, self.requests, self.tools, self.results = list(script), [], [], {}

    def answer(self, api, body):
        self.requests.append(body)
        id, tools = f"call_{next(self.ids)}", api.tools(body)
        if not tools:  # a side request, as for a title
            return api.reply(id, None, None)
        self.tools.append(tools)
        self.results = self.results | api.results(body)
        while self.script and callable(self.script[0]):
            self.script.pop(0)()
        if not self.script:
            return api.reply(id, None, None)
        step = self.script.pop(0)
        if isinstance(step, Shell):
            shells = ("Bash", "bash", "exec_command", "run_shell_command")
            name = next((name for name in shells if name in tools), shells[-1])
            return api.reply(
                id, name, {"cmd" if name == "exec_command" else "command": step.command}
            )
        name = next((name for name in tools if name.endswith(step.tool)), step.tool)
        return api.reply(id, name, step.arguments)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0].lower()
        apis = {"/messages": Anthropic, "/responses": Responses, "generatecontent": Gemini}
        api = next((api for end, api in apis.items() if path.endswith(end)), None)
        if api is None:
            self.send_error(404)
            return
        events, whole = self.server.answer(api, body)
        kind, data = "application/json", json.dumps(whole)
        if body.get("stream") or "stream" in path:
            kind, data = "text/event-stream", ""
            for event in events:
                data += f"event: {event['type']}\n" if "type" in event else ""
                data += f"data: {json.dumps(event)}\n\n"
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(data.encode())))
        self.end_headers()
        self.wfile.write(data.encode())

    def log_message(self, *_):
        pass
