"""Comparing a value in the form that Notion takes with the fuller form that it gives back."""

from datetime import UTC, datetime
from itertools import groupby
from urllib.parse import unquote
from zoneinfo import ZoneInfo

from fourgate.core import Json, JsonObject, Reason
from fourgate.core.readbacks import Gap
from fourgate.verify._packs.notion.api import plain_id
from fourgate.verify._packs.web_checks import Fields

# A page's answer holds no more than this of one property's relations, people or mentions.
MAX_REFERENCES = 25
_RICH_TEXTS = ("title", "rich_text", "caption", "description")
# These say what an object is, which the keys beside them say too. `children` are read apart.
_NO_CONTENT = ("type", "object", "children")
# Notion gives a file that was uploaded, or one of its own icons, in another form than it took.
_FILES = ("file_upload", "external")


def compare_value(fields: Fields, path: str, sent: Json, stored: Json | Gap) -> None:
    """All that was sent is in `stored`, which may have more keys."""
    key = path.rpartition(".")[2]
    if isinstance(sent, list) and isinstance(stored, list):
        if key in _RICH_TEXTS or path.endswith("cells.*"):
            _compare_rich_text(fields, path, sent, stored)
        elif key in ("multi_select", "people", "relation"):
            _compare_references(fields, path, sent, stored)
        elif len(sent) != len(stored):
            fields.differs(path, sent, stored)
        else:
            fields.compare(path, len(sent), len(stored))
            for pair in zip(sent, stored, strict=True):
                compare_value(fields, f"{path}.*", *pair)
    elif isinstance(sent, dict) and isinstance(stored, dict):
        if key in ("select", "status"):
            _compare_references(fields, path, [sent], [stored])
        elif key == "date":
            fields.compare(path, _period(sent), _period(stored), "exact")
        else:
            _compare_members(fields, path, sent, stored)
    elif isinstance(sent, str) and isinstance(stored, str):
        fields.compare(path, _plain(key, sent), _plain(key, stored))
    else:
        # A status cannot be empty, so clearing it sets the default.
        excuse = Reason.CHANGE_NOT_PROMISED if key == "status" and sent is None else None
        fields.compare(path, None if sent == "" else sent, stored, excuse=excuse)


def _compare_members(fields: Fields, path: str, sent: JsonObject, stored: JsonObject) -> None:
    for key, value in sent.items():
        if key in _NO_CONTENT:
            continue
        if key in stored:
            compare_value(fields, f"{path}.{key}".lstrip("."), value, stored[key])
        elif "type" in stored and stored["type"] not in sent and key not in _FILES:
            fields.differs(f"{path}.type".lstrip("."), key, stored["type"])
        elif value is not None:
            fields.doubt(path, Reason.READBACK_SHAPE_INVALID)


def _plain(key: str, text: str) -> str:
    if key == "emoji":
        return text.replace("\N{VARIATION SELECTOR-16}", "")
    if key == "url":
        return unquote(text).rstrip("/")
    return plain_id(text) if key == "id" or key.endswith("_id") else text


def _compare_references(
    fields: Fields, path: str, sent: list[JsonObject], stored: list[JsonObject]
) -> None:
    """Options, people or pages, in any order. Each is named by its id or else by its name."""
    names = {plain_id(each["id"]): each.get("name") or plain_id(each["id"]) for each in stored}
    wanted = [
        names.get(plain_id(each["id"]), each["id"]) if each.get("id") else each["name"]
        for each in sent
    ]
    is_cut = len(sent) > MAX_REFERENCES <= len(stored) and not path.endswith("multi_select")
    excuse = Reason.READBACK_INCOMPLETE if is_cut else None
    fields.compare(path, wanted, [*names.values()], "set", ignore_case=True, excuse=excuse)


def _compare_rich_text(
    fields: Fields, path: str, sent: list[JsonObject], stored: list[JsonObject]
) -> None:
    """Notion may join or split the runs of a text, so the words and the styles are taken apart."""
    is_cut = sum("mention" in run for run in sent) > MAX_REFERENCES
    excuse = Reason.READBACK_INCOMPLETE if is_cut else None
    text, stored_text = ("".join(map(_text_of, runs)) for runs in (sent, stored))
    fields.compare(path, text, stored_text, excuse=excuse)
    if text == stored_text:
        fields.compare(f"{path}.*.annotations", _styled(sent), _styled(stored), "exact")
        # Notion shortens a link to one of its own pages.
        is_own = any("notion." in link for link in _links(sent))
        excuse = Reason.VALUE_REWRITTEN if is_own else None
        fields.compare(f"{path}.*.text.link", _links(sent), _links(stored), "exact", excuse=excuse)


def _text_of(run: JsonObject) -> str:
    if "equation" in run:
        return f"${run['equation']['expression']}$"
    if "mention" not in run:
        content: str = run["text"]["content"] if "text" in run else run["plain_text"]
        return content
    kind = next(key for key in run["mention"] if key != "type")
    target = run["mention"][kind]
    return f"@{_period(target) if kind == 'date' else plain_id(target.get('id', kind))}"


def _links(runs: list[JsonObject]) -> list[str]:
    links = (run.get("text", {}).get("link") for run in runs if _text_of(run))
    return [*dict.fromkeys(_plain("url", link["url"]) for link in links if link)]


def _styled(runs: list[JsonObject]) -> list[list[Json]]:
    """Each stretch of the text that has one style, with that style."""

    def style(run: JsonObject) -> JsonObject:
        annotations = run.get("annotations") or {}
        return {name: value for name, value in annotations.items() if value and value != "default"}

    stretches = groupby(filter(_text_of, runs), key=style)
    return [["".join(map(_text_of, stretch)), style] for style, stretch in stretches]


def _period(date: JsonObject) -> list[str | None]:
    return [_moment(date.get(edge), date.get("time_zone")) for edge in ("start", "end")]


def _moment(text: str | None, zone: str | None) -> str | None:
    """A day, or a time in UTC. Notion keeps no seconds, and takes a time with no zone for UTC."""
    if not text or len(text) <= len("2000-01-01"):
        return text or None
    moment = datetime.fromisoformat(text)
    moment = moment.replace(tzinfo=moment.tzinfo or (ZoneInfo(zone) if zone else UTC))
    return moment.astimezone(UTC).isoformat(timespec="minutes")
