"""Whether a write that a read does not show may be stored all the same.

Honest reads leave things out: they stop after a few entries, or keep to some dates or states, and
often do not say so. An absence is therefore a FAIL only if nothing else speaks for the write:
neither the answer's form nor the server's other reads.
"""

import re
from collections.abc import Mapping

from fourgate.core import JsonObject
from fourgate.core.tools import Parameter
from fourgate.proxy.learning._answers import State
from fourgate.proxy.learning._candidates import (
    candidate_reads,
    is_search,
    is_summary,
    limits_of,
    stated_sizes,
)
from fourgate.proxy.learning._evidence import MAX_VALUES, Evidence
from fourgate.proxy.learning._formats import Check, Read, Source
from fourgate.proxy.learning._writes import Value

# Of the other reads, how many are asked: by an id from the reply, and by the arguments alone.
OTHERS_BY_REPLY, OTHERS_BY_ARGUMENTS = 3, 5
# So many lists have this length by chance that it counts only for an answer's longest.
_SHORT_PAGE = 5
_DAY = re.compile(r"\b\d{4}-\d\d-\d\d")


def may_be_left_out(check: Check, evidence: Evidence, tool: JsonObject) -> bool:
    """Whether the check's read, whose definition is `tool`, may have had no place for the write."""
    read, after = check.read, evidence.after
    if is_search(read):
        return True
    # With an old id, the reply itself shows that there is no new entry to leave out. A new id says
    # nothing either way, since a server gives one for a write that it loses too.
    has_old_ids = check.entry_ids and not any(_is_new(evidence, x) for x in check.entry_ids)
    may_be_an_entry = check.adds_entry and not has_old_ids
    is_short_page = max(after.lengths, default=0) == _SHORT_PAGE
    if may_be_an_entry and (is_short_page or not _spans_the_dates(evidence)):
        return True
    limits = limits_of(read, Parameter.root(tool)), stated_sizes(tool)
    return after.state is not State.MISSING and (
        is_summary(read) or after.may_be_cut_short(*limits)
    )


def other_reads(check: Check, evidence: Evidence, reads: Mapping[str, JsonObject]) -> list[Read]:
    """The likeliest reads to have what the check's read lacks. Empty if none could tell."""
    if not _missing(check, evidence):
        return []
    by_reply, by_arguments = (
        [read for read in candidate_reads(evidence.write, reads, reply) if read != check.read]
        for reply in (evidence.reply, None)
    )
    return by_reply[:OTHERS_BY_REPLY] + by_arguments[:OTHERS_BY_ARGUMENTS]


def shows_what_is_missing(check: Check, evidence: Evidence, other: Evidence) -> bool:
    """Whether another read has a long text that the check's read lacks, or all the short ones."""
    missing = [value for value in _missing(check, evidence) if value in other.values]
    found = [each.value for each in map(other.sighting, missing) if each.is_there and each.is_exact]
    # In a wider view than the check's, a short value may well be another record's.
    is_as_narrow = {*evidence.addresses.values()} <= {*other.addresses.values()}
    return any(not value.is_short or (is_as_narrow and found == missing) for value in found)


def _missing(check: Check, evidence: Evidence) -> list[Value]:
    added = (v for v in evidence.values[:MAX_VALUES] if check.roles.get(v.path) == "added")
    return [v for v in added if v.is_name and not evidence.sighting(v).is_there]


def _is_new(evidence: Evidence, source: Source) -> bool:
    """Whether the server may have made this id for this call, and so may have made an entry."""
    seen, last = evidence.id_sighting(source), evidence.last_reply
    return not (seen and (seen.is_there or (last and last.find(source) == seen.value.data)))


def _spans_the_dates(evidence: Evidence) -> bool:
    """Whether each date that the call sent lies among those that the read has in view."""
    shown = _DAY.findall(f"{evidence.after.text} {evidence.arguments}")
    return all(
        shown and min(shown) <= day <= max(shown) for day in _DAY.findall(evidence.write.text)
    )
