"""What the github pack asks, and what the mock answers, against GitHub's OpenAPI description."""

import json
import random
import re
from urllib.parse import parse_qsl, urlsplit

import pytest
from jsonschema import Draft202012Validator

from fourgate.verify import load_pack
from support.github import Github
from support.github_calls import healthy_calls
from support.programs import npm_modules
from support.web_packs import PackUnderTest

pytestmark = [pytest.mark.real, pytest.mark.anyio]


@pytest.fixture
def anyio_backend():
    return "asyncio"


class Description:
    """The GET operations below a repository."""

    def __init__(self):
        package = npm_modules("@octokit/openapi@24.0.0") / "@octokit/openapi"
        self._document = json.loads((package / "generated/api.github.com.json").read_bytes())
        self._operations = {
            path: item["get"]
            for path, item in self._document["paths"].items()
            if path.startswith("/repos/") and "get" in item
        }

    def check(self, address, reply):
        """Gives the path of the operation that was asked."""
        url = urlsplit(address.removeprefix("/api/v3"))
        fitting = (
            p for p in self._operations if re.fullmatch(re.sub("{.*?}", "[^/]*", p), url.path)
        )
        path = min(fitting, key=lambda each: each.count("{"))
        operation = self._operations[path]
        declared = {self._resolved(each)["name"] for each in operation["parameters"]}
        assert dict(parse_qsl(url.query)).keys() <= declared, address
        assert str(reply.status) in operation["responses"], address
        content = self._resolved(operation["responses"][str(reply.status)])["content"]
        schema = self._for_a_part(content["application/json"]["schema"], reply.body)
        Draft202012Validator(schema).validate(reply.body)
        return path

    def _resolved(self, part):
        while "$ref" in part:
            _, *steps = part["$ref"].split("/")
            part = self._document
            for step in steps:
                part = part[step]
        return part

    def _for_a_part(self, schema, value):
        """The schema as far as `value` goes. It may leave any key out, but invent none."""
        schema = self._resolved(schema)
        if value is None:
            return bool(schema.get("nullable"))
        if choices := schema.get("oneOf") or schema.get("anyOf"):
            return {"anyOf": [self._for_a_part(choice, value) for choice in choices]}
        part = {key: schema[key] for key in ("type", "enum") if key in schema}
        if isinstance(value, list) and "items" in schema:
            part["prefixItems"] = [self._for_a_part(schema["items"], item) for item in value] or [
                True
            ]
        elif isinstance(value, dict):
            known = schema.get("properties", {})
            part["properties"] = {
                key: key in known and self._for_a_part(known[key], member)
                for key, member in value.items()
            }
        return part


async def test_each_request_and_each_answer_is_one_that_github_describes(api):
    environ = {"GITHUB_HOST": api.url, "GITHUB_PERSONAL_ACCESS_TOKEN": "t"}
    pack = PackUnderTest(load_pack("github", [], environ), environ, Github())
    exchanges = []

    def answer(request):
        reply = pack.answer(request)
        reply.body = json.loads(json.dumps(reply.body))  # the mock goes on to change its records
        exchanges.append((request.path, reply))
        return reply

    api.answer, chance = answer, random.Random(1)
    async with pack.verifier:
        for _ in range(3):
            for name, arguments in healthy_calls(pack.mock, chance):
                await pack.swallowed(name, arguments)
                await pack.verdict(name, arguments)
    description = Description()
    assert len({description.check(*exchange) for exchange in exchanges}) == 18
