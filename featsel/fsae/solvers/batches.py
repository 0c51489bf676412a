"""Which rows make each batch, or a sample."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from featsel.fsae.solvers.labels import Labels

_RUN = 8  # rows of one class that stay together, so that each finds others of its class in the batch


def draw_batches(n: int, classes: np.ndarray | None, size: int, most: int, seed: int) -> list[np.ndarray]:
    """The rows of up to `most` random batches of up to `size` rows. Enough batches cover every row.

    Where labelled rows are scarce they are used again, to fill up to half of each batch.
    """
    if n <= size:
        return [np.arange(n)]
    order = np.random.default_rng(seed).permutation(n)
    known = np.zeros(n, dtype=bool) if classes is None else classes[order] >= 0
    labelled, others = order[known], order[~known]
    if classes is not None:
        labelled = _in_runs(labelled, classes[labelled], np.random.default_rng(seed))
    share = min(len(labelled), max(size // 2, size * len(labelled) // n))
    pools = [(pool, room) for pool, room in ((labelled, share), (others, size - share)) if len(pool)]
    count = max(-(-len(pool) // room) for pool, room in pools)
    return [
        np.sort(np.concatenate([_window(pool, room, number) for pool, room in pools]))
        for number in range(min(count, most))
    ]


def draw_sample(n: int, labels: Labels | None, size: int, seed: int) -> np.ndarray:
    """Up to `size` rows, in rising order, with some of every class that there is room for."""
    return draw_batches(n, None if labels is None else labels.strata, size, 1, seed)[0]


def _window(pool: np.ndarray, room: int, number: int) -> np.ndarray:
    return pool.take(number * room + np.arange(min(room, len(pool))), mode="wrap")


def _in_runs(rows: np.ndarray, classes: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Shuffled runs of rows of one class. Each class's first run leads, so a rare class is not missed."""
    by_class = np.argsort(classes, kind="stable")
    place = np.arange(len(rows)) - np.searchsorted(classes[by_class], classes[by_class])
    run = np.cumsum(place % _RUN == 0) - 1
    return rows[by_class[np.lexsort((random.permutation(run[-1] + 1)[run], place >= _RUN))]]


def shuffled_batches(n: int, strata: np.ndarray | None, size: int, seed: int) -> Iterator[np.ndarray]:
    """The rows of one batch after another, for ever, drawn afresh for each pass. Labelled rows lead."""
    random = np.random.default_rng(seed)
    while True:
        for rows in draw_batches(n, strata, size, n, int(random.integers(2**32))):
            rows = random.permutation(rows)
            yield rows if strata is None else rows[np.argsort(strata[rows] < 0, kind="stable")]
