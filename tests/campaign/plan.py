"""What one round does, drawn from its seed. The timing is left to the machine."""

import random
from dataclasses import dataclass

# Each with its number of calls. The calls of the last two cost several times as much.
SCENARIOS = [
    ("one guard", 12_000),
    ("several guards", 8000),
    ("approvals", 8000),
    ("restart", 6000),
    ("one guard", 12_000),
    ("learning", 700),
    ("sign-in", 500),
]
GUARDS = {"several guards": 3, "restart": 2, "sign-in": 2}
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
UPSETS = ["guard SIGSTOP", "client stops reading", "server SIGSTOP", "disk fills", "pins damaged"]

READS = 66
# The tools, each with its share of the calls. A verified write costs as much as ten reads.
TOOLS = {
    "write_file": 2.5,
    "write_shared": 5,
    "write_same": 4,
    "write_http": 2.5,
    "write_created": 6,
    "write_edit": 0.6,
    "write_command": 0.15,
    "post": 12,
    "get_record": READS,
    "gated": 0.85,
}
TOOLS_TO_LEARN = {"save_note": 80, "get_record": 19, "gated": 1}
# The gate holds these. What a person does about each is in `person.py`.
REWORDED = ("by_command", "by_dialog", "by_later_dialog", "declined", "unticked")
GATED = (*REWORDED, "new", "unlisted")

FATES = {"honest": 74, "drop": 9, "corrupt": 9, "error": 4, "error but written": 2, "disguised": 2}
# A learned check reads again after a second before it gives a FAIL, so lost writes are dear.
FATES_TO_LEARN = {"honest": 96, "drop": 1.2, "corrupt": 0.5, "error": 1.3, "disguised": 1}
TROUBLES = {
    "write_http": {"none": 90, "drip": 1, "reset": 3, "bomb": 1, "busy": 3, "cut": 2},
    "write_command": {"none": 70, "hang": 6, "flood": 8, "fork": 8, "crash": 8},
}
# "late" and "never" say when the server answers a call that is cancelled once it is under way.
CANCELS = {None: 96.4, "at once": 1.5, "late": 2, "never": 0.1}
PRIVATE = "private-value"


@dataclass(slots=True)
class Call:
    """One thing that the agent wants done, and how the server and the read-back will behave."""

    tool: str
    key: str
    value: str
    fate: str = "honest"
    trouble: str = "none"
    delay: float = 0
    cancel: str | None = None  # one of CANCELS, or "abandoned": neither answered nor cancelled
    retried: bool = False  # after a cancellation, an error or a warning

    @property
    def arguments(self):
        return {"key": self.key} | ({} if self.tool == "get_record" else {"value": self.value})

    @property
    def is_shared(self):
        """Whether other calls write the same record."""
        return self.key.startswith("shared")


def size_of(index):
    """A write costs twice as much in enforce, whose rounds are the even ones."""
    return SCENARIOS[index % len(SCENARIOS)][1] * (5 if index % 2 else 3) // 4


