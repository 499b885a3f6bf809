"""Doctor's word on how many of a server's write tools would be verified."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from fourgate.core import ConfigError, Json
from fourgate.core.tools import Coverage
from fourgate.proxy import Settings
from fourgate.proxy.learning import LearnedStore
from fourgate.scan.findings import Note


def coverage_notes(
    settings: Settings, store: LearnedStore | None, definitions: Mapping[str, Json]
) -> Iterator[Note]:
    learned: set[str] = set()
    with suppress(ConfigError):  # the section on learning names the fault
        learned = store.read().checked_tools if store else learned
    contracted = settings.contracts.tools if settings.contracts else ()
    coverage = Coverage.of(definitions, contract=contracted, learned=learned)
    share = f"{coverage.verified} of {coverage.writes} write tool(s) verified"
    if coverage.unverified:
        otherwise = "let --learn see more of their writes" if settings.learn else "--learn"
        mend = f"Give --pack or --contracts for them, or {otherwise}."
        yield Note("WARN", f"{share}. Unverified: {', '.join(coverage.unverified)}", mend)
    else:
        yield Note("OK", share)
