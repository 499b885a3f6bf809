"""The operator's tools: init, doctor, scan and preflight."""

from fourgate.scan.contracts import ScanContract, load_scan
from fourgate.scan.doctor import diagnose
from fourgate.scan.findings import Finding
from fourgate.scan.inspection import preflight
from fourgate.scan.redaction import Redactor
from fourgate.scan.runs import Scan
from fourgate.scan.starter import Starter, Written, write_starter

__all__ = [
    "Finding",
    "Redactor",
    "Scan",
    "ScanContract",
    "Starter",
    "Written",
    "diagnose",
    "load_scan",
    "preflight",
    "write_starter",
]
