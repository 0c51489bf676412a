"""`rank`: the classic scores that the papers compare with."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from featsel.compute.runner import Progress, Runner, silent
from featsel.data.dataset import Dataset
from featsel.errors import UsageError, check_choice
from featsel.linalg.matrices import Dense, Scaled, dot_columns
from featsel.linalg.neighbors import neighbor_graph
from featsel.linalg.scatter import Scatter, best_trace_ratio, class_scatter, graph_scatter
from featsel.rank.settings import RANK_METHODS, RankSettings
from featsel.selection.method import NO_FEATURES, Method
from featsel.selection.problem import Needs, Problem
from featsel.selection.result import Selection
from featsel.selection.settings import NEIGHBORS
from featsel.selection.solution import Solution


def rank(data: Dataset, settings: RankSettings) -> Selection:
    """The features of `data` that are best by a classic score."""
    method = method_for(data, settings)
    return method.select(method.problem(data))


def method_for(data: Dataset, settings: RankSettings) -> Method:
    """The method that `rank` runs on this data, with these options."""
    method = Score.of(settings.method, asdict(settings), data.labels is not None)
    check(settings, method.needs.graph)
    return method


@dataclass(frozen=True)
class Score(Method[RankSettings]):
    """A score for every feature, from the label, from a neighbour graph or from its variance."""

    uses_labels: bool = False

    settings_type = RankSettings

    @classmethod
    def of(cls, name: str, params: Mapping[str, Any], labelled: bool) -> Method:
        settings = cls.settings_from({"k": 1, **params, "method": name})
        return cls(name, settings, name == "fisher" or (name == "trace-ratio" and labelled))

    @property
    def is_ranking(self) -> bool:
        return self.name != "trace-ratio"

    @property
    def needs(self) -> Needs:
        # No score depends on a column's mean, and taking it off keeps the digits. Standard variances all tie.
        centered = ("none", None, "standard") if self.name == "variance" else ("none",)
        return Needs(
            f"--method {self.name}" if self.uses_labels else None,
            graph=self.name != "variance" and not self.uses_labels,
            scales=dict.fromkeys(centered, "center"),
        )

    def fit(
        self, problem: Problem, k: int | None, progress: Progress = silent, runner: Runner | None = None
    ) -> Solution:
        assert k is not None
        neighbors = self.settings.neighbors or NEIGHBORS if self.needs.graph else None
        params = {"method": None, "neighbors": neighbors, "scale": self.settings.scale or problem.scale}
        if self.name == "variance":
            return Solution(NO_FEATURES, _by_feature(_variances(problem.x), problem), params=params)
        if neighbors is None:
            scatter = _label_scatter(problem)
        else:
            both = graph_scatter(problem.x, neighbor_graph(problem.x.points(), neighbors))
            scatter = Scatter(*(_by_feature(each, problem) for each in both))
        scatter = Scatter(*(each * ~problem.idle for each in scatter))
        if self.name == "trace-ratio":
            return replace(_trace_ratio(scatter, k, problem), params=params)
        return Solution(NO_FEATURES, scatter.ratios(), params=params)


def check(settings: RankSettings, uses_graph: bool) -> None:
    """Refuse options that are wrong, or that would have no effect."""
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
    x, target, n = problem.x, problem.target, problem.x.shape[0]
    assert target is not None and problem.y is not None
    if target.classes.size and problem.covariates is None and not problem.rules.groups:
        return class_scatter(x, target.codes)  # from class sums, so that many classes cost no more
    axes, values, _ = np.linalg.svd(problem.y, full_matrices=False)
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
    return Solution(NO_FEATURES, scores, best.gamma, best.iterations)
