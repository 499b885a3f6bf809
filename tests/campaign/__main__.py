"""Usage: python -m campaign [--calls N] [--seed N] [--reads N] [--round N...] [--size N]"""

import argparse
import os
import shutil
import sys
import tempfile
import time
import traceback
from collections import Counter
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from itertools import count
from pathlib import Path

from campaign.audit import breaches
from campaign.facts import Facts
from campaign.plan import READS, Plan, size_of
from campaign.rounds import Round

# A round writes a file for each record and each turn, which costs least in memory.
SCRATCH = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None


def play(options, index):
    """One round's tally and breaches. Its files are kept only if it has a breach."""
    folder = Path(tempfile.mkdtemp(prefix="fourgate-campaign-", dir=SCRATCH))
    played = Round(Plan(options.seed, index, options.size, reads=options.reads), folder)
    try:
        played.play()
        facts = Facts(played)
        found, tally = breaches(facts), facts.tally()
    except Exception:  # noqa: BLE001 (one broken round must not lose the tally of the others)
        found, tally = [f"{played.plan.name} broke off: {traceback.format_exc()}"], Counter()
    if found:
        (folder / "stderr").write_bytes(b"".join(client.stderr for client in played.clients))
        (folder / "breaches").write_text("\n".join(found))
        print(*found[:3], f"All {len(found)} are in {folder}/breaches", sep="\n", flush=True)
    else:
        shutil.rmtree(folder)
    return tally + Counter(breaches=len(found))


def tallies(options):
    """Play rounds side by side until enough calls are made, and yield the running total."""
    indexes, running, total = iter(options.round or count()), {}, Counter()
    with ProcessPoolExecutor(options.jobs) as pool:
        while True:
            is_short = total["calls"] + sum(running.values()) < options.calls
            if is_short and len(running) < options.jobs and (index := next(indexes, -1)) >= 0:
                size = options.size or size_of(index)
                running[pool.submit(play, options, index)] = size
            elif running:
                for done in wait(running, return_when=FIRST_COMPLETED).done:
                    del running[done]
                    total += done.result()
                    yield total
                if total["breaches"] >= 1000:
                    indexes = iter(())
            else:
                return


def main():
    parser = argparse.ArgumentParser(description="Run the fault campaign.")
    parser.add_argument("--calls", type=int, default=100_000, help="at least this many")
    parser.add_argument("--seed", type=int, default=1)
    # A round spends most of its time waiting for deadlines.
    parser.add_argument("--jobs", type=int, default=4 * os.cpu_count(), help="rounds at once")
    parser.add_argument("--round", type=int, nargs="+", help="play only these rounds")
    parser.add_argument("--size", type=int, help="play brief rounds, of this many calls")
    parser.add_argument("--reads", type=int, default=READS, help="reads for every 34 other calls")
    options, started = parser.parse_args(), time.monotonic()
    for total in tallies(options):
        so_far = ", ".join(f"{total[name]:,} {name}" for name in ("rounds", "calls", "breaches"))
        print(f"{time.monotonic() - started:5.0f} s: {so_far}", file=sys.stderr)
    for name, number in sorted(total.items()):
        print(f"{number:>9,}  {name}")
    cpu = sum(os.times()[:4])
    print(
        f"Seed {options.seed}: {total['calls']:,} calls in {total['rounds']:,} rounds gave "
        f"{total['PASS']:,} PASS, {total['FAIL']:,} FAIL and {total['UNKNOWN']:,} UNKNOWN, with "
        f"{total['breaches']:,} breaches. That took {time.monotonic() - started:.0f} s, and "
        f"{1000 * cpu / max(total['calls'], 1):.2f} CPU-seconds for each 1,000 calls."
    )
    return 1 if total["breaches"] else 0


if __name__ == "__main__":
    sys.exit(main())
