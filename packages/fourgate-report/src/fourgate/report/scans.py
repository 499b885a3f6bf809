"""A scan's report as files: JSON, a page, and JUnit XML."""

import json
import os
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from fourgate.core import FourgateError, Json, Status
from fourgate.core.files import one_line, visible
from fourgate.core.records import NOT_RUN, TOOL_NOT_DISCOVERED, ScanReport, ScanRow
from fourgate.report.explanations import Explanation, explain_reason
from fourgate.report.files import write_private
from fourgate.report.pages import render

_STATUS: dict[str, Status] = {"PASS": "pass", "FAIL": "fail", "UNKNOWN": "unknown"}
_NOT_SENT = {
    NOT_RUN: Explanation(
        "The scan ended before this case, so its write was not sent.",
        "Mend what ended the scan, and run it again.",
    ),
    TOOL_NOT_DISCOVERED: Explanation(
        "The server does not list this tool, so it was not called.",
        "Correct the tool's name, or enable it in the server.",
    ),
}


def prepare_report_folder(folder: Path) -> None:
    """Make the folder, so that a fault in it shows before any write is sent."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise FourgateError(f"{folder}: cannot be made a folder: {error.strerror}.") from error
    if not os.access(folder, os.W_OK | os.X_OK):
        raise FourgateError(f"{folder}: cannot be written. Choose another folder.")


def write_scan_reports(report: ScanReport, folder: Path, contract: Path) -> list[Path]:
    """Write the three private files. Raises FourgateError rather than replace `contract`."""
    texts = {
        folder / "fourgate-report.json": report.text(),
        folder / "fourgate-report.html": render(
            "scan.html", report=report, explain=_explain, json_lines=_json_lines
        ),
        folder / "fourgate-report.xml": _junit(report),
    }
    for path, text in texts.items():
        write_private(path, text, inputs=[contract])
    return list(texts)


def _explain(row: ScanRow) -> Explanation:
    if row.status == "UNKNOWN" and row.reason_code in _NOT_SENT:
        return _NOT_SENT[row.reason_code]
    return explain_reason(_STATUS[row.status], row.reason_code)


def _json_lines(value: Json) -> list[str]:
    return json.dumps(value, indent=2, ensure_ascii=False).split("\n")


def _junit(report: ScanReport) -> str:
    """FAIL is a failure and UNKNOWN an error. Nothing is "skipped", which CI shows as green."""
    counts = {
        "name": "fourgate scan",
        "tests": str(len(report.cases)),
        "failures": str(report.count("FAIL")),
        "errors": str(report.count("UNKNOWN")),
    }
    root = Element("testsuites", counts)
    suite = SubElement(root, "testsuite", counts, timestamp=report.generated_at_utc[:19])
    for number, row in enumerate(report.cases, 1):
        name = one_line(f"{number}. {row.tool}")
        case = SubElement(suite, "testcase", classname="fourgate.scan", name=name)
        if row.status != "PASS":
            meaning, advice = _explain(row)
            tag = "failure" if row.status == "FAIL" else "error"
            problem = SubElement(case, tag, type=one_line(row.reason_code), message=meaning)
            differences = (
                f"{each.path}: expected {json.dumps(each.expected)}, "
                f"observed {json.dumps(each.observed)}"
                for each in row.mismatched_fields
            )
            problem.text = visible("\n".join(filter(None, [row.detail, *differences, advice])))
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'
