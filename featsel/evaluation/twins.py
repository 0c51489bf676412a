"""Near twins: repeated measurements of one subject, which flatter every figure when folds part them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from featsel.data.categories import number_count, without_categories
from featsel.data.checksums import chance_of_equal_rows
from featsel.data.dataset import Kind
from featsel.data.matrix import Matrix, in_memory
from featsel.data.prepare import Prepared
from featsel.data.splits import related_rows
from featsel.linalg.neighbors import nearest_neighbors, symmetric_graph
from featsel.linalg.prepared import scaled_matrix

_WORK = 1e10  # rows² × features
_FEWEST_ROWS, _MOST_ROWS = 500, 5000
_MOST_COLUMNS = 5000  # of a dense matrix: they tell a distance to about 1%
_CLOSE = 3  # with so many neighbours each, ordinary rows join into one piece
_NEIGHBORS = 10
_JUMP = 5  # times the usual step out to the next neighbour, which 2% of ordinary steps exceed
_LEAST_JUMP = np.log(1.2)  # whole numbers step less than this by themselves
_LARGEST_CLUMP = 60  # larger ones are kinds of rows, not repeats of one
_MOST = 0.5  # of the rows. Replicated proteomics has 0.85, and 25 other public sets under 0.4


def twins_notice(prepared: Prepared, scale: str) -> list[str]:
    data = prepared.data
    if not number_count(data) or data.ordered or data.carried_of(Kind.SUBJECT):
        return []
    columns = np.arange(data.n_features)
    if isinstance(data.x, np.ndarray) and not data.levels and len(columns) > _MOST_COLUMNS:
        data = data.keep_features(columns := columns[:: 1 + len(columns) // _MOST_COLUMNS])
    # A run of rows keeps repeats together, where a random sample would part them.
    most = int(np.clip(np.sqrt(_WORK / data.n_features), _FEWEST_ROWS, _MOST_ROWS))
    data = data.keep_rows(np.arange(data.n_samples) < most)
    data = replace(data, x=in_memory(data.x))
    if (groups := related_rows(data)) is not None:  # one row stands for each group that folds keep whole
        data = data.keep_rows(np.isin(np.arange(len(groups)), np.unique(groups, return_index=True)[1]))
    n, data = data.n_samples, without_categories(data)
    if n * chance_of_equal_rows(data.x, np.arange(n)) > 0.01:
        return []  # discrete rows are close by chance
    numbers = replace(prepared, data=data, moments=prepared.moments.of(columns[: data.n_features]))
    points, codes = scaled_matrix(numbers, scale).points(), data.classes()[0]
    classes = [
        np.flatnonzero(codes == code) for code in np.flatnonzero(np.bincount(codes + 1) > _NEIGHBORS) - 1
    ]
    share = sum(_has_twin(points[members]).sum() for members in classes) / n
    if share <= _MOST:
        return []
    return [
        f"{share:.0%} of the rows have near twins, as repeats of one subject do; a judge that has seen a "
        "row's twin knows its answer, so the figures may be optimistic; give --subject with the column "
        "that says whose each row is, or --ordered for a time series"
    ]


def _has_twin(points: Matrix) -> np.ndarray:
    """The rows that lie in a small clump of their own, or beside a few rows far nearer than the next."""
    from scipy.sparse.csgraph import connected_components

    neighbors, squares = nearest_neighbors(points, _NEIGHBORS)
    close = neighbors[:, :_CLOSE]
    pieces = connected_components(symmetric_graph(close, np.ones(close.shape)), directed=False)[1]
    in_clump = np.bincount(pieces)[pieces] <= min(_LARGEST_CLUMP, len(pieces) / 3)
    # Under a smooth density in any dimension, j · log(distance j + 1 / distance j) is alike for every j.
    steps = np.diff(np.log(np.maximum(squares, 1e-300)), axis=1) / 2
    alike = steps * np.arange(1, _NEIGHBORS)
    jumps = (alike > _JUMP * alike[:, _CLOSE:].mean(axis=1, keepdims=True)) & (steps > _LEAST_JUMP)
    return in_clump | jumps[:, :_CLOSE].any(axis=1)
