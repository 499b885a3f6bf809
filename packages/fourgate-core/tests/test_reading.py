import io

import pytest

from fourgate.core import ConfigError
from fourgate.core.files import MIB, lines_within, read_file


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("abc\nabc", ["abc\n", "abc"]),
        ("abcd\nok\n", [None, "ok\n"]),
        ("abcdefghijk\n\nok", [None, "\n", "ok"]),
        ("ok\nabcdefgh", ["ok\n", None]),
    ],
)
def test_a_line_past_the_limit_costs_only_that_line(text, lines):
    assert list(lines_within(io.StringIO(text), 3)) == lines
    assert list(lines_within(io.BytesIO(text.encode()), 3)) == [x and x.encode() for x in lines]


def test_a_file_is_read_up_to_its_limit_and_refused_past_it(tmp_path):
    path = tmp_path / "file"
    path.write_bytes(bytes(MIB // 4))
    assert len(read_file(path, MIB // 4)) == MIB // 4
    path.write_bytes(bytes(MIB // 4 + 1))
    with pytest.raises(ConfigError, match=r"file: larger than the limit of 0\.25 MiB"):
        read_file(path, MIB // 4)
