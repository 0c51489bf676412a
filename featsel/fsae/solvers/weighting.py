"""How much each selected unit counts in the distance between two rows of the output."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from featsel.fsae.solvers.alternation import Units
from featsel.fsae.solvers.criterion import Criterion


class Weighting(NamedTuple):
    """A unit is divided by √(w + floor), and multiplied by (b / (w + floor)) ** emphasis."""

    floor: float
    emphasis: float


def unit_gains(
    units: Units, criterion: Criterion, weightings: Sequence[Weighting | None]
) -> Iterator[np.ndarray]:
    """The factor for each selected unit, under each weighting. None leaves the units as they are.

    Units that vary together within classes share one weight, so that a copy adds nothing.
    """
    chosen = units.best.chosen
    if any(weightings):
        hidden = units.hidden.take(chosen, axis=1)
        hidden -= hidden.mean(axis=0)
        overlaps = np.square(hidden.T @ criterion.within(hidden) / len(hidden), dtype=np.float64)
        np.fill_diagonal(overlaps, 0)
    for weighting in weightings:
        if weighting is None or not units.noise_unit:
            yield np.ones(len(chosen), np.float32)
            continue
        noise = units.scatter.within[chosen] + weighting.floor * units.noise_unit
        copies = 1 + overlaps @ (1 / noise) / noise
        gains = (units.scatter.between[chosen] / noise) ** weighting.emphasis / np.sqrt(noise * copies)
        size = np.sqrt(gains**2 @ hidden.var(axis=0))  # so that each layer weighs the same
        yield (gains / (size or 1)).astype(np.float32)
