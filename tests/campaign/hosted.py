"""The campaign's server at a URL, behind a sign-in whose tokens keep expiring."""

import json
import threading

from campaign.server import Server, append
from support.api import Reply
from support.oauth import Hosted

TOKEN_LIFE = 70  # in requests, so that tokens expire while calls are in flight on any machine


class HostedServer(Hosted):
    """Serves each guard at the same URL. A header says whose files a request is noted in."""

    def __init__(self, folder):
        super().__init__()
        self._folder, self._lock, self._served = folder, threading.Lock(), 0
        self._server = Server(folder, "s0")
        self.refresh_token_reused = False
        self.issuer.revoke = lambda: setattr(self, "refresh_token_reused", True)

    def __exit__(self, *exc_info):
        super().__exit__()
        self._server.close()

    def answer(self, request):
        if len(request.body) < int(request.headers.get("Content-Length", 0)):
            return Reply(400)  # the guard hung up before it had sent all of it
        token = (request.headers["Authorization"] or "").removeprefix("Bearer ")
        with self._lock:
            if request.method != "POST" or token not in self.issuer.access_tokens:
                return super().answer(request)
            self._served += 1
            if self._served % TOKEN_LIFE == 0:
                self.issuer.expire()
            files = self._folder / request.headers["Campaign-Guard"]
            append(files.with_suffix(".heard"), request.body.rstrip(b"\n") + b"\n")
            if reply := self._server.reply_to(json.loads(request.body)):
                append(files.with_suffix(".said"), reply + b"\n")
        return Reply(200, reply) if reply else Reply(202)
