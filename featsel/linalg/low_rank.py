"""The leading directions of a matrix: exactly, or at random where it is too large to decompose."""

import numpy as np

from featsel.compute.memory import require_memory
from featsel.linalg.matrices import Scaled, spans

EXACT_SIDE = 1500
"""The largest Gram matrix that is decomposed. Beyond it a sketch is quicker."""

_POWER_STEPS = 2
_OVERSAMPLING = 20  # a sketch's last directions are its worst
_FLAT = 1e-9  # a component with less than this share of the variance is rounding


def sketch(x: Scaled, rank: int, seed: int, power_steps: int = _POWER_STEPS) -> np.ndarray:
    """An n × rank T with T Tᵀ near X Xᵀ, by randomised subspace iteration.

    The random start is over rows, so the order of the columns does not matter.
    """
    rank = min(rank, *x.shape)
    require_memory(32 * rank * sum(x.shape), "a low-rank target")
    image = np.random.default_rng(seed).standard_normal((x.shape[0], rank))
    for _ in range(1 + power_steps):
        directions = x.cross(image / np.linalg.norm(image, axis=0))
        energies, axes = np.linalg.eigh(directions @ directions.T)
        real = energies > energies[-1] * 1e-14
        image = x.dot(directions.T @ (axes[:, real] / np.sqrt(energies[real])))
    return image


def principal_components(x: Scaled, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Up to `count` leading axes of a centred matrix, as float32 columns, and the sum of squares on each."""
    n, d = x.shape
    if d <= min(n, EXACT_SIDE):
        axes, squares = leading_eigenvectors(x.gram(), count)
        return np.ascontiguousarray(axes, np.float32), squares
    if n <= EXACT_SIDE:
        left, squares = leading_eigenvectors(x.row_gram(), count)
    else:
        image = sketch(x, count + _OVERSAMPLING, seed)
        turn, squares = leading_eigenvectors(image.T @ image, count)
        left = image @ turn / np.sqrt(squares)
    axes, left = np.empty((d, len(squares)), np.float32), left / np.sqrt(squares)
    for strip in spans(d, 2**20 // len(squares)):
        axes[strip] = x.cross(left, strip).T
    return axes, squares


def leading_eigenvectors(gram: np.ndarray, count: int, flat: float = _FLAT) -> tuple[np.ndarray, np.ndarray]:
    """Up to `count` vectors and their values, largest first. One under `flat` of the trace is none."""
    values, vectors = np.linalg.eigh(gram)
    count = min(count, max(1, int(np.count_nonzero(values > flat * values.sum()))))
    return vectors[:, ::-1][:, :count], np.maximum(values[::-1][:count], np.finfo(values.dtype).tiny)
