"""`fourgate status` on a team's servers, with and without a year of logs."""

import json
import subprocess
import time

from benchmarks.measures import interleaved, shown
from benchmarks.sessions import OURS
from fourgate.core.drift import Posture
from fourgate.proxy.pins import PinStore, Warden
from support.configs import MOVERS
from support.rig import tool

SERVERS, TOOLS, RECORDS = 20, 500, 1_000_000
YEAR = 365 * 24 * 3600


def status(field):
    # Logs with no FAIL are the slower case: the search for the last FAILs reads them to the start.
    cases = {"empty logs": None, "no FAIL": 0, "one FAIL in 100": 100}
    runs = {name: _set_up(field, number, cases[name]) for number, name in enumerate(cases)}
    figures = interleaved(runs, 7)
    ratio = max(figures.values()) / figures["empty logs"]
    yield (
        "`status` on 20 servers, 500 tools and 1,000,000 records",
        f"{shown(figures, 'ms')} ({ratio:.1f} times)",
        "3 times that on empty logs",
        ratio <= 3,
    )


def _set_up(field, number, fail_every):
    """Wires the servers in a home of their own, and gives what times one `status` there."""
    home = field.folder / f"status-{number}"
    config, state = home / ".cursor/mcp.json", home / "state"
    config.parent.mkdir(parents=True)
    entries = {f"s{n}": {"command": "server", "args": [str(n)]} for n in range(SERVERS)}
    config.write_text(json.dumps({"mcpServers": entries}))
    env = {name: value for name, value in field.env.items() if name not in MOVERS}
    env |= {"HOME": str(home), "FOURGATE_STATE_DIR": str(state)}

    def fourgate(*words):
        began = time.perf_counter()
        done = subprocess.run(
            [field.program(OURS), *words], env=env, cwd=home, capture_output=True, check=False
        )
        assert done.returncode == bool(fail_every and words == ("status",)), done
        return time.perf_counter() - began

    fourgate("wire", "--yes")
    tools = [tool(f"set_{n}") for n in range(TOOLS // SERVERS)]
    (state / "logs").mkdir()
    for receipt in state.glob("wiring/*.json"):
        Warden(PinStore(state / "pins"), receipt.stem, Posture.GUARD).judge(tools, complete=True)
        with (state / "logs" / f"{receipt.stem}.jsonl").open("w") as log:
            log.writelines(() if fail_every is None else _year_of(receipt.stem, fail_every))
    return lambda: fourgate("status")


def _year_of(label, fail_every):
    count, now = RECORDS // SERVERS, time.time()
    for n in range(count):
        failed = fail_every and n % fail_every == 0
        record = {
            "call_id": f"{label[-8:]}{n:08x}",
            "checked_fields": ["id", "title"],
            "gate_ms": n % 2000,
            "mode": "shadow",
            "reason_code": "record_missing" if failed else "postcondition_satisfied",
            "server": label,
            "status": "fail" if failed else "pass",
            "timestamp": now - YEAR * (1 - n / count),
            "tool": f"set_{n % (TOOLS // SERVERS)}",
        }
        yield json.dumps(record) + "\n"
