"""`rank`: the classic scores that the papers compare with."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from featsel.data.dataset import Dataset
from featsel.data.settings import SCALES
from featsel.errors import UsageError, check_choice
from featsel.linalg.matrices import Dense, Scaled, dot_columns
from featsel.linalg.neighbors import neighbor_graph
from featsel.linalg.scatter import Scatter, best_trace_ratio, class_scatter, graph_scatter
from featsel.linalg.settings import NEIGHBORS
from featsel.rank.settings import RANK_METHODS, RankSettings
from featsel.selection.problem import Problem, pose
from featsel.selection.result import Selection
from featsel.selection.solution import Solution
from featsel.selection.wrap import to_selection


def rank(data: Dataset, settings: RankSettings) -> Selection:
    method = settings.method
    uses_labels = method == "fisher" or (method == "trace-ratio" and data.labels is not None)
    uses_graph = method != "variance" and not uses_labels
    check(settings, uses_graph)
    # No score depends on a column's mean, and taking it off keeps the digits.
    centered = replace(settings, scale="center") if settings.scale == "none" else settings
    purpose = f"--method {method}" if uses_labels else None
    default = "center" if method == "variance" else SCALES[0]
    problem = pose(data, centered, purpose, default_scale=default, for_graph=uses_graph)
    k, neighbors = problem.count(settings.k), settings.neighbors or NEIGHBORS

    solution = solve(problem, method, k, neighbors if uses_graph else None)
    used = {
        "method": None,
        "neighbors": neighbors if uses_graph else None,
        "scale": settings.scale or problem.scale,
    }
    return to_selection(method, settings, used, solution, k, problem)


def solve(problem: Problem, method: str, k: int, neighbors: int | None) -> Solution:
    """Every feature's score, by the graph if it has `neighbors`. The scores alone give the order."""
    unranked = np.empty(0, np.intp)
    if method == "variance":
        return Solution(unranked, _by_feature(_variances(problem.x), problem))
    if neighbors is None:
        scatter = _label_scatter(problem)
    else:
        both = graph_scatter(problem.x, neighbor_graph(problem.x.points(), neighbors))
        scatter = Scatter(*(_by_feature(each, problem) for each in both))
    scatter = Scatter(*(each * ~problem.idle for each in scatter))
    return (
        _trace_ratio(scatter, k, problem) if method == "trace-ratio" else Solution(unranked, scatter.ratios())
    )


def check(settings: RankSettings, uses_graph: bool) -> None:
    check_choice("--method", settings.method, RANK_METHODS)
    if settings.method == "variance" and settings.scale == "standard":
        raise UsageError("--scale standard makes every variance 1; leave it out, or use minmax")
    if settings.neighbors is not None and not uses_graph:
        raise UsageError(f"--neighbors has no effect: --method {settings.method} uses no graph here")
    if settings.neighbors is not None and settings.neighbors < 1:
        raise UsageError("--neighbors must be at least 1")


def _variances(x: Scaled) -> np.ndarray:
    n = x.shape[0]
    return np.maximum(x.column_squares() / n - x.cross(np.full((n, 1), 1 / n))[0] ** 2, 0)


def _by_feature(values: np.ndarray, problem: Problem) -> np.ndarray:
    """A category has the sum over its indicators."""
    for feature, own in problem.rules.groups.items():
        values[feature] = values[own].sum()
    return values[: len(problem.idle)]


def _label_scatter(problem: Problem) -> Scatter:
    """Each feature's scatter about, and along, its best prediction from the label.

    For classes that is the scatter within and between them, and for one numeric target it is 1 − r² and r².
    """
    x, data, n = problem.x, problem.prepared.data, problem.x.shape[0]
    if data.classes()[1].size and problem.covariates is None and not problem.rules.groups:
        return class_scatter(x, data.classes()[0])  # from class sums, so that many classes cost no more
    assert problem.target is not None
    axes, values, _ = np.linalg.svd(problem.target, full_matrices=False)
    axes = axes[:, values > 1e-8 * values[0]]
    along, totals = x.cross(axes), n * _variances(x)
    shares = np.divide(dot_columns(along, along), totals, out=np.zeros_like(totals), where=totals > 0)
    for feature, own in problem.rules.groups.items():
        shares[feature] = _category_share(Dense(x.columns(own)), along[:, own], axes.shape[1])
    totals = _by_feature(totals, problem)
    shares = np.clip(shares[: len(totals)], 0, 1)
    return Scatter(totals * (1 - shares), totals * shares)


def _category_share(indicators: Dense, along: np.ndarray, dimensions: int) -> float:
    """The squared canonical correlation with the label, less twice what its further levels get by chance."""
    n, mean = indicators.shape[0], indicators.x.mean(axis=0)
    values, vectors = np.linalg.eigh(indicators.gram() - n * np.outer(mean, mean))
    real = values > 1e-9 * values[-1]
    correlations = np.linalg.svd(along @ vectors[:, real] / np.sqrt(values[real]), compute_uv=False)
    chance = min(2 * (int(real.sum()) - 1) * (1 + np.sqrt(dimensions / max(real.sum(), 1))) ** 2 / n, 0.99)
    return float((correlations.max(initial=0) ** 2 - chance) / (1 - chance))


def _trace_ratio(scatter: Scatter, k: int, problem: Problem) -> Solution:
    """Scores are the margins γ b − w, moved to lie above the 0 of a constant column, with 1 the best."""
    included = np.array(problem.included, dtype=np.intp)
    open_ = np.setdiff1d(np.flatnonzero(problem.candidates), included)
    best = best_trace_ratio(Scatter(scatter.within[open_], scatter.between[open_]), max(k - len(included), 1))
    varying = scatter.within + scatter.between > 0
    # At γ = 0 the margins of the best all tie.
    merit = best.gamma * scatter.between - scatter.within if best.gamma else scatter.ratios()
    low, high = merit[varying].min(), merit[varying].max()
    scores = np.where(varying, 1 - 0.999 * (high - merit) / ((high - low) or 1), 0)
    return Solution(np.empty(0, np.intp), scores, best.gamma, best.iterations)
