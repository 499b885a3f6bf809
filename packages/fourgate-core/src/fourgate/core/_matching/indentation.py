"""Correcting the indentation of an edit whose old text was quoted with the wrong one."""


def reindent(new: list[str], quoted: list[str], actual: list[str]) -> list[str] | None:
    """The `new` lines, corrected as the `quoted` old lines must be to become the `actual` ones.

    None if the quote does not say how: it is nested otherwise than the text, or it uses another
    step and a new line stands at a depth that it lacks.
    """
    pairs = {(_indent(q), _indent(a)) for q, a in zip(quoted, actual, strict=True) if q.strip()}
    corrections = dict(sorted(pairs, key=lambda pair: len(pair[0])))
    depths = [len(indent) for indent in corrections.values()]
    if len(corrections) < len(pairs) or depths != sorted({*depths}):
        return None
    shifts = {_shift(wrong, right) for wrong, right in pairs}
    lines = []
    for line in new:
        indent = _indent(line)
        if not line.strip():
            lines.append(line)
        elif indent in corrections:
            lines.append(corrections[indent] + line.lstrip())
        elif len(shifts) == 1 and indent.startswith((shift := min(shifts))[0]):
            lines.append(shift[1] + line.removeprefix(shift[0]))
        else:
            return None
    return lines


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _shift(wrong: str, right: str) -> tuple[str, str]:
    """What to take from the start of a line, and what to put there."""
    if right.endswith(wrong):
        return "", right.removesuffix(wrong)
    return (wrong.removesuffix(right), "") if wrong.endswith(right) else (wrong, right)
