"""Running doctor on each wired entry, with the variables and the folder that its client gives."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

from fourgate.cli.overview.guards import Guard
from fourgate.cli.wiring import FOURGATE, INPUT, Unfit
from fourgate.scan import Finding

AT_ONCE = 4


def check_all(guards: list[Guard]) -> list[Finding]:
    """For each entry: its coverage, and whatever is amiss."""
    with ThreadPoolExecutor(AT_ONCE) as pool:
        return [finding for findings in pool.map(_check, guards) for finding in findings]


def _check(guard: Guard) -> list[Finding]:
    server = guard.server
    topic = f"{server.name} ({server.client.title})"
    if reason := _reason_to_skip(guard):
        return [Finding(topic, "SKIP", f"not started: {reason}", "")]
    command = [*FOURGATE, "doctor", "--json", *map(server.filled_in, guard.launch.arguments)]
    folder = server.folder / server.filled_in(str(server.entry.get("cwd", "")))
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env=server.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
        rows = json.loads(done.stdout)["findings"]
    except OSError as error:
        return [Finding(topic, "FAIL", f"{folder}: {error.strerror}", "Correct the entry's cwd.")]
    except (ValueError, Unfit):
        mend = f"Run fourgate doctor with the arguments that follow guard in {server.path}."
        return [Finding(topic, "FAIL", "the guard would refuse this entry's arguments", mend)]
    return [
        Finding(topic, row["level"], row["message"], row["mend"])
        for row in rows
        if row["level"] in ("WARN", "FAIL") or row["section"] == "Coverage"
    ]


def _reason_to_skip(guard: Guard) -> str | None:
    if guard.server.is_disabled:
        return "it is disabled in the client"
    # Looking at a project that was just cloned must not run its programs.
    if not guard.server.is_users_own:
        return "it came with a project or a plugin, and you have not wired it"
    if INPUT.search(str(guard.server.entry)):
        return "it needs a value that the client asks you for"
    return None
