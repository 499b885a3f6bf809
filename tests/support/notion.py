"""A mock of Notion's API, version 2025-09-03. It gives each value in its full, stored form."""

import json
import re
import uuid
from datetime import UTC, datetime
from urllib.parse import parse_qsl, quote, urlsplit
from zoneinfo import ZoneInfo

from support.api import Reply

# The request that the server makes for each of its write tools.
REQUESTS = {
    "API-post-page": "POST /pages",
    "API-patch-page": "PATCH /pages/{page_id}",
    "API-move-page": "POST /pages/{page_id}/move",
    "API-update-page-markdown": "PATCH /pages/{page_id}/markdown",
    "API-patch-block-children": "PATCH /blocks/{block_id}/children",
    "API-update-a-block": "PATCH /blocks/{block_id}",
    "API-delete-a-block": "DELETE /blocks/{block_id}",
    "API-create-a-comment": "POST /comments",
    "API-create-a-data-source": "POST /data_sources",
    "API-update-a-data-source": "PATCH /data_sources/{data_source_id}",
}
_STYLE = dict.fromkeys(["bold", "italic", "strikethrough", "underline", "code"], False)
_LISTS = ("title", "rich_text", "multi_select", "people", "relation", "files")
NOT_FOUND = {"object": "error", "status": 404, "code": "object_not_found"}


class Notion:
    """One workspace. `home` is the id of a page to work under."""

    def __init__(self):
        self.records, self.children, self.markdown = {}, {}, {}
        self.home = self._new_page(None, {"parent": {"workspace": True}, "properties": {}})["id"]

    def call(self, tool, arguments):
        """Make the write as the server would, and give the text of its reply."""
        body = {key: _unwrapped(value) for key, value in arguments.items()}
        method, path = REQUESTS[tool].split()
        path = re.sub(r"\{(\w+)\}", lambda name: body.pop(name[1]), path)
        return json.dumps(self._handle(method, path, body))

    def answer(self, request):
        url = urlsplit(request.path)
        body = json.loads(request.body) if request.body else dict(parse_qsl(url.query))
        record = self._handle(request.method, url.path.removeprefix("/v1"), body)
        return Reply(record.get("status", 200), record)

    def newest(self, kind):
        return [id_ for id_, record in self.records.items() if record["object"] == kind][-1]

    def _handle(self, method, path, body):
        kind, id_, part = [*path[1:].split("/"), "", ""][:3]
        record = self.records.get(_dashed(id_)) if id_ else {}
        if record is None:
            return NOT_FOUND
        return {
            "GET pages markdown": self._read_markdown,
            "GET blocks children": self._list_children,
            "POST pages": self._new_page,
            "PATCH pages": self._update_page,
            "POST pages move": self._update_page,
            "PATCH pages markdown": self._edit_markdown,
            "PATCH blocks children": self._append,
            "PATCH blocks": self._update_block,
            "DELETE blocks": lambda block, _: self._update_block(block, {"in_trash": True}),
            "POST comments": self._new_comment,
            "POST data_sources": self._new_data_source,
            "PATCH data_sources": self._update_data_source,
        }.get(f"{method} {kind} {part}".strip(), lambda found, _: found)(record, body)

    def _add(self, kind, **fields):
        id_ = str(uuid.UUID(int=0xABC000 + len(self.records)))
        self.children[id_], self.markdown[id_] = [], ""
        self.records[id_] = {"object": kind, "id": id_, "in_trash": False, "archived": False}
        self.records[id_] |= fields
        return self.records[id_]

    def _parent(self, sent):
        key = next((key for key in sent if key.endswith("_id")), None)
        if key is None:
            return {"type": "workspace", "workspace": True}
        named = self.records[_dashed(sent[key])]
        if key == "page_id":
            return {"type": key, key: named["id"]}
        source = named.get("data_source", named["id"])
        database = self.records[source]["parent"]["database_id"]
        return {"type": "data_source_id", "data_source_id": source, "database_id": database}

    def _new_page(self, _, sent):
        source = self.records.get(self._parent(sent["parent"]).get("data_source_id"))
        columns = source["properties"] if source else {"title": {"id": "title", "type": "title"}}
        properties = {
            name: {
                "id": each["id"],
                "type": (kind := each["type"]),
                kind: [] if kind in _LISTS else None,
            }
            for name, each in columns.items()
        }
        page = self._add("page", properties=properties, icon=None, cover=None)
        self._append(page, {"children": sent.get("children", [])})
        return self._update_page(page, sent)

    def _update_page(self, page, sent):
        _set_trash_state(page, sent)
        if "parent" in sent:
            page["parent"] = self._parent(sent["parent"])
        page |= {key: _typed(sent[key]) for key in ("icon", "cover") if key in sent}
        for name, value in sent.get("properties", {}).items():
            held = page["properties"][_name_of(page, name)]
            kind = held["type"]
            held[kind] = _stored(kind, value.get(kind, value) if isinstance(value, dict) else value)
        return page

    def _append(self, parent, sent):
        new = []
        for block in sent["children"]:
            kind = next(key for key in block if key not in ("object", "type"))
            content = dict(block[kind])
            nested = content.pop("children", [])
            new.append(self._add("block", type=kind, **{kind: {"color": "default"}}))
            self._update_block(new[-1], {kind: content})
            self._append(new[-1], {"children": nested})
        ids = self.children[parent["id"]]
        at = ids.index(_dashed(sent["after"])) + 1 if "after" in sent else len(ids)
        ids[at:at] = [block["id"] for block in new]
        return {"object": "list", "results": new, "has_more": False, "next_cursor": None}

    def _update_block(self, block, sent):
        _set_trash_state(block, sent)
        content = (sent.get("type") or sent).get(block.get("type"), {})
        for key, value in content.items():
            block[block["type"]][key] = _stored(key, value)
        return block

    def _list_children(self, parent, query):
        blocks = [self.records[id_] for id_ in self.children[parent["id"]]]
        blocks = [block for block in blocks if not block["in_trash"]]
        start = int(query.get("start_cursor", 0))
        end = start + int(query.get("page_size", 100))
        more = {
            "has_more": end < len(blocks),
            "next_cursor": str(end) if end < len(blocks) else None,
        }
        return {"object": "list", "results": blocks[start:end], **more}

    def _new_comment(self, _, sent):
        text = _stored("rich_text", sent["rich_text"])
        return self._add("comment", parent=self._parent(sent["parent"]), rich_text=text)

    def _new_data_source(self, _, sent):
        database = self._add("database")
        parent = {"type": "database_id", "database_id": database["id"]}
        source = self._add("data_source", parent=parent, properties={}, title=[], description=[])
        source["database_parent"] = self._parent(sent["parent"])
        database["data_source"] = source["id"]
        return self._update_data_source(source, sent)

    def _update_data_source(self, source, sent):
        source |= {
            key: _stored("title", sent[key]) for key in ("title", "description") if key in sent
        }
        for name, wanted in sent.get("properties", {}).items():
            held = source["properties"].pop(_name_of(source, name), {"id": quote(f"{name[:3]}:")})
            if wanted is not None:
                if kind := next((key for key in wanted if key not in ("name", "type")), None):
                    held = {"id": "title" if kind == "title" else held["id"], "type": kind}
                    held[kind] = ({"format": "number"} if kind == "number" else {}) | wanted[kind]
                source["properties"][wanted.get("name", name)] = held
        return source

    def _read_markdown(self, page, _):
        text = self.markdown[page["id"]]
        return {"object": "page_markdown", "id": page["id"], "markdown": text, "truncated": False}

    def _edit_markdown(self, page, sent):
        text, edit = self.markdown[page["id"]], sent[sent["type"]]
        for update in edit.get("content_updates", []):
            times = -1 if update.get("replace_all_matches") else 1
            text = text.replace(update["old_str"], update["new_str"], times)
        selection = ".*?".join(
            map(re.escape, (edit.get("content_range") or edit.get("after", "")).split("..."))
        )
        if "content_range" in edit:
            text = re.sub(selection, lambda _: edit["content"], text, count=1, flags=re.DOTALL)
        elif "after" in edit:
            text = re.sub(
                f"{selection}.*", lambda found: f"{found[0]}\n{edit['content']}", text, count=1
            )
        elif "content" in edit:
            parts = [text, edit["content"]]
            text = "\n".join(parts[::-1] if edit.get("position") == {"type": "start"} else parts)
        # Notion writes the text anew: no empty lines, its own bullets and its own escapes.
        text = re.sub(r"(?m)^\* ", "- ", edit.get("new_str", text))
        text = re.sub(r"(?<!\\)[$|]", r"\\\g<0>", text)
        self.markdown[page["id"]] = "\n".join(filter(None, text.splitlines()))
        return self._read_markdown(page, {})


