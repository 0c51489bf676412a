"""The class that each chosen feature marks."""

from dataclasses import replace
from typing import Any

import numpy as np

from featsel.data.categories import level_days
from featsel.data.dataset import Dataset
from featsel.data.matrix import in_memory, take_columns, to_dense
from featsel.data.outliers import clipped
from featsel.linalg.matrices import dot_columns
from featsel.selection.problem import Needs, Problem
from featsel.selection.result import Mark, Selection

_TIE = 1e-6  # with two classes, high in one is low in the other, and rounding must not decide


def with_marks(selection: Selection, data: Dataset) -> Selection:
    """Any selection, with the marks that `data` shows. Without classes it is unchanged."""
    if not selection.features or len(data.classes()[1]) < 2:
        return selection
    settings = replace(selection.shared_settings(), include=(), forbid=())
    problem = Problem.of(selection.candidates_in(data), settings, Needs("marking the classes", robust=True))
    indices, kept = selection.locate(problem.data), problem.prepared.kept
    present = indices[np.isin(indices, kept)]
    marks = dict(zip(present, marks_of(problem, np.searchsorted(kept, present)), strict=True))
    features = (replace(f, marks=marks.get(at)) for f, at in zip(selection.features, indices, strict=True))
    return replace(selection, features=tuple(features))


def marks_of(problem: Problem, features: np.ndarray) -> list[Mark | None]:
    """For each feature, the class whose indicator it correlates with most, after --adjust."""
    data, target, y = problem.prepared.data, problem.target, problem.y
    if target is None or y is None or not target.classes.size or not len(features):
        return [None] * len(features)
    lengths = np.sqrt(dot_columns(y, y))
    lengths[lengths < _TIE * lengths.max()] = np.inf  # a class that --adjust explains
    values = to_dense(in_memory(take_columns(data.x, features)))
    dates = level_days(data)
    for at in np.flatnonzero(np.isin(features, list(dates))).tolist():  # a late date is a high one
        values = values.astype(np.float64)
        values[:, at] = np.argsort(np.argsort(dates[features[at]]))[values[:, at].astype(np.intp)]
    contrasts = y.T @ clipped(values, len(features)) / lengths[:, None]
    marks: list[Mark | None] = []
    for at, feature in enumerate(features.tolist()):
        if problem.idle[feature]:
            marks.append(None)
        elif feature not in data.levels or feature in dates:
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
