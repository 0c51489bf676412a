"""The one interface of every way to choose features, and the path from its solution to a `Selection`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from functools import partial
from pkgutil import resolve_name
from typing import Any, ClassVar, Self

import numpy as np

from featsel.compute.runner import Progress, Runner, silent
from featsel.data.dataset import Dataset
from featsel.data.matrix import RowBlocks
from featsel.data.prepare import Prepared
from featsel.errors import counted
from featsel.selection.marks import marks_of
from featsel.selection.origin import origin_of
from featsel.selection.problem import ROUNDING, Needs, Problem
from featsel.selection.result import Feature, Selection
from featsel.selection.settings import METHODS, SelectionSettings
from featsel.selection.solution import Solution

Refit = Callable[[Sequence[np.ndarray]], list[np.ndarray]]
"""From the row numbers of two complementary halves to the features that a method takes in each."""
NO_FEATURES = np.empty(0, np.intp)


@dataclass(frozen=True)
class Method[Settings: SelectionSettings](ABC):
    """A way to choose features, with its options. A new one needs only `needs` and `fit`."""

    name: str
    """Its key in `METHODS`, which a selection records."""
    settings: Settings

    settings_type: ClassVar[type[SelectionSettings]] = SelectionSettings

    @classmethod
    def of(cls, name: str, params: Mapping[str, Any], labelled: bool) -> Method:
        """The method that these options, or a selection's `params`, describe. Data may be `labelled`."""
        return cls(name, cls.settings_from(params))

    @classmethod
    def settings_from(cls, params: Mapping[str, Any]) -> Any:
        """The method's settings, from those of `params` that it has."""
        own = ((each.name, params[each.name]) for each in fields(cls.settings_type) if each.name in params)
        hashable: dict[str, Any] = {
            key: tuple(value) if isinstance(value, list) else value for key, value in own
        }
        return cls.settings_type(**hashable)

    @property
    @abstractmethod
    def needs(self) -> Needs:
        """What the method asks of its problem."""

    @property
    def is_ranking(self) -> bool:
        """Whether it scores each column alone, so that its choice for any k starts that for a larger one."""
        return False

    @abstractmethod
    def fit(
        self, problem: Problem, k: int | None, progress: Progress = silent, runner: Runner | None = None
    ) -> Solution:
        """Choose k features. With None, a method that can settle k does so, in the solution's `k`."""

    def drafts(self, variants: Sequence[Self], problem: Problem, k: int, in_order: bool) -> list[Solution]:
        """For a race, what each variant of this method would choose, or nearly so for less work.

        The features need be `in_order` only if their prefixes are judged too. A draft keeps its scores only
        if it is as good as a fit on all the rows.
        """
        return [replace(each.fit(problem, k), scores=np.empty(0)) for each in variants]

    def refitter(self, problem: Problem, k: int) -> Refit:
        """What chooses k features again from halves of the rows. It holds all that the halves share."""
        return partial(on_halves, problem.detached(), partial(self.leaders, k=k))

    def leaders(self, problem: Problem, k: int) -> np.ndarray:
        """The features that the method takes on merit: those that it ranks, and then its best scores."""
        solution = self.fit(problem, k)
        if len(solution.order):
            return solution.order[:k]
        scores, count = _scores(solution, problem), k - len(problem.included)
        scores[list(problem.included)] = 0
        best = np.flatnonzero(scores > 0)
        if 0 < count < len(best):  # sorting all would take most of the time
            best = best[scores[best] >= np.partition(scores, -count)[-count]]
        return best[np.argsort(-scores[best], kind="stable")[:count]]

    def problem(self, data: Dataset, prepared: Prepared | None = None) -> Problem:
        """`data` as this method needs it. `prepared` spares the preparation, where that is done already."""
        return Problem.of(data, self.settings, self.needs, prepared)

    def select(
        self, problem: Problem, progress: Progress = silent, runner: Runner | None = None
    ) -> Selection:
        """Fit with the -k of the settings, and describe the chosen features by their places in the data."""
        asked = getattr(self.settings, "k", None)
        k = None if asked in (None, "auto") else problem.count(asked)
        return _selection(self, self.fit(problem, k, progress, runner), problem, k)


def method_named(name: str, params: Mapping[str, Any], labelled: bool) -> Method:
    """The method of this name in `METHODS`. With a selection's `params`, it is the one that made it."""
    return resolve_name(METHODS[name][1]).of(name, params, labelled)


def on_halves(
    problem: Problem, choose: Callable[[Problem], np.ndarray], halves: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """What `choose` takes from each half. That is nothing where no column varies, or the label does not."""

    def chosen(rows: np.ndarray) -> np.ndarray:
        y, whole = (half := problem.subset(rows)).y, problem.y
        if y is not None and whole is not None and np.vdot(y, y) <= ROUNDING * np.vdot(whole, whole):
            return NO_FEATURES
        varying = half.without_constants(half.column_squares, problem.column_squares)
        return NO_FEATURES if varying is None else choose(varying)

    return list(map(chosen, halves))


def ranking(solution: Solution, problem: Problem) -> np.ndarray:
    """All features: the included, the solver's, the others by score, then the idle and last the forbidden."""
    first = np.array(list(dict.fromkeys([*problem.included, *solution.order.tolist()])), dtype=np.intp)
    place = np.full(len(problem.idle), len(first))
    place[first] = np.arange(len(first))
    is_padding = problem.idle & (place >= len(problem.included))
    return np.lexsort((-_scores(solution, problem), place, is_padding, ~problem.candidates))


def _scores(solution: Solution, problem: Problem) -> np.ndarray:
    return np.where(problem.idle | ~problem.candidates, 0, solution.scores[: len(problem.idle)])


def _selection(method: Method, solution: Solution, problem: Problem, asked: int | None) -> Selection:
    data, prepared, ranked = problem.data, problem.prepared, ranking(solution, problem)
    best = ranked[: asked if solution.k is None else solution.k]
    k, scores = len(best), np.zeros(data.n_features)
    scores[prepared.kept] = _scores(solution, problem)
    order = np.concatenate([prepared.kept[ranked], np.delete(np.arange(data.n_features), prepared.kept)])
    is_filled = prepared.fill is not None and method.settings.missing != "keep"
    fills = [None] * k if prepared.fill is None or not is_filled else prepared.fill[best].tolist()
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
    params = asdict(method.settings) | {"k": k, "scale": problem.scale} | solution.params
    return Selection(
        method.name,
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
        solution.held_out,
        solution.unproven,
        scores,
        order,
    )
