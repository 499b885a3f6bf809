"""Prints a Markdown table, and exits 1 if a target is missed. Arguments choose measures by name."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import measures
from benchmarks.learning import learned_check
from benchmarks.local_packs import git_check, large_graph
from benchmarks.sessions import ROOT, Field
from benchmarks.sql_packs import sql_check
from benchmarks.status import status

MEASURES = [*measures.MEASURES, learned_check, sql_check, large_graph, git_check, status]

chosen = [each for each in MEASURES if each.__name__ in sys.argv[1:] or not sys.argv[1:]]
if len(chosen) < len(sys.argv[1:]):
    sys.exit(f"Choose from: {', '.join(each.__name__ for each in MEASURES)}")

missed = False
serving = [sys.executable, ROOT / "benchmarks/api.py"]
with (
    TemporaryDirectory() as folder,
    subprocess.Popen(serving, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as api,
):
    field = Field(Path(folder), api.stdout.readline().strip())
    print("| measure | result | target | met |\n|---|---|---|---|")
    for measure in chosen:
        for title, figures, target, met in measure(field):
            print(f"| {title} | {figures} | {target} | {'yes' if met else 'NO'} |", flush=True)
            missed |= not met
sys.exit(missed)
