"""A matrix that is dense, sparse or in blocks, and taking its rows and columns."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from featsel.data.blocks import RowBlocks

Matrix = Any
"""Samples × features: a numpy array in its stored type, a scipy CSR array, or RowBlocks."""


def is_sparse(x: Matrix) -> bool:
    """Asked without importing scipy.sparse, which costs more than many whole jobs."""
    return hasattr(x, "tocsr")


def to_dense(x: Matrix) -> np.ndarray:
    """Of a matrix that is in memory."""
    return x.toarray() if is_sparse(x) else x


def in_memory(x: Matrix) -> Matrix:
    return x.load() if isinstance(x, RowBlocks) else x


def take_columns(x: Matrix, indices: np.ndarray) -> Matrix:
    if isinstance(x, RowBlocks):
        return x.then(partial(take_columns, indices=indices), len(indices))
    # take is the faster on rows that lie together, but would first copy all of MATLAB's column-major data.
    return x.take(indices, axis=1) if not is_sparse(x) and x.flags.c_contiguous else x[:, indices]


def take_rows(x: Matrix, wanted: np.ndarray) -> Matrix:
    """The rows where the mask `wanted` is true."""
    return x.keep_rows(wanted) if isinstance(x, RowBlocks) else x[wanted]


def append_columns(x: Matrix, extra: np.ndarray) -> Matrix:
    """`x`, held as it was, with the dense columns `extra` on its right."""
    if isinstance(x, RowBlocks):
        return x.then(append_columns, x.shape[1] + extra.shape[1], extra)
    if not is_sparse(x):
        return np.hstack([x, extra])
    from scipy import sparse

    return sparse.hstack([x, sparse.csr_array(extra)], format="csr")
