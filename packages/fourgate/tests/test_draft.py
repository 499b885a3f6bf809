"""`fourgate draft` as a user runs it, and its drafts in a real guard."""

import json
import sys
from urllib.parse import unquote

import pytest
import yaml

from support.api import Api, Reply
from support.commands import SAVES, fourgate
from support.remote import BRIDGE, Served
from support.rig import ROOT, eventually

TOKEN = "read-only-3f9a1c7e"
TEXT = {"type": "string"}
PASS, MISMATCH = "pass postcondition_satisfied", "fail field_mismatch"
MISSING = "fail record_missing"


def tool(name, required, annotations=None, **properties):
    schema = {"type": "object", "properties": properties, "required": required.split()}
    return {"name": name, "inputSchema": schema, "annotations": annotations or {}}


def text(words, **more):
    return {"content": [{"type": "text", "text": words}], **more}


def structured(content):
    return text(json.dumps(content), structuredContent=content)


class Tracker:
    """A server and its API. A test replaces `store`, `reply` or `read` to change their ways."""

    def __init__(self, api, rig):
        self.api, self.rig, self.file = api, rig, rig.folder / "out" / "runtime.json"
        self.server = [sys.executable, ROOT / "fixtures/servers/puppet.py", f"{api.url}/mcp"]
        self.url = ["--readback-url", api.url + "/notes/{id}"]
        self.tools = [tool("create_note", "title", title=TEXT, body=TEXT)]
        self.calls, self.notes = [], {}
        self.store = lambda arguments: arguments
        self.reply = lambda number, _: structured({"id": number + 5000, "serial": number})
        api.answer = self.answer

    def answer(self, request):
        path, _, query = request.path.partition("?")
        if path != "/mcp":
            note = self.notes.get(path.rpartition("/")[2])
            return Reply(200, note) if note and "/notes/" in path else Reply(404, {})
        call = json.loads(unquote(query))
        if "name" not in call:
            return Reply(200, {"tools": self.tools})
        self.calls.append(call)
        if call["name"] != "create_note":
            return Reply(200, self.read(call["arguments"]))
        number = 40 + len(self.writes)
        self.notes[str(number)] = self.store(call["arguments"])
        return Reply(200, self.reply(number, call["arguments"]))

    def read(self, arguments):
        note = self.notes.get(str(arguments["id"]))
        return structured(note) if note else text("Note not found", isError=True)

    @property
    def writes(self):
        return [call["arguments"] for call in self.calls if call["name"] == "create_note"]

    @property
    def contract(self):
        return json.loads(self.file.read_text())["tools"]["create_note"]

    def draft(self, *flags, status=0, server=None):
        usual = ["--tool", "create_note", "--confirm-test-account", "t", "--dir", self.file.parent]
        before = len(self.writes)
        done = fourgate("draft", *usual, *flags, *(server or ["--", *self.server]), READER=TOKEN)
        said = done.stdout + done.stderr
        assert done.returncode == status, said
        assert len(self.writes) - before == (status != 2) + ("create_note again" in said), said
        assert TOKEN not in said
        return said

    def verdict(self, **arguments):
        if not self.rig.guards:
            server = [*map(str, self.server)]
            self.rig.start("--contracts", self.file, server=server, env={"READER": TOKEN})
        seen = len(self.rig.outcomes())
        self.rig.guards[0].call("create_note", **arguments)
        return " ".join(eventually(lambda: self.rig.outcomes()[seen:])[0])


@pytest.fixture
def tracker(api, rig):
    return Tracker(api, rig)


def test_a_draft_passes_good_writes_and_fails_changed_and_lost_ones(tracker):
    said = tracker.draft(*tracker.url)
    assert "review it" in said
    assert tracker.contract["extract"]["record_id"]["path"] == "result.structuredContent.serial"
    assert "Fourgate test" not in tracker.file.read_text()
    assert tracker.verdict(title="A") == PASS
    tracker.store = lambda arguments: arguments | {"body": ""}
    assert tracker.verdict(title="A", body="B") == MISMATCH
    tracker.store = lambda _: None
    assert tracker.verdict(title="A") == MISSING


