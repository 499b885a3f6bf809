"""Doctor: whether a guard with these settings would work. It calls no tool and writes nothing."""

import asyncio
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from fourgate.core import ConfigError, Contract, FourgateError, Json
from fourgate.core.drift import ChangeKind, Posture, by_name, first_sight
from fourgate.core.files import nearest
from fourgate.proxy import Settings, Target, connect
from fourgate.proxy.learning import LearnedStore
from fourgate.proxy.monitoring import delivery_fault
from fourgate.proxy.pins import PinStore, Subject, Warden
from fourgate.scan.checkups import check_readback, check_selectors
from fourgate.scan.coverage import coverage_notes
from fourgate.scan.findings import Finding, Note, findings, server_fault
from fourgate.scan.learning import learning_notes
from fourgate.scan.redaction import Redactor, for_terminal
from fourgate.scan.stderr import StderrCapture


@dataclass(frozen=True)
class _Offer:
    version: str
    tools: list[Json]
    instructions: str | None
    noise: list[str]


def diagnose(settings: Settings | ConfigError, target: Target | None) -> list[Finding]:
    """The findings on a guard's settings, or on the fault that kept them from loading."""
    if isinstance(settings, ConfigError):
        mend = "Correct the file, and run doctor again."
        faults = [Note("FAIL", line, mend) for line in str(settings).splitlines()]
        skipped = Note("SKIP", "not started: it is not known which credentials to withhold from it")
        redactor = for_terminal()
        return findings("Contract", faults, redactor) + findings("MCP server", [skipped], redactor)
    redactor = for_terminal(_variables(settings), target)
    offer, server_notes = _visit(settings, target, redactor)
    listed = by_name(offer.tools) if offer else None
    contracts = [(t, each) for t, each in _contracts(settings) if listed is None or t in listed]
    sections = [
        ("Contract", _protection(settings)),
        *_verifiers(contracts),
        ("Credentials", _credentials(settings)),
        ("MCP server", iter(server_notes)),
        ("Drift", _drift(settings, target, offer)),
        ("Mode and log", _mode_and_log(settings)),
        ("Notifications", _notifications(settings)),
        ("Write safety", iter([Note("OK", "Fourgate never repeats a tools/call")])),
    ]
    tools = None if listed is None else {name: each[0] for name, each in listed.items()}
    store = None
    if settings.learn and (key := _key(settings, target)):
        store = LearnedStore(key, settings.pins)
        sections.append(("Learning", learning_notes(settings, store, tools)))
    if tools is not None:
        sections.append(("Coverage", coverage_notes(settings, store, tools)))
    return [each for topic, notes in sections for each in findings(topic, notes, redactor)]


def _contracts(settings: Settings) -> list[tuple[str, Contract]]:
    """Each contract with its tool's name. Nothing else here knows how contracts are arranged."""
    return list(settings.contracts.each()) if settings.contracts else []


def _key(settings: Settings, target: Target | None) -> str | None:
    """The key of the server's pins, if anything names the server."""
    if not (settings.server or target):
        return None
    return PinStore(settings.pins).key_for(settings.server, target.launch if target else [])


def _protected(settings: Settings) -> list[str]:
    return list(dict.fromkeys(tool for tool, _ in _contracts(settings)))


def _variables(settings: Settings) -> list[str]:
    """Every read credential's variable, also those that are shared with the server."""
    return sorted({name for _, contract in _contracts(settings) for name in contract.credentials})


def _verifiers(contracts: list[tuple[str, Contract]]) -> Iterator[tuple[str, Iterator[Note]]]:
    """A section for each tool. Those of a pack that are sound in the same way share one."""
    sections: dict[tuple[object, ...], tuple[list[str], list[Note]]] = {}
    for tool, contract in contracts:
        notes = [*check_readback(contract)]
        is_sound = all(note.level == "OK" for note in notes)
        key = (None if is_sound else tool, *(note.message for note in notes))
        sections.setdefault(key, ([], notes))[0].append(tool)
    for tools, notes in sections.values():
        yield f"Verifier: {', '.join(dict.fromkeys(tools))}", iter(notes)


