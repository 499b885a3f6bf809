"""A small notes server whose ways a test can change, and a learner in front of it."""

import asyncio
import json

from fourgate.proxy.learning import LearnedStore, Learner
from support.readbacks import verdict

TEXT = {"type": "string"}
PASS = "pass postcondition_satisfied"


def tool(name, required="", /, **properties):
    properties = dict.fromkeys(required.split(), TEXT) | properties
    schema = {"type": "object", "properties": properties, "required": required.split()}
    return {"name": name, "inputSchema": schema}


def said(answer, **more):
    text = answer if isinstance(answer, str) else json.dumps(answer)
    return {"content": [{"type": "text", "text": text}], **more}


class Notes:
    """Each tool is the method of its name. While `swallows`, a write is only claimed."""

    def __init__(self):
        modes = {"enum": ["replace", "append", "draft"]}
        self.tools = [
            tool("save_note", "name text", mode=modes, colour=TEXT),
            tool("delete_note", "name"),
            tool("get_note", "name"),
        ]
        self.notes, self.calls, self.swallows = {}, [], False

    def call(self, name, arguments):
        self.calls.append(name)
        if self.swallows and not name.startswith(("get", "list")):
            return said("Done.")
        answer = getattr(self, name)(**arguments)
        return answer if isinstance(answer, dict) and "content" in answer else said(answer)

    def save_note(self, name, text, mode="replace", colour=None):
        if mode != "draft":
            self.notes[name] = self.notes.get(name, "") * (mode == "append") + text
        return "Done."

    def delete_note(self, name):
        self.notes.pop(name, None)
        return "Done."

    def get_note(self, name):
        if name not in self.notes:
            return said(f"Note {name} not found", isError=True)
        return {"name": name, "text": self.notes[name]}

    def list_notes(self, **_):
        return [{"name": name, "text": text} for name, text in self.notes.items()]


class Watched:
    """Sends a server's writes as a guard with `--learn` does."""

    def __init__(self, server, folder, **options):
        self.server, self.store, self.warnings = server, LearnedStore("notes", folder), []
        self.overlapped, self.outcome = False, None
        self._learner = Learner(self.store, self._read, self.warnings.append, **options)

    async def _read(self, name, arguments):
        return {"result": self.server.call(name, arguments)}

    def write(self, tool, /, **arguments):
        """The verdict, as "status reason", or None if there is none."""

        async def around():
            definitions = {each["name"]: each for each in self.server.tools}
            watch = await self._learner.watch(tool, arguments, definitions)
            result = self.server.call(tool, arguments)
            return watch and await watch.finish(result, lambda: self.overlapped)

        finding = asyncio.run(around())
        self.outcome = finding and finding.outcome
        return finding and verdict(finding.outcome)

    def lose(self, tool, /, **arguments):
        self.server.swallows = True
        try:
            return self.write(tool, **arguments)
        finally:
            self.server.swallows = False

    def teach(self, count=3, **more):
        for n in range(count):
            self.write("save_note", name=f"note{n}", text=f"The text of note number {n}", **more)

    def lesson(self, name="save_note"):
        return self.store.read().tools[name]
