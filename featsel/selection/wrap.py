"""From a solver's result to a Selection."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

import numpy as np

from featsel.data.matrix import RowBlocks
from featsel.errors import counted
from featsel.selection.marks import marks_of
from featsel.selection.origin import origin_of
from featsel.selection.problem import Problem
from featsel.selection.result import Feature, Selection
from featsel.selection.settings import SelectionSettings
from featsel.selection.solution import Solution


def to_selection(
    method: str,
    settings: SelectionSettings,
    used: dict[str, Any],
    solution: Solution,
    k: int,
    problem: Problem,
) -> Selection:
    """The first k of `solution`, by their places in the data. `used` are the settings that were chosen."""
    data, prepared = problem.data, problem.prepared
    own_scores = np.where(problem.idle | ~problem.candidates, 0, solution.scores[: len(problem.idle)])
    ranked = _ranked(solution.order, own_scores, problem)
    best = ranked[:k]
    scores = np.zeros(data.n_features)
    scores[prepared.kept] = own_scores
    order = np.concatenate([prepared.kept[ranked], np.delete(np.arange(data.n_features), prepared.kept)])
    fills = [None] * k if prepared.fill is None else prepared.fill[best].tolist()
    described = zip(order[:k].tolist(), fills, marks_of(problem, best), strict=True)
    features = tuple(
        Feature(
            rank,
            index,
            data.column(index),
            data.name(index),
            float(scores[index]),
            None if index in data.levels else fill,
            is_category=index in data.levels,
            marks=marks,
        )
        for rank, (index, fill, marks) in enumerate(described, 1)
    )
    notes, details = [*prepared.notes, *solution.notes], dict(solution.details)
    if padding := int(problem.idle[best[len(problem.included) :]].sum()):
        notes.append(f"k leaves no choice but to end with {counted(padding, 'constant column')}")
    if isinstance(data.x, RowBlocks):
        details["passes"] = passes = data.x.runner.passes
        notes.append(f"streamed {counted(len(data.x.blocks), 'block')} in {counted(passes, 'pass')}")
    params = asdict(settings) | {"k": k, "scale": problem.scale} | used
    return Selection(
        method,
        {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in params.items()
            if value not in (None, ())
        },
        solution.objective,
        solution.converged,
        solution.iterations,
        features,
        origin_of(data, order[:k], problem.target is not None),
        solution.history,
        details,
        tuple(notes),
        tuple(map(data.name, data.levels)),
        scores,
        order,
    )


def _ranked(order: np.ndarray, scores: np.ndarray, problem: Problem) -> np.ndarray:
    """The included features, the solver's, the others by score, then the idle and last the forbidden."""
    first = np.array(list(dict.fromkeys([*problem.included, *order.tolist()])), dtype=np.intp)
    place = np.full(len(scores), len(first))
    place[first] = np.arange(len(first))
    is_padding = problem.idle & (place >= len(problem.included))
    return np.lexsort((-scores, place, is_padding, ~problem.candidates))
