"""The dropped features that each chosen one stands for."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from featsel.data.categories import number_count
from featsel.data.dataset import Dataset
from featsel.linalg.matrices import Scaled
from featsel.selection.problem import Problem, pose
from featsel.selection.result import Member, Selection


def with_groups(selection: Selection, data: Dataset, least_correlation: float) -> Selection:
    """Give each dropped number to the chosen one that it correlates with most, if that is enough.

    Correlations are those of the rows as the method saw them: without wild values, and after --adjust.
    """
    if not selection.features:
        return selection
    settings = selection.shared_settings()
    scale = "log-counts" if settings.scale == "log-counts" else "standard"
    data = selection.candidates_in(data)
    return grouped(
        selection, pose(data, replace(settings, scale=scale, include=(), forbid=())), least_correlation
    )


def grouped(selection: Selection, problem: Problem, least_correlation: float) -> Selection:
    """`with_groups`, for a problem that is already posed, with centred columns."""
    if not selection.features:
        return selection
    data, x, kept = problem.data, problem.x, problem.prepared.kept
    chosen = np.searchsorted(kept, selection.indices)
    lengths = np.where(varying_numbers(problem), np.sqrt(x.column_squares()), np.inf)
    correlations = correlations_with(x, chosen, lengths)
    correlations[:, chosen] = 0
    owners = np.abs(correlations).argmax(axis=0)
    closest = correlations[owners, np.arange(x.shape[1])]
    groups: list[list[Member]] = [[] for _ in chosen]
    for place in np.argsort(-np.abs(closest), kind="stable"):
        if not closest[place] or abs(closest[place]) < least_correlation:
            break
        index = int(kept[place])
        groups[owners[place]].append(
            Member(index, data.column(index), data.name(index), float(closest[place]))
        )
    features = (replace(f, stands_for=tuple(g)) for f, g in zip(selection.features, groups, strict=True))
    return replace(selection, features=tuple(features))


def varying_numbers(problem: Problem) -> np.ndarray:
    """A mask of the columns of `problem.x` that can be in a group."""
    mask, count = np.zeros(problem.x.shape[1], dtype=bool), number_count(problem.prepared.data)
    mask[:count] = ~problem.idle[:count]
    return mask


def correlations_with(x: Scaled, chosen: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """chosen × columns, for centred columns of these lengths. An infinite length gives 0."""
    return np.clip(x.cross(x.columns(chosen) / lengths[chosen]) / lengths, -1, 1)
