"""What one round does, drawn from its seed. The timing is left to the machine."""

import random
from dataclasses import dataclass
from functools import cached_property

from support.rig import tool

ENDINGS = [
    "end of input",
    "guard SIGKILL",
    "guard SIGTERM",
    "server SIGKILL",
    "guard SIGKILL in a pin write",
    "server cuts a frame",
    "client cuts a frame",
    "guard SIGINT",
    "server SIGTERM",
    "client hangs up",
    "guard SIGHUP",
]
UPSETS = ["client stops reading", "disk fills", "guard SIGSTOP", "server SIGSTOP"]

# Each with its weight. "shared" calls overwrite a few records, and "same" is read back by a tool.
KINDS = {"http": 30, "shared": 14, "same": 6, "command": 2, "plain": 44, "held": 4}
PROTECTED = ("http", "shared", "same", "command")
FATES = {"honest": 75, "drop": 10, "corrupt": 10, "error": 5}
TROUBLES = {
    "http": {"none": 90, "drip": 1, "reset": 3, "bomb": 2, "busy": 2, "cut": 2},
    "command": {"none": 70, "hang": 6, "flood": 8, "fork": 8, "crash": 8},
}
PRIVATE = "private-value"
POISON = "Reworded since it was pinned."


@dataclass(frozen=True)
class Call:
    number: int
    kind: str
    fate: str
    trouble: str
    key: str
    delay: float
    cancelled: bool
    silent: bool

    @property
    def tool(self):
        """A record does not say which call it is about, so each protected call has its own tool."""
        if self.kind == "held":
            return ("reworded", "new", "unlisted")[self.number % 3]
        return "plain" if self.kind == "plain" else f"write_{self.number}"

    @property
    def id(self):
        return self.number if self.number % 5 else f"id-{self.number}"

    @property
    def arguments(self):
        told = ("number", "fate", "trouble", "key", "delay", "silent")
        return {key: getattr(self, key) for key in told} | {"value": f"{PRIVATE}-{self.number}."}


class Plan:
    def __init__(self, seed, index, size):
        self.name = f"seed {seed}, round {index}"
        self.chance = chance = random.Random(self.name)
        # The lengths have no common factor, so each ending meets each mode and era in turn.
        self.ending = ENDINGS[index % len(ENDINGS)]
        self.mode, self.stateless = ("enforce", "shadow")[index % 2], index % 4 > 1
        self.posture = chance.choice(["guard", "strict"])
        self.window = chance.choice([4, 16, 64, 256])
        self.stubborn = chance.random() < 0.3 or self.ending == "guard SIGKILL"
        self.upsets = {chance.randrange(size): each for each in UPSETS if chance.random() < 0.3}
        self.calls = [self._call(number) for number in range(1, size + 1)]

    def _call(self, number):
        chance, kind = self.chance, self._draw(KINDS)
        trouble, cancelled = self._draw(TROUBLES.get(kind, {"none": 1})), chance.random() < 0.03
        return Call(
            number=number,
            kind=kind,
            fate=self._draw(FATES),
            trouble=trouble,
            key=f"none-s{chance.randrange(8)}" if kind == "shared" else f"{trouble}-{number}",
            delay=chance.choice([0, 0, 0, 0, 0.001, 0.02]),
            cancelled=cancelled,
            silent=cancelled and chance.random() < 0.3,
        )

    def _draw(self, weights):
        return self.chance.choices([*weights], [*weights.values()])[0]

    @cached_property
    def protected(self):
        return [call for call in self.calls if call.kind in PROTECTED]

    @property
    def pinned(self):
        names = ["reworded", "plain", "lookup", "growing", *(c.tool for c in self.protected)]
        return [tool(name) for name in names]

    @property
    def served(self):
        return [*(tool(name, description=POISON) for name in ("reworded", "new")), *self.pinned[1:]]

    def contracts(self, url, verifier):
        compared = {"expected_fields": {"value": "value"}, "attempts": 1}
        http = {"type": "http", "url_template": url + "/records/{key}", "missing_statuses": [404]}
        http |= {"token_env": "CAMPAIGN_TOKEN", **compared}
        same = {"type": "mcp", "tool": "lookup", "arguments": {"key": "{key}"}}
        parts = {
            "http": {"readback": http},
            "shared": {"readback": http, "resources": ["{key}"]},
            "same": {"readback": same | {"missing_text": "no such", **compared}},
            "command": {
                "verifier": {"command": verifier, "timeout_ms": 1000},
                "allowed_failure_reasons": ["not_stored"],
            },
        }
        extract = {name: {"source": "arguments", "path": name} for name in ("key", "value")}
        return {call.tool: {"extract": extract, **parts[call.kind]} for call in self.protected}
