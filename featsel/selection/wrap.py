"""From a solver's scores to a Selection."""

from __future__ import annotations

from typing import Any

import numpy as np

from featsel.data.dataset import Dataset
from featsel.data.gaps import Cleaned
from featsel.errors import counted
from featsel.selection.origin import origin_of
from featsel.selection.result import Feature, Selection
from featsel.selection.solution import Solution


def to_selection(
    method: str,
    params: dict[str, Any],
    solution: Solution,
    k: int,
    data: Dataset,
    cleaned: Cleaned,
    used_labels: bool,
) -> Selection:
    """The best k of `solution`, which scores the columns of `cleaned`, by their places in `data`."""
    constant = cleaned.moments.constant
    best = np.lexsort((-solution.scores, constant))[:k]
    scores = np.zeros(data.n_features)
    scores[cleaned.kept] = np.where(constant, 0, solution.scores)
    fills = [None] * k if cleaned.fill is None else cleaned.fill[best].tolist()
    features = tuple(
        Feature(rank, index, data.column(index), data.name(index), float(scores[index]), fill)
        for rank, (index, fill) in enumerate(zip(cleaned.kept[best].tolist(), fills, strict=True), 1)
    )
    notes = [*cleaned.notes, *solution.notes]
    if padding := int(constant[best].sum()):
        notes.append(f"k leaves no choice but to end with {counted(padding, 'constant column')}")
    origin = origin_of(data, cleaned.kept[best], used_labels)
    return Selection(
        method,
        params,
        solution.objective,
        solution.converged,
        solution.iterations,
        features,
        origin,
        solution.history,
        solution.details,
        tuple(notes),
        scores,
    )
