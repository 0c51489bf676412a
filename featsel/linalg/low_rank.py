"""The leading directions of a matrix that is too large to decompose."""

from __future__ import annotations

import numpy as np

from featsel.compute.memory import require_memory
from featsel.linalg.matrices import Scaled

_POWER_STEPS = 2


def sketch(x: Scaled, rank: int, seed: int) -> np.ndarray:
    """An n × rank T with T Tᵀ near X Xᵀ, by randomised subspace iteration.

    The random start is over rows, so the order of the columns does not matter.
    """
    rank = min(rank, *x.shape)
    require_memory(32 * rank * sum(x.shape), "a low-rank target")
    image = np.random.default_rng(seed).standard_normal((x.shape[0], rank))
    for _ in range(1 + _POWER_STEPS):
        directions = x.cross(image / np.linalg.norm(image, axis=0))
        energies, axes = np.linalg.eigh(directions @ directions.T)
        real = energies > energies[-1] * 1e-14
        image = x.dot(directions.T @ (axes[:, real] / np.sqrt(energies[real])))
    return image
