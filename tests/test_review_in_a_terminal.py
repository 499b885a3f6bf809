"""`fourgate review` in a real terminal, on an upgrade of Playwright's server."""

import os
import re

import pytest

from support.manual import runs
from support.programs import conda_bin, npm_bin
from support.rig import eventually
from support.terminal import Terminal

pytestmark = pytest.mark.real


@runs("docs/pins.md", review="fourgate review")
def test_an_upgrade_of_playwright_is_reviewed_and_then_shown_whole(rig, review):
    def start(version):
        program = npm_bin(f"@playwright/mcp@{version}", "playwright-mcp").resolve()
        return rig.start(server=[str(conda_bin("nodejs=22", "node")), str(program)])

    earlier = start("0.0.64")
    pinned = earlier.tools()
    earlier.close()
    guard = start("0.0.86")
    assert "browser_run_code_unsafe" not in {tool["name"] for tool in guard.tools()}

    command = [*review.code().split(), "--pins", rig.pins]
    with Terminal(command, os.environ, rig.folder) as terminal:
        terminal.wait_for("Approve these 7?")
        assert re.search(r"(?s)s +5 +tool-added +hidden.*s, 1 of 10 ", terminal.screen("-S", "-"))
        terminal.press("y", "Enter", "a", "Enter")
        terminal.wait_for("Approve these 14?")
        terminal.press("y", "Enter")
        assert "21 approved, 0 left" in terminal.wait_for("exited with 0")

    names = eventually(lambda: (tools := guard.tools()) != pinned and {t["name"] for t in tools})
    assert "browser_run_code_unsafe" in names
    assert "Nothing to review" in rig.review("diff").stdout
