"""Whether a tool writes, and whether it is safe to call unasked. Doubt counts as a write."""

import re
from itertools import pairwise

from fourgate.core._files.json_files import Json, JsonObject
from fourgate.core._tools.parameters import Parameter

_LONGEST_TEXT, _LONGEST_DESCRIPTION = 400, 2000


def _vocabulary(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", text))


_LOOKS = _vocabulary(
    "get list read view show describe retrieve inspect display return find count whether"
)
_READS = _LOOKS | _vocabulary("search fetch query lookup look browse preview scan exists")
# These only look in a tool that declares `readOnlyHint`: another may extract an archive.
_LOOKS_IF_DECLARED = _LOOKS | _vocabulary("extract peek print")
_CHANGES = _vocabulary(
    """ack acknowledge add append apply approve assign cancel clear close consume create delete
    dequeue destroy disable drop edit enable enqueue erase execute increment insert kill logout mark
    modify move overwrite pop prepend publish purge push put remove rename replace reset restore
    revoke save send submit toggle truncate unsubscribe update upload upsert write"""
)
# These are nouns as often as verbs: compare `post_message` with `get_post` and `post_list`.
_MAY_CHANGE = _CHANGES | _vocabulary(
    """archive change claim commit complete copy duplicate empty flag generate import lock make
    manage merge new patch post record refresh register reorder run set share sort start stop store
    sync trim"""
)
_SURE_VERBS = _vocabulary("get retrieve describe find search fetch")
# A description may open with one of these and still be that of a read.
_TELLS = _READS | _vocabulary("calculate check compute enumerate give obtain provide report see")
# What a description owns to after its opening, as in "Get today's note. Creates it if need be."
_SIDE_EFFECT = (
    r"(?i)(?:[.,;(\n]|\b(?:also|and|automatically|it|this|which))\s*"
    r"(?:creat|mark|delet|remov|clear|consum)(?:e?s|ing)\s+(?:it|them|one|an?|the|each|all|if)\b"
    r"|\b(?:will|also|automatically) (?:be )?(?:creat|mark|delet|remov|clear|consum)e?d?\b"
    r"|\b(?:is|are) (?:created if|then marked|(?:deleted|removed|cleared) (?:after|once))"
)
# A tool that is named for one of these does more than look, whatever it declares.
_ACTS = _vocabulary(
    """open load reload connect switch select use download export run execute eval evaluate query
    navigate browser wait watch poll subscribe receive next login auth token secret password env"""
)
# A read of one of these leaves the server's own store, or uses up what it reads.
_OUT_OF_BOUNDS = _vocabulary(
    "web website webpage internet online documentation url consumer queue pending unread"
)
_CODE_OR_ADDRESS = _vocabulary("url uri urls sql script code command expression statement")
_OPERATIONS = _vocabulary("action operation op")
# A tool that is named for one of these runs something else, and replies with what that said.
_RUNS = _vocabulary(
    """bash command curl eval evaluate exec execute http powershell process repl run shell ssh stdin
    terminal tmux"""
)
# So does one that is named for one of these, unless it is also named for a change.
_EXAMINES = _vocabulary(
    """analyse analyze ask audit build cat chat check code compile console debug diagnose
    diagnostic error exception explain grep lint log output probe pytest script summarize tail test
    trace translate typecheck validate verify"""
)


def words_of(name: str) -> list[str]:
    """The lower-case words of a name in any convention, or of a sentence."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def names_a_change(name: str) -> bool:
    """Whether a name has a verb that can only mean a change, as `/issues/close` has."""
    return not _CHANGES.isdisjoint(words_of(name))


def is_write(tool: JsonObject) -> bool:
    """Whether a tool may change something: by `readOnlyHint`, or else unless its words deny it."""
    hints = _members(tool, "annotations")
    if isinstance(hints.get("readOnlyHint"), bool):
        return not hints["readOnlyHint"]
    name, summary = _name(tool), _summary(tool)
    says_it_reads = not _READS.isdisjoint(name + summary[:1])
    if hints.get("destructiveHint") is True or not says_it_reads:
        return True
    return (
        not _MAY_CHANGE.isdisjoint(summary[:1])
        or _may_change(name, summary)
        or _has_another_verb(name, summary)
        or _offers_a_change(Parameter.root(tool))
        or re.search(_SIDE_EFFECT, str(tool.get("description"))[:_LONGEST_DESCRIPTION]) is not None
    )


def only_looks(tool: JsonObject) -> bool:
    """Whether a tool may be called unasked: it is no write, and all that it says is that it looks.

    `readOnlyHint` is not enough: tools declare it that discard unsaved work or search the web.
    """
    name, summary = _name(tool), _summary(tool)
    if is_write(tool) or _may_change(name, summary):
        return False
    # Nothing else tells a search of the server's own records from one that is sent elsewhere.
    stays_home = _members(tool, "annotations").get("openWorldHint") is False
    verbs = set(name + summary[:1])
    looks = stays_home if "search" in verbs else not _LOOKS_IF_DECLARED.isdisjoint(verbs)
    subjects = {word.removesuffix("s") for word in name + summary}
    in_bounds = _ACTS.isdisjoint(verbs) and _OUT_OF_BOUNDS.isdisjoint(subjects)
    return looks and in_bounds and not _parameters_act(_members(tool, "inputSchema"))


def hands_back_a_record(tool: JsonObject) -> bool:
    """Whether a write's reply is what it took out of the store, which may read like anything."""
    summary = set(map(_stem, _summary(tool)))
    takes = {"remove", "delete"} & summary and {"return", "get"} & summary
    return bool(takes) or not {"pop", "dequeue"}.isdisjoint([*_name(tool), *summary])


def reports_on_something_else(tool: JsonObject) -> bool:
    """Whether an error in its reply may be that of the program or text that it ran or examined."""
    name, summary = _name(tool), _summary(tool)
    said = {*map(_stem, name), *summary[:1]}
    if not {"sql", "query", "statement"}.isdisjoint(name + summary):  # failed SQL writes nothing
        said -= _RUNS
    changes = not (_MAY_CHANGE - _RUNS - {"generate", "start"}).isdisjoint(name)
    return not _RUNS.isdisjoint(said) or not (changes or _EXAMINES.isdisjoint(said))


def _has_another_verb(name: list[str], summary: list[str]) -> bool:
    """Whether a word such as "list" is only a noun, as in `shuffle_list`: "Shuffle the list"."""
    if not summary or summary[0] in _TELLS or not _SURE_VERBS.isdisjoint(name):
        return False
    return name[:1] == summary[:1] or not {"a", "an", "the", "all"}.isdisjoint(summary[1:2])


def _offers_a_change(parameters: Parameter) -> bool:
    """Whether a call must choose an operation, and not every one of them is known to read."""
    offered = (parameters.member(name).choices for name in _OPERATIONS & parameters.required)
    return any(
        not choices or any(_READS.isdisjoint(words_of(str(each))[:1]) for each in choices)
        for choices in offered
    )


def _may_change(name: list[str], summary: list[str]) -> bool:
    if not _CHANGES.isdisjoint(name) or not _CHANGES.isdisjoint(summary[:1]):
        return True
    for joint, word in (*pairwise(name), *pairwise(summary)):
        if joint in ("and", "or", "then", "optionally") and _stem(word) in _CHANGES | {"set"}:
            return True
    for words in (name, summary):
        if words[1:2] in (["and"], ["or"]) and not _MAY_CHANGE.isdisjoint(map(_stem, words[2:3])):
            return True
    first_verb = next((word for word in name if word in _MAY_CHANGE or word in _READS), None)
    both_say_it_reads = not _READS.isdisjoint(name) and not _READS.isdisjoint(summary[:1])
    return first_verb in _MAY_CHANGE and not both_say_it_reads


def _parameters_act(schema: JsonObject) -> bool:
    """Whether a call must give code or an address, or changes something unless told not to."""
    required = schema.get("required")
    for name in required if isinstance(required, list) else ():
        if not _CODE_OR_ADDRESS.isdisjoint(words_of(str(name))[-1:]):
            return True
    properties = _members(schema, "properties")
    return any(
        names_a_change(name) and _members(properties, name).get("default") is True
        for name in properties
    )


def _name(tool: JsonObject) -> list[str]:
    return words_of(str(tool.get("name"))[:_LONGEST_TEXT])


def _summary(tool: JsonObject) -> list[str]:
    """The words of the description's first sentence, with its opening verb in the plain form."""
    description = tool.get("description")
    text = description[:_LONGEST_TEXT].strip() if isinstance(description, str) else ""
    text = re.sub(r"^(\w+)[,/]", r"\1 or ", text)  # as in "Get/set" and "List, add or remove"
    words = words_of(re.split(r"\.\s|\n\s*\n", text, maxsplit=1)[0])
    if words[:1] in (["check"], ["checks"]) and words[1:2] in (["if"], ["whether"]):
        return ["whether", *words[2:]]  # to check a task, or to check in, is a write
    if words[:2] == ["run", "a"] and _LOOKS.intersection(words[2:3]):
        return words[2:]  # to run a find is to find
    if words[:4] in (["run", "a", "select", "query"], ["execute", "a", "select", "query"]):
        return words[3:]
    return [*map(_stem, words[:1]), *words[1:]]


def _stem(verb: str) -> str:
    return re.sub(r"(?<=[cs]h)es$|(?<!s)s$", "", re.sub("ies$", "y", verb))


def _members(parent: Json, key: str) -> JsonObject:
    value = parent.get(key)
    return value if isinstance(value, dict) else {}
