"""The checks and scaling that every method starts with."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from featsel.blocks import RowBlocks
from featsel.dataset import Dataset, is_sparse
from featsel.errors import FeatselError, UsageError, counted
from featsel.preprocess import Cleaned, Scaling, clean
from featsel.resources import require_memory
from featsel.settings import MISSING, SCALES
from featsel.solvers.graph import TREE_WIDTH
from featsel.solvers.linalg import SPARSE_SHARE, Scaled, scale

_GRAPH_WORK = 2e12  # rows² × features: some twenty seconds of distances
_GRAPH_ROWS = 20_000
_HUGE = 1e35  # the search multiplies up to eight values together
_WORTH_COMPACTING = 2_000_000  # cells, which repay the import of scipy.sparse


def check_choice(option: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise UsageError(f"{option} must be one of {', '.join(choices)}, not {value!r}")


def usable_data(data: Dataset, missing: str) -> Cleaned:
    """Settle the gaps, and refuse data that nothing can be learnt from."""
    check_choice("--missing", missing, MISSING)
    _need_rows(data)
    cleaned = clean(data, missing)
    _need_rows(cleaned.data)
    if not np.isfinite(cleaned.moments.scatter).all():
        name = cleaned.data.name(int(np.isfinite(cleaned.moments.scatter).argmin()))
        raise FeatselError(f"{data.source}: the values of {name!r} are too large to square; rescale them")
    if cleaned.moments.constant.all():
        raise FeatselError(f"{data.source}: every column is constant, so none is better than another")
    return cleaned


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


def _need_rows(data: Dataset) -> None:
    if data.n_samples < 2:
        raise FeatselError(
            f"{data.source} has {counted(data.n_samples, 'sample')}, and at least 2 are needed; "
            "if features are in rows, use --transpose"
        )


def class_codes(data: Dataset, purpose: str) -> np.ndarray:
    """Each row's class, with -1 for an unlabelled row. Refuses labels that `purpose` cannot use."""
    if data.labels is None:
        raise FeatselError(f"{purpose} needs labels, and {data.source} has none; give --label or --labels")
    codes, values = data.classes()
    if len(values) < 2:
        found = "only one class" if len(values) else "no labelled row"
        raise FeatselError(f"{data.source}: {data.label_name!r} has {found}, and {purpose} needs 2 classes")
    if len(values) == np.count_nonzero(codes >= 0):
        raise FeatselError(
            f"{data.source}: every label in {data.label_name!r} is distinct, and {purpose} needs classes; "
            "name a column of classes with --label"
        )
    return codes


def parse_k(k: int | float | str) -> int | float:
    """A count, or a share from 0.1 or "10%"."""
    try:
        number = k if not isinstance(k, str) else float(k[:-1]) / 100 if k.endswith("%") else int(k)
        if 0 < number <= (1 if isinstance(number, float) else np.inf):
            return number
    except (ValueError, TypeError):
        pass
    raise UsageError(f"-k must be a count from 1 up, or a share up to 100% such as 10%, not {k!r}")


def feature_count(k: int | float | str, data: Dataset) -> int:
    number = parse_k(k)
    count = max(1, round(number * data.n_features)) if isinstance(number, float) else int(number)
    if count > data.n_features:
        raise FeatselError(f"k is {count}, but {data.source} has only {counted(data.n_features, 'feature')}")
    return count


def scaled_matrix(cleaned: Cleaned, mode: str) -> Scaled:
    """The data as solvers see it. Constant columns are zero under every scaling, so none is chosen."""
    check_choice("--scale", mode, SCALES)
    x, moments = cleaned.data.x, cleaned.moments
    if not isinstance(x, RowBlocks) and not is_sparse(x):
        require_memory(8 * x.size, f"scaling {cleaned.data.source}")
    if mode in ("center", "none") and not 1 / _HUGE < (moments.high - moments.low).max() < _HUGE:
        raise FeatselError(f"{cleaned.data.source}: the units are too extreme for --scale {mode}; use minmax")
    return scale(x, Scaling.fit(moments, mode), np.sqrt(moments.variance))


def labelled_rows(cleaned: Cleaned, purpose: str) -> Cleaned:
    labelled = class_codes(cleaned.data, purpose) >= 0
    if labelled.all():
        return cleaned
    return _some_rows(cleaned, labelled, f"left out {counted(int((~labelled).sum()), 'row')} with no label")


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


def _some_rows(cleaned: Cleaned, wanted: np.ndarray, note: str) -> Cleaned:
    part = usable_data(cleaned.data.keep_rows(wanted), "error")
    return replace(cleaned, data=part.data, moments=part.moments, notes=(*cleaned.notes, note))
