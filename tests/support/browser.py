"""Pages as a browser sees them."""

import os
import tempfile
from html.parser import HTMLParser
from pathlib import Path

from support.programs import require, run

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class Document(HTMLParser):
    """The tags, attributes and text of some HTML. `text` has one space for each run of space."""

    def __init__(self, html: str):
        super().__init__()
        self.tags: list[str] = []
        self.attributes: set[str] = set()
        self._pieces: list[str] = []
        self.feed(html)
        self.close()
        self.text = " ".join("".join(self._pieces).split())

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attrs)
        if tag in ("td", "dd"):
            self._pieces.append(" ")

    def handle_data(self, data):
        if self.cdata_elem != "style":
            self._pieces.append(data)


def load(page: Path) -> Document:
    """The document that Chromium holds once it has loaded `page`. For `real` tests."""
    # Chromium refuses to start as root with its sandbox on.
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        flags = [*FLAGS, *as_root, f"--user-data-dir={profile}", "--dump-dom"]
        return Document(run(require("chromium"), *flags, page.resolve().as_uri(), timeout=120))
