"""The git pack's verifier command: `check.py STEP [REPOSITORY]`, with the values on stdin.

It runs only commands that read. With REPOSITORY, it reads no repository outside that folder.
"""

import hashlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

Json = dict[str, Any]

PASS: Json = {"status": "pass"}
UNKNOWN: Json = {"status": "unknown"}
MISSING: Json = {"status": "fail", "reason_code": "record_missing"}


def differs(field: str) -> Json:
    return {"status": "fail", "reason_code": "field_mismatch", "mismatched_fields": [field]}


def not_as_left(field: str) -> Json:
    """For the index and HEAD, which another call may rightly have changed again."""
    if os.environ.get("FOURGATE_OVERLAPPED"):
        return UNKNOWN | {"reason_code": "calls_overlapped"}
    return differs(field)


def git(*words: str, may_be_absent: bool = False) -> str:
    command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", *words]
    done = subprocess.run(command, input=b"", capture_output=True, check=False)
    if done.returncode not in ((0, 1) if may_be_absent else (0,)):
        sys.exit(1)
    return os.fsdecode(done.stdout)


def paths(*words: str) -> set[str]:
    return set(git(*words).split("\0")) - {""}


def commit_of(name: str) -> str:
    words = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
    return git(*words, may_be_absent=True).strip()


def index_digest(files: list[str]) -> str:
    return hashlib.sha256(os.fsencode(git("ls-files", "-sz", "--", *files))).hexdigest()


def before_commit(values: Json) -> Json:
    """Note the files that are only announced (git add -N), and have content that is not staged."""
    empty_tree = git("hash-object", "-t", "tree", "--stdin").strip()
    index = ("diff-index", "--cached", "--name-only", "-z", empty_tree)
    announced = paths(*index, "--ita-visible-in-index") - paths(*index, "--ita-invisible-in-index")
    unstaged = [name for name in announced if Path(name).is_file() and Path(name).stat().st_size]
    return PASS | {"evidence": {"unstaged": unstaged}}


def commit(values: Json) -> Json:
    made = commit_of(values["commit"])
    reachable = made and not git("rev-list", "-1", made, "--not", "HEAD", "--branches")
    if not reachable:
        return MISSING
    # A hook may add to a message, and git may tidy its white space.
    stored = git("cat-file", "commit", made).partition("\n\n")[2]
    if " ".join(values["message"].split()) not in " ".join(stored.split()):
        return differs("message")
    unstaged = values["earlier"]["unstaged"]
    entries = (
        paths("--literal-pathspecs", "ls-tree", "-lz", made, "--", *unstaged) if unstaged else ()
    )
    committed_empty = any(entry.split("\t")[0].split()[3] == "0" for entry in entries)
    return differs("file contents") if committed_empty else PASS


def before_add(values: Json) -> Json:
    return PASS | {"evidence": {"time": time.time_ns(), "index": index_digest(values["files"])}}


def overlooked(files: list[str]) -> set[str]:
    """The changed ones among the named files that git is told to take for unchanged."""
    named = set(map(os.path.realpath, files))
    entries = (entry.split("\t", 1) for entry in paths("ls-files", "-svz", "--", *files))
    return {
        name
        for facts, name in entries
        if facts[0] != "H" and os.path.realpath(name) in named and Path(name).is_file()
        if git("hash-object", "--", name).strip() != facts.split()[2]
    }


def add(values: Json) -> Json:
    files, earlier = values["files"], values["earlier"]
    changed = ("diff", "--name-only", "--no-ext-diff", "--ignore-submodules", "-z")
    new = ("ls-files", "--others", "--exclude-standard", "-z")
    names = paths(*changed, "--", *files) | paths(*new, "--", *files) | overlooked(files)
    unstaged = [Path(name) for name in names]
    if any(p.is_file() and p.stat().st_ctime_ns < earlier["time"] for p in unstaged):
        return not_as_left("index")
    # What is left was written since the call began, perhaps after it was staged.
    return PASS if not unstaged or index_digest(files) != earlier["index"] else UNKNOWN


def create_branch(values: Json) -> Json:
    return PASS if commit_of(f"refs/heads/{values['branch']}") else MISSING


def checkout(values: Json) -> Json:
    name = values["branch"]
    branch = git("symbolic-ref", "--quiet", "HEAD", may_be_absent=True).strip()
    if commit_of(f"refs/heads/{name}"):
        return PASS if branch == f"refs/heads/{name}" else not_as_left("HEAD")
    # A name such as HEAD~1 means something else once HEAD has moved.
    return PASS if not branch and commit_of(name) == commit_of("HEAD") else UNKNOWN


def reset(values: Json) -> Json:
    return not_as_left("index") if paths("diff", "--cached", "--name-only", "-z") else PASS


STEPS = {
    step.__name__: step
    for step in (before_commit, commit, before_add, add, create_branch, checkout, reset)
}


def main(step: str, repository: str = "") -> Json:
    values = json.load(sys.stdin.buffer)
    folder = Path(values["repository"]).expanduser().resolve()
    if repository and not folder.is_relative_to(Path(repository).expanduser().resolve()):
        return UNKNOWN | {"reason_code": "readback_outside_roots"}
    os.chdir(folder)
    return STEPS[step](values)


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
