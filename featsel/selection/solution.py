"""What every solver is given and returns: the rules on its columns, and its solution."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Rules:
    """Which columns a search must take, which it may not, and which come only together.

    A feature is known by one column. That of a category stands for all of its indicators.
    """

    included: tuple[int, ...] = ()
    """Taken first, in this order."""
    forbidden: tuple[int, ...] = ()
    groups: dict[int, np.ndarray] = field(default_factory=dict)
    """All the columns of each feature that has several, its own first."""

    def __bool__(self) -> bool:
        return bool(self.included or self.forbidden or self.groups)

    def columns_of(self, features: Iterable[int]) -> np.ndarray:
        """All the columns of these features, in their order."""
        listed = [column for each in features for column in self.groups.get(int(each), (each,))]
        return np.array(listed, dtype=np.intp)

    def features_of(self, columns: np.ndarray) -> np.ndarray:
        """The features among these columns, without the further indicators of their categories."""
        further = [column for own in self.groups.values() for column in own[1:]]
        return columns[~np.isin(columns, further)]

    def free(self, width: int) -> np.ndarray:
        """A mask of the features of one column that a search may take and drop at will."""
        mask = np.ones(width, dtype=bool)
        mask[self.columns_of([*self.included, *self.forbidden, *self.groups])] = False
        return mask

    def among(self, columns: np.ndarray) -> Rules:
        """The same rules for these columns alone, numbered from 0. They hold whole features."""
        if not self:
            return self
        place = {column: number for number, column in enumerate(columns.tolist())}
        return Rules(
            tuple(place[each] for each in self.included if each in place),
            tuple(place[each] for each in self.forbidden if each in place),
            {
                place[each]: np.array([place[column] for column in own.tolist()])
                for each, own in self.groups.items()
                if each in place
            },
        )


NO_RULES = Rules()


@dataclass(frozen=True)
class HeldOut:
    """What features that are chosen in some way score on rows that had no part in the choice."""

    measure: str
    score: float
    low: float
    high: float
    """`low` and `high` enclose the score on new rows 95 times in 100."""
    all_columns: float
    p_value: float
    """How often chance alone would show as much of a link between the columns and the label."""


@dataclass(frozen=True)
class Solution:
    """The features that a search found, with what it has to say about them."""

    order: np.ndarray
    """The features that the solver ranks, best first. Any others follow by their scores."""
    scores: np.ndarray
    """One for each column. Higher is better, and 0 is a column that plays no part. A draft has none."""
    objective: float | None = None
    iterations: int = 0
    converged: bool = True
    history: dict[str, list[float]] = field(default_factory=dict)
    details: dict[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    k: int | None = None
    """How many features are chosen, where the method has settled that for itself."""
    params: dict[str, Any] = field(default_factory=dict)
    """The options that the method has settled, with which it can be run again on other rows."""
    held_out: HeldOut | None = None
    unproven: bool = False
    """The features are the best there are, but were not shown to beat chance."""


def by_score(scores: np.ndarray) -> np.ndarray:
    """The columns that score above 0, best first."""
    return np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > 0)]
