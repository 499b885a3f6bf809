"""Learning to check writes that have no contract, by calling the server's own read tools.

`Learner.watch` reads before a write, and what it returns reads after it. For a tool with no check
yet that is a `Searching`, which tries several reads and keeps those that show the write. Once one
has shown three, it is the tool's check, and each later write gets a `Checking` and a verdict.
`fourgate draft` uses the same search for reads, from `candidate_reads` on.
"""

from fourgate.proxy.learning._answers import not_found_in
from fourgate.proxy.learning._candidates import candidate_reads, is_search, limits_of
from fourgate.proxy.learning._formats import LearnedFile, Lesson, Read, Source
from fourgate.proxy.learning._learner import Learner
from fourgate.proxy.learning._reads import Reply, nested, value_at
from fourgate.proxy.learning._store import LearnedStore
from fourgate.proxy.learning._watch import Finding, Watch
from fourgate.proxy.learning._writes import Write

__all__ = [
    "Finding",
    "LearnedFile",
    "LearnedStore",
    "Learner",
    "Lesson",
    "Read",
    "Reply",
    "Source",
    "Watch",
    "Write",
    "candidate_reads",
    "is_search",
    "limits_of",
    "nested",
    "not_found_in",
    "value_at",
]
