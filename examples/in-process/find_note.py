"""The read-back: is the note in the file?"""

import json
import sys
from pathlib import Path

notes = Path("notes.txt")
saved = notes.read_text(encoding="utf-8").splitlines() if notes.exists() else []
found = json.load(sys.stdin)["text"] in saved
missing = {"status": "fail", "reason_code": "record_missing"}
print(json.dumps({"status": "pass"} if found else missing))
