import pytest

from fourgate.core.tools import is_silent_empty, load_baseline
from support.readbacks import SAMPLES, response


def test_a_baseline_covers_only_the_tools_that_require_content():
    baseline = load_baseline(SAMPLES / "baseline.json")
    assert [*filter(baseline.expects_content, ["search", "ping", "other"])] == ["search"]


@pytest.mark.parametrize(
    ("result", "empty"),
    [
        ({}, True),
        (response("", " \n")["result"], True),
        (response("[]")["result"], False),
        (response(count=0)["result"], False),
        ({"content": [{"type": "image"}]}, False),
        ({"content": [], "isError": True}, False),
        (None, False),
    ],
)
def test_silent_empty_is_a_success_with_only_blanks(result, empty):
    assert is_silent_empty(result) is empty
