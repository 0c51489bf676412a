"""Prepared data as solvers see it: scaled, and cut to as many rows as a graph can join."""

from dataclasses import replace

import numpy as np

from featsel.compute.memory import fits_in_memory, hold, how_many_fit, require_memory
from featsel.data.categories import Indicators
from featsel.data.dataset import Dataset
from featsel.data.gaps import Cleaned
from featsel.data.matrix import RowBlocks, for_copying, is_sparse
from featsel.data.prepare import Prepared
from featsel.data.scaling import Scaling
from featsel.data.settings import SCALES
from featsel.errors import FeatselError, check_choice
from featsel.linalg.matrices import SPARSE_SHARE, Scaled, held, scale
from featsel.linalg.neighbors import affordable_rows

_GRAPH_BYTES = 32  # for each cell: the rows, their scaled copy and the search's own
_GRAPH_OVERHEAD = 30  # the edges and candidates of a row take as much as this many cells
_GRAPH_FILL = 4.5  # cells for each sparse entry, since the sum of a row's neighbours is fuller than the row
_FEWEST_GRAPH_ROWS = 100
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


def scaled_matrix(cleaned: Cleaned, mode: str, indicators: Indicators | None = None) -> Scaled:
    """The data as solvers see it. Constant columns are zero under every scaling, so none is chosen.

    With `indicators`, each category's level numbers become columns that together weigh as one number does.
    """
    check_choice("--scale", mode, SCALES)
    hold(cleaned.data.x, *vars(cleaned.moments).values())
    x, moments = for_copying(cleaned.data.x), cleaned.moments
    if mode in ("center", "none") and not 1 / _HUGE < (moments.high - moments.low).max() < _HUGE:
        raise FeatselError(f"{cleaned.data.source}: the units are too extreme for --scale {mode}; use minmax")
    scaling, spreads = Scaling.fit(moments, mode), np.sqrt(moments.variance)
    if not isinstance(x, RowBlocks) and not is_sparse(x):
        further = 0 if indicators is None else 2 * len(indicators.features)
        require_memory(8 * len(x) * (x.shape[1] + further), f"scaling {cleaned.data.source}")
    if indicators is not None:
        numbers, variances = slice(indicators.features[0]), indicators.variances()
        totals = np.bincount(indicators.features, variances)[indicators.features]
        factors = np.divide(1, np.sqrt(totals), out=np.zeros_like(totals), where=totals > 0)
        scaling = replace(
            scaling,
            offset=np.concatenate([scaling.offset[numbers], indicators.shares]),
            factor=np.concatenate([scaling.factor[numbers], factors]),
        )
        x, spreads = indicators.apply(x), np.concatenate([spreads[numbers], np.sqrt(variances)])
    return held(scale(x, scaling, spreads))


def graph_rows(prepared: Prepared, seed: int) -> Prepared:
    """Random rows, where a neighbour graph of them all would take too long or not fit in memory."""
    x, n = prepared.data.x, prepared.data.n_samples
    count = affordable_rows(x)
    some = x.blocks[0].read() if isinstance(x, RowBlocks) else x
    cells = min(_GRAPH_FILL * some.nnz / some.shape[0], x.shape[1]) if is_sparse(some) else x.shape[1]
    each = _GRAPH_BYTES * (cells + _GRAPH_OVERHEAD)
    if not fits_in_memory(each * count):
        count = how_many_fit(count, 1.25 * each, _FEWEST_GRAPH_ROWS)  # the sample is a further copy
    if count >= n:
        return prepared
    wanted = np.random.default_rng(seed).permutation(n) < count
    return prepared.keep_rows(wanted, f"the neighbour graph uses a random {count:,} of the {n:,} rows")