class Plan:
    """A round. With a `size` it is brief: it has fewer calls, and no fault that takes seconds.

    A test may give the `calls`, which then meet no upset, and other `choices` in place of chance.
    """

    def __init__(self, seed, index, size=None, calls=None, **choices):
        self.name, self.is_brief = f"seed {seed}, round {index}", size is not None
        self.chance = chance = random.Random(self.name)
        # The lengths have no common factor, so each scenario meets each ending, mode and era.
        self.scenario = SCENARIOS[index % len(SCENARIOS)][0]
        self.ending = ENDINGS[index % len(ENDINGS)]
        self.mode, self.stateless = ("enforce", "shadow")[index % 2], index % 4 > 1
        self.posture = chance.choice(["guard", "guard", "strict", "strict", "monitor"])
        self.window = self._draw({4: 1, 16: 2, 64: 4, 256: 3})
        # Each piece of evidence costs several checks, so it is kept in the smaller rounds.
        self.evidence = chance.random() < 0.3 and (size or size_of(index)) < 5000
        self.reads = READS
        self.stubborn = chance.choice([None, None, None, None, "to the end of input", "to SIGTERM"])
        self._fit_scenario(choices.get("scenario", self.scenario))
        vars(self).update(choices)
        self.calls = calls or [self._call(number) for number in range(size or size_of(index))]
        self.shares = self._shares()
        self.upsets, self.reworded_later, self.events = [], (), {}
        self.may_batch = not (calls or self.stateless or self.scenario == "sign-in")
        if not calls:
            self._plan_events(len(self.shares[0]))

    def _fit_scenario(self, scenario):
        if self.ending == "guard SIGKILL":
            self.stubborn = "to SIGTERM"  # so that only the watchdog can end it
        if scenario == "approvals" or "pin write" in self.ending:
            self.posture = self.chance.choice(["guard", "strict"])
        if scenario == "learning":
            self.window = self.chance.choice([1, 1, 1, 4])
        if scenario == "sign-in":
            self.window, self.stubborn = min(self.window, 16), None
            if "server" in self.ending or "pin write" in self.ending:
                self.ending = "end of input"

    def _call(self, number):
        chance, learns = self.chance, self.scenario == "learning"
        is_small = self.is_brief or self.scenario == "sign-in"  # and would have too few writes
        tools = TOOLS | {"get_record": 10 if is_small else self.reads}
        tool, value = self._draw(TOOLS_TO_LEARN if learns else tools), f"{PRIVATE}-{number}."
        if tool == "gated" or (self.scenario == "approvals" and self.is_brief and number % 3 == 0):
            return Call(chance.choice(GATED), f"none-{number}", value)
        # The shared records change as the round goes on, and all its guards move on together.
        shared = f"shared-{number // 200}-{chance.randrange(4)}"
        if tool == "get_record":
            return Call(tool, shared, value)
        trouble = self._draw(TROUBLES[tool]) if tool in TROUBLES else "none"
        if self.is_brief and trouble in ("drip", "hang"):
            trouble = "none"
        is_shared = tool == "write_shared" or (learns and chance.random() < 0.3)
        cancel = None if self.scenario == "sign-in" else self._draw(CANCELS)
        if cancel == "never" and self.is_brief:
            cancel = "late"
        return Call(
            tool,
            shared if is_shared else f"{trouble}-{number}",
            value,
            fate=self._draw(FATES_TO_LEARN if learns else FATES),
            trouble=trouble,
            delay=chance.choice([0, 0, 0, 0, 0, 0, 0.001, 0.01]),
            cancel=cancel,
            # The retry of a call that is never answered holds up the others for ten seconds.
            retried=chance.random() < (0.05 if cancel == "never" else 0.6),
        )

    def _draw(self, weights):
        return self.chance.choices([*weights], [*weights.values()])[0]

    def _shares(self):
        """The calls of each guard. The first guard meets the upsets and the ending."""
        guards = GUARDS.get(self.scenario, 1)
        shares = [self.calls[first::guards] for first in range(guards)]
        if self.scenario == "several guards":  # the others go on after the first has ended
            del shares[0][len(shares[0]) * 3 // 4 :]
        if self.scenario == "restart":
            for tool in ("post", "write_file", "write_created", "write_http"):
                for fate in ("honest", "drop"):
                    name = f"{tool}-{fate}"
                    call = Call(tool, f"none-{name}", f"{PRIVATE}-{name}.", fate, retried=True)
                    call.cancel = "abandoned"
                    shares[0].append(call)
        return shares

    def _plan_events(self, calls):
        """What happens before which of the first guard's calls."""
        possible = UPSETS[: {"one guard": 5, "sign-in": 1}.get(self.scenario, 3)]
        events = [each for each in possible if self.chance.random() < 0.5]
        self.upsets = [*events]
        self.reworded_later = () if self.scenario in GUARDS else ("by_later_dialog", "declined")
        events += [f"reword {tool}" for tool in self.reworded_later]
        events += ["grow"] * 3 if self.scenario == "approvals" else []
        events += ["approve what was learned"] if self.scenario == "learning" else []
        places = self.chance.sample(range(calls // 10, calls * 4 // 5), len(events))
        self.events = dict(zip(places, events, strict=True))
