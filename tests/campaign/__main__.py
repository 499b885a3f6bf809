"""Usage: python -m campaign [--calls N] [--seed N] [--round N]"""

import argparse
import shutil
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

from campaign.audit import Audit
from campaign.plan import Plan
from campaign.rounds import Round

ROUND_SIZE = 1000
AT_ONCE = 3  # a round spends most of its time waiting for deadlines


def main():
    parser = argparse.ArgumentParser(description="Run the fault campaign.")
    parser.add_argument("--calls", type=int, default=100_000, help="at least this many")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--round", type=int, help="play this round alone")
    options = parser.parse_args()
    started, tallies, breaches = time.monotonic(), [], []
    indexes = count() if options.round is None else iter([options.round])

    def work():
        for index in indexes:
            folder = Path(tempfile.mkdtemp(prefix="fourgate-campaign-"))
            played = Round(Plan(options.seed, index, ROUND_SIZE), folder)
            played.play()
            audit = Audit(played)
            tallies.append(audit.tally())
            if found := audit.breaches():
                breaches.extend(found)
                (folder / "stderr").write_bytes(played.client.stderr)
                print(*found[:10], f"Its files are in {folder}", sep="\n", flush=True)
            else:
                shutil.rmtree(folder)
            if sum(tally["calls"] for tally in tallies) >= options.calls:
                return

    with ThreadPoolExecutor(AT_ONCE) as pool:
        for worker in [pool.submit(work) for _ in range(AT_ONCE)]:
            worker.result()
    for name, number in sorted(sum(tallies, Counter()).items()):
        print(f"{number:>9,}  {name}")
    print(f"{len(breaches):>9,}  breaches, in {time.monotonic() - started:.0f} s")
    return 1 if breaches else 0


sys.exit(main())
