"""From rows as they are stored to the first layer's inputs: scaling, then principal components."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from featsel.data.matrix import Matrix, is_sparse
from featsel.data.moments import Moments
from featsel.data.scaling import Scaling
from featsel.fsae.model import Projection
from featsel.linalg.low_rank import principal_components
from featsel.linalg.matrices import Dense, Sparse, scale, spans

_LARGEST = 1e15  # units are long saturated here, and float32 products still cannot overflow
_SPAN_CELLS = 2**20


def fit_projection(
    rows: Matrix, moments: Moments, mode: str, components: int | None, seed: int
) -> Projection:
    """Scale as `mode` says and, given `components`, project to a total variance of 1 over `rows`."""
    scaling = Scaling.fit(moments, "center" if components and mode == "none" else mode)
    if components is None:
        return Projection(scaling)
    factor = scaling.factor
    scaling = replace(scaling, factor=factor / np.sqrt(factor**2 @ moments.variance))  # safe in float32
    scaled = scale(rows, scaling, np.sqrt(moments.variance))
    assert isinstance(scaled, Dense | Sparse)
    mean = scaled.cross(np.ones((rows.shape[0], 1)))[0] / rows.shape[0]
    if isinstance(scaled, Dense):
        np.subtract(scaled.x, mean, out=scaled.x)
    else:
        scaled = Sparse(scaled.stored, scaled.shift + mean)
    basis, squares = principal_components(scaled, components, seed)
    basis *= np.sqrt(rows.shape[0] / max(squares.sum(), 1e-9))
    return Projection(scaling, basis, mean.astype(np.float32) @ basis)


def project(projection: Projection, rows: Matrix) -> np.ndarray:
    """Dense float32 inputs. Where there is a basis, sparse rows are never filled in."""
    basis = projection.basis
    if basis is not None and is_sparse(rows):
        # The total variance is 1, so an offset beyond 1 / factor is one that float32 could not cancel.
        scaled = scale(rows, projection.scaling, 1 / np.maximum(projection.scaling.factor, 1e-300))
        assert isinstance(scaled, Sparse)
        scaled.stored.data = _bounded(scaled.stored.data)
        return Sparse(scaled.stored, _bounded(scaled.shift)).dot(basis) - projection.center
    inputs = np.empty((rows.shape[0], rows.shape[1] if basis is None else basis.shape[1]), np.float32)
    for part in spans(rows.shape[0], _SPAN_CELLS // rows.shape[1]):
        dense = _bounded(projection.scaling.apply(rows[part]))
        inputs[part] = dense if basis is None else dense @ basis - projection.center
    return inputs


def _bounded(values: np.ndarray) -> np.ndarray:
    return np.clip(values, -_LARGEST, _LARGEST, out=values).astype(np.float32, copy=False)
