"""The demo's sessions, each with what it must show."""

import asyncio
import json
import os
import subprocess
import textwrap
from contextlib import suppress
from dataclasses import dataclass, replace

import click

from fourgate.cli.agent_shell import AGENT_VARIABLES
from fourgate.cli.demo.stage import FOURGATE, LABEL, Stage
from fourgate.core import JsonObject, Mode
from fourgate.core.drift import Posture
from fourgate.proxy import ServerTimeout, Session
from fourgate.proxy.learning import LearnedStore, Lesson

ISSUE = {"title": "Checkout fails for guest users"}
IMPATIENT_SECONDS = 0.3
COLOURS = {"pass": "green", "fail": "red", "unknown": "yellow"}


@dataclass(frozen=True)
class Write:
    """A session in which an agent creates one issue."""

    title: str
    mode: Mode | None
    server: str
    verdict: str | None
    reachable: bool = True


WRITES = [
    Write("No guard, broken server: the agent is misled", None, "broken", None),
    Write("Enforce, broken server: the agent is told", "enforce", "broken", "fail"),
    Write("Enforce, healthy server: the reply is untouched", "enforce", "healthy", "pass"),
    Write("Shadow, broken server: only the log knows", "shadow", "broken", "fail"),
    Write(
        "Enforce, record store unreachable: no guess, and the reply goes through",
        "enforce",
        "healthy",
        "unknown",
        reachable=False,
    ),
]
HELD = {
    Posture.MONITOR: [],
    Posture.GUARD: ["create_issue"],
    Posture.STRICT: ["create_issue", "list_issues"],
}


class Story:
    """Plays each scene, and notes in `surprises` whatever did not go as the scene says."""

    def __init__(self, stage: Stage, pace: float) -> None:
        self._stage, self._pace = stage, pace
        self._scenes = 0
        self.surprises: list[str] = []

    async def tell(self) -> None:
        click.secho("The outcome guard: did the write happen?", bold=True, underline=True)
        for write in WRITES:
            await self._write(write)
        await self._learning()
        await self._retry()
        click.secho("\nThe drift gate: is this still the same tool?", bold=True, underline=True)
        click.echo("A silent update rewords create_issue, and changes a default of list_issues.")
        for posture in Posture:
            await self._drift(posture)
        await self._approval()

    async def _write(self, write: Write) -> None:
        stage = self._stage
        await self._scene(write.title)
        issues, records = len(stage.issues()), len(stage.verdicts())
        with stage.contracts(reachable=write.reachable) as contracts:
            flags = ["--contracts", str(contracts), "--mode", write.mode] if write.mode else None
            async with stage.session(flags, mode=write.server) as session:
                told = await _call(session, "create_issue", ISSUE)
        saved, verdicts = len(stage.issues()) - issues, stage.verdicts()[records:]
        _say("tracker has", "the issue" if saved else "nothing new")
        _say_verdicts(verdicts)
        must_tell = write.mode == "enforce" and write.verdict == "fail"
        self._expect("issues saved", saved, int(write.server == "healthy"))
        self._expect("verdicts", verdicts, [write.verdict] if write.verdict else [])
        self._expect("notice", told, "outcome_failed" if must_tell else None)

    async def _learning(self) -> None:
        stage = replace(self._stage, log=self._stage.scratch / "learning.jsonl")
        await self._scene("No contract, --learn: three good writes teach it to catch a lost one")
        async with stage.session(["--learn"], mode="healthy") as session:
            for page in ("cart", "search", "profile"):
                await _call(session, "create_issue", {"title": f"The {page} page is slow"})
        lesson = (
            LearnedStore(LABEL, stage.scratch / "pins").read().tools.get("create_issue", Lesson())
        )
        _say("guard learns", lesson.summary())
        async with stage.session(["--learn"], mode="broken") as session:
            await _call(session, "create_issue", {"title": "The login page is blank"})
        _say("tracker has", "nothing new")
        _say_verdicts(stage.verdicts())
        self._expect("verdicts", stage.verdicts(), ["fail"])

    async def _retry(self) -> None:
        stage = self._stage
        await self._scene("Enforce, slow server: a timeout and a retry make one issue, not two")
        issues = len(stage.issues())
        async with stage.session(["--mode", "enforce"], mode="slow") as session:
            await session.call_tool("list_issues", {})  # so that the guard has its list of tools
            _say("agent calls", "create_issue")
            with suppress(ServerTimeout):
                await session.call_tool("create_issue", ISSUE, timeout=IMPATIENT_SECONDS)
            session.cancel(session.last_request["id"])
            _say("agent sees", click.style("Error: the request timed out.", fg="red"))
            self._expect("notice", await _call(session, "create_issue", ISSUE), None)
        saved = len(stage.issues()) - issues
        _say("tracker has", f"{saved} new issue")
        self._expect("issues saved", saved, 1)

    async def _drift(self, posture: Posture) -> None:
        await self._scene(f"Posture {posture}")
        issues = len(self._stage.issues())
        async with self._stage.session(
            ["--posture", posture], mode="healthy", release=2
        ) as session:
            calls = {"create_issue": ISSUE, "list_issues": {}}
            held = [name for name, given in calls.items() if await _call(session, name, given)]
        self._expect("held", held, HELD[posture])
        saved = len(self._stage.issues()) - issues
        self._expect("issues saved", saved, int("create_issue" not in HELD[posture]))

    async def _approval(self) -> None:
        await self._scene("The user reviews and approves, and the same session goes on")
        async with self._stage.session([], mode="healthy", release=2) as session:
            self._expect("notice", await _call(session, "create_issue", ISSUE), "contract_drift")
            _say("user runs", "fourgate pins approve")
            command = [*FOURGATE, "pins", "approve", "--yes", *self._stage.pin_flags]
            # The demo plays the user, on pins of its own, even when an agent runs it.
            env = {name: value for name, value in os.environ.items() if name not in AGENT_VARIABLES}
            approval = subprocess.run(command, capture_output=True, text=True, check=False, env=env)
            click.echo(textwrap.indent(approval.stdout.rstrip(), " " * 16))
            self._expect("notice", await _call(session, "create_issue", ISSUE), None)

    async def _scene(self, title: str) -> None:
        await asyncio.sleep(self._pace)
        self._scenes += 1
        click.secho(f"\n{self._scenes}. {title}", bold=True)

    def _expect(self, what: str, found: object, expected: object) -> None:
        if found != expected:
            self.surprises.append(f"session {self._scenes}, {what}: {found!r}, not {expected!r}")


async def _call(session: Session, tool: str, arguments: JsonObject) -> str | None:
    """Show a call and what the agent sees. Returns the kind of Fourgate's notice, if any."""
    _say("agent calls", tool)
    text = (await session.call_tool(tool, arguments))["result"]["content"][0]["text"]
    if not text.startswith("[FOURGATE] "):
        _say("agent sees", text)
        return None
    notice = json.loads(text.removeprefix("[FOURGATE] "))
    lines = textwrap.wrap(
        f"Error: {notice['message']}", 80, break_long_words=False, break_on_hyphens=False
    )
    _say("agent sees", click.style(f"\n{' ' * 16}".join(lines), fg="red"))
    return str(notice["kind"])


def _say_verdicts(verdicts: list[str]) -> None:
    for verdict in verdicts:
        _say("log says", click.style(verdict.upper(), fg=COLOURS[verdict], bold=True))


def _say(label: str, text: str) -> None:
    click.echo(f"   {label:<13}{text}")
