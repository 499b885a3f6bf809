"""Checks of branches, and of the commits that write or delete files."""

import hashlib
import posixpath

from fourgate.core import Failed, JsonObject, Outcome, Reason
from fourgate.core.readbacks import LastingDoubt
from fourgate.verify._packs.github.api import GithubCall, branch_name
from fourgate.verify._packs.web_checks import Fields, found

# GitHub lists no more of a folder than this, and does not say that it stopped.
MAX_LISTED = 1000


async def source_of_branch(call: GithubCall) -> Outcome:
    return found(await _source(call))


async def branch(call: GithubCall) -> Outcome:
    head = (await _head(call, call.arguments["branch"]))["sha"]
    fields = Fields()
    # The source may have had a commit between the two reads.
    source = call.before if head == call.before else await _source(call)
    fields.compare("commit.sha", source, head, "exact")
    return fields.verdict()


async def _source(call: GithubCall) -> str:
    name = call.arguments.get("from_branch") or (await call.get(""))["default_branch"]
    sha: str = (await _head(call, name))["sha"]
    return sha


async def written_file(call: GithubCall) -> Outcome:
    """One file of the call is on the branch with exactly its bytes, and so is the commit."""
    path, content = call.values["path"], call.values["content"]
    fields = await _compared_commit(call)
    if (stored := await _blob_at(call, path)) is None:
        return Failed(Reason.RECORD_MISSING)
    if stored != _blob_id(content):
        # Of several entries for one path, the last one counts.
        files = call.arguments.get("files", [call.arguments])
        content = [each["content"] for each in files if each["path"] == path][-1]
    fields.compare("content", _blob_id(content), stored, "exact")
    return fields.verdict()


async def file_exists(call: GithubCall) -> Outcome:
    blob = await _blob_at(call, call.arguments["path"])
    return found(blob) if blob else Failed(Reason.RECORD_MISSING)


async def deleted_file(call: GithubCall) -> Outcome:
    if await _blob_at(call, call.arguments["path"]):
        return Failed(Reason.RECORD_PRESENT)
    return (await _compared_commit(call)).verdict()


async def _compared_commit(call: GithubCall) -> Fields:
    """The commit that the reply names has the message, and is on the branch."""
    head, fields = await _head(call, call.arguments["branch"]), Fields()
    if head["sha"] == call.id:
        message = head["commit"]["message"]
    else:
        message = (await call.get("/git/commits/{id}"))["message"]
        fields.compare("branch", True, await branch_contains(call, head["sha"], call.id))
    fields.compare("message", call.arguments["message"], message)
    return fields


async def branch_contains(call: GithubCall, head: str, commit: str) -> bool:
    # Only the first page has the changed files, which may be many megabytes.
    path = "/compare/{commit}...{head}?per_page=1&page=2"
    comparison = await call.get(path, commit=commit, head=head)
    return comparison["status"] in ("ahead", "identical")


async def _head(call: GithubCall, name: str) -> JsonObject:
    stored = await call.get("/branches/{branch}", branch=branch_name(name))
    head: JsonObject = stored["commit"]
    return head


async def _blob_at(call: GithubCall, path: str) -> str | None:
    """The id of what is at `path` on the branch now. One read serves all the files of a folder."""
    head = (await _head(call, call.arguments["branch"]))["sha"]
    folder, name = posixpath.split(posixpath.normpath(path.lstrip("/")))
    address = "/contents/{folder}?ref={head}" if folder else "/contents/?ref={head}"
    listed = await call.find(address, folder=folder, head=head)
    if not isinstance(listed, list):  # nothing is there, or a file where the folder should be
        return None
    blob: str | None = next((each["sha"] for each in listed if each["name"] == name), None)
    if blob is None and len(listed) >= MAX_LISTED:
        raise LastingDoubt(Reason.READBACK_INCOMPLETE)
    return blob


def _blob_id(text: str) -> str:
    """What git calls this content, so that no file has to be downloaded."""
    content = text.encode(errors="replace")
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()
