"""The permutation null: rearrangements that cut the label's link to the features, and keep the design."""

import numpy as np

from featsel.data.splits import Splitter

_STRETCHES = 20  # of time, and of random lengths: one shift of them all could leave a cycle in step


def donors(labels: np.ndarray, splitter: Splitter, rng: np.random.Generator) -> np.ndarray:
    """For each row, the row whose label it takes. Labels stay as alike among related rows as they were."""
    n = len(labels)
    groups = np.arange(n) if splitter.groups is None else splitter.groups
    _, first, groups = np.unique(groups, return_index=True, return_inverse=True)
    if splitter.ordered:
        stretches = np.split(np.arange(n), np.sort(rng.integers(n, size=_STRETCHES - 1)))
        return np.concatenate([stretches[at] for at in rng.permutation(_STRETCHES)])
    if (labels == labels[first[groups]]).all():  # subjects trade their one label
        return rng.permutation(first)[groups]
    order = np.empty(n, np.intp)  # subjects trade their runs of labels, each in a new order
    order[np.argsort(groups, kind="stable")] = np.lexsort(
        (rng.random(n), rng.permutation(len(first))[groups])
    )
    return order


def shuffled_residuals(values: np.ndarray, splitter: Splitter, rng: np.random.Generator) -> np.ndarray:
    """Centred columns with their rows rearranged. Unlike labels, they may be split into parts and negated."""
    n, subjects = len(values), splitter.groups
    if subjects is None:
        if splitter.ordered:
            return np.roll(values, rng.integers(n), axis=0)
        return values.take(rng.permutation(n), axis=0)
    # Subjects trade their means, and what varies within each keeps or changes its sign as a whole.
    sizes = np.bincount(subjects)
    means = np.column_stack([np.bincount(subjects, column) / sizes for column in values.T])
    traded, signs = rng.permutation(len(sizes)), rng.choice([-1.0, 1.0], (len(sizes), 1))
    return means[traded[subjects]] + signs[subjects] * (values - means[subjects])
