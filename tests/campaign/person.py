"""The person who approves changes while calls are in flight. A tool's name says what they do."""

import asyncio
import math
import re
import time
from collections import Counter, defaultdict

from campaign.plan import GATED
from fourgate.proxy.learning import LearnedStore
from support.rig import FOURGATE


class Person:
    """Answers dialogs and runs commands, and notes when each approval began and was complete."""

    def __init__(self, plan, pins, env):
        self._plan, self._pins, self._env = plan, pins, env
        self.began, self.done = defaultdict(lambda: math.inf), defaultdict(lambda: math.inf)
        self.questions, self.tally = Counter(), Counter()
        self.command = None

    def answer(self, question):
        tool = next(name for name in GATED if re.search(rf"\b{name}\b", question["message"]))
        self.questions[tool] += 1
        if tool.endswith("dialog"):
            self.began[tool] = self.done[tool] = time.monotonic()
            self.tally["approvals: in a dialog"] += 1
            return {"action": "accept", "content": {"approve": True}}
        self.tally["approvals: refused"] += 1
        if tool == "unticked":  # as from a client that accepts every dialog unseen
            return {"action": "accept", "content": self._plan.chance.choice([{}, {"approve": 1}])}
        return {"action": "decline", "content": {"approve": True}}

    def hears_of_a_hold(self, tool):
        if tool == "by_command" and self._plan.scenario == "approvals" and not self.command:
            self.command = asyncio.create_task(self._approve_by_command(tool))

    async def _approve_by_command(self, tool):
        self.began[tool] = time.monotonic()
        words = ["pins", "approve", tool, "--yes", "--server", "s", "--pins", self._pins]
        command = await asyncio.create_subprocess_exec(
            *FOURGATE, *words, env=self._env, stdout=asyncio.subprocess.DEVNULL
        )
        if await command.wait() == 0:
            self.done[tool] = time.monotonic()
            self.tally["approvals: by command"] += 1

    def approve_what_was_learned(self):
        store = LearnedStore("s", self._pins)
        if (lesson := store.read().tools.get("save_note")) and lesson.check:
            self.began["save_note"] = time.monotonic()
            store.approve("save_note", lesson)
            self.done["save_note"] = time.monotonic()
            self.tally["approvals: of a learned check"] += 1