@pytest.mark.parametrize(
    "reply",
    [
        'Saved: {{"owner": {{"id": 7}}, "note": {{"key": "{n}"}}}}',
        "Created 1 note, #{n}.",
        "Created '{title}' with ID: {n}",
        "ID: {n}, titled {title}",
        "See https://notes.example/v2/notes/{n}?tab=1",
        "{n}",
    ],
)
def test_the_id_is_found_in_text_whatever_the_next_title_says(tracker, reply):
    tracker.reply = lambda n, arguments: text(reply.format(n=n, **arguments))
    tracker.draft(*tracker.url)
    assert tracker.verdict(title="About the one with ID: 41 and #41") == PASS


def test_number_is_preferred_and_flagged_when_the_id_is_the_same(tracker):
    tracker.reply = lambda number, _: structured({"id": number, "number": number})
    assert "The same value stood under id" in tracker.draft(*tracker.url)
    assert tracker.contract["extract"]["record_id"]["path"].endswith(".number")


def test_fields_map_by_their_marks_and_never_by_chance(tracker):
    flag, whole = {"type": "boolean"}, {"type": "integer"}
    names = {"type": "array", "items": TEXT}
    tracker.tools = [
        tool(
            "create_note",
            "title tags done rank price team",
            **dict.fromkeys(["title", "body", "team", "assignee", "cc"], TEXT),
            tags=names,
            done=flag,
            rank=whole | {"maximum": 5},
            price=whole,
            state={"enum": ["open", "shut"], "default": "open"},
        )
    ]
    tracker.store = lambda sent: {
        "html": f"<p>{sent['body']}</p>",
        "slug": sent["title"].lower(),
        "fields": {"heading": sent["title"], "text": f"{sent['body']}\n-- sent by a bot"},
        "tags": [{"id": 1, "name": tag} for tag in sent["tags"][::-1]],
        "author": sent["team"],
        "assignee": {"login": sent["assignee"]},
        **{key: sent[key] for key in ("done", "rank", "price", "state")},
    }
    given = ["--arg", "team=acme", "--arg", "assignee=kim", "--arg", "state=open"]
    said = tracker.draft(*tracker.url, *given)
    assert tracker.contract["readback"]["expected_fields"] == {
        "fields.heading": "title",
        "fields.text": {"field": "body", "match": "contains"},
        "tags.*.name": {"field": "tags", "match": "set"},
        "price": "price",
        "assignee.login": "assignee",
    }
    listed = said.partition("Not checked:")[2].splitlines()
    unchecked = {line.split(":")[0].strip() for line in listed if line.startswith(" ")}
    assert unchecked == {"done", "rank", "state", "team", "cc"}
    assert "cc" not in tracker.writes[0]


WHOLE = {"type": "integer"}


def editing(tracker, name, stray=0):
    """Make the tool edit the note that `name` gives, or one that is `stray` further on."""

    def reply(_, arguments):
        number = arguments[name] + stray
        tracker.notes[str(number)] = {"title": arguments["title"]}
        return structured({"number": number})

    tracker.reply = reply


@pytest.mark.parametrize("name", ["number", "note_id", "note", "index", "memo_id"])
@pytest.mark.parametrize("number", [2, 120])
def test_an_edit_is_read_back_by_the_id_that_was_asked_for(tracker, name, number):
    members = {"rank": WHOLE, name: WHOLE, "title": TEXT}
    tracker.tools = [tool("create_note", f"{name} title", **members)]
    tracker.notes[str(number)] = {"title": "Old"}
    editing(tracker, name)
    given = ["--arg-json", f"{name}={number}", "--arg-json", f"rank={number}"]
    assert f"Record id: the argument {name}" in tracker.draft(*tracker.url, *given)
    assert tracker.verdict(title="A", **{name: 7}) == PASS
    editing(tracker, name, stray=1)
    assert tracker.verdict(title="B", **{name: 7}) == MISMATCH


@pytest.mark.parametrize("name", ["number", "note_number"])
def test_a_small_id_is_compared_where_the_read_takes_another(tracker, name):
    tracker.tools = [tool("create_note", f"{name} title", title=TEXT, **{name: WHOLE})]
    tracker.store = lambda sent: {"title": sent["title"], "number": sent[name]}
    tracker.draft(*tracker.url, "--arg-json", f"{name}=2")
    assert tracker.verdict(title="A", **{name: 3}) == PASS
    tracker.store = lambda sent: {"title": sent["title"], "number": sent[name] + 1}
    assert tracker.verdict(title="A", **{name: 3}) == MISMATCH


