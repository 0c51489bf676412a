"""Prepared data as solvers see it: scaled, and cut to as many rows as a graph can join."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from featsel.compute.memory import require_memory
from featsel.data.blocks import RowBlocks
from featsel.data.dataset import Dataset
from featsel.data.gaps import Cleaned
from featsel.data.matrix import is_sparse
from featsel.data.prepare import _some_rows
from featsel.data.scaling import Scaling
from featsel.data.settings import SCALES
from featsel.errors import FeatselError, check_choice
from featsel.linalg.matrices import SPARSE_SHARE, Scaled, scale
from featsel.linalg.neighbors import TREE_WIDTH

_GRAPH_WORK = 2e12  # rows² × features: some twenty seconds of distances
_GRAPH_ROWS = 20_000
_HUGE = 1e35  # the search multiplies up to eight values together
_WORTH_COMPACTING = 2_000_000  # cells, which repay the import of scipy.sparse


def compacted(data: Dataset) -> Dataset:
    """A large dense matrix that is nearly all zeros, as a sparse one: word counts are often saved so."""
    x = data.x
    if not isinstance(x, np.ndarray) or x.size < _WORTH_COMPACTING:
        return data
    # A few rows settle it for ordinary data.
    if any(np.count_nonzero(part) > SPARSE_SHARE * part.size for part in (x[:: 1 + len(x) // 16], x)):
        return data
    from scipy import sparse

    return replace(data, x=sparse.csr_array(x if x.dtype.itemsize != 2 else x.astype(np.float32)))


def scaled_matrix(cleaned: Cleaned, mode: str) -> Scaled:
    """The data as solvers see it. Constant columns are zero under every scaling, so none is chosen."""
    check_choice("--scale", mode, SCALES)
    x, moments = cleaned.data.x, cleaned.moments
    if not isinstance(x, RowBlocks) and not is_sparse(x):
        require_memory(8 * x.size, f"scaling {cleaned.data.source}")
    if mode in ("center", "none") and not 1 / _HUGE < (moments.high - moments.low).max() < _HUGE:
        raise FeatselError(f"{cleaned.data.source}: the units are too extreme for --scale {mode}; use minmax")
    return scale(x, Scaling.fit(moments, mode), np.sqrt(moments.variance))


def pairwise_sample(data: Dataset, seed: int) -> np.ndarray | None:
    """A mask of random rows, where comparing every pair of them all would take too long."""
    n, d = data.x.shape
    if n <= _GRAPH_ROWS or n * n * d <= _GRAPH_WORK or d <= TREE_WIDTH:
        return None
    return np.random.default_rng(seed).permutation(n) < _GRAPH_ROWS


def graph_rows(cleaned: Cleaned, seed: int) -> Cleaned:
    if (wanted := pairwise_sample(cleaned.data, seed)) is None:
        return cleaned
    note = f"the neighbour graph uses a random {wanted.sum():,} of the {len(wanted):,} rows"
    return _some_rows(cleaned, wanted, note)
