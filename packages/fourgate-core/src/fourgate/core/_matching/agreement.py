"""The three answers of a comparison."""

from enum import IntEnum


class Agreement(IntEnum):
    """Whether a stored value is the one that was sent.

    The answers are ordered, so that `min` means "and" and `max` means "or".
    """

    DIFFERENT = 0
    UNCLEAR = 1
    SAME = 2

    @classmethod
    def of(cls, same: bool) -> "Agreement":
        return cls.SAME if same else cls.DIFFERENT

    @property
    def opposite(self) -> "Agreement":
        return Agreement(Agreement.SAME - self)


DIFFERENT, UNCLEAR, SAME = Agreement