@pytest.mark.parametrize("name", ["priority", "project_id", "parent_note_id", "index"])
def test_an_argument_that_equals_a_new_records_id_by_chance_is_not_its_id(tracker, name):
    tracker.tools = [tool("create_note", f"{name} title", title=TEXT, **{name: WHOLE})]
    tracker.store = lambda sent: {"title": sent["title"], "id": 40 + len(tracker.writes)}
    tracker.reply = lambda number, _: structured({"id": number})
    tracker.draft(*tracker.url, "--arg-json", f"{name}=41")
    assert tracker.verdict(title="A", **{name: 41}) == PASS


@pytest.mark.parametrize(
    ("name", "value", "stored"),
    [("labels", '["bug"]', []), ("label_ids", "[1]", None), ("labels", '"bug"', "")],
)
def test_a_field_that_came_back_empty_is_called_lost(tracker, name, value, stored):
    tracker.tools = [tool("create_note", "title", title=TEXT, **{name: {}})]
    tracker.store = lambda sent: {"title": sent["title"], "labels": stored}
    said = tracker.draft(*tracker.url, "--arg-json", f"{name}={value}")
    assert f"{name}: the write seems to have lost it" in said
    assert "as a user who may set it" in said


def test_a_read_is_shown_as_the_user_would_write_it(tracker, monkeypatch):
    tracker.tools += [tool("show", "id", id=TEXT)]
    assert 'Controls, on show {"id": 41}:' in tracker.draft("--read-tool", "show")
    monkeypatch.setenv("NOTES_URL", tracker.api.url)
    assert f"Controls, on {tracker.api.url}/notes/43:" in tracker.draft(*tracker.url, "--force")


def test_an_argument_spelled_out_in_the_url_follows_each_call(tracker):
    tracker.tools = [tool("create_note", "owner title", owner=TEXT, title=TEXT)]
    tracker.draft("--readback-url", tracker.api.url + "/acme/notes/{id}", "--arg", "owner=acme")
    assert tracker.verdict(owner="other", title="A") == PASS
    assert tracker.api.requests[-1].path == "/other/notes/42"


def test_the_draft_holds_only_for_the_action_that_was_tried(tracker):
    options = {"method": {"enum": ["delete", "create"]}, "dryRun": {"type": "boolean"}}
    tracker.tools = [tool("create_note", "method title", title=TEXT, **options)]
    assert "--arg method=" in tracker.draft(*tracker.url, status=2)
    tracker.draft(*tracker.url, "--arg", "method=create")
    assert tracker.contract["when"] == {"method": "create"}
    assert tracker.contract["unless"] == {"dryRun": True}


def test_each_item_of_a_batch_is_read_by_its_own_id(tracker):
    item = {"type": "object", "properties": {"title": TEXT}, "required": ["title"]}
    tracker.tools = [tool("create_note", "notes", notes={"type": "array", "items": item})]

    def reply(number, arguments):
        made = {f"n{number}x{at}": note for at, note in enumerate(arguments["notes"])}
        tracker.notes |= {key: note for key, note in made.items() if note["title"] != "lost"}
        return structured({"ids": [*made]})

    tracker.reply = reply
    tracker.draft(*tracker.url)
    assert tracker.verdict(notes=[{"title": "A"}, {"title": "B"}]) == PASS
    assert tracker.verdict(notes=[{"title": "A"}, {"title": "lost"}]) == MISSING


def openapi(elsewhere):
    paths = {f"/other{n}/{{id}}": {"get": {}} for n in range(50)}
    for path in ("/notes/{id}/delete", "/notes/delete/{id}", "/{space}/notes/{note_id}"):
        paths[path] = {"get": {}, "delete": {}}
    paths["@127.0.0.1/notes/{id}"] = {"get": {}}
    return {"openapi": "3.1.0", "servers": [{"url": f"{elsewhere}/v1"}], "paths": paths}


