import pytest

from fourgate.core import Comparison
from fourgate.core.readbacks import Agreement

SAME, UNCLEAR, DIFFERENT = Agreement.SAME, Agreement.UNCLEAR, Agreement.DIFFERENT


@pytest.mark.parametrize(
    ("sent", "stored", "agreement"),
    [
        ([["a"], ["b", 2]], [["a", "a neighbour"], ["b", 2.0]], SAME),
        ([["a", ""], [None]], [["a"]], SAME),
        ([["a", "b"]], [["b", "a"]], DIFFERENT),
        ([["a"], ["b"]], [["a"]], DIFFERENT),
        ([["a", "=1+1"]], [["a", 2]], UNCLEAR),
        ([["a", None]], [["a", "left alone"]], UNCLEAR),
        ([["=1+1", "a"]], [[2, None]], DIFFERENT),
    ],
)
def test_each_cell_of_a_grid_is_compared_in_its_place(sent, stored, agreement):
    assert Comparison("cells").compare(sent, stored) is agreement
