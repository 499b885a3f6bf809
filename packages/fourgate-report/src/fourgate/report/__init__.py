"""Self-contained HTML pages from Fourgate's logs."""

from fourgate.report.explanations import explain_reason
from fourgate.report.files import write_private
from fourgate.report.logs import with_rotated
from fourgate.report.pages import write_summary_page
from fourgate.report.recent import LoggedCall, Recent, read_recent
from fourgate.report.scans import prepare_report_folder, write_scan_reports
from fourgate.report.summary import Latency, Summary, summarize

__all__ = [
    "Latency",
    "LoggedCall",
    "Recent",
    "Summary",
    "explain_reason",
    "prepare_report_folder",
    "read_recent",
    "summarize",
    "with_rotated",
    "write_private",
    "write_scan_reports",
    "write_summary_page",
]
