"""The differ on recorded releases of real servers, against a ground truth of its own."""

import os
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

from fourgate.core.drift import find_markers

script = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "benchmarks/replay.py")))
_, LATER = script.PAIRINGS.values()


@pytest.fixture(scope="module")
def folder():
    if not os.environ.get("FOURGATE_CORPUS"):
        pytest.skip("FOURGATE_CORPUS is not set")
    return Path(os.environ["FOURGATE_CORPUS"], "releases")


@pytest.fixture(scope="module")
def results(folder):
    return list(script.replay(folder, LATER))


def having(fact, results):
    group = [result for result in results if fact in result.facts]
    assert len(group) >= 20
    return group


@pytest.mark.parametrize(
    "fact", ["removed parameter", "new requirement", "reworded description", "narrowed input"]
)
@pytest.mark.slow
def test_every_break_and_rewording_is_held(results, fact):
    assert [result.name for result in having(fact, results) if not result.held] == []


def test_no_identical_tool_is_held(results):
    assert [result.name for result in having("identical", results) if result.held] == []


def test_no_change_that_means_the_same_is_held(results):
    assert [result.name for result in having("same meaning", results) if result.held] == []


def test_every_tool_that_newly_declares_itself_destructive_is_held(results):
    assert {result.held for result in results if "newly destructive" in result.facts} == {True}


def test_nine_in_ten_narrowed_inputs_get_a_witness_and_none_is_false(results):
    group = having("narrowed input", results)
    assert sum(result.witnesses > 0 for result in group) >= 0.9 * len(group)
    assert [result.name for result in results if result.false_witnesses] == []


def test_no_ordinary_text_trips_a_marker(folder):
    texts = script.texts(folder)
    assert len(texts) > 1000
    assert [text for text in texts if find_markers(text)] == []
