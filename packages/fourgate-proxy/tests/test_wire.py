import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fourgate.proxy._jsonrpc.framing import Framer, Unreadable, join_batch, parse, split_batch

seeded = settings(derandomize=True, deadline=None, database=None)
documents = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


@seeded
@given(st.lists(st.binary() | st.just(b"\n")))
def test_frames_do_not_depend_on_where_the_stream_is_cut(chunks):
    framer, stream = Framer(), b"".join(chunks)
    frames = [frame for chunk in chunks for frame in framer.feed(chunk)] + framer.finish()
    assert frames == [line + b"\n" for line in stream.removesuffix(b"\n").split(b"\n") if stream]


@seeded
@given(st.lists(documents, min_size=1), st.sampled_from([",", " , ", ",\t"]), st.booleans())
def test_a_batch_splits_into_its_members_and_joins_again(batch, comma, ascii_only):
    frame = json.dumps(batch, separators=(comma, ":"), ensure_ascii=ascii_only).encode() + b"\n"
    members = split_batch(frame)
    assert [json.loads(member) for member in members] == batch
    assert parse(join_batch(members)) == batch


@pytest.mark.parametrize(
    ("frame", "found", "has_method"),
    [
        (b'{"jsonrpc":"2.0","id":7,"result":{"id":1,"x":"', 7, False),
        (b'{"result":{"a":1,"id":1},"jsonrpc":"2.0","id":"a\\"b"}\n', 'a"b', False),
        (b'{"result":{"a":1,"id":1}}\n', None, False),
        (b'{"method":"tools/call","params":{"id":1},"id":3,"jsonrpc":"2.0"}\r\n', 3, True),
    ],
)
def test_the_ends_of_an_unreadable_frame_give_its_own_id_only(frame, found, has_method):
    unreadable = Unreadable("is too large", frame, frame)
    assert (unreadable.id, unreadable.has_method) == (found, has_method)
