"""One run of `fourgate draft`: check all that can be checked, write, and find the read."""

import asyncio
import json
import random
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import TypeAlias

from fourgate.core import ConfigError, FourgateError, JsonObject, Passed, Reason, look_up
from fourgate.core.drift import by_name
from fourgate.core.files import nearest
from fourgate.core.readbacks import names_in
from fourgate.core.tools import is_error_as_success, is_write
from fourgate.proxy import ServerError, Session, Target, connect, on_stop_signals
from fourgate.scan.draft import routes
from fourgate.scan.draft.brief import Brief
from fourgate.scan.draft.controls import FAR, Reader, prove, prove_with_another, said_in
from fourgate.scan.draft.mapping import Draft
from fourgate.scan.draft.marks import Write
from fourgate.scan.draft.names import id_rank, is_id, last_key, words
from fourgate.scan.draft.openapi import OpenApi
from fourgate.scan.draft.read_tools import ReadTools
from fourgate.scan.draft.routes import RECORD_ID, Read, Route
from fourgate.scan.draft.values import Value, argument, given_locators, ids_in, locators
from fourgate.scan.redaction import Redactor, for_terminal
from fourgate.scan.stderr import StderrCapture
from fourgate.verify import Verifier

MAX_READS, MAX_PROOFS = 18, 3
PAUSES = (0, 1, 3)  # seconds before each round of reads, for a system that shows a write late
SETTLE_MS = 15_000

# A contract, and the arguments with which a scan can try it.
Drafted: TypeAlias = tuple[JsonObject, JsonObject]


class NoDraft(FourgateError):
    """The write was sent, and no contract came of it."""

    exit_status = 1


