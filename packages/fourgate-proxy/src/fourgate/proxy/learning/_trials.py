"""The search for a write's check: which reads to try on a call, and what their answers settle."""

from collections import Counter
from collections.abc import Callable, Iterable

from fourgate.core import Failed, Outcome
from fourgate.core.tools import words_of
from fourgate.proxy.learning._candidates import (
    definition_digest,
    ids_in,
    is_glimpse,
    is_journal,
    is_listing,
    is_search,
    is_summary,
)
from fourgate.proxy.learning._evidence import MAX_VALUES, RECORD, Evidence
from fourgate.proxy.learning._formats import CALLS_TO_LEARN, Check, Read, Search, Source
from fourgate.proxy.learning._judging import taught

# Two calls explore. From then on, the reads that have shown the most are only confirmed.
CALLS_TO_EXPLORE = 2


def next_reads(search: Search, candidates: list[Read], most: int) -> list[Read]:
    """The reads to try: those that have shown a write, then those that were tried least."""
    ranked = _ranked(search.trials)
    trials = [trial.read for trial in ranked if trial.read in candidates]
    if ranked and not ranked[0].missed and ranked[0].shown >= CALLS_TO_EXPLORE:
        return trials[:most]
    tries = Counter(search.fruitless)
    others = sorted((r for r in candidates if r not in trials), key=lambda r: tries[_digest(r)])
    return [*trials, *others][:most]


def shows_the_write(evidence: Evidence) -> bool:
    """Whether the answers differ as they would if this read showed what the write does."""
    if is_journal(evidence.read.tool, evidence.write, evidence.reply):
        return False
    roles, record = evidence.roles().values(), evidence.record
    if evidence.before is None:
        seen = map(evidence.sighting, evidence.values[:MAX_VALUES])
        is_new = any(each.change > 0 and each.value.is_distinctive for each in seen)
        return "added" in roles and is_new
    created = record == "created" and not evidence.write.removes
    return "added" in roles or "removed" in roles or created or record == "removed"


def advanced(
    search: Search,
    observed: Iterable[Evidence],
    judge: Callable[[Check, Evidence], Outcome],
    *,
    delayed: bool,
) -> Search:
    """The search after one more call."""
    trials = {_digest(trial.read): trial for trial in search.trials}
    fruitless = list(search.fruitless)
    for evidence in sorted(observed, key=lambda each: -len(each.after.text)):
        key = _digest(evidence.read)
        trial = trials.get(key)
        if shows_the_write(evidence):
            trial = trial or Check(read=evidence.read, adds_entry=False)
            trials[key] = _confirmed(trial, evidence, delayed)
        elif trial is None:
            fruitless.append(key)
        elif isinstance(judge(trial, evidence), Failed):
            # Either the write was lost or this read is blind to some, so it must start again.
            del trials[key]
        else:
            trials[key] = trial.model_copy(update={"missed": trial.missed + 1})
    update = {"calls": search.calls + 1, "trials": list(trials.values()), "fruitless": fruitless}
    return search.model_copy(update=update)


def winner(search: Search) -> Check | None:
    """The best of the trials, once it has shown enough writes."""
    best = next(iter(_ranked(search.trials)), None)
    return best if best and best.shown >= CALLS_TO_LEARN else None


def _confirmed(trial: Check, evidence: Evidence, delayed: bool) -> Check:
    roles, record = evidence.roles(), evidence.record
    if record == "created" and evidence.write.removes:
        record = None
    seen = map(evidence.sighting, evidence.values[:MAX_VALUES])
    added = [each for each in seen if roles.get(each.value.path) == "added"]
    is_partial = not all(each.is_there and each.is_exact for each in added)
    answers = filter(None, (evidence.before, evidence.after))
    wordings = [answer.wording(evidence.arguments) for answer in answers if record]
    update = {
        "shown": trial.shown + 1,
        "missed": trial.missed + is_partial,
        "places": sorted({*trial.places, evidence.place()})
        if "added" not in roles.values()
        else [],
        "absences": [*trial.absences, *filter(None, wordings)],
        "adds_entry": trial.adds_entry or _adds_entry(evidence),
        "entry_ids": [x for x in _entry_ids(evidence) if x in trial.entry_ids or not trial.shown],
        "delayed": trial.delayed or delayed,
        "record": trial.record or record,
    }
    return taught(trial.model_copy(update=update), evidence)


def _adds_entry(evidence: Evidence) -> bool:
    before, read = evidence.before, evidence.read
    # "Not found" is said of one record, and also of a list that is empty so far.
    if before and (before.has_record or is_listing(read) or read.tool.endswith("s")):
        return sum(evidence.after.lengths) > sum(before.lengths)
    return False


def _entry_ids(evidence: Evidence) -> list[Source]:
    """The places in the reply whose id came into view with the write."""
    sources = ids_in(evidence.reply, evidence.write) if evidence.before else []
    return [x for x in sources if (seen := evidence.id_sighting(x)) and seen.change > 0]


def _ranked(trials: list[Check]) -> list[Check]:
    """The best first. Among equals, the one with the fuller answer keeps its place."""

    def merit(trial: Check) -> tuple[int, ...]:
        read = trial.read
        guesses = sum(
            source.kind == "argument" and not {*words_of(path)} & {*words_of(source.name)}
            for path, source in read.arguments.items()
        )
        return (
            -trial.missed,
            not (is_search(read) or is_summary(read)),
            "is refused" not in trial.familiar.get(RECORD, []),
            trial.adds,
            -len(trial.paths("hidden")) - guesses,
            -guesses,
            bool(trial.record and read.addresses),  # a listing that began empty is no record
            not is_glimpse(read),
            not is_listing(read),  # which will outgrow its page
            not read.needs_reply,
            len(trial.paths("added")),
        )

    return sorted(trials, key=merit, reverse=True)


def _digest(read: Read) -> str:
    return definition_digest(read.model_dump())[:8]
