"""A real server's upgrade, from the hold to the approval."""

import pytest

from support.programs import npm_bin
from support.rig import verdict_in

pytestmark = pytest.mark.real


def test_an_upgrade_is_held_then_reviewed_and_approved_without_a_restart(rig):
    def start(version):
        package = f"@modelcontextprotocol/server-filesystem@{version}"
        return rig.start(server=[str(npm_bin(package, "mcp-server-filesystem")), str(rig.folder)])

    note = rig.folder / "note.txt"
    old = start("2025.3.28")
    pinned = {tool["name"]: tool for tool in old.tools()}
    old.close()

    guard = start("2026.8.31")
    assert {tool["name"]: tool for tool in guard.tools()} == pinned
    for name, kind in [("read_file", "description-changed"), ("read_text_file", "tool-added")]:
        assert kind in verdict_in(guard.call(name, path=str(note)))["evidence"]["change_kinds"]

    review = rig.review("diff").stdout
    assert 'tool "read_text_file"' in review
    assert "description-changed" in review
    assert rig.review("approve", "--yes").returncode == 0

    assert guard.receive()["method"] == "notifications/tools/list_changed"
    assert not guard.call("write_file", path=str(note), content="Hello").get("isError")
    assert guard.call("read_text_file", path=str(note))["content"][0]["text"] == "Hello"
    assert {tool["name"] for tool in guard.tools()} > pinned.keys()
