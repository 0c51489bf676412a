"""The dropped features that each chosen one stands for."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from featsel.data.dataset import Dataset
from featsel.data.prepare import usable_data
from featsel.linalg.prepared import scaled_matrix
from featsel.selection.result import Member, Selection


def with_groups(selection: Selection, data: Dataset, least_correlation: float) -> Selection:
    """Give each dropped feature to the chosen one that it correlates with most, if that is enough."""
    cleaned = usable_data(data, selection.params["missing"])
    x, chosen = scaled_matrix(cleaned, "standard"), np.searchsorted(cleaned.kept, selection.indices)
    correlations = np.clip(x.cross(x.columns(chosen)) / x.shape[0], -1, 1)
    correlations[:, chosen] = 0
    owners = np.abs(correlations).argmax(axis=0)
    closest = correlations[owners, np.arange(x.shape[1])]
    groups: list[list[Member]] = [[] for _ in chosen]
    for place in np.argsort(-np.abs(closest), kind="stable"):
        if not closest[place] or abs(closest[place]) < least_correlation:
            break
        index = int(cleaned.kept[place])
        groups[owners[place]].append(
            Member(index, data.column(index), data.name(index), float(closest[place]))
        )
    features = (replace(f, stands_for=tuple(g)) for f, g in zip(selection.features, groups, strict=True))
    return replace(selection, features=tuple(features))
