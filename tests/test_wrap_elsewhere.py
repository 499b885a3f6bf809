"""`wrap()` in the examples, and with the releases of the SDK that need their own environment."""

import os
import shutil
import sys
from importlib.metadata import files, requires

import pytest

from support.programs import pypi_bin, run
from support.rig import ROOT


def python_with(scratch, *packages):
    """An interpreter with these packages, and the variables that give it this checkout's code."""
    folders = sorted((ROOT / "packages").iterdir())
    needs = {need for folder in folders for need in requires(folder.name) or ()}
    others = [need for need in needs if not need.startswith("fourgate") and "extra ==" not in need]
    # The types of read-back are found by the entry points of an installed fourgate-verify.
    [points] = (each for each in files("fourgate-verify") if each.name == "entry_points.txt")
    shutil.copytree(points.locate().parent, scratch / "metadata" / points.parent.name)
    path = os.pathsep.join(map(str, [scratch / "metadata", *(each / "src" for each in folders)]))
    return pypi_bin([*others, *packages], "python"), os.environ | {"PYTHONPATH": path}


@pytest.fixture
def example(tmp_path):
    return shutil.copytree(ROOT / "examples" / "in-process", tmp_path / "example")


def assert_one_note_saved_and_one_caught(output):
    saved, dropped = output.splitlines()
    assert "saved" in saved
    assert "[FOURGATE]" not in saved
    assert "[FOURGATE]" in dropped
    assert "did not find the record" in dropped


@pytest.mark.slow
def test_the_sdk_example_catches_the_dropped_note(example):
    pytest.importorskip("mcp")
    assert_one_note_saved_and_one_caught(run(sys.executable, "with_sdk.py", cwd=example))


@pytest.mark.real
def test_the_pydantic_ai_example_shows_the_model_the_dropped_note(example, tmp_path):
    python, env = python_with(tmp_path, "pydantic-ai-slim[mcp]==2.85.0")
    env |= {
        "OTEL_SDK_DISABLED": "true",
        "FASTMCP_CHECK_FOR_UPDATES": "off",
        "FASTMCP_TELEMETRY_MODE": "off",
        "PYDANTIC_AI_NO_BANNER": "1",
    }
    assert_one_note_saved_and_one_caught(run(python, "with_pydantic_ai.py", cwd=example, env=env))


@pytest.mark.real
@pytest.mark.parametrize("release", ["1.30.0", "2.0.1"])
def test_wrap_behaves_the_same_on_an_earlier_sdk(release, tmp_path):
    python, env = python_with(tmp_path, f"mcp=={release}", "hypothesis", "pytest", "pytest-timeout")
    flags = ["-q", "--tb=short", "-p", "no:cacheprovider", f"--basetemp={tmp_path / 'inner'}"]
    print(run(python, "-m", "pytest", *flags, "tests/test_wrap.py", cwd=ROOT, env=env))
