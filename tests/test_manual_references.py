"""What the Markdown pages refer to exists: files, headings, tests and nox sessions."""

import re
import sys
from collections import Counter
from urllib.parse import unquote

import pytest

from support.manual import FENCE, PAGES, read
from support.programs import run
from support.rig import ROOT


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"(?m)^#+ (.*)", FENCE.sub("", read(page)))
    slugs = Counter(re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings)
    return {f"{slug}-{n}" if n else slug for slug, count in slugs.items() for n in range(count)}


def resolves(page, link):
    name, _, anchor = unquote(link).partition("#")
    target = (ROOT / page).parent / name if name else ROOT / page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES)
def test_each_relative_link_resolves(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", read(page)))
    links = re.findall(r"\]\((?!\w+:)([^)\s]+)", prose)
    assert [link for link in links if not resolves(page, link)] == []


def test_each_test_that_a_page_cites_exists():
    files = [*ROOT.glob("tests/**/*.py"), *ROOT.glob("packages/*/tests/**/*.py")]
    defined = {name for file in files for name in re.findall(r"def (test_\w+)", read(file))}
    cited = {name for page in PAGES for name in re.findall(r"(?:`|::)(test_\w+)`", read(page))}
    assert cited
    assert cited - defined <= {"test_account"}  # a key of the scan contract


def test_each_nox_session_that_a_page_names_exists():
    pytest.importorskip("nox")
    listed = run(sys.executable, "-m", "nox", "--list", cwd=ROOT)
    sessions = set(re.findall(r"(?m)^[*-] (\S+)", listed))
    sessions |= {re.split(r"[-(]", name)[0] for name in sessions}
    text = "\n".join(map(read, PAGES))
    lists = re.findall(r"\bnox (?:-s|--sessions?)((?: [a-z][\w.-]*)+)", text)
    tables = re.findall(r"(?im)^\| session \|.*\n((?:\|.*\n)+)", text)
    named = {*" ".join(lists).split(), *re.findall(r"(?m)^\| `([\w.-]+)` \|", "".join(tables))}
    assert named
    assert named - sessions == set()
