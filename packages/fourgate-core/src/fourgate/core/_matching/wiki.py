"""Jira's wiki markup as Markdown, so that one reader serves both."""

import re

_CODE = re.compile(r"(?<!\{)\{(?:code|noformat)(?::[^{}\n]*)?\}")
_IN_MARKDOWN = (
    (re.compile(r"^(?:\*{2,}|\*+#+|#+\*+) ", re.MULTILINE), "- "),
    (re.compile(r"^h[1-6]\. ", re.MULTILINE), "# "),
    (re.compile(r"^bq\. ", re.MULTILINE), "> "),
    (re.compile(r"\{quote\}"), "\n\n"),
    (re.compile(r"\{\{([^{}\n]+)\}\}"), r"`\1`"),
    (re.compile(r"\[([^\[\]|\n]+)\|((?:https?://|mailto:)[^\s\[\]|]+)\]"), r"[\1](\2)"),
    (re.compile(r"\[(https?://[^\s\[\]|]+)\](?!\()"), r"\1"),
)
_HEADING_ROW = re.compile(r"^\|\|.*\|\|$", re.MULTILINE)


def wiki_as_markdown(text: str) -> str:
    """The text itself, if it has no wiki markup."""
    parts = _CODE.split(text)  # every second one is code
    return "\n```\n".join(part if at % 2 else _prose(part) for at, part in enumerate(parts))


def _prose(text: str) -> str:
    for markup, markdown in _IN_MARKDOWN:
        text = markup.sub(markdown, text)
    return _HEADING_ROW.sub(_table_heading, text)


def _table_heading(row: re.Match[str]) -> str:
    return f"\n{row[0].replace('||', '|')}\n|{'-|' * (row[0].count('||') - 1)}"
