"""What both recipes share: the plan of a run, its batches of rows, Adam and the checkpoints."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from featsel.fsae.solvers.criterion import LinearStart, Supervision

_MEAN_DECAY = 0.9
_SQUARE_DECAY = 0.99

_RUN = 8  # rows of one class that stay together, so that each finds others of its class in the batch


@dataclass(frozen=True)
class TrainingPlan:
    """The settings of one run of training, with none left open."""

    layers: tuple[int, ...]
    keep: float
    lam: float
    pretraining_steps: int
    steps: int
    batch_rows: int
    seed: int
    graph: str
    start: LinearStart

    def kept(self, units: int) -> int:
        """How many of so many units are selected."""
        return max(1, round(self.keep * units))


class Diverged(ArithmeticError):
    """Training did not stay finite."""


class Checkpoint(NamedTuple):
    """How one layer stands after some steps."""

    step: int
    reconstruction: float
    """The squared error, as a share of the inputs' variance."""
    gamma: float


Reporter = Callable[[int, Checkpoint], None]
"""Called with a layer's number and its checkpoint. Steps of pre-training count up to 0 from below."""


class Adam:
    """Kingma and Ba's optimiser, over arrays that it changes in place."""

    def __init__(self, parameters: Sequence[np.ndarray]) -> None:
        self.parameters, self.age = parameters, 0
        self.sums = [np.zeros_like(each) for each in parameters]
        self.squares = [np.full_like(each, 1e-16) for each in parameters]

    def move(self, gradients: Sequence[np.ndarray], rate: float) -> None:
        """One step, in place. The gradients serve as scratch space: allocation would double the time."""
        self.age += 1
        unbiased = (1 - _MEAN_DECAY) / (1 - _MEAN_DECAY**self.age)
        unbiased *= ((1 - _SQUARE_DECAY**self.age) / (1 - _SQUARE_DECAY)) ** 0.5
        for values, total, square, change in zip(
            self.parameters, self.sums, self.squares, gradients, strict=True
        ):
            total *= _MEAN_DECAY
            total += change
            square *= _SQUARE_DECAY
            square += np.square(change, out=change)
            np.divide(total, np.sqrt(square, out=change), out=change)
            change *= rate * unbiased
            values -= change
            if self.age % 100 == 0:  # an idle unit's sums would decay into subnormal numbers, which are slow
                total[np.abs(total) < 1e-20] = 0
                np.maximum(square, 1e-16, out=square)


def draw_batches(n: int, classes: np.ndarray | None, size: int, most: int, seed: int) -> list[np.ndarray]:
    """The rows of up to `most` random batches of up to `size` rows. Enough batches cover every row.

    Where labelled rows are scarce they are used again, to fill up to half of each batch.
    """
    if n <= size:
        return [np.arange(n)]
    order = np.random.default_rng(seed).permutation(n)
    has_label = np.zeros(n, dtype=bool) if classes is None else classes[order] >= 0
    labelled, others = order[has_label], order[~has_label]
    if classes is not None:
        labelled = _in_runs(labelled, classes[labelled], np.random.default_rng(seed))
    share = min(len(labelled), max(size // 2, size * len(labelled) // n))
    pools = [(pool, room) for pool, room in ((labelled, share), (others, size - share)) if len(pool)]
    count = max(-(-len(pool) // room) for pool, room in pools)
    return [
        np.sort(np.concatenate([_window(pool, room, number) for pool, room in pools]))
        for number in range(min(count, most))
    ]


def draw_sample(n: int, labels: Supervision | None, size: int, seed: int) -> np.ndarray:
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
