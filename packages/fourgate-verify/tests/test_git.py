"""The git pack on real repositories, with git's own commands in the place of a server."""

import os
import subprocess

import anyio
import pytest

from fourgate.core.readbacks import Overlap
from fourgate.verify import CallContext, Verifier, load_pack, resources_of
from support.readbacks import response, verdict

PASS, MISMATCH = "pass postcondition_satisfied", "fail field_mismatch"
MISSING, UNCLEAR = "fail record_missing", "unknown effect_unclear"


class Repo:
    def __init__(self, folder):
        self.folder = folder
        self.environ = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
        self.git("init", "-qb", "main")
        self.git("config", "user.name", "Test")
        self.git("config", "user.email", "test@example.com")
        self.write("a", "first")
        self.git("add", ".")
        self.git("commit", "-qm", "First")

    def git(self, *words):
        command = ["git", "-C", self.folder, *words]
        done = subprocess.run(command, env=self.environ, capture_output=True, check=True)
        return done.stdout.decode().strip()

    def write(self, name, text):
        (self.folder / name).write_text(text)

    def check(self, tool, *commands, overlap=Overlap.NONE, **arguments):
        """The verdict on a call for which the server ran `commands`. With none, it is swallowed."""
        contract = load_pack("git", ["server"]).of(tool)[0]
        arguments["repo_path"] = str(self.folder)

        async def run():
            async with Verifier(self.environ) as verifier:
                before = await verifier.read_before(contract, arguments)
                for command in commands:
                    command() if callable(command) else self.git(*command)
                reply = response(f"Committed with hash {self.git('rev-parse', 'HEAD')}")
                return await verifier.check(
                    contract, arguments, reply, CallContext(before, overlap)
                )

        return verdict(anyio.run(run))


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path)


CHANGES = {
    "new": lambda repo: repo.write('b "é"', "new"),
    "modified": lambda repo: repo.write("a", "other"),
    "deleted": lambda repo: (repo.folder / "a").unlink(),
    "executable": lambda repo: (repo.folder / "a").chmod(0o755),
    "link": lambda repo: (repo.folder / "b").symlink_to("a"),
    "announced": lambda repo: (repo.write("b", ""), repo.git("add", "-N", "b")),
}


@pytest.mark.parametrize("change", CHANGES)
def test_each_kind_of_change_must_reach_the_index(repo, change):
    CHANGES[change](repo)
    assert repo.check("git_add", files=["."]) == MISMATCH
    assert repo.check("git_add", ["add", "."], files=["."]) == PASS


def test_a_file_that_was_only_touched_needs_no_staging(repo):
    os.utime(repo.folder / "a", (1, 1))
    assert repo.check("git_add", files=["a"]) == PASS


def test_adding_a_name_that_matches_nothing_is_no_pass(repo):
    assert repo.check("git_add", files=["a", "typo"]) == "unknown nothing_to_compare"


def test_a_file_that_is_written_again_meanwhile_is_no_fail(repo):
    repo.write("a", "second")
    assert repo.check("git_add", lambda: repo.write("a", "the third"), files=["a"]) == UNCLEAR
    assert repo.check("git_add", ["add", "a"], lambda: repo.write("a", "4"), files=["a"]) == PASS


def test_reading_runs_no_filter_or_hook_and_leaves_the_index_alone(repo, tmp_path_factory):
    ran = tmp_path_factory.mktemp("marks") / "ran"
    repo.write(".gitattributes", "a filter=shout\n")
    repo.git("config", "filter.shout.clean", f"touch '{ran}'; tr a-z A-Z")
    repo.git("config", "filter.shout.required", "true")
    repo.write("a", "other")
    assert repo.check("git_add", ["add", "a"], ran.unlink, files=["a"]) == PASS
    repo.git("config", "core.fsmonitor", f"touch '{ran}'")
    repo.write("a", "third")
    index = (repo.folder / ".git/index").stat()
    assert repo.check("git_add", files=["a"]) == UNCLEAR
    assert repo.check("git_reset") == MISMATCH
    assert repo.check("git_commit", message="First") == MISSING
    after = (repo.folder / ".git/index").stat()
    assert (ran.exists(), after.st_ino, after.st_mtime_ns) == (
        False,
        index.st_ino,
        index.st_mtime_ns,
    )