def _protection(settings: Settings) -> Iterator[Note]:
    if tools := _protected(settings):
        yield Note("OK", f"contracts valid; protected tools: {', '.join(tools)}")
    elif settings.learn:
        yield Note("INFO", "no contracts: writes are verified as their checks are learned")
    else:
        mend = "Give --learn, --pack or --contracts. fourgate init writes a first contract."
        yield Note("WARN", "no contracts: tools are pinned, but no write is verified", mend)


def _credentials(settings: Settings) -> Iterator[Note]:
    for name in _variables(settings):
        if os.environ.get(name, "").strip():
            fate = "withheld from" if name in settings.credentials else "shared with"
            yield Note("OK", f"{name} is set, and is {fate} the server")
        else:
            mend = "Set it here, and in the environment that your client gives the guard."
            yield Note("FAIL", f"{name} is unset or empty", mend)
    if _variables(settings):
        yield Note("INFO", "doctor contacts nothing, so only a scan shows that a credential works")
    else:
        yield Note("INFO", "no read credential is named")


def _visit(
    settings: Settings, target: Target | None, redactor: Redactor
) -> tuple[_Offer | None, list[Note]]:
    if target is None:
        return None, [Note("SKIP", "no server was named. Give its command after --, or --url")]
    server = StderrCapture(target)
    try:
        with server:
            offer = asyncio.run(_fetch(server.target, settings))
    except FourgateError as error:
        last_words = [Note("INFO", f"stderr: {line}") for line in server.last_lines(redactor)]
        return None, [server_fault(error, target), *last_words]
    return offer, list(_server(settings, offer))


async def _fetch(target: Target, settings: Settings) -> _Offer:
    async with connect(target, withheld=settings.credentials) as session:
        tools = await session.list_tools()
        return _Offer(session.protocol_version, tools, session.instructions, session.noise)


def _server(settings: Settings, offer: _Offer) -> Iterator[Note]:
    tools = by_name(offer.tools)
    yield Note("OK", f"handshake: protocol {offer.version}, {len(tools)} tool(s) listed")
    if offer.noise:
        message = f"the server prints other text than messages on stdout: {offer.noise[0]}"
        yield Note("WARN", message, "Make it log to stderr. The guard moves such lines there.")
    unlisted = settings.contracts.unlisted_tools(tools) if settings.contracts else []
    for pack in settings.contracts.unfitting_packs(tools) if settings.contracts else []:
        message = f"the pack {pack} covers none of the tools that the server lists"
        yield Note("FAIL", message, "Give the pack for this server. fourgate packs lists them.")
    expected = [name for name in _protected(settings) if name in tools or name in unlisted]
    reads = [read for name, each in _contracts(settings) if name in expected for read in each.reads]
    read_tools = {read.tool_call[0]: None for read in reads if read.tool_call}
    for name in [*expected, *read_tools]:
        if name in tools:
            yield Note("OK", f"{name} is listed by the server")
        else:
            mend = f"Correct the name, or enable the tool. {nearest(name, [*tools])}"
            yield Note("FAIL", f"{name} is not listed by the server", mend.strip())
    for name, contract in _contracts(settings):
        if name in tools:
            yield from check_selectors(contract, tools[name][0])


def _drift(settings: Settings, target: Target | None, offer: _Offer | None) -> Iterator[Note]:
    holds = {
        Posture.MONITOR: "changes are logged, and no call is held",
        Posture.GUARD: "breaking, dangerous and inconclusive changes hold a tool's calls",
        Posture.STRICT: "all but benign changes hold a tool's calls",
    }
    yield Note("INFO", f"posture {settings.posture}: {holds[settings.posture]}")
    if not (key := _key(settings, target)):
        yield Note("SKIP", "pins are found by --server or by the server's command")
        return
    store = PinStore(settings.pins)
    if not settings.frozen and not _can_write(store.path(key)):
        mend = "Name a writable folder with --pins, or use --frozen."
        yield Note("FAIL", f"pins cannot be written in {store.directory}", mend)
    try:
        yield from _pins(settings, store, key, offer)
    except FourgateError as error:
        yield Note("FAIL", str(error), "Restore the pin file, or remove it to pin afresh.")


