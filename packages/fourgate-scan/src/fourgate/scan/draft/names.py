"""What can be told from names, and the paths that a document has."""

import re
from collections.abc import Iterator

from fourgate.core import Json
from fourgate.core.readbacks import join_path, split_path
from fourgate.core.tools import words_of

MAX_DEPTH = 8
# Where a reply has a number beside its id, the number is what addresses take.
ID_WORDS = ("number", "iid", "index", "id", "uuid", "guid", "key", "sid", "slug", "name")


def words(name: str) -> list[str]:
    """The words of a name in any convention, without their plural s."""
    return [re.sub("ies$", "y", word).removesuffix("s") for word in words_of(name)]


def last_key(path: str) -> str:
    return next((step for step in reversed(split_path(path)) if words(step)), "value")


def likeness(name: str, path: str) -> int:
    """2 if the path ends in that name, 1 if they share a word, else 0."""
    if words(name) == words(last_key(path)):
        return 2
    return int(bool({*words(name)} & {*words(path)}))


def id_rank(name: str) -> int:
    """Lower for a name that is more like an id's."""
    last = "".join(words(name)[-1:])
    return ID_WORDS.index(last) if last in ID_WORDS else len(ID_WORDS)


def is_id(name: str) -> bool:
    return id_rank(name) < len(ID_WORDS)


def nouns(name: str) -> list[str]:
    """What a name is about: "issue", for issue_number."""
    return [word for word in words(name) if word not in (*ID_WORDS, "by")]


def join(path: str, step: str) -> str:
    return join_path([*split_path(path), step])


def whole_list(leaf: str) -> str:
    """The path that gives a leaf together with the other items of its list, or of its grid."""
    return leaf.removesuffix(".*").removesuffix(".*")


def walk(value: Json, item: str = "*", path: str = "") -> Iterator[tuple[str, Json]]:
    """Each value with its path, parents first. With `item` "0", only a list's first item."""
    yield path, value
    if path.count(".") >= MAX_DEPTH:
        return
    if isinstance(value, dict):
        for key, member in value.items():
            if key and key not in ("*", "#") and "\\" not in key:  # paths cannot spell these
                yield from walk(member, item, join(path, key))
    elif isinstance(value, list):
        for member in value if item == "*" else value[:1]:
            yield from walk(member, item, join(path, item))
