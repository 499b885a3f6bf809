"""The system of record, in a process of its own. /slow/ takes 100 ms. Prints its URL."""

import sys

from support.api import Api, Reply

with Api() as api:
    api.answer = lambda request: Reply(200, {"title": "A"}, delay=0.1 * ("/slow/" in request.path))
    print(api.url, flush=True)
    sys.stdin.read()
