"""A FAIL's notice says what the read showed, and no more."""

import json

import pytest

from fourgate.core import Failed, Reason
from fourgate.proxy._relay.notices import outcome_failed

FAILURES = [r for r in Reason if not r.is_doubt and r is not Reason.POSTCONDITION_SATISFIED]


def message(failed):
    [notice] = outcome_failed("s/t", failed, {}, None)["content"]
    return json.loads(notice["text"].removeprefix("[FOURGATE] "))["message"]


@pytest.mark.parametrize("reason", FAILURES)
def test_each_reason_has_its_own_words_and_claims_nothing_that_was_not_read(reason):
    said = message(Failed(reason, mismatched_fields=("title",)))
    assert reason not in said
    assert not any(claim in said for claim in ("did not happen", "exists and", "does not exist"))


def test_one_items_reason_is_not_said_of_the_whole_batch():
    said = message(Failed(Reason.RECORD_MISSING, items=(1, 4)))
    assert "for item 2 of the batch a read" in said
    assert "The check failed for items 2, 5." in said
