"""The `notion` read-back, which runs the checks that the pack's contracts name."""

from typing import Literal

from fourgate.core import Json, JsonObject
from fourgate.core.readbacks import Resource
from fourgate.verify._packs.notion import blocks, markdown, records
from fourgate.verify._packs.notion.api import NotionCall, plain_id
from fourgate.verify._packs.web_checks import WebPackReadback, by_name


class NotionReadback(WebPackReadback):
    """One of the notion pack's checks. It is not meant for contracts of your own."""

    call_type = NotionCall
    checks = by_name(
        *(records.new_page, records.page, records.new_comment),
        *(records.new_data_source, records.data_source),
        *(blocks.new_blocks, blocks.block, blocks.deleted_block),
        *(markdown.page_markdown, markdown.edited_markdown),
    )

    type: Literal["notion"]

    def record_written(self, sent: JsonObject, new_id: Json) -> Resource | None:
        named = sent.get("page_id") or sent.get("block_id") or sent.get("data_source_id") or new_id
        return (plain_id(str(named)),) if named else None
