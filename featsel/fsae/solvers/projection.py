"""From rows as they are stored to the first layer's inputs: scaling, then principal components."""

from dataclasses import replace
from functools import partial

import numpy as np

from featsel.compute.memory import strip_length
from featsel.data.matrix import Matrix, RowBlocks, is_sparse
from featsel.data.moments import Moments
from featsel.data.scaling import Scaling
from featsel.fsae.model import Projection
from featsel.linalg.low_rank import principal_components
from featsel.linalg.matrices import Dense, Sparse, scale, spans

_LARGEST = 1e9  # far beyond any training row, and float32 squares of the units still cannot overflow
_WIDEST_EXACT = 20_000
_GRID = 2**18  # steps in the total spread of the inputs


def fit_projection(
    rows: Matrix, moments: Moments, mode: str, components: int | None, seed: int, indicators: int = 0
) -> Projection:
    """Scale as `mode` says and, given `components`, project to a total variance of 1 over `rows`.

    The last `indicators` columns are the levels of categories.
    """
    scaling = Scaling.fit(moments, "center" if components and mode == "none" else mode)
    if components is None:
        return Projection(scaling)
    factor, numbers = scaling.factor.copy(), len(scaling.factor) - indicators
    # A change of level weighs as a typical number's spread, since standardising would swell rare levels.
    if indicators:
        spreads = (factor * np.sqrt(moments.variance))[:numbers]
        factor[numbers:] = np.median(spreads[spreads > 0]) if spreads.any() else 1
    scaling = replace(scaling, factor=factor / np.sqrt(factor**2 @ moments.variance))  # safe in float32
    scaled, mean = centered(rows, scaling, moments)
    basis, squares = principal_components(scaled, components, seed)
    # An axis has no sign of its own. Taking one from the rows makes it the same in any order of columns.
    probe = np.random.default_rng(seed).standard_normal((rows.shape[0], 1))
    signs = np.where(scaled.cross(probe)[0].astype(np.float32) @ basis < 0, -1, 1)
    basis *= signs * np.sqrt(rows.shape[0] / max(squares.sum(), 1e-9))
    return with_basis(scaling, basis, mean)


def with_basis(scaling: Scaling, basis: np.ndarray, mean: np.ndarray) -> Projection:
    """The projection on `basis` of scaled rows with this `mean`. The basis is rounded in place."""
    return Projection(scaling, on_grid(basis), on_grid(np.einsum("j,jk->k", mean, basis)).astype(np.float32))


def on_grid(values: np.ndarray) -> np.ndarray:
    """Round in place, so that the order in which a sum was taken leaves no trace.

    That order follows the columns and the threads, and training would magnify it into another model.
    """
    values *= _GRID
    np.rint(values, out=values)
    values /= _GRID
    return values


def centered(rows: Matrix, scaling: Scaling, moments: Moments) -> tuple[Dense | Sparse, np.ndarray]:
    """The scaled rows less their mean, and that mean."""
    scaled = scale(rows, scaling, np.sqrt(moments.variance))
    assert isinstance(scaled, Dense | Sparse)
    mean = scaled.cross(np.ones((rows.shape[0], 1)))[0] / rows.shape[0]
    if isinstance(scaled, Sparse):
        return Sparse(scaled.stored, scaled.shift + mean), mean
    np.subtract(scaled.x, mean, out=scaled.x)
    return scaled, mean


def project(projection: Projection, rows: Matrix, dtype: type = np.float32) -> np.ndarray:
    """Dense inputs, multiplied out in `dtype`. Where there is a basis, sparse rows are never filled in."""
    basis = projection.basis
    if basis is not None and is_sparse(rows):
        # The total variance is 1, so an offset beyond 1 / factor is one that float32 could not cancel.
        scaled = scale(rows, projection.scaling, 1 / np.maximum(projection.scaling.factor, 1e-300))
        assert isinstance(scaled, Sparse)
        scaled.stored.data = _bounded(scaled.stored.data, dtype)
        return Sparse(scaled.stored, _bounded(scaled.shift, dtype)).dot(basis) - projection.center
    inputs: np.ndarray = np.empty((rows.shape[0], projection.width), dtype)
    for part in spans(rows.shape[0], strip_length(8 * rows.shape[1])):
        dense = _bounded(projection.scaling.apply(rows[part]), dtype)
        inputs[part] = dense if basis is None else dense @ basis - projection.center
    return inputs


def training_inputs(projection: Projection, rows: Matrix) -> np.ndarray:
    """Float32 inputs that are the same to the last bit in any order of the columns."""
    if isinstance(rows, RowBlocks):
        return np.concatenate(list(rows.map(partial(training_inputs, projection))))
    inputs = np.empty((rows.shape[0], projection.width), np.float32)
    # A float64 product copies the basis, which a very wide one cannot afford.
    dtype = np.float64 if rows.shape[1] <= _WIDEST_EXACT else np.float32
    for part in spans(len(inputs), strip_length(8 * projection.width)):
        inputs[part] = on_grid(project(projection, rows[part], dtype))
    return inputs


def _bounded(values: np.ndarray, dtype: type) -> np.ndarray:
    return np.clip(values, -_LARGEST, _LARGEST, out=values).astype(dtype, copy=False)