def _pins(settings: Settings, store: PinStore, key: str, offer: _Offer | None) -> Iterator[Note]:
    overview = store.overview(key)
    add = f"{store.command('add', key)} -- CMD"
    mend = f"Review it: {add}, then {store.review_command()}"
    if not overview.tools and settings.frozen:
        yield Note("FAIL", f"no pins for {key}, and --frozen trusts nothing on first use", add)
    elif not overview.tools:
        yield Note("INFO", f"no pins yet for {key}: the guard pins its tools on first use")
        for subject, kinds in _held_at_first_sight(offer):
            yield _change(settings, subject, kinds, mend, held=settings.posture != Posture.MONITOR)
    elif offer:
        warden = Warden(store, key, settings.posture, frozen=True)
        judgement = warden.judge(offer.tools, complete=True)
        if judgement.fault:
            raise FourgateError(judgement.fault)
        rulings = [(None, warden.judge_instructions(offer.instructions)), *judgement.tools.items()]
        changed = [(subject, ruling) for subject, ruling in rulings if ruling.kinds]
        for subject, ruling in changed:
            yield _change(settings, subject, ruling.kinds, mend, held=ruling.held)
        if not changed:
            yield Note("OK", f"the server matches the {len(overview.tools)} pin(s) of {key}")
    else:
        yield Note("INFO", f"{len(overview.tools)} tool(s) are pinned for {key}")
        for proposal in overview.pending:
            message = f"{_title(proposal.tool)} awaits review: {', '.join(proposal.kinds)}"
            yield Note("WARN", message, f"Review it: {store.review_command()}")


def _held_at_first_sight(offer: _Offer | None) -> Iterator[tuple[Subject, tuple[ChangeKind, ...]]]:
    if offer:
        subjects: list[tuple[Subject, list[Json]]] = [(None, [offer.instructions])]
        subjects += by_name(offer.tools).items()
        for subject, (first, *others) in subjects:
            kinds = {change.kind for change in first_sight(first)}
            if others:
                kinds.add(ChangeKind.DUPLICATE_TOOL)
            if kinds:
                yield subject, tuple(sorted(kinds))


def _change(
    settings: Settings, subject: Subject, kinds: tuple[ChangeKind, ...], mend: str, *, held: bool
) -> Note:
    message = f"{_title(subject)} would {'be held' if held else 'proceed'}: {', '.join(kinds)}"
    if not held:
        return Note("INFO", message)
    return Note("FAIL" if subject in _protected(settings) else "WARN", message, mend)


def _title(subject: Subject) -> str:
    return "the server's instructions" if subject is None else f'tool "{subject}"'


def _mode_and_log(settings: Settings) -> Iterator[Note]:
    if settings.mode == "enforce":
        mend = "Run in shadow until the summary shows no false FAIL."
        yield Note("WARN", "enforce: a FAIL reaches the model as an error", mend)
    else:
        yield Note("OK", "shadow: a verdict is logged, and changes no reply")
    if not settings.log:
        message = "no --log: records go to stderr, which most clients discard"
        yield Note("WARN", message, "Give --log PATH, for fourgate summary to read.")
    for path in filter(None, (settings.log, settings.observe)):
        if _can_write(path):
            yield Note("OK", f"{path} can be written")
        else:
            yield Note("FAIL", f"{path} cannot be written", "Name a file in a writable folder.")


def _notifications(settings: Settings) -> Iterator[Note]:
    for destination in settings.notify:
        if problem := delivery_fault(destination):
            yield Note("WARN", problem, "Provide it, or give --notify another destination.")
        else:
            yield Note("OK", f"notifications go to {destination}")


def _can_write(file: Path) -> bool:
    """Whether the file could be appended to, or made along with its folders."""
    file = file.absolute()
    existing = next(each for each in (file, *file.parents) if os.access(each, os.F_OK))
    return existing.is_dir() != (existing == file) and os.access(existing, os.W_OK)
