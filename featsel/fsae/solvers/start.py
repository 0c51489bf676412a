"""Where the linear units start: at the solution of a layer's linear form, which has a closed form."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from featsel.fsae.solvers.criterion import Criterion
from featsel.fsae.solvers.projection import on_grid
from featsel.linalg.matrices import dot_columns
from featsel.linalg.scatter import Scatter


class Start(NamedTuple):
    name: str
    floor: float
    """Added to the scatter within along every direction, as a share of its trace."""
    emphasis: float
    """A unit is divided by √(w + floor), and multiplied by (b / (w + floor)) ** emphasis."""
    strictness: float = 0.0
    """For a trace difference, γ as a share of the inputs' own ratio."""


# Of forty starts, these two together came nearest to the best on every set. Orthogonal directions suit
# objects seen from many sides, and the discriminant suits faces, speech and genes.
DIFFERENCE = Start("trace-difference", floor=0.01, emphasis=0.5, strictness=0.5)
DISCRIMINANT = Start("discriminant", floor=0.0003, emphasis=0.25)
SMOOTHEST = Start("trace-difference", floor=0.02, emphasis=0, strictness=1.0)
PRINCIPAL = Start("principal-axes", floor=0.01, emphasis=0.5)


class Spread(NamedTuple):
    """The scatter matrices of the inputs, for each row."""

    total: np.ndarray
    within: np.ndarray
    between: np.ndarray


def measure_spread(inputs: np.ndarray, criterion: Criterion) -> Spread:
    centered = inputs - inputs.mean(axis=0)
    images = centered, criterion.within(centered), criterion.between(centered)
    return Spread(*((centered.T @ each).astype(np.float64) / len(inputs) for each in images))


def linear_start(spread: Spread, start: Start, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The best `count` directions, as columns of length 1, and the gain of each in the output."""
    total, within, between = spread
    # The scatter between keeps the floor above zero where every class is a single point.
    floor = start.floor * float(np.trace(within) + 1e-4 * np.trace(between)) or 1.0
    if start.name == DISCRIMINANT.name:
        whitening = np.linalg.inv(np.linalg.cholesky(within + floor * np.eye(len(within))))
        # Past the last class the scatter between is zero, and the total scatter settles the order.
        directions = whitening.T @ np.linalg.eigh(whitening @ (between + 1e-4 * total) @ whitening.T)[1]
    elif start.strictness:
        gamma = start.strictness * np.trace(within) / (np.trace(between) or 1)
        directions = np.linalg.eigh(max(gamma, 1e-6) * between - within)[1]
    else:
        directions = np.linalg.eigh(total)[1]
    directions = directions[:, ::-1][:, :count]
    directions = on_grid(
        directions / np.linalg.norm(directions, axis=0) * np.where(directions.sum(axis=0) < 0, -1, 1)
    )
    variances, *scatter = (np.maximum(dot_columns(directions, each @ directions), 0) for each in spread)
    gains = unit_gains(Scatter(*scatter), variances, floor, start.emphasis)
    return directions.astype(np.float32), gains


def unit_gains(scatter: Scatter, variances: np.ndarray, floor: float, emphasis: float) -> np.ndarray:
    """Factors under which a unit counts by how well it separates, and all have a total variance of 1."""
    noise = scatter.within + floor
    gains = (scatter.between / noise + 1e-6) ** emphasis / np.sqrt(noise)
    return (gains / (np.sqrt(gains**2 @ variances) or 1)).astype(np.float32)
