"""What the memory and git packs take to check one write."""

import json
import time

import anyio

from benchmarks.measures import interleaved, shown
from fourgate.verify import CallContext, Verifier, load_pack
from support.programs import run
from support.readbacks import response


def checking_time(contract, arguments, write=lambda: None):
    """The reads before and after one write, without the write."""

    async def timed():
        async with Verifier() as verifier:
            began = time.perf_counter()
            before = await verifier.read_before(contract, arguments)
            spent = time.perf_counter() - began
            write()
            began = time.perf_counter()
            outcome = await verifier.check(contract, arguments, response(), CallContext(before))
            assert outcome.status == "pass"
            return spent + time.perf_counter() - began

    return anyio.run(timed)


def large_graph(field):
    file = field.folder / "graph.jsonl"
    stored = {"type": "entity", "entityType": "person", "observations": ["likes tea " * 5]}
    file.write_text("\n".join(json.dumps(stored | {"name": f"E{n}"}) for n in range(365_000)))
    [contract] = load_pack("memory", [], {"MEMORY_FILE_PATH": str(file)}).of("create_entities")

    def batch(size):
        arguments = {"entities": [stored | {"name": f"E{n * 700}"} for n in range(size)]}
        return lambda: checking_time(contract, arguments)

    figures = interleaved({"1 entity": batch(1), "500 entities": batch(500)}, 5)
    title = f"checking a write to a memory file of {file.stat().st_size // 10**6} MB"
    yield title, shown(figures, "ms"), "2000 ms", max(figures.values()) <= 2


def git_check(field):
    folder = field.folder / "repository"
    run("git", "init", "-q", folder)
    [contract] = load_pack("git", []).of("git_add")

    def add():
        (folder / "a").write_text(str(time.time()))
        arguments = {"repo_path": str(folder), "files": ["a"]}
        return checking_time(contract, arguments, lambda: run("git", "-C", folder, "add", "a"))

    figures = interleaved({"git_add": add}, 50)
    yield "checking a write to git", shown(figures, "ms"), "100 ms", figures["git_add"] <= 0.1