@pytest.mark.parametrize(
    ("sent", "stored", "expected"),
    [
        ("Fix  it\n\n\nnow", "Fix it\n\nnow\n\nSigned-off-by: Test", PASS),
        ("Close 1", "Close 10", MISMATCH),
        ("Do not ship", "Do ship", MISMATCH),
    ],
)
def test_a_commit_must_have_its_message(repo, sent, stored, expected):
    repo.write("a", "second")
    repo.git("add", "a")
    assert repo.check("git_commit", ["commit", "-qm", stored], message=sent) == expected


def test_a_message_in_another_encoding_is_the_same_message(repo):
    repo.git("config", "i18n.commitEncoding", "ISO-8859-1")
    commit = ["commit", "--allow-empty", "-qm", "café".encode("latin-1")]
    assert repo.check("git_commit", commit, message="café") == PASS


def test_an_earlier_commit_with_the_same_message_is_no_pass(repo):
    assert repo.check("git_commit", message="First") == MISSING


def test_a_commit_that_leaves_out_what_was_staged_is_no_pass(repo):
    repo.write("a", "second")
    repo.write("b", "new")
    repo.git("add", ".")
    assert repo.check("git_commit", ["commit", "-qm", "Both", "a"], message="Both") == UNCLEAR


def test_an_announced_file_that_has_gone_must_not_be_committed_empty(repo):
    repo.write("draft", "content")
    repo.git("add", "-N", "draft")
    (repo.folder / "draft").unlink()
    empty = f"100644,{repo.git('hash-object', '-w', os.devnull)},draft"
    commands = ["update-index", "--cacheinfo", empty], ["commit", "-qm", "Add"]
    assert repo.check("git_commit", *commands, message="Add") == MISMATCH


def test_a_new_branch_must_be_at_its_base(repo):
    repo.git("branch", "old")
    repo.git("commit", "--allow-empty", "-qm", "Second")
    create, from_old = "git_create_branch", {"base_branch": "old"}
    assert repo.check(create, branch_name="b") == MISSING
    assert repo.check(create, ["branch", "b"], branch_name="b", base_branch=None) == PASS
    assert repo.check(create, branch_name="b") == UNCLEAR
    assert repo.check(create, ["branch", "c"], branch_name="c", **from_old) == MISMATCH
    assert repo.check(create, ["branch", "d", "old"], branch_name="d", **from_old) == PASS


@pytest.mark.parametrize("name", ["old", "HEAD~1", "v1"])
def test_a_checkout_must_move_head(repo, name):
    repo.git("branch", "old")
    repo.git("tag", "-am", "One", "v1")
    repo.git("commit", "--allow-empty", "-qm", "Second")
    assert repo.check("git_checkout", branch_name=name) == MISMATCH
    overlapped = repo.check("git_checkout", branch_name=name, overlap=Overlap.OTHERS)
    assert overlapped == "unknown calls_overlapped"
    assert repo.check("git_checkout", ["checkout", "-q", name], branch_name=name) == PASS


def test_a_repository_outside_the_servers_own_is_not_read(repo):
    contract = load_pack("git", ["server", "-r", str(repo.folder / "sub")]).of("git_reset")[0]
    [outcome] = anyio.run(Verifier().read_before, contract, {"repo_path": str(repo.folder)})
    assert verdict(outcome) == "unknown readback_outside_roots"


def test_spellings_of_one_repository_are_one_resource(repo):
    contract = load_pack("git", ["server"]).of("git_reset")[0]
    paths = [f"{repo.folder}{end}" for end in ("", "/.", "/.git")]
    found = [resources_of(contract, {"repo_path": path}, ()) for path in paths]
    assert found == [{repo.folder.resolve().parts}] * 3


def test_a_branch_may_be_made_by_its_full_name(repo):
    named = {"branch_name": "refs/heads/full"}
    assert repo.check("git_create_branch", **named) == MISSING
    assert repo.check("git_create_branch", ["branch", "full"], **named) == PASS
