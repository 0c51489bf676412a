"""Which rows make each batch, and fetching them from memory or from disk."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import cycle

import numpy as np

from featsel.data.blocks import RowBlocks
from featsel.data.matrix import Matrix
from featsel.fsae.solvers.objective import Batch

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


def _window(pool: np.ndarray, room: int, number: int) -> np.ndarray:
    return pool.take(number * room + np.arange(min(room, len(pool))), mode="wrap")


def _in_runs(rows: np.ndarray, classes: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Shuffled runs of rows of one class. Each class's first run leads, so a rare class is not missed."""
    by_class = np.argsort(classes, kind="stable")
    place = np.arange(len(rows)) - np.searchsorted(classes[by_class], classes[by_class])
    run = np.cumsum(place % _RUN == 0) - 1
    return rows[by_class[np.lexsort((random.permutation(run[-1] + 1)[run], place >= _RUN))]]


def fetch(x: Matrix, batches: Sequence[np.ndarray]) -> Iterator[Matrix]:
    """The rows of each batch, sparse if they were. From disk it takes one pass."""
    if not isinstance(x, RowBlocks):
        return (x if len(rows) == x.shape[0] else x[rows] for rows in batches)
    wanted = np.zeros(x.shape[0], dtype=bool)
    wanted[np.concatenate(batches)] = True
    held, found = x.keep_rows(wanted).load(), np.flatnonzero(wanted)
    return fetch(held, [np.searchsorted(found, rows) for rows in batches])


def endless(
    x: Matrix, batches: Sequence[np.ndarray], at_once: int, prepare: Callable[[Matrix, np.ndarray], Batch]
) -> Iterator[Batch]:
    """`prepare(matrix, rows)` of each batch in turn, for ever, holding `at_once` batches at most."""
    if len(batches) <= at_once:
        yield from cycle(map(prepare, fetch(x, batches), batches))
    for start in cycle(range(0, len(batches), at_once)):
        group = batches[start : start + at_once]
        yield from map(prepare, fetch(x, group), group)
