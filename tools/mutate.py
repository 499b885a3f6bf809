"""Run mutmut on a scratch copy of the code that decides verdicts, and show what survives."""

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
CORE = ROOT / "packages/fourgate-core"
MODULES = [
    *("comparison", "contracts", "drift/policy", "edits", "expectations", "paths", "runtime"),
    *("search_readbacks", "templates", "urls"),
]


def main(modules: list[str], scratch: Path) -> None:
    # mutmut names a mutant after its path below src/, so the copy holds core alone.
    shutil.copytree(CORE / "src", scratch / "src")
    shutil.copytree(CORE / "tests", scratch / "tests", ignore=shutil.ignore_patterns("drift"))
    shutil.copy(CORE / "tests/drift/test_tools.py", scratch / "tests")
    settings = {
        "source_paths": ["src"],
        "only_mutate": [f"src/fourgate/core/{module}.py" for module in modules],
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

    mutmut("run", "--max-children", str(os.cpu_count()))
    results = [line.strip().split(": ") for line in mutmut("results", "--all", "1").splitlines()]
    for name, status in results:
        if status == "survived":
            print(*re.findall(r"(?m)^(?:#|[-+] ).*", mutmut("show", name)), sep="\n")
        elif status != "killed":
            print(f"# {name}: {status}")
    print(len(results), "mutants:", dict(Counter(status for _, status in results)))


if __name__ == "__main__":
    os.nice(10)
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1:] or MODULES, Path(folder))
