"""The dropped features that each chosen one stands for."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from featsel.data.categories import number_count
from featsel.data.dataset import Dataset
from featsel.selection.problem import pose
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
    problem = pose(data, replace(settings, scale=scale, include=(), forbid=()))
    x, kept, numbers = problem.x, problem.prepared.kept, number_count(problem.prepared.data)
    chosen = np.searchsorted(kept, selection.indices)
    lengths = np.sqrt(x.column_squares())
    lengths[: len(kept)][problem.idle] = lengths[numbers:] = np.inf
    correlations = np.clip(x.cross(x.columns(chosen) / lengths[chosen]) / lengths, -1, 1)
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
