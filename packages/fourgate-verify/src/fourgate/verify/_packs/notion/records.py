"""Checks of pages, comments and data sources."""

from urllib.parse import unquote

from fourgate.core import Json, JsonObject, Outcome, Reason
from fourgate.core.readbacks import Gap
from fourgate.verify._packs.notion.api import NotionCall, plain_id
from fourgate.verify._packs.notion.blocks import compare_children, compare_trash_state
from fourgate.verify._packs.notion.values import compare_value
from fourgate.verify._packs.web_checks import Fields

# Notion works these out itself, whatever is sent.
_COMPUTED = {"formula", "rollup", "unique_id", "button"} | {
    f"{event}_{detail}" for event in ("created", "last_edited") for detail in ("time", "by")
}
_LABELS = ("id", "type", "name", "description")


async def new_page(call: NotionCall) -> Outcome:
    fields = _compared_page(call.arguments, await call.get_new("/pages/{id}"))
    await compare_children(call, fields, call.arguments.get("children") or [], call.id)
    return fields.verdict()


async def page(call: NotionCall) -> Outcome:
    return _compared_page(call.arguments, await call.get("/pages/{page_id}")).verdict()


def _compared_page(sent: JsonObject, stored: JsonObject) -> Fields:
    fields = _compared(sent, stored, "icon", "cover")
    for name, value in (sent.get("properties") or {}).items():
        # Outside a database, a page's one property is its title, whatever the call names it.
        is_title = isinstance(value, dict) and "title" in value
        held = _property(stored, name) or (is_title and _property(stored, "title"))
        if not held:
            fields.differs("properties", name, None)
        elif (kind := _kind_of(held)) and kind not in _COMPUTED:
            # A value may be sent bare, or under the name of its type.
            bare = value[kind] if isinstance(value, dict) and kind in value else value
            compare_value(fields, f"properties.*.{kind}", bare, held[kind])
    return fields


async def new_comment(call: NotionCall) -> Outcome:
    stored = await call.get_new("/comments/{id}")
    return _compared(call.arguments, stored, "rich_text", "discussion_id").verdict()


async def new_data_source(call: NotionCall) -> Outcome:
    return _compared_data_source(call.arguments, await call.get_new("/data_sources/{id}"))


async def data_source(call: NotionCall) -> Outcome:
    return _compared_data_source(call.arguments, await call.get("/data_sources/{data_source_id}"))


def _compared_data_source(sent: JsonObject, stored: JsonObject) -> Outcome:
    fields = _compared(sent, stored, "title", "description", "icon")
    for name, wanted in (sent.get("properties") or {}).items():
        new_name = wanted and wanted.get("name")
        held = _property(stored, new_name or name)
        fields.compare("properties", wanted is not None, held is not None)
        if wanted and held:
            _compare_column(fields, wanted, held)
    return fields.verdict()


def _compare_column(fields: Fields, sent: JsonObject, stored: JsonObject) -> None:
    kind = _kind_of(sent)
    if kind:
        fields.compare("properties.*.type", kind, stored["type"])
    if not kind or kind != stored["type"]:
        return
    for key, value in (sent.get(kind) or {}).items():
        path, held = f"properties.*.{kind}.{key}", stored[kind].get(key, Gap.ABSENT)
        if key == "options":
            names = [option["name"] for option in value if "name" in option]
            listed = [option["name"] for option in stored[kind][key]]
            fields.compare(path, names, listed, "contains", ignore_case=True)
        elif key == "expression":
            # Notion stores a formula with each property's name replaced by a reference.
            fields.compare(path, value, held, excuse=Reason.VALUE_REWRITTEN)
        elif value and key != "type":
            compare_value(fields, path, value, held)


def _kind_of(described: JsonObject) -> str | None:
    """The type of a property, which is also the key that holds its value or its settings."""
    kind: str | None = described.get("type")
    return kind or next((key for key in described if key not in _LABELS), None)


def _compared(sent: JsonObject, stored: JsonObject, *keys: str) -> Fields:
    """The parent and the trash state, which any record has, and these keys."""
    fields = Fields(stored)
    compare_trash_state(fields, sent, stored)
    if sent.get("parent") and "parent" in stored:
        _compare_parent(fields, sent["parent"], stored)
    for key in keys:
        if key in sent:
            compare_value(fields, key, sent[key], stored.get(key, Gap.ABSENT))
    return fields


def _compare_parent(fields: Fields, sent: JsonObject, stored: JsonObject) -> None:
    # A row names both its data source and its database, and a data source also the page above.
    parents = filter(None, [stored["parent"], stored.get("database_parent")])
    held = [name for parent in parents for name in _ids_in(parent)]
    fields.compare("parent", _ids_in(sent), held, "contains")


def _ids_in(parent: JsonObject) -> list[str]:
    ids = [plain_id(value) for key, value in parent.items() if key.endswith("_id") and value]
    return ids or ["workspace"]


def _property(record: JsonObject, name: str) -> Json:
    """A property by its name or by its id."""
    properties = record["properties"]
    by_id = (each for each in properties.values() if unquote(each.get("id", "")) == unquote(name))
    return properties.get(name) or next(by_id, None)
