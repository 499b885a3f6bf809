"""What a learned check adds to a write, beyond the time that the server takes for its two reads."""

import sys
from itertools import count

from benchmarks.measures import interleaved, shown
from benchmarks.sessions import OURS, ROOT
from support.rig import read_lines

ROUNDS = 50


def added_time(field, size):
    server = [sys.executable, "-S", ROOT / "benchmarks/notes_server.py", str(size)]
    log, numbers = field.folder / f"learned-{size}.jsonl", count()
    # In enforce the reply waits for the verdict, so its time takes in all of the guard's work.
    flags = ["--learn", "--mode", "enforce", "--server", f"notes-{size}", "--log", log]

    def write(session):
        n = next(numbers)
        return session.call(
            "add_note", title=f"The title of note {n}", body=f"Line {n}.\nAnd more."
        )

    with (
        field.session(server) as direct,
        field.session([field.program(OURS), "guard", *flags, "--", *server]) as guarded,
    ):
        for _ in range(3):
            write(guarded)
        actions = {
            "guarded": lambda: write(guarded),
            "direct": lambda: direct.call("list_notes") + write(direct) + direct.call("list_notes"),
        }
        seconds = interleaved(actions, ROUNDS)
    assert [row["status"] for row in read_lines(log) if "status" in row] == ["pass"] * ROUNDS
    return seconds["guarded"] - seconds["direct"]


def learned_check(field):
    added = {"100 kB": added_time(field, 100_000), "1 MB": added_time(field, 1_000_000)}
    title = "A learned check, beyond its two reads, by the size of their answers"
    met = added["100 kB"] < 0.005 and added["1 MB"] < 12 * added["100 kB"]
    yield title, shown(added, "ms"), "under 5 ms, and linear", met
