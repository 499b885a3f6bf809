"""The narrow check for a success with nothing in it, from a tool that always has content."""

from pathlib import Path

from fourgate.core._files.json_files import Json
from fourgate.core._files.models import Name, Spec, load_document


class ToolBaseline(Spec):
    """What one tool normally returns."""

    required_fields: list[str] = []
    observed_fields: list[str] = []


class Baseline(Spec):
    """The file given to --baseline."""

    tools: dict[Name, ToolBaseline]

    def expects_content(self, tool: str) -> bool:
        return tool in self.tools and "content" in self.tools[tool].required_fields


def load_baseline(path: Path | str) -> Baseline:
    return load_document(Path(path), Baseline)


def blocks_of(result: Json) -> list[Json]:
    """A tool result's content blocks; none if it is malformed."""
    content = result.get("content") if isinstance(result, dict) else None
    return content if isinstance(content, list) else []


def text_of(block: Json) -> str | None:
    """A text block's text; None for any other block."""
    if isinstance(block, dict) and block.get("type") == "text":
        return text if isinstance(text := block.get("text"), str) else ""
    return None


def is_silent_empty(result: Json) -> bool:
    if not isinstance(result, dict) or result.get("isError"):
        return False
    texts = map(text_of, blocks_of(result))
    only_blanks = all(text is not None and not text.strip() for text in texts)
    return only_blanks and result.get("structuredContent") in (None, {}, [], "")
