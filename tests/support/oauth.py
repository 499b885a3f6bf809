"""A hosted MCP server and its authorization server, both on loopback."""

import base64
import hashlib
import json
import secrets
import sys
import threading
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlencode

from support.api import Api, Reply
from support.rig import ROOT, tool

# As `BROWSER`, it stands in for a person who answers the consent page.
BROWSER = (
    f'"{Path(sys.executable).as_posix()}" "{(ROOT / "fixtures/servers/browser.py").as_posix()}" %s'
)


class Issuer(Api):
    """An authorization server. A refresh token works once, and its reuse revokes every token."""

    def __init__(self):
        super().__init__()
        self.metadata = {
            "issuer": self.url,
            "code_challenge_methods_supported": ["S256"],
            "authorization_endpoint": f"{self.url}/authorize",
            "token_endpoint": f"{self.url}/token",
            "registration_endpoint": f"{self.url}/register",
            "revocation_endpoint": f"{self.url}/revoke",
        }
        self.clients = {"ci": "secret of ci"}  # each with its secret, or None
        self.consents = True
        self.lifetime = 3600
        self.access_tokens, self.refresh_tokens = {}, {}  # the live ones, with their scopes
        self.issued = []  # every code and token
        self.asked = []  # the query of each visit to the consent page
        self.grants = []  # the grant_type of each request for a token
        self.before_token = lambda: None  # may wait, or give a Reply in place of the token
        self._codes, self._lock = {}, threading.Lock()

    def expire(self):
        self.access_tokens.clear()

    def revoke(self):
        self.access_tokens.clear()
        self.refresh_tokens.clear()

    def answer(self, request):
        path, _, query = request.path.partition("?")
        if path == "/.well-known/oauth-authorization-server":
            return Reply(200, self.metadata)
        if path == "/register":
            self.clients[client := secrets.token_hex(4)] = None
            return Reply(201, {"client_id": client})
        if path == "/authorize":
            return self._authorize(dict(parse_qsl(query)))
        form = dict(parse_qsl(request.body.decode()))
        if path == "/revoke":
            self.access_tokens.pop(form["token"], None)
            self.refresh_tokens.pop(form["token"], None)
            return Reply(200)
        if path == "/token":
            self.grants.append(form["grant_type"])
            return self.before_token() or self._token(form, request.headers["Authorization"])
        return Reply(404)

    def _authorize(self, query):
        self.asked.append(query)
        self._codes[code := self._new()] = query
        result = {"code": code} if self.consents else {"error": "access_denied"}
        back = urlencode(result | {"state": query["state"], "iss": self.url})
        return Reply(302, headers={"Location": f"{query['redirect_uri']}?{back}"})

    def _token(self, form, basic):
        client, secret = form.get("client_id"), None
        if basic:
            client, secret = map(unquote, base64.b64decode(basic[6:]).decode().split(":"))
        if self.clients.get(client, "unknown") != secret:
            return Reply(401, {"error": "invalid_client", "error_description": secret})
        with self._lock:
            if (scope := self._granted_scope(form)) is None:
                self.revoke()
                return Reply(400, {"error": "invalid_grant", "error_description": str(form)})
            tokens = {"access_token": self._new(), "expires_in": self.lifetime}
            self.access_tokens[tokens["access_token"]] = scope
            if form["grant_type"] != "client_credentials":
                tokens["refresh_token"] = self._new()
                self.refresh_tokens[tokens["refresh_token"]] = scope
        return Reply(200, tokens | {"token_type": "Bearer"})

    def _granted_scope(self, form):
        assert form["resource"]
        if form["grant_type"] == "refresh_token":
            return self.refresh_tokens.pop(form["refresh_token"], None)
        if form["grant_type"] == "client_credentials":
            return form.get("scope", "")
        asked = self._codes.pop(form["code"])
        proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
        assert proof.decode().rstrip("=") == asked["code_challenge"]
        assert form["redirect_uri"] == asked["redirect_uri"]
        return asked.get("scope", "")

    def _new(self):
        self.issued.append(secret := secrets.token_urlsafe(24))
        return secret


class Hosted(Api):
    """An MCP server that wants a token from its `issuer`. Use it in a `with`.

    Its tool is `create`. The argument `needs` names a scope that the call takes.
    """

    browser = BROWSER

    def __init__(self):
        super().__init__()
        self.issuer = Issuer()
        self.origin, self.url = self.url, f"{self.url}/mcp"
        self.metadata = {"resource": self.url, "authorization_servers": [self.issuer.url]}
        self.writes = []  # the arguments of each call that was carried out
        self.refusals = []  # the method of each request that was refused for its token

    def __enter__(self):
        self.issuer.__enter__()
        return super().__enter__()

    def __exit__(self, *exc_info):
        self.issuer.__exit__()
        super().__exit__()

    def answer(self, request):
        if request.path == "/metadata":
            return Reply(200, self.metadata)
        if request.path.partition("?")[0] != "/mcp" or request.method != "POST":
            return Reply(405)
        message = json.loads(request.body)
        arguments = message.get("params", {}).get("arguments", {})
        token = (request.headers["Authorization"] or "").removeprefix("Bearer ")
        scope, needs = self.issuer.access_tokens.get(token), arguments.get("needs")
        if scope is None:
            return self._refuse(message, 401, 'scope="read"', token)
        if needs and needs not in scope.split():
            return self._refuse(message, 403, f'error="insufficient_scope", scope="{needs}"', token)
        if "id" not in message:
            return Reply(202)
        result = self._result(message["method"], arguments, token)
        return Reply(200, {"jsonrpc": "2.0", "id": message["id"], "result": result})

    def _refuse(self, message, status, parameters, token):
        self.refusals.append(message.get("method"))
        challenge = f'Bearer {parameters}, resource_metadata="{self.origin}/metadata"'
        return Reply(status, {"refused": token}, {"WWW-Authenticate": challenge})

    def _result(self, method, arguments, token):
        if method == "initialize":
            return {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}}
        if method == "tools/list":
            return {"tools": [tool()]}
        if method == "tools/call":
            self.writes.append(arguments)
            text = f"Made with {token}"
            return {"content": [{"type": "text", "text": text}], "structuredContent": {"id": "1"}}
        return {}
