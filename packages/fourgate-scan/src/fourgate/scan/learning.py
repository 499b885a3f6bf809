"""What doctor says of `--learn`."""

from collections.abc import Iterator, Mapping

from fourgate.core import FourgateError, JsonObject
from fourgate.proxy import Settings
from fourgate.proxy.learning import LearnedStore
from fourgate.scan.findings import Level, Note


def learning_notes(
    settings: Settings, store: LearnedStore, tools: Mapping[str, JsonObject] | None
) -> Iterator[Note]:
    """The reads that would be called, and what is known so far. `tools` are the server's."""
    try:
        file = store.read()
    except FourgateError as error:
        yield Note("FAIL", str(error), "Restore the file, or remove it to learn afresh.")
        return
    if tools is None:
        yield Note("SKIP", "which tools would be called as reads is known only from the server")
    elif reads := file.reads_among(tools):
        yield Note("INFO", f"{len(reads)} tool(s) may be called unasked, around writes:")
        yield from (Note("INFO", f"may call {name}") for name in reads)
        yield Note("INFO", f"to forbid one: fourgate learned strike --server {store.server} TOOL")
    else:
        mend = "Give the server's write tools a pack or contracts."
        yield Note("WARN", "the server has no tool that only looks, so nothing is learned", mend)
    if file.struck:
        yield Note("INFO", f"struck, and never called: {', '.join(file.struck)}")
    for name, lesson in file.tools.items():
        level: Level = "OK" if lesson.stage in ("learned", "approved") else "INFO"
        yield Note(level, f"{name} [{lesson.stage}]: {lesson.summary()}")
    if settings.frozen:
        yield Note("INFO", "--frozen: the checks in the file are applied, and no more are learned")
