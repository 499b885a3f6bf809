import asyncio

import pytest

from support.notes import Notes, Watched


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """Each pause that the learner asks for, none of which takes any time."""
    asked = []

    async def sleep(seconds):
        asked.append(seconds)

    monkeypatch.setattr(asyncio, "sleep", sleep)
    return asked


@pytest.fixture
def notes():
    return Notes()


@pytest.fixture
def guard(notes, tmp_path):
    return Watched(notes, tmp_path)
