"""What is said of each chosen feature: the class that it marks, and the dropped ones that it stands for."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from featsel.data.categories import number_count
from featsel.data.matrix import in_memory, take_columns, to_dense
from featsel.data.outliers import clipped
from featsel.linalg.matrices import Scaled, dot_columns
from featsel.selection.problem import Needs, Problem
from featsel.selection.result import Mark, Member, Selection

_TIE = 1e-6  # with two classes, high in one is low in the other, and rounding must not decide


def marks_of(problem: Problem, features: np.ndarray) -> list[Mark | None]:
    """For each feature, the class whose indicator it correlates with most, after --adjust."""
    data, target, y = problem.prepared.data, problem.target, problem.y
    if target is None or y is None or not target.classes.size or not len(features):
        return [None] * len(features)
    lengths = np.sqrt(dot_columns(y, y))
    lengths[lengths < _TIE * lengths.max()] = np.inf  # a class that --adjust explains
    values = to_dense(in_memory(take_columns(data.x, features)))
    contrasts = y.T @ clipped(values, len(features)) / lengths[:, None]
    marks: list[Mark | None] = []
    for at, feature in enumerate(features.tolist()):
        if problem.idle[feature]:
            marks.append(None)
        elif feature not in data.levels:
            marks.append(_strongest(contrasts[:, [at]], target.classes, [None]))
        else:
            sizes = np.bincount(codes := values[:, at].astype(np.intp))
            levels = np.argsort(-sizes, kind="stable")[: 1 if np.count_nonzero(sizes) == 2 else None]
            sums = np.array([np.bincount(codes, each)[levels] for each in y.T]) / lengths[:, None]
            sums /= np.sqrt(np.maximum(sizes * (len(y) - sizes), 1)[levels])
            marks.append(_strongest(sums, target.classes, data.levels[feature][levels]))
    return marks


def _strongest(contrasts: np.ndarray, classes: np.ndarray, levels: Any) -> Mark:
    strengths = np.abs(contrasts) + _TIE * contrasts
    code, level = np.unravel_index(strengths.argmax(), strengths.shape)
    value = classes[code].item()
    name = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    return Mark(name, "high" if contrasts[code, level] >= 0 else "low", levels[level])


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
