"""What makes a unit good: the Laplacians L_w and L_b of Eq. 5, and the linear units that are best by them.

Each Laplacian is a function h ↦ L h, and is never held as a dense matrix. It is scaled like a centring
matrix, so that hᵀ L h / n compares with the variance of h.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from featsel.fsae.solvers.projection import on_grid
from featsel.linalg.matrices import Dense, dot_columns
from featsel.linalg.neighbors import (
    distance_blocks,
    nearest_neighbors,
    neighbor_graph,
    smallest,
    symmetric_graph,
)
from featsel.linalg.scatter import Scatter, class_means
from featsel.selection.settings import NEIGHBORS
from featsel.targets.base import Target

_AFFINITY_WIDTH = 0.2  # standard deviations of the target, within which two rows count as alike
HITS = 3  # nearest rows of the same class
MISSES = 10  # nearest rows of other classes
_ROWS_PER_STEP = 100
_LONGEST_WALK = 16


@dataclass(frozen=True)
class Supervision:
    """The arrays of a `Target` that guide training, taken once so that all subsets of rows share them."""

    strata: np.ndarray
    """Each row's stratum, or −1 where it has no label. Without `outputs`, the strata are the classes."""
    outputs: np.ndarray | None = None
    """For a target without classes: its outputs, standardised, and 0 where a row has no label."""

    @classmethod
    def of(cls, target: Target) -> Supervision:
        """From a target of any kind, in which some rows may lack a label."""
        if target.classes.size:
            return cls(target.codes)
        labelled = target.subset(target.known)
        outputs = np.zeros((len(target.values), len(labelled.mean)), np.float32)
        outputs[target.known] = (labelled.outputs - labelled.mean) / labelled.spread
        return cls(target.strata, outputs)

    def subset(self, rows: np.ndarray) -> Supervision:
        """The labels of these rows."""
        return Supervision(self.strata[rows], None if self.outputs is None else self.outputs[rows])

    def affinity(self) -> np.ndarray:
        """How alike each pair of rows is, from 0 to 1."""
        if self.outputs is None:
            return self.strata[:, None] == self.strata
        gaps = np.square(self.outputs[:, None] - self.outputs).mean(axis=2)
        return np.exp(np.maximum(gaps / (-2 * _AFFINITY_WIDTH**2), -20))


def has_classes(labels: Supervision | None) -> bool:
    """Whether rows are compared by their classes."""
    return labels is not None and labels.outputs is None


def rows_per_class(labels: Supervision | None, n: int) -> float:
    """The mean size of a stratum. Without labels, all `n` rows are one."""
    if labels is None:
        return n
    return float(np.unique(labels.strata[labels.strata >= 0], return_counts=True)[1].mean())


Laplacian = Callable[[np.ndarray], np.ndarray]


class Criterion(NamedTuple):
    """The two Laplacians of some rows."""

    within: Laplacian
    between: Laplacian

    def scatter(self, hidden: np.ndarray) -> Scatter:
        """Each unit's scatter within and between, divided by the number of rows."""
        centered = hidden - hidden.mean(axis=0)  # or float32 loses a small scatter beside a large mean
        sums = (dot_columns(centered, laplacian(centered)) for laplacian in self)
        return Scatter(*(np.maximum(each, 0, dtype=np.float64) / len(hidden) for each in sums))


def build_criterion(points: np.ndarray, labels: Supervision | None, graph: str) -> Criterion:
    """Fisher's criterion, or with no labels the Laplacian one. Rows without a label take no part."""
    if labels is None:
        return _smoothness(points, walk_length(len(points)) if graph == "walks" else 0)
    if labels.outputs is not None:
        return _output_neighbors(labels.outputs, labels.strata >= 0)
    return (
        class_mean_criterion(labels.strata)
        if graph == "class-means"
        else _class_neighbors(points, labels.strata)
    )


def _output_neighbors(outputs: np.ndarray, labelled: np.ndarray) -> Criterion:
    """Each row against the rows whose targets are nearest its own, and against the mean of all."""
    rows = np.flatnonzero(labelled)
    # Without a jitter, every row of a tied value would pick the same few neighbours.
    jitter = np.random.default_rng(0).normal(0, 1e-3, outputs[rows].shape)
    nearest = nearest_neighbors(outputs[rows] + jitter, MISSES)[0]
    neighbors = np.zeros((len(labelled), nearest.shape[1]), np.intp)
    neighbors[rows] = rows[nearest]
    graph = symmetric_graph(neighbors, np.broadcast_to(labelled[:, None], neighbors.shape).astype(float))
    return Criterion(_laplacian(graph, len(rows)), class_mean_criterion(labelled - 1).within)


def class_mean_criterion(classes: np.ndarray) -> Criterion:
    """Rows against their class mean, and class means against the mean of all."""
    labelled = (classes >= 0)[:, None]

    def within(hidden: np.ndarray) -> np.ndarray:
        return labelled * (hidden - class_means(Dense(hidden), classes)[1].astype(hidden.dtype)[classes])

    def between(hidden: np.ndarray) -> np.ndarray:
        return labelled * class_means(Dense(hidden), classes)[2].astype(hidden.dtype)[classes]

    return Criterion(within, between)