@pytest.mark.parametrize("form", ["utf-16", "bom", "yaml"])
def test_openapi_gives_the_path_but_never_the_host(tracker, tmp_path, form):
    with Api() as elsewhere:
        file = tmp_path / ("api.yaml" if form == "yaml" else "api.json")
        if form == "yaml":
            file.write_text(yaml.safe_dump(openapi(elsewhere.url)))
        else:
            file.write_bytes(SAVES[form](json.dumps(openapi(elsewhere.url), indent=1)))
        tracker.draft("--openapi", file, "--base-url", tracker.api.url, "--param", "space=a b")
        assert not elsewhere.requests
    expected = tracker.api.url + "/v1/a%20b/notes/{record_id}"
    assert tracker.contract["readback"]["url_template"] == expected
    paths = [each.path for each in tracker.api.requests if not each.path.startswith("/mcp")]
    assert all(path.startswith("/v1/a%20b/notes/") for path in paths)


def test_only_a_clearly_read_only_sibling_is_called(tracker):
    safe = {"readOnlyHint": True}
    tracker.tools += [
        tool("note_unsure", "id", id=TEXT),
        tool("get_or_create_note", "id", safe, id=TEXT),
        tool("delete_note", "id", id=TEXT),
    ]
    assert "--read-tool" in tracker.draft(status=2)
    assert "may write" in tracker.draft("--read-tool", "delete_note", status=2)
    assert "may write" in tracker.draft("--read-tool", "note_unsure", status=2)
    tracker.tools += [tool("get_note", "id", safe, id=TEXT)]
    assert "weaker evidence" in tracker.draft()
    assert {call["name"] for call in tracker.calls} == {"create_note", "get_note"}
    assert tracker.verdict(title="A") == PASS
    tracker.store = lambda _: None
    assert tracker.verdict(title="A") == MISSING


def test_several_arguments_are_checked_in_one_text(tracker):
    tracker.tools = [tool("create_note", "title body", title=TEXT, body=TEXT)]
    tracker.tools += [tool("show", "id", id=TEXT)]
    tracker.store = lambda sent: f"# {sent['title']}\n{sent['body'][:30]}"
    tracker.read = lambda arguments: text(tracker.notes.get(str(arguments["id"]), "Nothing."))
    tracker.draft("--read-tool", "show")
    assert tracker.verdict(title="A", body="B") == PASS
    assert tracker.verdict(title="A", body="B" * 31) == MISMATCH


def test_a_text_that_holds_a_list_is_read_as_one_and_a_full_page_proves_no_absence(tracker):
    tracker.tools = [tool("create_note", "title rank", title=TEXT, rank=WHOLE)]
    tracker.tools += [tool("list_notes", "", limit=WHOLE | {"default": 4, "maximum": 4})]
    tracker.reply = lambda *_: text("Saved.")
    tracker.read = lambda _: text(repr([tuple(x.values()) for x in tracker.notes.values()][:4]))
    tracker.draft()
    assert tracker.verdict(title="Ana's plan", rank=1) == PASS
    tracker.store = lambda sent: sent | {"rank": 9}
    assert tracker.verdict(title="Ana", rank=1) != PASS
    assert tracker.verdict(title="On the next page", rank=1) == "unknown readback_incomplete"


def test_a_read_that_shows_two_writes_in_one_text_gives_no_draft(tracker):
    tracker.tools = [tool("create_note", "shelf title", shelf=TEXT, title=TEXT)]
    tracker.tools += [tool("get_shelf", "shelf", shelf=TEXT)]
    tracker.reply = lambda *_: text("Saved.")
    tracker.read = lambda asked: text(
        "\n".join(
            [
                "Titles:",
                *(x["title"] for x in tracker.notes.values() if x["shelf"] == asked["shelf"]),
            ]
        )
    )
    assert "--learn" in tracker.draft(status=1)


def test_a_scan_can_follow_a_draft(tracker):
    tracker.draft(*tracker.url)
    scan = ["scan", tracker.file.with_name("scan.json"), "--confirm-test-account", "t"]
    assert fourgate(*scan).returncode == 0
    assert tracker.writes[0] != tracker.writes[1]
    tracker.store = lambda _: None
    assert fourgate(*scan).returncode == 1


