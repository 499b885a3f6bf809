"""Runs first in each Python that a test starts, since conftest.py puts this folder on its path."""

import os
import sys

if "TEST_TIMERS" in os.environ and sys.version_info >= (3, 11):
    # The tests' folder is on the path only for this import, so that it hides nothing afterwards.
    sys.path.insert(0, os.path.join(os.path.dirname(__file__), ".."))  # noqa: PTH118, PTH120
    import timers

    del sys.path[0], sys.modules["timers"]
    timers.apply()
