"""From rows as they are stored to the first layer's inputs: scaling, then principal components."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from featsel.data.matrix import Matrix, is_sparse
from featsel.data.moments import Moments
from featsel.data.scaling import Scaling
from featsel.fsae.model import Projection
from featsel.linalg.matrices import Dense, Sparse, scale, spans

EXACT_SIDE = 1500
"""The largest Gram matrix that is decomposed. Beyond it a randomised method is quicker."""

_FLAT = 1e-9  # a component with less than this share of the variance is rounding
_LARGEST = 1e15  # units are long saturated here, and float32 products still cannot overflow
_SPAN_CELLS = 2**23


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
    basis = _principal_basis(scaled, components, np.random.default_rng(seed))
    return Projection(scaling, basis, mean.astype(np.float32) @ basis)


def _principal_basis(x: Dense | Sparse, count: int, random: np.random.Generator) -> np.ndarray:
    n, d = x.shape
    if d <= min(n, EXACT_SIDE):
        squares, axes = _leading(x.gram(), count)
        return np.ascontiguousarray(axes * np.sqrt(n / squares.sum()), np.float32)
    if n <= EXACT_SIDE:
        squares, left = _leading(x.row_gram(), count)
    else:
        span = random.standard_normal((n, count + 20))
        for _ in range(3):
            span = np.linalg.qr(_times_row_gram(x, span))[0]
        squares, turn = _leading(span.T @ _times_row_gram(x, span), count)
        left = span @ turn
    left = left * np.sqrt(n / squares.sum() / squares)
    basis = np.empty((d, len(squares)), np.float32)
    for strip in spans(d, _SPAN_CELLS // len(squares)):
        basis[strip] = x.cross(left, strip).T
    return basis


def _times_row_gram(x: Dense | Sparse, columns: np.ndarray) -> np.ndarray:
    parts = spans(columns.shape[1], _SPAN_CELLS // x.shape[1])
    return np.hstack([x.dot(x.cross(columns[:, part]).T) for part in parts])


def _leading(gram: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = np.linalg.eigh(gram)
    count = min(count, max(1, int(np.count_nonzero(values > _FLAT * values.sum()))))
    return np.maximum(values[::-1][:count], _FLAT), vectors[:, ::-1][:, :count]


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
