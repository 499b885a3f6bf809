"""Self-contained HTML pages from Fourgate's logs."""

from fourgate.report.files import write_private
from fourgate.report.pages import write_summary_page
from fourgate.report.scans import prepare_report_folder, write_scan_reports
from fourgate.report.summary import Latency, Summary, summarize

__all__ = [
    "Latency",
    "Summary",
    "prepare_report_folder",
    "summarize",
    "write_private",
    "write_scan_reports",
    "write_summary_page",
]
