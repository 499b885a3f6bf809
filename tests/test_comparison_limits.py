"""Large and deeply nested values and workbooks, under caps on memory and CPU time."""

import subprocess
import sys
import zipfile

import openpyxl
import pytest

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS"),
]


def printed_by(script, *arguments):
    """A cost that grew with the square of these inputs would be far above the caps."""
    shell = ["sh", "-c", 'ulimit -v 1048576; ulimit -t 40; exec "$@"', "sh", sys.executable, "-c"]
    done = subprocess.run([*shell, script, *arguments], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


TEXTS = r"""
from fourgate.core import Comparison

def compare(match, sent, stored):
    print(Comparison(match).compare(sent, stored).name)

for piece in ["<div>", "<a ", "<![CDATA[", "<style>", "{{", "&a", " ", ":a", "> ", "a@"]:
    text = f"<html>{piece * (50_000 // len(piece))}</div>"
    compare("words", f"{text} do not", f"{text} do")
for piece in ["[", "[a](", "*a ", "- "]:
    compare("words", f"not {piece * 2000} go", f"{piece * 2000} go")
compare("number", "1e999999999%", "1e999999998")
compare("equivalent", "1e999999999", 1)
compare("json", "[" * 1_000_000, [])
compare("equivalent", "a **b**\n" * 1_000_000, "a **b**\n")

compare("instant", "2027-01-05T10:00:00." + "1" * 100_000, "2027-01-05T10:00:00.111")
compare("number", "1" * 1_000_000, 1)
compare("words", "a **b**\n" * 1_000_000, "a <b>b</b>\n" * 1_000_000)
"""


@pytest.mark.slow
def test_long_texts_and_numbers_are_judged_or_given_up_on():
    assert printed_by(TEXTS) == ["DIFFERENT"] * 18 + ["UNCLEAR"] * 3


NESTED = """
import sys
from fourgate.core.readbacks import ReadbackFile
from fourgate.core.files import validate_document
from fourgate.verify import verify

fields = {"": {"field": "sent", "match": "words"}}
keys = {"type": "file", "roots": [sys.argv[1]], "path": ".", "format": "json", "attempts": 1}
readback = validate_document(keys | {"expected_fields": fields}, ReadbackFile, "").root
print(verify(readback, {"sent": "a"}).reason)
"""


@pytest.mark.parametrize(
    ("depth", "reason"), [(50, "postcondition_satisfied"), (100_000, "readback_too_large")]
)
def test_a_rich_text_document_is_read_unless_it_is_nested_too_deeply(tmp_path, depth, reason):
    file = tmp_path / "document.json"
    file.write_text('{"type": "p", "content": [' * depth + '{"text": "a"}' + "]}" * depth)
    assert printed_by(NESTED, file) == [reason]


WORKBOOK = """
import sys
from pathlib import Path
from fourgate.core.readbacks import Doubt
from fourgate.verify._packs.excel.readback import Folders
from fourgate.verify._packs.excel.workbook import Workbook

try:
    with Folders([]).reading():
        print(len(Workbook(Path(sys.argv[1]).read_bytes()).sheet("Sheet").values()))
except Doubt as doubt:
    print(doubt.reason)
"""
SPILL = '<row><c><f t="array" ref="A1:A150000">1</f></c></row>'


@pytest.mark.parametrize(
    ("rows", "times", "expected"),
    [
        ("<row><c><v>1</v></c></row>", 5000, "5000"),
        ("<row/>", 2_000_000, "readback_too_large"),
        (SPILL, 10_000, "readback_too_large"),
        ("<row ", 200_000, "readback_shape_invalid"),
    ],
    ids=["rows", "too many rows", "arrays", "open tags"],
)
def test_a_sheet_is_read_or_refused(tmp_path, rows, times, expected):
    empty, file = tmp_path / "empty.xlsx", tmp_path / "book.xlsx"
    openpyxl.Workbook().save(empty)
    sheet = f"<worksheet><sheetData>{rows * times}</sheetData></worksheet>"
    with zipfile.ZipFile(empty) as old, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, sheet if name.endswith("sheet1.xml") else old.read(name))
    assert printed_by(WORKBOOK, file) == [expected]