def _class_neighbors(points: np.ndarray, classes: np.ndarray) -> Criterion:
    """Each row against its nearest rows of the same class, and against its nearest of other classes."""
    n, labelled = len(points), classes >= 0
    hits, misses = ((np.zeros((n, k), np.intp), np.zeros((n, k))) for k in (min(HITS, n), min(MISSES, n)))
    for rows, distances in distance_blocks(points):
        distances[:, ~labelled] = np.inf
        same = classes[rows, None] == classes
        for (neighbors, weights), allowed in ((hits, same), (misses, ~same)):
            among = np.where(allowed, distances, np.inf)
            neighbors[rows] = smallest(among, neighbors.shape[1])
            weights[rows] = np.isfinite(np.take_along_axis(among, neighbors[rows], 1)) & labelled[rows, None]
    within, between = (_laplacian(symmetric_graph(*edges), int(labelled.sum())) for edges in (hits, misses))
    return Criterion(within, between)


def walk_length(n: int) -> int:
    """The steps of a random walk among n rows. With more rows it takes more to cross a cluster."""
    return int(np.clip(n // _ROWS_PER_STEP, 1, _LONGEST_WALK))


def _smoothness(points: np.ndarray, walk: int) -> Criterion:
    """The Laplacian score: rows against their neighbours, and against the mean weighted by degree.

    With `walk`, a row's neighbours are where a lazy random walk of so many steps would end.
    """
    graph = neighbor_graph(points, NEIGHBORS)
    graph = graph + sparse.eye_array(len(points)) * 1e-6  # an outlier's heat weights can all vanish
    degrees = graph.sum(axis=1)
    weights = (degrees / degrees.mean()).astype(np.float32)[:, None]
    step = ((sparse.diags_array(1 / degrees) @ graph + sparse.eye_array(len(points))) / 2).astype(np.float32)

    def along_walks(hidden: np.ndarray) -> np.ndarray:
        ends = hidden
        for _ in range(walk):
            ends = step @ ends
        return weights * (hidden - ends)

    def between(hidden: np.ndarray) -> np.ndarray:
        return weights * (hidden - weights.T @ hidden / len(hidden))

    return Criterion(along_walks if walk else _laplacian(graph, len(points)), between)


def _laplacian(graph: Any, total_degree: int) -> Laplacian:
    graph = graph * (total_degree / (graph.sum() or 1))
    return (sparse.diags_array(graph.sum(axis=1)) - graph).tocsr().astype(np.float32).__matmul__


class LinearStart(NamedTuple):
    """A closed form for the linear units, and the rule for their gains."""

    name: str
    floor: float
    """Added to the scatter within along every direction, as a share of its trace."""
    emphasis: float
    """A unit is divided by √(w + floor), and multiplied by (b / (w + floor)) ** emphasis."""
    gamma_share: float = 0.0
    """For a trace difference, γ as a share of the inputs' own ratio."""


# Of forty starts, these two together came nearest to the best on every set. Orthogonal directions suit
# objects seen from many sides, and the discriminant suits faces, speech and genes.
DIFFERENCE = LinearStart("trace-difference", floor=0.01, emphasis=0.5, gamma_share=0.5)
DISCRIMINANT = LinearStart("discriminant", floor=0.0003, emphasis=0.25)
SMOOTHEST = LinearStart("trace-difference", floor=0.02, emphasis=0, gamma_share=1.0)
PRINCIPAL = LinearStart("principal-axes", floor=0.01, emphasis=0.5)


class ScatterMatrices(NamedTuple):
    """The scatter matrices of the inputs, divided by the number of rows."""

    total: np.ndarray
    within: np.ndarray
    between: np.ndarray


def scatter_matrices(inputs: np.ndarray, criterion: Criterion) -> ScatterMatrices:
    """XᵀX, Xᵀ L_w X and Xᵀ L_b X of the centred inputs."""
    centered = inputs - inputs.mean(axis=0)
    images = centered, criterion.within(centered), criterion.between(centered)
    return ScatterMatrices(*((centered.T @ each).astype(np.float64) / len(inputs) for each in images))


def linear_start(matrices: ScatterMatrices, start: LinearStart, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The best `count` directions, as columns of length 1, and the gain of each in the output."""
    total, within, between = matrices
    # The scatter between keeps the floor above zero where every class is a single point.
    floor = start.floor * float(np.trace(within) + 1e-4 * np.trace(between)) or 1.0
    if start.name == DISCRIMINANT.name:
        whitening = np.linalg.inv(np.linalg.cholesky(within + floor * np.eye(len(within))))
        # Past the last class the scatter between is zero, and the total scatter settles the order.
        directions = whitening.T @ np.linalg.eigh(whitening @ (between + 1e-4 * total) @ whitening.T)[1]
    elif start.gamma_share:
        gamma = start.gamma_share * np.trace(within) / (np.trace(between) or 1)
        directions = np.linalg.eigh(max(gamma, 1e-6) * between - within)[1]
    else:
        directions = np.linalg.eigh(total)[1]
    directions = directions[:, ::-1][:, :count]
    directions = on_grid(
        directions / np.linalg.norm(directions, axis=0) * np.where(directions.sum(axis=0) < 0, -1, 1)
    )
    variances, *scatter = (np.maximum(dot_columns(directions, each @ directions), 0) for each in matrices)
    gains = unit_gains(Scatter(*scatter), variances, floor, start.emphasis)
    return directions.astype(np.float32), gains


def unit_gains(scatter: Scatter, variances: np.ndarray, floor: float, emphasis: float) -> np.ndarray:
    """Factors under which a unit counts by how well it separates, and all have a total variance of 1."""
    noise = scatter.within + floor
    gains = (scatter.between / noise + 1e-6) ** emphasis / np.sqrt(noise)
    return (gains / (np.sqrt(gains**2 @ variances) or 1)).astype(np.float32)


class Batch(NamedTuple):
    """Some rows, and the criterion among them."""

    inputs: np.ndarray
    criterion: Criterion
