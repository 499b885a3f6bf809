import json
import random
from itertools import pairwise

import pytest

from fourgate.proxy._transports.http.bodies import Events, json_frame


def read(stream, cuts=()):
    events, edges = Events(), [0, *sorted(cuts), len(stream)]
    chunks = [stream[a:b] for a, b in pairwise(edges)]
    return [frame for chunk in chunks for frame in events.feed(chunk)], events


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
def test_events_are_the_same_wherever_the_chunks_end(newline):
    lines = [
        *(b'\xef\xbb\xbfdata: {"a" :1.50,', b'data:"b":"\xff\xe2\x80\xa8"}', b""),
        *(b": a comment", b"id: 1", b"retry: 1500", b"data:", b""),
        *(b"event: ping", b"data: {}", b""),
        *(b"data:  []", b"event: message", b"id: 2", b""),
        *(b"id: 3", b"data: unfinished", b""),
    ]
    stream, rng = newline.join(lines), random.Random(1)
    for count in [0, len(stream), *(rng.randrange(20) for _ in range(200))]:
        frames, events = read(stream, rng.sample(range(len(stream)), count))
        assert frames == [b'{"a" :1.50,\t"b":"\xff\xe2\x80\xa8"}\n', b" []\n"]
        assert (events.last_id, events.retry) == (b"2", 1.5)


def test_a_new_connection_drops_the_unfinished_event():
    _, events = read(b'id: 1\n\nid: 2\ndata: {"a"')
    events.restart()
    assert events.feed(b"data: {}\n\n") == [b"{}\n"]
    assert events.last_id == b"1"


def test_pretty_json_becomes_one_line_and_keeps_its_spelling():
    body = b'\xef\xbb\xbf{\r\n  "a": 1.50,\n  "b": "\\u00e9\\n"\n}\n'
    assert json_frame(body) == b'{\t\t  "a": 1.50,\t  "b": "\\u00e9\\n"\t}\n'


def test_a_line_break_in_a_string_is_not_mended_into_another_value():
    with pytest.raises(json.JSONDecodeError):
        json.loads(json_frame(b'{"a": "x\ny"}'))
