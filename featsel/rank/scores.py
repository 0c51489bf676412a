"""`rank`: the classic scores that the papers compare with."""

from __future__ import annotations

from dataclasses import asdict

import numpy as np

from featsel.data.dataset import Dataset
from featsel.data.gaps import Cleaned
from featsel.data.prepare import class_codes, usable_data
from featsel.data.settings import SCALES
from featsel.errors import UsageError, check_choice
from featsel.linalg.matrices import Scaled
from featsel.linalg.neighbors import neighbor_graph
from featsel.linalg.prepared import graph_rows, scaled_matrix
from featsel.linalg.scatter import Scatter, best_trace_ratio, class_scatter, graph_scatter
from featsel.rank.settings import RANK_METHODS, RankSettings
from featsel.selection.count import feature_count
from featsel.selection.result import Selection
from featsel.selection.solution import Solution
from featsel.selection.wrap import to_selection


def rank(data: Dataset, settings: RankSettings) -> Selection:
    method = settings.method
    check_choice("--method", method, RANK_METHODS)
    mode = settings.scale or ("center" if method == "variance" else SCALES[0])
    if method == "variance" and mode == "standard":
        raise UsageError("--scale standard makes every variance 1; leave it out, or use minmax")
    if settings.neighbors < 1:
        raise UsageError("--neighbors must be at least 1")
    cleaned = usable_data(data, settings.missing)
    k = feature_count(settings.k, cleaned.data)
    uses_labels = method == "fisher" or (method == "trace-ratio" and data.labels is not None)
    if method != "variance" and not uses_labels:
        cleaned = graph_rows(cleaned, settings.seed)
    # No score depends on a column's mean, and taking it off keeps the digits.
    x = scaled_matrix(cleaned, "center" if mode == "none" else mode)

    if method == "variance":
        solution = Solution(_variances(x))
    else:
        scatter = _scatter(cleaned, x, settings, uses_labels)
        solution = _trace_ratio(scatter, k) if method == "trace-ratio" else Solution(scatter.ratios())
    params = {name: value for name, value in asdict(settings).items() if name != "method"}
    return to_selection(method, params | {"k": k, "scale": mode}, solution, k, data, cleaned, uses_labels)


def _variances(x: Scaled) -> np.ndarray:
    n = x.shape[0]
    return np.maximum(x.column_squares() / n - x.cross(np.full((n, 1), 1 / n))[0] ** 2, 0)


def _scatter(cleaned: Cleaned, x: Scaled, settings: RankSettings, uses_labels: bool) -> Scatter:
    if uses_labels:
        return class_scatter(x, class_codes(cleaned.data, f"--method {settings.method}"))
    return graph_scatter(x, neighbor_graph(x.points(), settings.neighbors))


def _trace_ratio(scatter: Scatter, k: int) -> Solution:
    """Scores are the margins γ b − w, moved to lie above the 0 of a constant column, with 1 the best."""
    best = best_trace_ratio(scatter, k)
    varying = scatter.within + scatter.between > 0
    order = best.margins if best.gamma else scatter.ratios()  # at γ = 0 the margins of the best all tie
    low, high = order[varying].min(), order[varying].max()
    scores = np.where(varying, 1 - 0.999 * (high - order) / ((high - low) or 1), 0)
    return Solution(scores, best.gamma, best.iterations)
