"""A column that gives the label away, such as a copy of it or something recorded after it."""

from __future__ import annotations

import numpy as np

_GIVEN_AWAY = 0.95
_MOST_UNAVOIDABLE = 0.25
_FEWEST_ROWS = 20  # among fewer, some column of many sorts them by chance


def gives_away(columns: np.ndarray, target: np.ndarray, seed: int) -> bool:
    """Whether rows that are next to each other by this feature have nearly the same label.

    This is Chatterjee's idea of dependence, which needs no fit and sees a relation of any shape.
    """
    random = np.random.default_rng(seed)
    shuffled = random.permutation(len(target))  # or ties would keep the file's order
    values = np.dot(columns, 1 + random.random(columns.shape[1]))  # one number for each level of a category
    ordered = target.take(shuffled[np.argsort(values[shuffled])], axis=0)
    steps = ordered[1:] - ordered[:-1]
    left = np.vdot(steps, steps) / (2 * np.vdot(ordered, ordered))
    # Even a copy of the class number changes class once between each two classes.
    unavoidable = min(target.shape[1] / len(target), _MOST_UNAVOIDABLE)
    return len(target) >= _FEWEST_ROWS and bool(left <= 1 - _GIVEN_AWAY + unavoidable)
