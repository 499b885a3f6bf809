from concurrent.futures import ThreadPoolExecutor

import pytest

from fourgate.proxy._runtime import log
from fourgate.system import state_dir


@pytest.fixture(autouse=True)
def _small_logs(monkeypatch):
    monkeypatch.setattr(log, "ROTATE_AT_BYTES", 1000)


def write(path, numbers):
    file = log.LogFile(path)
    for number in numbers:
        file.append(b"%09d\n" % number)


def numbers_in(folder):
    parts = sorted(folder.glob("s.jsonl*"), reverse=True)
    return [int(line) for part in parts for line in part.read_bytes().splitlines()]


def test_a_log_in_the_state_folder_keeps_only_its_latest_parts():
    folder = state_dir() / "logs"
    write(folder / "s.jsonl", range(2050))
    assert numbers_in(folder) == list(range(1600, 2050))
    assert len([*folder.glob("s.jsonl*")]) == 5


def test_guards_that_share_a_log_lose_no_record_when_it_rotates():
    folder = state_dir() / "logs"
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, [folder / "s.jsonl"] * 4, [range(n, 400, 4) for n in range(4)]))
    assert sorted(numbers_in(folder)) == list(range(400))


def test_a_guard_starts_although_another_rotates_its_log_at_that_moment(monkeypatch):
    path = state_dir() / "logs" / "s.jsonl"
    write(path, [0])
    with monkeypatch.context() as patch:
        patch.setattr(type(path), "is_file", lambda _: bool(path.replace(f"{path}.1")))
        file = log.LogFile(path)
    file.append(b"1\n")
    assert numbers_in(path.parent) == [0, 1]


def test_a_log_elsewhere_is_the_users_to_rotate(tmp_path):
    write(tmp_path / "s.jsonl", range(500))
    assert [path.name for path in tmp_path.iterdir()] == ["s.jsonl"]
