"""Leaks, which flatter held-out scores: a feature, a twin row or a saved selection knows the answer."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from featsel.data.categories import number_count, without_categories
from featsel.data.checksums import chance_of_equal_rows
from featsel.data.dataset import Dataset, Kind
from featsel.data.matrix import Matrix, in_memory
from featsel.data.prepare import Prepared
from featsel.data.splits import related_rows
from featsel.errors import counted
from featsel.linalg.neighbors import nearest_neighbors, symmetric_graph
from featsel.linalg.prepared import scaled_matrix
from featsel.selection.problem import Problem
from featsel.selection.result import Selection

_GIVEN_AWAY = 0.95
_MOST_UNAVOIDABLE = 0.25
_MOST_ROWS = 5000
_FEWEST_ROWS = 20  # among fewer, some column of many sorts them by chance

_WORK = 1e10  # rows² × features
_TWIN_ROWS = 500, 5000  # the fewest and the most that are compared
_MOST_COLUMNS = 5000  # of a dense matrix: they tell a distance to about 1%
_CLOSE = 3  # with so many neighbours each, ordinary rows join into one piece
_NEIGHBORS = 10
_JUMP = 5  # times the usual step out to the next neighbour, which 2% of ordinary steps exceed
_LEAST_JUMP = np.log(1.2)  # whole numbers step less than this by themselves
_LARGEST_CLUMP = 60  # larger ones are kinds of rows, not repeats of one
_MOST_TWINS = 0.5  # of the rows. Replicated proteomics has 0.85, and 25 other public sets under 0.4

_CURE = "score it on new rows, or use --method, which selects again in each fold"


def giveaways(problem: Problem, features: np.ndarray) -> list[int]:
    """The features that alone give the label away, as a copy of it does, or something recorded after it."""
    if problem.y is None or len(problem.y) < _FEWEST_ROWS or not len(features):
        return []
    rows = np.random.default_rng(0).permutation(len(problem.y))[:_MOST_ROWS]  # or ties keep the file's order
    columns, y = problem.prepared.alone(features, rows).T, problem.y[rows]
    return [int(at) for at, values in zip(features, columns, strict=True) if _gives_away(values, y)]


def _gives_away(values: np.ndarray, y: np.ndarray) -> bool:
    """Whether rows that are next to each other by this feature have nearly the same label.

    This is Chatterjee's idea of dependence, which needs no fit and sees a relation of any shape.
    """
    ordered = y.take(np.argsort(values), axis=0)
    steps = ordered[1:] - ordered[:-1]
    left = np.vdot(steps, steps) / (2 * np.vdot(ordered, ordered) or 1)
    # Even a copy of the class number changes class once between each two classes.
    unavoidable = min(y.shape[1] / len(y), _MOST_UNAVOIDABLE)
    return bool(left <= 1 - _GIVEN_AWAY + unavoidable)


def twins_notice(prepared: Prepared, scale: str) -> list[str]:
    """A warning if most rows have near twins, as repeated measurements of one subject do."""
    data = prepared.data
    if not number_count(data) or data.ordered or data.carried_of(Kind.SUBJECT):
        return []
    columns = np.arange(data.n_features)
    if isinstance(data.x, np.ndarray) and not data.levels and len(columns) > _MOST_COLUMNS:
        data = data.keep_features(columns := columns[:: 1 + len(columns) // _MOST_COLUMNS])
    # A run of rows keeps repeats together, where a random sample would part them.
    most = int(np.clip(np.sqrt(_WORK / data.n_features), *_TWIN_ROWS))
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
    if share <= _MOST_TWINS:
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


class Leak(NamedTuple):
    """What a saved selection has already seen of the rows that it is scored on."""

    remark: str | None = None
    """For the selection's lines."""
    spoils_verdict: bool = False
    notes: tuple[str, ...] = ()
    is_certain: bool = False
    """The rows were recognised."""


def leak_of(selection: Selection, data: Dataset, chosen: np.ndarray) -> Leak:
    """How far the scores of a saved selection, whose features are at `chosen`, flatter it on `data`."""
    origin, has_labels = selection.origin, data.labels is not None
    saw_labels = origin.used_labels and has_labels
    flattered = "its scores are" if saw_labels else "its reconstruction is"
    made = f"the selection was made {'with labels ' if saw_labels else ''}"
    spoils = saw_labels or not has_labels
    remark = "optimistic" if spoils else "reconstruction is optimistic"
    if origin.is_recognised(data, chosen):
        source = "with the labels of" if saw_labels else "from"
        note = f"{made}from these same rows, or many of them, so {flattered} optimistic; {_CURE}"
        return Leak(f"{remark}: made {source} these rows", spoils, (note,), is_certain=True)
    # Without a fingerprint, rows that were rounded or rearranged cannot be told from new ones.
    is_rearranged = (
        data.n_features - len(data.levels) != origin.features or (chosen != selection.indices).any()
    )
    note = f"{made}from rows that were not recognised here; if they are here even so, {flattered} too high"
    if not origin.fingerprint and (is_rearranged or data.n_samples == origin.samples):
        return Leak(f"{remark} if made from these rows", spoils, (note,))
    return Leak(notes=(note,))


def unseen_columns_notice(selection: Selection, width: int, source: str) -> list[str]:
    """An older selection does not record --exclude, and an excluded column often gives the label away."""
    known = selection.origin.features - len(selection.categories)
    if not selection.origin.features or width <= known:
        return []
    return [
        f"{source} has {counted(width - known, 'column')} more than the selection was chosen from, which "
        "count among all and random columns; if they were left out with --exclude, give that again"
    ]
