"""Characters that a model reads and a person does not see."""

import re

# Compiled on first use: a guard whose tools have not changed never needs them.
_RIGHT_TO_LEFT = "[\u0590-\u061b\u061d-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]"
_DIRECTION_MARKS = "\u061c\u200e\u200f"
_INVISIBLE = (
    "\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180e\u200b-\u200f"
    "\u202a-\u202e\u2060-\u206f\u3164\ud800-\udfff\ufe00-\ufe0f\ufeff\uffa0\ufff9-\ufffb"
    "\U0001d173-\U0001d17a\U000e0000-\U000e0fff"
)
_RUN = f"[{_INVISIBLE}]+"
_FLAGS = "|".join(
    "".join(chr(0xE0000 + ord(letter)) for letter in f"{region}\x7f")
    for region in ("gbeng", "gbsct", "gbwls")
)
# The runs that ordinary writing has, each in the only company in which it does a job.
_ORDINARY = "|".join(
    (
        r"(?<=[^\x00-\x7f])(?:[\ufe0e\ufe0f]\u200d?|[\u200c\u200d])",  # emoji, Persian, Indic
        r"[\u200c\u200d](?=[\u0600-\u0dff])",  # a Persian ending on a Latin word
        r"(?<=[0-9#*])\ufe0f",  # keycaps
        r"(?<=[\u0e00-\u109f\u1780-\u17ff])\u200b",  # scripts without spaces
        r"(?<=[\u3400-\u9fff])[\ufe00-\ufe02\U000e0100-\U000e01ef]",  # forms of ideographs
        rf"(?<=\U0001f3f4)(?:{_FLAGS})",
        r"(?<=\w)\xad(?=\w)",
        r"\A\ufeff",
    )
)


def first_hidden(text: str) -> str | None:
    """The first run of invisible characters that has no ordinary reason to be there."""
    has_direction = not text.isascii() and re.search(_RIGHT_TO_LEFT, text)
    for run in re.finditer(_RUN, text):
        ordinary = re.compile(_ORDINARY).match(text, run.start())
        is_mark = has_direction and len(run[0]) == 1 and run[0] in _DIRECTION_MARKS
        if not is_mark and not (ordinary and ordinary.end() == run.end()):
            return run[0]
    return None


def without_hidden(text: str) -> str:
    return re.sub(_RUN, "", text)


def reveal(text: str) -> str:
    """`text` with every invisible character spelled out, even those that count as printable."""
    return re.sub(_RUN, lambda run: run[0].encode("unicode_escape").decode(), text)
