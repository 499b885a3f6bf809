"""Healthy calls of every write tool of Notion's server."""

import json

TEXTS = ["plain", " é ü 日本語 🎉 ", "a\n  b", "<b>&amp;</b> **x**", '$& {x} "\\"', '"quoted"']
DATES = [
    {"start": "2026-03-01"},
    {"start": "2026-03-01T09:30:15Z", "end": "2026-03-02T10:00:00+02:00"},
    {"start": "2026-03-01T09:30:00", "time_zone": "Asia/Tokyo"},
]
_KINDS = ["number", "date", "checkbox", "url", "relation", "files", "rich_text", "multi_select"]


def plain(text):
    return [{"text": {"content": text}}]


def healthy_calls(notion, chance):
    """One round of work with every tool. Each call is made before the next is asked for."""

    def spelled(id_):
        return chance.choice([id_, id_.replace("-", "")])

    def as_sent(value):
        return chance.choice([value, json.dumps(value)])

    def text():
        link = {"content": "here", "link": {"url": "https://example.com"}}
        extras = [
            {"type": "text", "text": link, "annotations": {"bold": True, "code": False}},
            {"mention": {"page": {"id": spelled(notion.home)}}},
            {"equation": {"expression": "x^2"}},
            {"text": {"content": ""}},
        ]
        return [
            *plain(f"{chance.randrange(10**9)}{chance.choice(TEXTS)}"),
            *chance.sample(extras, 2),
        ]

    def block(kind="paragraph", **content):
        return {"object": "block", "type": kind, kind: {"rich_text": text(), **content}}

    def row():
        values = {
            "number": chance.choice([chance.random(), chance.randrange(10**9)]),
            "date": chance.choice(DATES),
            "checkbox": chance.choice([True, False]),
            "url": chance.choice([None, "https://example.com/a b"]),
            "relation": [{"id": spelled(notion.home)}],
            "files": [{"name": "a", "external": {"url": "https://example.com/a.png"}}],
            "rich_text": text(),
            "multi_select": [{"name": name} for name in chance.sample("abc", 2)],
        }
        properties = {kind.upper(): {kind: value} for kind, value in values.items()}
        name = chance.choice([{"Task": {"title": text()}}, {"title": text()}])
        return as_sent(properties | name | {"State": {"select": {"name": "to do"}}})

    home = {"page_id": spelled(notion.home)}
    cover = {"type": "external", "external": {"url": "https://example.com/c.png"}}
    looks = {"icon": as_sent({"emoji": "🎉"}), "cover": as_sent(cover)}
    children = [as_sent(block("toggle", children=[block(children=[block()])])), {"divider": {}}]
    title = {"title": {"title": text()}}
    yield (
        "API-post-page",
        {"parent": as_sent(home), "properties": title, "children": children, **looks},
    )
    page_id = notion.newest("page")
    page, under = {"page_id": spelled(page_id)}, {"block_id": spelled(page_id)}
    yield "API-patch-page", page | {"properties": {"title": text()}, "icon": {"emoji": "❤️"}}
    yield "API-patch-page", page | {"cover": {"external": {"url": "https://example.com/d.png"}}}
    yield "API-patch-page", page | {"in_trash": True}
    yield "API-patch-page", page | {"archived": False}
    yield "API-move-page", page | {"parent": {"type": "workspace"}}
    yield "API-move-page", page | {"parent": {"type": "page_id", **home}}
    yield "API-create-a-comment", {"parent": page, "rich_text": text()}

    first = notion.children[page_id][0]
    yield "API-patch-block-children", under | {"children": [block(), block("to_do", checked=False)]}
    last = {"block_id": spelled(notion.newest("block"))}
    yield (
        "API-patch-block-children",
        under | {"children": [block("quote")], "after": spelled(first)},
    )
    yield "API-update-a-block", last | {"type": {"to_do": {"rich_text": text()}}}
    yield "API-update-a-block", last | {"to_do": {"checked": True}, "archived": False}
    yield "API-delete-a-block", last

    for kind, edit in [
        ("replace_content", {"new_str": "# Plan\n\n* buy **milk** for $5\n* call Al\n\n日本語 Al"}),
        (
            "update_content",
            {"content_updates": [{"old_str": "Al", "new_str": "Bo", "replace_all_matches": True}]},
        ),
        ("update_content", {"content_updates": [{"old_str": "\n日本語 Bo", "new_str": ""}]}),
        ("insert_content", {"content": "## Next\n\nRest"}),
        ("insert_content", {"content": "Top", "position": {"type": "start"}}),
        ("insert_content", {"content": "- a | b", "after": "buy...for"}),
        ("replace_content_range", {"content": "Done", "content_range": "## Next...Rest"}),
    ]:
        yield "API-update-page-markdown", page | {"type": kind, kind: edit}

    columns = {kind.upper(): {kind: {}} for kind in _KINDS} | {"Task": {"title": {}}}
    columns["State"] = {"select": {"options": [{"name": "To do", "color": "red"}]}}
    yield "API-create-a-data-source", {"parent": page, "properties": columns, "title": text()}
    source = {"data_source_id": spelled(notion.newest("data_source"))}
    parent = chance.choice([source, {"database_id": spelled(notion.newest("database"))}])
    yield "API-post-page", {"parent": parent, "properties": row()}
    entry = {"page_id": notion.newest("page")}
    yield "API-patch-page", entry | {"properties": row()}
    yield (
        "API-patch-page",
        entry | {"properties": {"DATE": {"date": None}, "RELATION": {"relation": []}}},
    )
    yield "API-update-a-data-source", source | {"title": text(), "description": text()}
    for change in (
        {"URL": None},
        {"DATE": {"name": "Due"}},
        {"NUMBER": {"number": {"format": "euro"}}},
    ):
        yield "API-update-a-data-source", source | {"properties": change}
