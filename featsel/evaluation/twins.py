"""Near twins: repeated measurements of one subject, which flatter every figure when folds part them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from featsel.data.checksums import chance_of_equal_rows
from featsel.data.dataset import Dataset, Kind
from featsel.data.matrix import Matrix, in_memory
from featsel.data.prepare import prepare
from featsel.data.splits import Splitter
from featsel.evaluation.inputs import varying_numbers
from featsel.linalg.neighbors import nearest_neighbors, symmetric_graph
from featsel.linalg.prepared import scaled_matrix

_WORK = 1e10  # rows² × features
_FEWEST_ROWS, _MOST_ROWS = 500, 5000
_CLOSE = 3  # with so many neighbours each, ordinary rows join into one piece
_NEIGHBORS = 10
_JUMP = 5  # times the usual step out to the next neighbour, which 2% of ordinary steps exceed
_LEAST_JUMP = np.log(1.2)  # whole numbers step less than this by themselves
_LARGEST_CLUMP = 60  # larger ones are kinds of rows, not repeats of one
_MOST = 0.5  # of the rows. Replicated proteomics has 0.84, and 25 sets without replicates at most 0.3


def twins_notice(data: Dataset, splitter: Splitter, missing: str, scale: str) -> list[str]:
    if data.ordered or data.carried_of(Kind.SUBJECT):
        return []
    # One row stands for each group that the folds keep whole. A run of rows keeps repeats together.
    rows = np.arange(data.n_samples)
    apart = rows if splitter.groups is None else np.sort(np.unique(splitter.groups, return_index=True)[1])
    most = int(np.clip(np.sqrt(_WORK / data.n_features), _FEWEST_ROWS, _MOST_ROWS))
    data = data.keep_rows(np.isin(rows, apart[:most]))
    numbers = varying_numbers(replace(data, x=in_memory(data.x)))
    n = data.n_samples
    if numbers is None or n * chance_of_equal_rows(numbers.x, np.arange(n)) > 0.01:
        return []  # discrete rows are close by chance
    prepared = prepare(numbers, missing, scale)
    points, codes = scaled_matrix(prepared, scale).points(), prepared.data.classes()[0]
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