def test_a_read_that_ignores_the_id_is_refused(tracker):
    tracker.tools += [tool("get_latest", "id", id=TEXT)]
    tracker.read = lambda _: structured(tracker.notes["41"])
    assert "a made-up id: PASS" in tracker.draft("--read-tool", "get_latest", status=1)
    assert not tracker.file.exists()


def test_a_record_that_shows_late_gets_a_settle_window(tracker):
    def answer(request):
        reads = [each for each in tracker.api.requests if each.path == "/notes/41"]
        return Reply(404, {}) if reads == [request] else tracker.answer(request)

    tracker.api.answer = answer
    tracker.draft(*tracker.url)
    assert tracker.contract["settle_ms"] > 0


@pytest.mark.parametrize(
    ("reply", "learned"),
    [
        (text(f"No such board \x1b[2J {TOKEN}", isError=True), "No such board \\x1b[2J"),
        (None, "out of order"),
        (text("Created #7"), "/notes/7: readback_unconfirmed 404"),
        ({"resultType": "input_required"}, "asked for input"),
    ],
)
def test_a_write_that_gives_no_draft_is_reported_and_not_repeated(tracker, reply, learned):
    tracker.reply = lambda *_: reply
    said = tracker.draft(*tracker.url, "--token-env", "READER", status=1)
    assert learned in said
    assert tracker.writes[0]["title"] in said
    assert not tracker.file.exists()


@pytest.mark.parametrize(
    ("flags", "mend"),
    [
        ("--readback-url {api}/notes", "{record_id}"),
        ("--readback-url {api}/notes/{id}?token=abc", "--token-env"),
        ("--readback-url {api}/notes/{id} --token-env UNSET_READER", "not set"),
        ("--readback-url {api}/notes/{id} --token-env READER --arg body=" + TOKEN, "of its own"),
        ("--readback-url {api}/notes/{id} --arg titel=A", 'Did you mean "title"'),
        ("--readback-url {api}/notes/{id} --arg-json title=1", "not of type"),
        ("--readback-url {api}/notes/{id} --tool create_not", 'Did you mean "create_note"'),
        ("--readback-url {api}/notes/{id} --dir {script}/below", "cannot be written"),
        ("--readback-url {api}/notes/{id} --add", "cannot be read"),
        ("--openapi {script} --base-url {api}", "not an OpenAPI"),
    ],
)
def test_a_fault_that_can_be_known_first_costs_no_write(tracker, flags, mend):
    flags = flags.replace("{api}", tracker.api.url).replace("{script}", str(tracker.rig.script))
    assert mend in tracker.draft(*flags.split(), status=2)


def test_a_refused_read_credential_costs_no_write(tracker):
    tracker.api.answer = lambda x: tracker.answer(x) if x.path[:4] == "/mcp" else Reply(401, {})
    said = tracker.draft(*tracker.url, "--token-env", "READER", status=2)
    assert "readback_unauthorized" in said


def test_the_read_credential_goes_to_the_api_alone(tracker):
    tracker.draft(*tracker.url, "--token-env", "READER", "--auth=header", "--auth-header=X-Key")
    assert "READER" not in tracker.calls[0]["environment"]
    assert tracker.api.requests[-1].headers["X-Key"] == TOKEN
    assert TOKEN not in tracker.file.read_text()


def test_an_existing_file_is_kept_added_to_or_replaced_as_told(tracker):
    tracker.draft(*tracker.url, "--token-env", "READER")
    other = tracker.contract
    assert "there already" in tracker.draft(*tracker.url, "--add", status=2)
    tracker.file.write_text(json.dumps({"contract_version": 1, "tools": {"other": other}}))
    assert "--force" in tracker.draft(*tracker.url, status=2)
    tracker.draft(*tracker.url, "--add")
    assert json.loads(tracker.file.read_text())["tools"]["other"] == other
    assert "READER" not in tracker.calls[-1]["environment"]
    tracker.draft(*tracker.url, "--force")
    assert [*json.loads(tracker.file.read_text())["tools"]] == ["create_note"]


def test_a_server_at_a_url_is_drafted_too(tracker, tmp_path):
    with Served(sys.executable, BRIDGE, "--log", tmp_path / "log", "--", *tracker.server) as bridge:
        tracker.draft(*tracker.url, server=["--url", bridge.url])
    assert tracker.verdict(title="A") == PASS
