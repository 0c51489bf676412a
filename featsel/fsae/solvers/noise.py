"""The batches of the tuned recipe: which rows should be alike, and the noise that is added to them."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from featsel.fsae.solvers.batches import shuffled_batches
from featsel.fsae.solvers.criterion import walk_length
from featsel.fsae.solvers.joint_objective import Step
from featsel.fsae.solvers.labels import Labels
from featsel.fsae.solvers.parts import Part
from featsel.fsae.solvers.projection import on_grid
from featsel.fsae.solvers.recipe import Plan
from featsel.linalg.neighbors import nearest_neighbors
from featsel.selection.settings import NEIGHBORS

_BANK_ROWS = 1024  # of noise that is drawn once, since fresh noise would take as long as the step
_REFRESH = 25
_ADAPT = 1.5


def noisy_steps(plan: Plan, part: Part, inputs: np.ndarray, labels: Labels | None) -> Iterator[Step]:
    """Batches for `part`, for ever. Half of the rows stay clean, as 1-NN will meet them so.

    Where the part knows the columns, a column's noise grows as its weights shrink, so that one which
    the network hardly uses is drowned. That acts as a group lasso on the columns.
    """
    random, width = np.random.default_rng(plan.seed), part.view.shape[1]
    bank = random.standard_normal((_BANK_ROWS + plan.batch_rows, width), np.float32)
    noise = bank = bank * part.noise * width**0.5
    batches = _walk_batches(plan, inputs, random) if labels is None else _label_batches(plan, labels)
    inputs = inputs @ part.view
    for number, (rows, affinity) in enumerate(batches):
        if part.columns is not None and number % _REFRESH == 0:
            noise = bank @ _noise_shape(part.columns, part.coder.weights[0])
        clean = inputs[rows]
        noisy, first = clean.copy(), random.integers(_BANK_ROWS)
        noisy[::2] += noise[first : first + (len(rows) + 1) // 2]
        yield Step(noisy, clean, affinity, plan.graph == "class-means")


def _noise_shape(basis: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """What turns even noise on the inputs into noise that moves the units as far through every column."""
    axes = basis / np.linalg.norm(basis.astype(np.float64), axis=0)
    uses = np.linalg.norm(axes @ weights, axis=1)
    typical = np.sqrt(np.mean(uses**2))
    shaped = axes * ((typical / (uses + 0.1 * typical)) ** _ADAPT)[:, None]
    return on_grid(np.linalg.cholesky(shaped.T @ shaped + 1e-6 * np.eye(axes.shape[1]))).T.astype(np.float32)


def _label_batches(plan: Plan, labels: Labels) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for rows in shuffled_batches(len(labels.strata), labels.strata, plan.batch_rows, plan.seed):
        yield rows, labels.take(rows[labels.strata[rows] >= 0]).affinity()


def _walk_batches(
    plan: Plan, inputs: np.ndarray, random: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Pairs of rows: the two ends of a random walk among nearest neighbours."""
    n, neighbors = len(inputs), nearest_neighbors(inputs, NEIGHBORS)[0]
    for starts in shuffled_batches(n, None, plan.batch_rows // 2, plan.seed):
        ends = starts
        for _ in range(walk_length(n) if plan.graph == "walks" else 1):
            ends = neighbors[ends, random.integers(neighbors.shape[1], size=len(ends))]
        pairs = np.arange(2 * len(starts)) // 2
        yield np.column_stack([starts, ends]).ravel(), pairs[:, None] == pairs
