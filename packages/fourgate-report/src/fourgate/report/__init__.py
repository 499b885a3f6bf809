"""Self-contained HTML pages from Fourgate's logs."""

from fourgate.report.files import write_private
from fourgate.report.pages import write_summary_page
from fourgate.report.summary import Latency, Summary, summarize

__all__ = ["Latency", "Summary", "summarize", "write_private", "write_summary_page"]
