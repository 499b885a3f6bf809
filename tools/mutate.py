"""Run mutmut on a scratch copy of the code that decides verdicts, and show what survives."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PACKAGES = [ROOT / f"packages/fourgate-{name}" for name in ("core", "verify", "proxy")]
# Below src/fourgate: the comparison, the rules of evidence and of learning, and the gate's policy.
MODULES = [
    *("core/_matching/*", "core/_contracts/unchanged", "core/_contracts/conditions"),
    *(f"core/_readbacks/{name}" for name in ("answers", "document", "expectations", "record")),
    *("verify/_checks/removals", "verify/_checks/reply_ids", "verify/_readers/mcp"),
    *(f"proxy/learning/_{name}" for name in ("judging", "evidence", "answers")),
    "core/drift/_policy",
]
# The quick tests of those. Each mutant runs the ones that reach it.
TESTS = [
    *("comparison", "matches", "rewritings", "edits", "selectors", "tools", "cells"),
    *("evidence", "doubts", "expectations", "search"),
]


def main(modules: list[str], mutants: str, children: int, scratch: Path) -> None:
    # mutmut names a mutant after its path below src/, so the packages share one.
    for package in PACKAGES:
        shutil.copytree(package / "src", scratch / "src", dirs_exist_ok=True)
    (scratch / "tests").mkdir()
    shutil.copy(ROOT / "conftest.py", scratch / "tests")
    shutil.copytree(PACKAGES[-1] / "tests/learning", scratch / "tests/learning")
    for test in (t for p in PACKAGES[:-1] for name in TESTS for t in p.rglob(f"test_{name}.py")):
        shutil.copy(test, scratch / "tests")
    settings = {
        "source_paths": ["src"],
        "only_mutate": [f"src/fourgate/{module}.py" for module in modules],
        "pytest_add_cli_args": ["--import-mode=importlib", "-o", f"pythonpath={ROOT / 'tests'}"],
        "use_git_change_detection": False,
    }
    lines = [f"{key} = {json.dumps(value)}" for key, value in settings.items()]
    (scratch / "pyproject.toml").write_text("\n".join(["[tool.mutmut]", *lines]))

    def mutmut(*arguments: str) -> str:
        command = [sys.executable, "-m", "mutmut", *arguments]
        done = subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=False)
        if done.returncode:
            sys.exit(done.stdout + done.stderr)
        return done.stdout

    mutmut("run", "--max-children", str(children), mutants)
    results = [line.strip().split(": ") for line in mutmut("results", "--all", "1").splitlines()]
    results = [each for each in results if each[1] != "not checked"]
    for name, status in results:
        if status == "survived":
            print(*re.findall(r"(?m)^(?:#|[-+] ).*", mutmut("show", name)), sep="\n")
        elif status != "killed":
            print(f"# {name}: {status}")
    print(len(results), "mutants:", dict(Counter(status for _, status in results)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modules", nargs="*", default=MODULES, help="such as core/_matching/words")
    parser.add_argument("--sample", action="store_true", help="try about one mutant in ten")
    parser.add_argument("--children", type=int, default=os.cpu_count())
    options = parser.parse_args()
    os.nice(10)
    with tempfile.TemporaryDirectory() as folder:
        main(options.modules, "*3" if options.sample else "*", options.children, Path(folder))
