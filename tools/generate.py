"""Write the files that follow from the code: `uv run python tools/generate.py`."""

import json
import re
from pathlib import Path

from pydantic import BaseModel

from fourgate import core, scan
from fourgate.core import readbacks, records, tools
from fourgate.proxy.learning import LearnedFile
from fourgate.proxy.pins import PinFile

ROOT = Path(__file__).resolve().parents[1]

# Each line gives specs/schemas/NAME.schema.json.
SCHEMAS: dict[str, type[BaseModel]] = {
    "baseline": tools.Baseline,
    "contracts": core.Contracts,
    "gate-record": records.GateRecord,
    "hint-record": records.HintRecord,
    "learned": LearnedFile,
    "observe-record": records.ObserveRecord,
    "outcome-record": records.OutcomeRecord,
    "pack": core.Pack,
    "pins": PinFile,
    "readback": readbacks.ReadbackFile,
    "scan": scan.ScanContract,
    "scan-report": records.ScanReport,
    "silent-empty-record": records.SilentEmptyRecord,
}

REASONS_INTRO = """\
<!-- Written by tools/generate.py from fourgate.core.Reason. -->
# Reasons

Every verdict has a reason code. PASS and FAIL need evidence from the system of record; anything
less is UNKNOWN. A [verifier command](../specs/verifier-protocol.md) may also FAIL with a code of
its own.
"""


def schema(model: type[BaseModel]) -> str:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | model.model_json_schema(), indent=2) + "\n"


def reasons_page() -> str:
    items: dict[str, list[str]] = {"PASS": [], "FAIL": [], "UNKNOWN": []}
    for reason in core.Reason:
        finding = "PASS" if reason is core.Passed.reason else "FAIL"
        verdict = "UNKNOWN" if reason.is_doubt else finding
        # Elsewhere the advice follows the words "to do", where "Nothing" can stand alone.
        advice = re.sub(r"^Nothing\b", "Do nothing", reason.advice)
        items[verdict].append(f"- **`{reason}`**: {reason.meaning} {advice}\n")
    sections = (f"\n## {verdict}\n\n{''.join(lines)}" for verdict, lines in items.items())
    return REASONS_INTRO + "".join(sections)


def generated() -> dict[str, str]:
    """The text of each file, by its path in the checkout."""
    return {
        **{f"specs/schemas/{name}.schema.json": schema(model) for name, model in SCHEMAS.items()},
        "docs/reasons.md": reasons_page(),
    }


if __name__ == "__main__":
    for path, text in generated().items():
        (ROOT / path).write_text(text, encoding="utf-8", newline="\n")