class Drafter:
    """Drafts one tool's contract. `progress` is given lines that are safe to print."""

    def __init__(self, brief: Brief, progress: Callable[[str], None]) -> None:
        self._brief, self._progress = brief, progress
        self._redactor = for_terminal(brief.credentials, brief.target)
        self._own_secrets = Redactor(environ={}, arguments=brief.arguments)
        self._api: OpenApi | None = None
        self._existing: set[str] = set()  # the reads that found a record before the write
        self._writes = 0
        self._ending = False

    def run(self) -> None:
        """Write the file, or raise a FourgateError that says whether the tool was called."""
        server = None
        try:
            withheld = self._prepare()
            with StderrCapture(self._brief.target) as server:
                contract, arguments = asyncio.run(self._run(server.target, withheld))
            self._save(contract, arguments)
        except FourgateError as error:
            if server and isinstance(error, ServerError | NoDraft):
                for line in server.last_lines(self._redactor):
                    self._say(f"stderr: {line}")
            problem = self._redactor.text(self._own_secrets.text(str(error)))
            if not self._writes:
                raise ConfigError(f"{problem}\nThe tool was not called.") from None
            times = "once" if self._writes == 1 else "twice"
            advice = f"The tool was called {times}, so look for its records before you try again."
            raise NoDraft(f"no draft: {problem}\n{advice}") from None

    def _prepare(self) -> set[str]:
        brief = self._brief
        if brief.openapi:
            self._api = OpenApi(brief.openapi, brief.base_url or "")
        if url := brief.readback_url or brief.base_url:
            route = routes.url_route(url, brief, "the read")
            if brief.readback_url and not {*route.slots} - {*brief.params}:
                raise ConfigError("--readback-url: put {record_id} where the record's id goes.")
        return brief.check()

    async def _run(self, target: Target, withheld: set[str]) -> Drafted:
        async def work() -> Drafted:
            async with Verifier() as verifier, connect(target, withheld=withheld) as session:
                try:
                    return await self._draft(session, verifier)
                finally:
                    self._ending = True

        def interrupt() -> None:
            # A second cancellation would cut short the stopping of the server.
            if not self._ending:
                self._ending = task.cancel()

        task = asyncio.ensure_future(work())
        on_stop_signals(lambda _: interrupt())
        with suppress(asyncio.CancelledError):
            return await task
        raise NoDraft("interrupted.")

    async def _draft(self, session: Session, verifier: Verifier) -> Drafted:
        brief = self._brief
        tools = {name: each[0] for name, each in by_name(await session.list_tools()).items()}
        write = self._plan(tools)
        reader = Reader(verifier, session, write.arguments)
        reads_for: Callable[[JsonObject | None, list[Value]], Iterable[Read]]
        if brief.readback_url or brief.openapi:
            urls = self._routes(tools, write)
            await _try_access(urls[0], brief, write, reader)
            reads_for = partial(self._url_reads, urls, write)
        else:
            reads_for = ReadTools(tools, brief, write).reads
        given = [each for each in given_locators(write) if is_id(each.name)]
        early = islice(reads_for(None, given), MAX_READS if given else 0)
        self._existing = {read.label for read in early if await reader.finds(read)}

        self._say(f'Calling {brief.tool}, on the test account "{brief.test_account}":')
        reader.response = await self._send(session, write)
        ids = _ranked(ids_in(reader.response, write), write)
        reads = [*islice(reads_for(reader.response["result"], ids), MAX_READS)]
        draft, was_late = await self._find(reads, reader, write, ids)
        if draft.read.readback["type"] == "mcp":
            self._say(f"Calling {brief.tool} again, to write beside the first:")
            another = self._plan(tools, _container_of(draft))
            second = Reader(verifier, session, another.arguments)
            second.response = await self._send(session, another)
            await asyncio.sleep(sum(PAUSES) * was_late)
            if not await prove_with_another(draft, reader, second, self._say):
                raise NoDraft("the read showed the marks, but not rightly after a second write.")
        self._describe(draft, ids)
        contract = draft.contract() | ({"settle_ms": SETTLE_MS} if was_late else {})
        # New marks, or the scan would find what this run has written.
        return contract, self._plan(tools).arguments

    async def _send(self, session: Session, write: Write) -> JsonObject:
        """The response to the write, which is a success."""
        self._say(f"  {json.dumps(self._redactor.json(write.arguments), ensure_ascii=False)}")
        self._writes += 1
        response = await session.call_tool(self._brief.tool, write.arguments, self._brief.timeout)
        result = response.get("result")
        structured = json.dumps(look_up(result, "structuredContent"), default=lambda _: None)
        self._say(f"Reply: {said_in(response) or structured}")
        is_error = not isinstance(result, dict) or result.get("isError")
        if is_error or is_error_as_success(result, write.arguments):
            raise NoDraft("the tool reported an error. Give real values with --arg.")
        if (
            response["result"].get("resultType", "complete") != "complete"
            or "task" in response["result"]
        ):
            raise NoDraft("the tool asked for input or began a task, which a draft cannot follow.")
        return response

    async def _find(
        self, reads: list[Read], reader: Reader, write: Write, ids: list[Value]
    ) -> tuple[Draft, bool]:
        """The best draft whose controls hold, and whether its record was late to show."""
        for pause in PAUSES if reads else ():
            await asyncio.sleep(pause)
            drafts = await self._search(reads, reader, write, ids, quietly=pause != PAUSES[-1])
            for draft in drafts[:MAX_PROOFS]:
                if await prove(draft, reader, self._say):
                    return draft, pause > 0
            if drafts:
                raise NoDraft("a read showed the marks, but its controls did not hold.")
        for each in ids[: routes.MAX_IDS]:
            self._say(f"Possible id: {each.value} ({each.label})")
        raise NoDraft(
            "no read showed the marks. Check the read, its --param values and its credential. "
            "The write itself may also have been lost."
        )

    def _plan(self, tools: dict[str, JsonObject], kept: JsonObject | None = None) -> Write:
        """A write with new marks, apart from the arguments that are `kept`."""
        name = self._brief.tool
        if name not in tools:
            raise ConfigError(f'--tool: the server has no "{name}". {nearest(name, [*tools])}')
        if not is_write(tools[name]) or {"delete", "remove", "destroy", "purge"} & {*words(name)}:
            raise ConfigError(f'--tool: "{name}" stores nothing in which marks could come back.')
        schema = tools[name].get("inputSchema")
        given = self._brief.arguments | (kept or {})
        write = Write(schema if isinstance(schema, dict) else {}, given, random.Random())
        if not write.sent:
            raise ConfigError(f'--tool: "{name}" has no argument to mark. Give one with --arg.')
        if any(write.arguments.get(each) is True for each in write.unless):
            raise ConfigError(
                "a dry run stores nothing to draft from. Turn it off with --arg-json."
            )
        for each in self._brief.params.keys() & write.unsent.keys():
            raise ConfigError(f'--param: "{each}" is an argument of the tool. Give it with --arg.')
        return write

    def _routes(self, tools: dict[str, JsonObject], write: Write) -> list[Route]:
        brief, given = self._brief, locators(write)
        if brief.readback_url:
            real = [each for each in given if each.selector["path"] in brief.arguments]
            found = [routes.url_route(routes.lifted(brief.readback_url, real), brief, "the read")]
        else:
            assert self._api
            found = []
            for template in self._api.templates(brief.tool, [last_key(x.path) for x in write.sent]):
                with suppress(ConfigError):  # one odd path does not spoil the file
                    found.append(routes.url_route(template, brief, "the read"))
            if not found:
                raise ConfigError(f"{brief.openapi}: no GET fits this tool. Use --readback-url.")
        # A reply that has no schema may hold anything.
        output = tools[brief.tool].get("outputSchema")
        promised = {*words(json.dumps(output))}

        def lacking(route: Route) -> list[str]:
            unfilled = [s for s, x in routes.scope(route, brief.params, given, []).items() if not x]
            return [slot for slot in unfilled if output and not {*words(slot)} <= promised]

        # A worse read that happens to need less would only waste the write.
        if not lacking(found[0]):
            return [route for route in found if not lacking(route)][: routes.MAX_ROUTES]
        needed = " ".join(f"--param {slot}=VALUE" for slot in lacking(found[0]))
        raise ConfigError(f"{found[0].label} needs more than the call gives. Add {needed}.")

    def _url_reads(
        self, urls: list[Route], write: Write, _result: JsonObject | None, ids: list[Value]
    ) -> Iterable[Read]:
        params, arguments = self._brief.params, locators(write)
        return (read for each in urls for read in routes.reads(each, params, arguments, ids))

    async def _search(
        self, reads: list[Read], reader: Reader, write: Write, ids: list[Value], *, quietly: bool
    ) -> list[Draft]:
        """A draft for each read that shows marks, the best first."""
        drafts = []
        for plain in reads:
            read, outcome = await reader.look_closely(plain)
            seen = f"{outcome.reason} {outcome.trace.status or reader.complaint}"
            if isinstance(outcome, Passed):
                existed, seen = read.label in self._existing, "a record without marks"
                draft = Draft(write, read, outcome.trace.body, ids, existed=existed)
                if draft.score:
                    drafts.append(draft)
                    if draft.is_complete:
                        break
                    continue
            if not quietly:
                self._say(f"Tried {read.label}: {seen}")
        return sorted(drafts, key=lambda draft: -draft.score)

    def _describe(self, draft: Draft, ids: list[Value]) -> None:
        chosen = draft.values[RECORD_ID]
        self._say(f"Record id: {'' if chosen.in_reply else 'the argument '}{chosen.label}")
        twins = {x.name for x in ids if x.value == chosen.value and is_id(x.name)}
        if twins := twins - {chosen.name}:
            names = ", ".join(sorted(twins))
            self._say(f"  The same value stood under {names}. Check that this is the right one.")
        self._say("Checked:")
        for each in draft.fields.values():
            self._say(f"  {each.sent.path} -> {each.path} ({each.comparison.match})")
        self._say("Not checked:" if draft.unchecked else "Every argument is used.")
        for path, why in draft.unchecked.items():
            self._say(f"  {path}: {why}")
        if draft.read.readback["type"] == "mcp":
            self._say("The server reads its own write back, which is weaker evidence than an API.")

    def _save(self, contract: JsonObject, arguments: JsonObject) -> None:
        try:
            no_scan = self._brief.write(contract, arguments)
        except ConfigError:
            # It cost a write, so it is not thrown away.
            for line in json.dumps(contract, indent=2).splitlines():
                self._say(line)
            raise
        self._say(f"Wrote {self._brief.file}. It rests on a test, so review it before you use it.")
        scan = self._brief.scan_file
        self._say(
            f"No scan was written: {no_scan}" if no_scan else f"Wrote {scan}, for fourgate scan."
        )

    def _say(self, line: str) -> None:
        self._progress(self._redactor.line(self._own_secrets.text(line, len(line) + 1000)))


