"""Which rows of a dataset are related, and so the splitter that suits it."""

from __future__ import annotations

import numpy as np

from featsel.data.checksums import chance_of_equal_rows, row_checksums
from featsel.data.dataset import Dataset, Kind
from featsel.data.matrix import Matrix
from featsel.data.splits import Splitter

_TARGET_RANGES = 10  # tenths of a numeric target, so that every fold gets some of its extremes
_DEFAULT_SHARE = 0.1  # of all rows: more than oversampling makes of any one


def splitter_for(data: Dataset, by_label: bool = True) -> Splitter:
    """Folds that share out the label, unless told not to, and keep related rows together."""
    strata = label_strata(data) if by_label else np.zeros(data.n_samples, np.intp)
    return Splitter(strata, related_rows(data), data.ordered)


def related_rows(data: Dataset) -> np.ndarray | None:
    """A group number for each row, joining equal IDs, subjects and copies. None if all rows are apart."""
    named = [data.carried[name] for kind in (Kind.SUBJECT, Kind.ID) for name in data.carried_of(kind)]
    links = [_first_with_name(names) for names in (*named, data.ids) if names is not None]
    rows = np.arange(data.n_samples)
    links = [first for first in (*links, _first_copy(data.x)) if (first != rows).any()]
    if len(links) <= 1:
        return np.unique(links[0], return_inverse=True)[1] if links else None
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    ends = np.tile(rows, len(links)), np.concatenate(links)
    graph = coo_array((np.ones(len(ends[0]), bool), ends), (len(rows), len(rows)))
    return connected_components(graph, directed=False)[1].astype(np.intp)


def _first_with_name(names: np.ndarray) -> np.ndarray:
    """For each row, the first that has its name. A blank or NaN names nobody."""
    first: dict[object, int] = {}
    found = (
        row if name in ("", None) or name != name else first.setdefault(name, row)
        for row, name in enumerate(names.tolist())
    )
    return np.fromiter(found, np.intp, len(names))


def _first_copy(x: Matrix) -> np.ndarray:
    """For each row, the first that it is a copy of.

    Rows that are equal by chance are not copies. New rows would repeat them too, so holding out a whole
    pattern would test what never happens. Such are the rows of a few discrete columns, empty rows,
    and a row so common that it must be a default.
    """
    n, checksums = x.shape[0], row_checksums(x)
    _, first, patterns, sizes = np.unique(checksums, True, True, True)
    rows, repeats = np.arange(n), sizes[patterns]
    copied = (repeats > 1) & (checksums != 0) & (repeats <= max(_DEFAULT_SHARE * n, np.sqrt(n)))
    # Dependent columns repeat more often than independent ones, so each repeat adds to the doubt.
    if not copied.any() or n * chance_of_equal_rows(x, patterns) * n / len(sizes) >= 1:
        return rows
    return np.where(copied, first[patterns], rows)


def label_strata(data: Dataset) -> np.ndarray:
    """Each row's class or range of the target, with -1 where it is unknown. All 0 without a label."""
    if data.labels is None:
        return np.zeros(data.n_samples, np.intp)
    if (targets := data.targets()) is None:
        return data.classes()[0]
    known, strata = data.is_labelled(), np.full(data.n_samples, -1)
    ranks = np.argsort(np.argsort(targets[known, 0], kind="stable"))
    strata[known] = ranks * _TARGET_RANGES // max(len(ranks), 1)
    return strata
