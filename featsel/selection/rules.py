"""Which columns a search may take, which it must, and which come only together."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Rules:
    """A feature is known by one column. That of a category stands for all of its indicators."""

    included: tuple[int, ...] = ()
    """Taken first, in this order."""
    forbidden: tuple[int, ...] = ()
    groups: dict[int, np.ndarray] = field(default_factory=dict)
    """All the columns of each feature that has several, its own first."""

    def __bool__(self) -> bool:
        return bool(self.included or self.forbidden or self.groups)

    def columns_of(self, features: Iterable[int]) -> np.ndarray:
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
