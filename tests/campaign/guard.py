"""`fourgate`, with one change: a record's `call_id` is the number of its request, not a random one.

A record holds no values, so nothing else tells the audit which call it is about.
"""

import os
import runpy

from fourgate.proxy._relay.outcome.reporting import Reporter

record = Reporter.record


def record_by_number(self, call, *args):
    call.call_id = str(call.request.body["id"]).removeprefix("id-").zfill(12)
    record(self, call, *args)


Reporter.record = record_by_number
if planted := os.environ.get("CAMPAIGN_BUGS"):
    from campaign import bugs

    for name in planted.split():
        getattr(bugs, name)()
runpy.run_module("fourgate", run_name="__main__")
