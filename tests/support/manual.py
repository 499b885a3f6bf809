"""The commands and Python examples on the Markdown pages, and ways to run them."""

import re
import subprocess
import sys
import textwrap
from dataclasses import dataclass

import pytest

from support.programs import require, run
from support.rig import ROOT, Guard

PLACES = ["*.md", "docs/*.md", "specs/*.md", "packages/*/README.md", "examples/**/README.md"]
PAGES = sorted(path.relative_to(ROOT).as_posix() for place in PLACES for path in ROOT.glob(place))
FENCE = re.compile(r"(?ms)^ *```(\w*)[^\n]*\n(.*?)^ *```$")
PROGRAM = re.compile(r"(\$|fourgate|fourgate-verify|python3?|pip|uv|nox|npx|git|bash|export) ")


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page):
    """The language and the text of each fenced block."""
    return [(language, textwrap.dedent(text)) for language, text in FENCE.findall(read(page))]


def block(page, part):
    """The one block that holds `part`."""
    [text] = [text for _, text in blocks(page) if part in text]
    return text


def runnable(page):
    """Each shell command and Python block. A command that lost its block's language counts too."""
    found = []
    for language, text in blocks(page):
        if language in ("python", "py"):
            found.append(text)
        elif language == "console":
            found += re.findall(r"(?m)^\$ ((?:.*\\\n)*.*)", text)
        elif language in ("sh", "bash", "shell") or (not language and PROGRAM.match(text)):
            found += re.findall(r"(?m)^(?!#)(?:.*\\\n)*.+", text)
    return found


@dataclass(frozen=True)
class Example:
    """The one command or Python block that is `part`, or else that holds it.

    A `part` that starts with a backtick is looked for in the prose.
    """

    page: str
    part: str

    @property
    def written(self):
        if self.part.startswith("`"):
            found = {s[1:-1] for s in re.findall(r"`[^`\n]+`", read(self.page)) if self.part in s}
        else:
            found = [code for code in runnable(self.page) if self.part in code]
            found = [code for code in found if code == self.part] or found
        assert len(found) == 1, f"{self} matches {found}"
        return found.pop()

    def code(self, *swaps):
        """With each (placeholder, value) filled in."""
        return fill(self.written, *swaps)

    def assert_prints(self, output, numbers_vary=False):
        prompt = f"$ {self.written}\n"
        assert_shown(block(self.page, prompt).partition(prompt)[2], output, numbers_vary)


# The examples that some test runs.
ACCOUNTED = []


def runs(*pages, **parts):
    """Runs the test for each page, with an argument for each of the page's examples named here."""
    rows = [[Example(page, part) for part in parts.values()] for page in pages]
    ACCOUNTED.extend(example for row in rows for example in row)
    return pytest.mark.parametrize(list(parts), rows, ids=pages)


def fill(text, *swaps):
    for placeholder, value in swaps:
        assert placeholder in text, f"{placeholder} is not in {text}"
        text = text.replace(placeholder, str(value))
    assert not re.search(r"example\.com|:3000/", text), f"no test owns an address in {text}"
    return text


def assert_shown(shown, output, numbers_vary=False):
    """`output` begins as the page shows it. Spacing is free, and `...` is any text."""
    pattern = ".*".join(re.escape(" ".join(part.split())) for part in shown.split("..."))
    if numbers_vary:
        pattern = re.sub(r"\d+", r"\\d+", pattern)
    assert re.match(pattern, " ".join(output.split())), f"The page has:\n{shown}\nNot:\n{output}"


def _bash(script):
    return [require("bash"), "-eo", "pipefail", "-c", script]


def sh(script, status=0, typed=""):
    """What a script prints, in the current folder."""
    done = subprocess.run(
        _bash(script), input=typed, capture_output=True, encoding="utf-8", check=False
    )
    assert done.returncode == status, f"{script}\n{done.stdout}{done.stderr}"
    return done.stdout


def connect(rig, script):
    """A client of the guard that a script starts."""
    guard = Guard(_bash(script), rig.folder, stateless=False, env=None)
    rig.guards.append(guard)
    guard.greet()
    return guard


def python(*parts):
    """What the parts print in a new interpreter. If they await, they are a coroutine's body."""
    code = "\n".join(parts)
    if "await " in code:
        code = f"import asyncio\nasync def f():\n{textwrap.indent(code, '    ')}\nasyncio.run(f())"
    return run(sys.executable, "-c", code)
