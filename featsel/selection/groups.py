"""The dropped features that each chosen one stands for."""

from dataclasses import replace

import numpy as np

from featsel.data.categories import number_count
from featsel.linalg.matrices import Scaled
from featsel.selection.problem import Needs, Problem
from featsel.selection.result import Member, Selection


def with_groups(selection: Selection, problem: Problem, least_correlation: float) -> Selection:
    """Give each dropped number to the chosen one that it correlates with most, if that is enough.

    Correlations are those of the rows as the method saw them: without outliers, and after --adjust.
    """
    if not selection.features:
        return selection
    if not problem.is_centered:
        settings = replace(selection.shared_settings(), scale="standard", include=(), forbid=())
        problem = Problem.of(problem.data, settings, Needs())
    data, x, kept = problem.data, problem.x, problem.prepared.kept
    chosen = np.searchsorted(kept, selection.indices)
    lengths = np.where(varying_numbers(problem), np.sqrt(problem.column_squares), np.inf)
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
