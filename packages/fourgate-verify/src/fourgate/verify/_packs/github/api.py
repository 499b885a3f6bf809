"""Reading from the repository that a call names."""

from fourgate.core import Json, JsonObject, Reason
from fourgate.core.readbacks import LastingDoubt
from fourgate.verify._packs.web_checks import Call, RecordMissing, body_of
from fourgate.verify._readers.credentials import auth_headers
from fourgate.verify._readers.github_issue import GITHUB_HEADERS, says_deleted
from fourgate.verify._readers.hosted_api import trace_of
from fourgate.verify._readers.web import Answer

MAX_PAGES = 10
SERVERS_TOKEN = "GITHUB_PERSONAL_ACCESS_TOKEN"


class GithubCall(Call):
    """A call to GitHub's server. Each path starts at the call's repository."""

    async def get(self, path: str, **names: Json) -> Json:
        """The record at `path`. Raises RecordMissing or Doubt."""
        answer = await self._ask(path, **names)
        if says_deleted(answer):
            raise RecordMissing(trace_of(answer))
        if answer.status == 404:
            # GitHub also answers 404 to a token that has no access to the repository.
            repository = await self._ask("", **names)
            if repository.status == 404:
                raise LastingDoubt(Reason.CONTAINER_NOT_VISIBLE, trace_of(answer))
            body_of(repository)
            raise RecordMissing(trace_of(answer))
        return body_of(answer)

    async def find(self, path: str, **names: Json) -> Json:
        """The record at `path`, or None if it is known not to exist. Raises Doubt."""
        try:
            return await self.get(path, **names)
        except RecordMissing:
            return None

    async def get_all(self, path: str, *, per_page: int = 100, **names: Json) -> list[JsonObject]:
        """Every item of a list. Raises Doubt if it is too long to read to its end."""
        items: list[JsonObject] = []
        query = f"{'&' if '?' in path else '?'}per_page={per_page}"
        for number in range(1, MAX_PAGES + 1):
            page = await self.get(f"{path}{query}&page={number}", **names)
            if not isinstance(page, list):
                raise LastingDoubt(Reason.READBACK_SHAPE_INVALID)
            items += page
            if len(page) < per_page:
                return items
        raise LastingDoubt(Reason.READBACK_INCOMPLETE)

    @property
    def reads_as_the_server(self) -> bool:
        """Whether the read token is the one that the server writes with."""
        return self.token_env == SERVERS_TOKEN

    async def _ask(self, path: str, **names: Json) -> Answer:
        headers = GITHUB_HEADERS | auth_headers(self.token_env, None, self.environ)
        return await self.answer("/repos/{owner}/{repo}" + path, headers, names)


def number_in(url: str) -> int | str:
    """The number at the end of an issue's or a pull request's address."""
    last = url.rpartition("/")[2]
    return int(last) if last.isdecimal() else last


def is_bot(login: str) -> bool:
    """GitHub may list a bot under another name than the one that it was asked for by."""
    return login.endswith("[bot]") or login.lower().startswith("copilot")


def branch_name(name: str) -> str:
    return name.removeprefix("refs/heads/")
