"""Damaged input gives a clean error or a doubt. No read-back is run here."""

import json
from contextlib import suppress
from itertools import pairwise

import pytest

from fourgate.cli.wiring.clients import Unfit
from fourgate.cli.wiring.documents import entries_in, load
from fourgate.core import ConfigError, Contracts, Pack
from fourgate.core._contracts.templates import names_in
from fourgate.core._matching.paths import look_up, values_at
from fourgate.core.drift import diff_tool, first_sight, witness
from fourgate.core.files import load_document, validate_document
from fourgate.core.readbacks import Doubt, Gap, Index, RecordReadback, Sources, fill
from fourgate.proxy._transports.http.bodies import Events
from fourgate.verify import find_packs, resources_of
from support.drift_cases import CASES
from support.fuzz import damaged, junk, mutated, words_in
from support.rig import ROOT, contract


def sample_contracts(folder):
    """Those of the packs, with their settings filled in, and the kept sample."""
    kept = json.loads((ROOT / "fixtures/contracts/v1/runtime.json").read_bytes())
    found = [contract("http://127.0.0.1"), *kept["tools"].values()]
    usual = {"here": str(folder), "roots": [str(folder)], "api": "http://127.0.0.1"}
    for file in find_packs({}).values():
        pack = load_document(file, Pack)
        found += pack.tools_with({name: name for name in pack.settings} | usual).values()
    return found


def use(chance, loaded, words):
    """All that a guard does with a contract, short of the read itself."""
    words = [step for word in words for step in word.split(".")]
    record = {word: junk(chance, words) for word in words}
    arguments = {word: chance.choice(["a", value]) for word, value in record.items()}
    text = {"type": "text", "text": json.dumps(record)}
    response = {
        "result": mutated(chance, {"content": [text], "structuredContent": arguments}, words)
    }
    loaded.applies_to(arguments)
    resources_of(loaded, arguments, [])
    with suppress(Doubt):
        loaded.shows_error(response)
        for item in loaded.items(arguments):
            loaded.values(Sources(arguments, response, item.item, item.position, record))
    values = {name: junk(chance, words) for name in loaded.extract if chance.random() < 0.95}
    for read in loaded.reads:
        with suppress(Doubt):
            if isinstance(read, RecordReadback):
                assert read.judge(record, values).status in ("pass", "fail", "unknown")
            if hasattr(read, "url"):
                assert read.url(values).startswith("http")
            if hasattr(read, "where"):
                read.judge_among(Index(read, record).find(values), values)


def test_a_damaged_contract_is_refused_or_can_be_used_on_any_call(chance, tmp_path):
    samples, used = sample_contracts(tmp_path), 0
    vocabulary = words_in(samples)
    for _ in range(600):
        sample = chance.choice(samples)
        words = chance.choice([vocabulary, words_in(sample)])
        document = {"contract_version": 1, "tools": {"t": mutated(chance, sample, words)}}
        try:
            contracts = validate_document(document, Contracts, "file", folder=tmp_path)
        except ConfigError as error:
            assert str(error).replace("\n", "").isprintable()
            continue
        for loaded in contracts.of("t"):
            use(chance, loaded, words_in(document))
            used += 1
    assert used > 20


def test_any_path_into_any_value_gives_what_its_walk_does_or_a_gap(chance):
    steps = ["a", "b", "0", "1", "*", "", "٣", "²", "-1", "9" * 5000]
    for _ in range(3000):
        document, chosen = junk(chance, steps, 4), chance.choices(steps, k=chance.randrange(4))
        path = ".".join(chosen)
        found, each = look_up(document, path), [*values_at(document, path)]
        assert isinstance(found, Gap) or each in (found, [found])


def test_a_template_is_filled_once_or_is_a_doubt(chance):
    pieces = ["{a}", "{b}", "{", "}", "{{a}}", "{a.b}", "{}", "{a!r}", "{0}", "x", "\\1"]
    for _ in range(2000):
        template = "-" + "".join(chance.choices(pieces, k=3))
        values = {name: chance.choice(["<{a}\\1>", junk(chance)]) for name in names_in(template)}
        with suppress(Doubt):
            filled = fill({"k": [template]}, values)["k"][0]
            assert all(str(value) in filled for value in values.values())


def test_the_differ_and_its_witnesses_take_any_definition(chance):
    pairs = [pair for pair in CASES.values() if all(pair) and "urn:" not in str(pair)]
    words = [*words_in([*map(list, pairs)]), "anyOf", "items", "pattern", "minimum", "multipleOf"]
    for _ in range(300):
        old, new = (mutated(chance, each, words) for each in chance.choice(pairs))
        if not (isinstance(old, dict) and isinstance(new, dict)):
            continue
        assert diff_tool(old, old) == []
        for change in [*diff_tool(old, new), *first_sight(new)]:
            assert change.kind != "internal-error", (old, new)
            assert isinstance(witness(old, new, change), dict | None)


def test_any_event_stream_reads_the_same_wherever_it_is_cut(chance):
    pieces = [b"data:", b"data", b"id:", b"retry:", b"event:", b"message", b":", b" ", b"{}", b"7"]
    pieces += [b"\n", b"\n\n", b"\r", b"\r\n", b"\xff", b"\0", b"\x0c"]
    for _ in range(1000):
        stream = chance.choice([b"", b"\xef\xbb\xbf"]) + b"".join(chance.choices(pieces, k=30))
        edges = [0, *sorted(chance.choices(range(len(stream)), k=10)), len(stream)]
        whole, cut = Events(), Events()
        frames = [frame for a, b in pairwise(edges) for frame in cut.feed(stream[a:b])]
        assert frames == whole.feed(stream), stream
        assert (cut.last_id, cut.retry) == (whole.last_id, whole.retry)
        assert all(len(frame.splitlines()) == 1 for frame in frames)


CONFIGS = {
    "c.json": b'{"s": {"a": {"command": "x", // note\n "args": ["1", "\\u00e9",]}, "b": {}}}',
    "c.toml": b'k = 1\n[mcp_servers.a] # note\ncommand = "x"\nargs = [\n "1",\n]\n'
    b'[mcp_servers.a.env]\nK = """\n[v]"""\n[mcp_servers."b c"]\nenv = { K = "v" }\nx.y = 1\n',
}


@pytest.mark.parametrize("name", CONFIGS)
def test_a_damaged_config_is_refused_or_changes_in_one_entry_only(chance, tmp_path, name):
    path, edited = tmp_path / name, 0
    for _ in range(300):
        path.write_bytes(damaged(chance, damaged(chance, CONFIGS[name])))
        try:
            document = load(path)
        except ConfigError:
            continue
        entries = [*entries_in(document.value, "s"), *entries_in(document.value, "mcp_servers")]
        for keys, entry in entries[:1]:
            wired = entry | {"command": "fourgate", "args": ["guard", "--", 'q"\\']}
            with suppress(Unfit):
                document.replace(keys, document.patched(document.passage(keys), keys, wired))
                path.write_bytes(document.encoded())
                assert load(path).value == document.value | {
                    keys[0]: document.value[keys[0]] | {keys[1]: wired}
                }
                edited += 1
    assert edited
