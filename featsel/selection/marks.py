"""Which class each chosen feature sets apart, and in which direction."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from featsel.data.categories import Indicators
from featsel.data.dataset import Dataset
from featsel.linalg.matrices import dot_columns
from featsel.selection.problem import Problem, pose
from featsel.selection.result import Mark, Selection

_TIE = 1e-6  # with two classes, high in one is low in the other, and rounding must not decide


def with_marks(selection: Selection, data: Dataset) -> Selection:
    """The selection with marks, however it was made. Without classes in `data` it is unchanged."""
    if not selection.features or len(data.classes()[1]) < 2:
        return selection
    settings = replace(selection.shared_settings(), include=(), forbid=())
    problem = pose(selection.candidates_in(data), settings, "marking the classes")
    place = {index: at for at, index in enumerate(problem.prepared.kept.tolist())}
    indices = selection.locate(problem.data).tolist()
    kept = [index for index in indices if index in place]
    marks = dict(zip(kept, marks_of(problem, np.array([place[i] for i in kept], np.intp)), strict=True))
    features = (replace(f, marks=marks.get(i)) for f, i in zip(selection.features, indices, strict=True))
    return replace(selection, features=tuple(features))


def marks_of(problem: Problem, features: np.ndarray) -> list[Mark | None]:
    """For each feature, the class whose indicator it correlates with most, after scaling and --adjust."""
    data, target = problem.prepared.data, problem.target
    if target is None or not data.classes()[1].size or not len(features):
        return [None] * len(features)
    lengths = np.sqrt(dot_columns(target, target))
    lengths[lengths < _TIE * lengths.max()] = np.inf  # a class that --adjust explains
    contrasts = problem.x.cross(target, problem.rules.columns_of(features)) / lengths[:, None]
    indicators = None if data.levels.keys().isdisjoint(features.tolist()) else Indicators.fit(data)
    classes, ends = data.classes()[1], np.cumsum([len(problem.rules.columns_of([f])) for f in features])
    marks: list[Mark | None] = []
    for feature, own in zip(features.tolist(), np.split(contrasts, ends[:-1], axis=1), strict=True):
        if problem.idle[feature]:
            marks.append(None)
        elif indicators is None or feature not in data.levels:
            marks.append(_strongest(own, classes, [None]))
        else:
            levels, shares = (each[indicators.features == feature] for each in indicators[1:])
            texts = list(map(str, data.levels[feature][levels]))
            marks.append(_strongest(own / np.sqrt(shares * (1 - shares)), classes, texts))
    return marks


def _strongest(contrasts: np.ndarray, classes: np.ndarray, levels: list[str] | list[None]) -> Mark:
    strengths = np.abs(contrasts) + _TIE * contrasts
    code, level = np.unravel_index(strengths.argmax(), strengths.shape)
    value = classes[code].item()
    name = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    return Mark(name, "high" if contrasts[code, level] >= 0 else "low", levels[level])
