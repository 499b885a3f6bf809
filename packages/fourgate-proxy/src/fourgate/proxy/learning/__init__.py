"""Learning to check writes that have no contract, by calling the server's own read tools.

`Learner.watch` reads before a write, and what it returns reads after it. For a tool with no check
yet that is a `Searching`, which tries several reads and keeps those that show the write. Once one
has shown three, it is the tool's check, and each later write gets a `Checking` and a verdict.
"""

from fourgate.proxy.learning._checking import Checking, Finding
from fourgate.proxy.learning._formats import LearnedFile, Lesson
from fourgate.proxy.learning._learner import Learner
from fourgate.proxy.learning._searching import Searching
from fourgate.proxy.learning._store import LearnedStore

__all__ = ["Checking", "Finding", "LearnedFile", "LearnedStore", "Learner", "Lesson", "Searching"]