def _container_of(draft: Draft) -> JsonObject:
    """The marks that a second write must repeat, to land in the same container as the first."""
    shares = any(each.comparison.match == "contains" for each in draft.fields.values())
    asked = {*names_in(draft.read.readback["arguments"])} if shares or draft.picks_by_value else ()
    values = (draft.values[name] for name in asked)
    return {x.selector["path"]: x.value for x in values if x.selector["source"] == "arguments"}


def _ranked(reply: list[Value], write: Write) -> list[Value]:
    """Every possible id. A record may also be known by an argument, such as its name."""
    marked = [argument(each, write) for each in write.sent if each.marked]
    named = [x for x in locators(write) if x in marked or is_id(x.name)]
    named.sort(key=lambda each: id_rank(each.name))
    if write.batch:  # a reply may leave out some items, which moves the others
        reply = [x for x in reply if all(x.value != each.value for each in named)]
    return sorted([*reply, *named], key=lambda each: not is_id(each.name))


async def _try_access(route: Route, brief: Brief, write: Write, reader: Reader) -> None:
    """Read a record that does not exist, so that a wrong host or token costs no write."""
    known = routes.scope(route, brief.params, locators(write), [])
    read = routes.bind(route, {slot: known.get(slot) or str(FAR) for slot in route.slots})
    outcome = await reader.look(read)
    # Not 403, which some systems give for any record that they do not have.
    hopeless = (Reason.READBACK_UNREACHABLE, Reason.READBACK_TIMEOUT, Reason.CREDENTIAL_MISSING)
    if outcome.reason in hopeless or outcome.trace.status == 401:
        raise ConfigError(f"{read.label}: {outcome.reason}. Check the address and the credential.")