def _unwrapped(value):
    if isinstance(value, list):
        return [*map(_unwrapped, value)]
    return json.loads(value) if isinstance(value, str) and value.startswith("{") else value


def _dashed(id_):
    return str(uuid.UUID(id_)) if re.fullmatch("[0-9a-fA-F]{32}", id_.replace("-", "")) else id_


def _name_of(record, name_or_id):
    by_id = (name for name, each in record["properties"].items() if each["id"] == name_or_id)
    return next(by_id, name_or_id)


def _set_trash_state(record, sent):
    for key in sent.keys() & {"in_trash", "archived"}:
        record["in_trash"] = record["archived"] = sent[key]


def _typed(value):
    return value and {"type": next(key for key in value if key not in ("type", "name")), **value}


def _stored(kind, value):
    if value is None:
        return None
    if kind in ("title", "rich_text", "caption"):
        return [_run(each) for each in value if each.get("text", {}).get("content") != ""]
    if kind in ("select", "status"):
        return {"id": f"id-{value['name']}", "name": value["name"].title(), "color": "red"}
    if kind == "multi_select":
        return [_stored("select", each) for each in reversed(value)]
    if kind in ("people", "relation"):
        return [{"id": _dashed(each["id"])} for each in value[:25]]
    if kind == "date":
        zone = ZoneInfo(value["time_zone"]) if "time_zone" in value else UTC
        return {"time_zone": None} | {key: _time(value.get(key), zone) for key in ("start", "end")}
    return [*map(_typed, value)] if kind == "files" else value


def _run(sent):
    run = _typed({key: sent[key] for key in sent.keys() & {"text", "mention", "equation"}})
    if "text" in run:
        link = run["text"].get("link")
        run["text"] = run["text"] | {"link": link and {"url": f"{link['url'].rstrip('/')}/"}}
    if "page" in run.get("mention", {}):
        run["mention"] = {"type": "page", "page": {"id": _dashed(run["mention"]["page"]["id"])}}
    style = _STYLE | {"color": "default"} | sent.get("annotations", {})
    return run | {"annotations": style, "plain_text": run.get("text", {}).get("content", "A page")}


def _time(text, zone):
    if not text or "T" not in text:
        return text
    moment = datetime.fromisoformat(text)
    return moment.replace(second=0, tzinfo=moment.tzinfo or zone).isoformat(timespec="milliseconds")
