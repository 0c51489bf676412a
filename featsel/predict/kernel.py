"""The kernel search: learn a weight for each feature, dropping the lightest, and then the directions.

Weights find the features that matter, alone or together, but near copies share one weight and would be
dropped or kept together. So the dropping stops at a pool of a few times k. The search then learns which
combinations of the pool the regression uses, and the linear search chooses the k features that best
reconstruct those combinations and the label.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from featsel.compute.memory import (
    hold,
    how_many_fit,
    require_memory,
    strip_length,
)
from featsel.compute.runner import Progress, Runner, silent
from featsel.linalg.kernel import KernelFit, kernel_bytes
from featsel.linalg.matrices import Dense, Scaled, dot_columns, spans, squared_rows
from featsel.predict.linear import RidgeSearch
from featsel.predict.search import Search
from featsel.selection.method import Refit, on_halves
from featsel.selection.problem import Problem
from featsel.selection.solution import Rules, Solution
from featsel.targets.numbers import with_short_tails
from featsel.validation.judges import KERNEL_JUDGE
from featsel.validation.size import MOST_CELLS, sampled_rows

_STEP_ROWS = 1000
"""Fresh rows for each step, whose cost grows with their square."""
_FEWEST_ROWS = 200  # from fewer, it cannot learn the weights of a wide table
_AMPLE_ROWS = 1500  # from here on a search on a fold is as good as one on all rows, and can be the result
_POOL_FACTOR, _LEAST_POOL = 4, 40
_REVIVED = 0.5  # of the largest weight
_BEYOND_CHANCE = 2  # over 2 log d, which is about the largest of d squared normal values
_CLIP = 4  # standard deviations, beyond which a value would make its row far from all others
_KEPT_FAR, _KEPT_NEAR, _NEAR = 0.5, 0.75, 4  # shares kept at a step, beyond and within so many pools
_LEAST_STEPS = 5  # weights that have taken fewer still mostly reflect each column alone
_LEAST_GAIN = 0.05  # of the mean: one noisy step cannot take a weight to nothing
_MOST_BATCHES = 3  # for the directions, which one batch leaves noisy
_DIRECTION_RIDGE = 0.3  # a third of it, or twice it, chose no better
_CANDIDATES = 1000  # the last to be dropped, among which the linear search chooses

_SEARCH_BYTES = 32  # for each cell: the inputs, and the search's weighted and float64 copies
_REACH = 2  # standard deviations, beyond which a column's tails are drawn in


class _Smoothing(NamedTuple):
    """How closely the kernel regression follows its rows."""

    ridge: float
    """λ, for rows whose total variance is 1."""
    power: float
    """A direction is stretched by this power of its steepness. At 0.5 only the first few would count."""


# One target is easily overfitted. Many classes need a closer fit, and more directions.
_ONE_TARGET, _MANY_TARGETS = _Smoothing(1.0, 0.25), _Smoothing(0.3, 0.15)


class KernelSearch(Search):
    """Kernel weights narrow the features down, and the linear search chooses among what is left."""

    reads_every_row = False
    judge = KERNEL_JUDGE

    def suits(self, problem: Problem) -> bool:
        return not problem.is_wide or problem.n_samples >= _FEWEST_ROWS

    def fit(
        self, problem: Problem, k: int | None, progress: Progress = silent, runner: Runner | None = None
    ) -> Solution:
        assert k is not None
        return _search(problem, problem.searched(k), self.settings.seed, progress)

    def drafts(self, variants: Sequence[Self], problem: Problem, k: int, in_order: bool) -> list[Solution]:
        return [
            _search(problem, k, self.settings.seed, is_draft=in_order or problem.x.shape[0] < _AMPLE_ROWS)
        ]

    def refitter(self, problem: Problem, k: int) -> Refit:
        return partial(
            _refit, problem.detached(), sampled_rows(problem, self.settings.seed)[0], k, self.settings.seed
        )


def _refit(
    problem: Problem, sampled: np.ndarray, k: int, seed: int, halves: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """Each half is cut to the rows that the search read, and has its own luck."""

    def chosen(seed: int, half: Problem) -> np.ndarray:
        return _search(half, half.searched(k), seed).order

    cut = (np.intersect1d(rows, sampled) for rows in halves)
    return [on_halves(problem, partial(chosen, seed + int(rows.sum())), [rows])[0] for rows in cut]


def _search(
    problem: Problem, k: int, seed: int, progress: Progress = silent, is_draft: bool = False
) -> Solution:
    assert problem.y is not None
    pool = max(_POOL_FACTOR * k, _LEAST_POOL)
    inputs = kernel_inputs(problem.x, problem.y, problem.rules, pool)
    weights = Weights(inputs, problem.y, np.random.default_rng(seed))
    candidates, steps, width = weights.columns, 0, len(weights.columns)
    while (left := len(weights.features())) > pool or steps < _LEAST_STEPS:
        progress("kernel", 1 - len(weights.columns) / width, {"features": left})
        candidates = weights.columns if left >= max(_CANDIDATES, pool) else candidates
        weights.step()
        weights.keep(max(pool, int(left * (_KEPT_FAR if left > _NEAR * pool else _KEPT_NEAR))))
        steps += 1

    wanted = np.hstack([_unit(weights.directions()), _unit(problem.y)])
    x, rules = Dense(inputs.x.take(candidates, axis=1).astype(np.float64)), inputs.rules.among(candidates)
    linear, places = RidgeSearch(x, wanted, rules), inputs.columns[candidates]
    if is_draft:
        return Solution(places[linear.draft(k, _DIRECTION_RIDGE, True)], np.empty(0), notes=inputs.notes)
    found, scores = linear.solve(k, _DIRECTION_RIDGE), np.zeros(problem.x.shape[1])
    scores[places] = found.scores
    return Solution(places[found.order], scores, notes=inputs.notes)


def _unit(columns: np.ndarray) -> np.ndarray:
    centered = columns - columns.mean(axis=0)
    return centered / (np.linalg.norm(centered) or 1)


class Weights:
    """A weight for each feature that is still in the search. A category's indicators share one."""

    def __init__(self, inputs: Inputs, y: np.ndarray, random: np.random.Generator) -> None:
        self.inputs, self.y, self.random = inputs, y.astype(np.float32), random
        self.smoothing = _MANY_TARGETS if y.shape[1] > 2 else _ONE_TARGET
        self.owners = inputs.owners()
        self.columns, self.values = np.arange(len(self.owners)), np.ones(len(self.owners))
        self.x = inputs.x
        """The `columns` of the inputs."""

    def features(self) -> np.ndarray:
        """The included features, and then the heaviest first."""
        features = np.unique(self.owners[self.columns])
        is_free = ~np.isin(features, self.inputs.rules.included)
        return features[np.lexsort((-self.values[features], is_free))]

    def keep(self, count: int) -> None:
        """Drop all but the first `count` features."""
        kept = np.isin(self.owners[self.columns], self.features()[:count])
        if not kept.all():
            self.columns, self.x = self.columns[kept], self.x.compress(kept, axis=1)

    def step(self) -> None:
        """wⱼ ← wⱼ √(gⱼ / mean g), where gⱼ is the fall in the loss for each unit of variance given to j."""
        regression = self._fit_batch()[0]
        scaled = regression.rows
        owners, width = self.owners[self.columns], len(self.owners)
        falls = np.bincount(owners, regression.falls(), width).clip(0)
        variances = np.bincount(owners, dot_columns(scaled, scaled), width)
        gains = np.divide(falls, variances, out=np.zeros(width), where=variances > 0)
        mean = falls.sum() / max(variances.sum(), 1e-30)
        self.values *= np.sqrt(np.maximum(gains / (mean or 1), _LEAST_GAIN))
        self.values /= self.values[owners].max()
        self._revive_curved(scaled, regression.dual)

    def _revive_curved(self, scaled: np.ndarray, errors: np.ndarray) -> None:
        """Give weight to the light column whose square best predicts the errors, if one clearly does.

        A U-shaped effect pays only once its column has some weight, so the gradient never leads there.
        """
        light = np.flatnonzero(self.values[self.owners[self.columns]] < _REVIVED)
        squares = np.square(scaled.take(light, axis=1))
        squares -= squares.mean(axis=0)
        squares /= np.sqrt(dot_columns(squares, squares)) + 1e-30
        found = squared_rows(squares.T @ errors) / (squared_rows(errors) @ np.square(squares) + 1e-30)
        if light.size and found.max() > 2 * np.log(len(self.owners)) + _BEYOND_CHANCE:
            self.values[self.owners[self.columns[light[found.argmax()]]]] = _REVIVED

    def directions(self) -> np.ndarray:
        """Every row along the directions in which the regression is steep, where it errs most."""
        steepness = np.zeros((len(self.columns), len(self.columns)))
        for _ in range(int(np.clip(len(self.y) // _STEP_ROWS, 1, _MOST_BATCHES))):
            regression, factors = self._fit_batch()
            slopes = regression.pulls().astype(np.float64)
            steepness += slopes.T @ slopes
        values, axes = np.linalg.eigh(steepness)
        turn = factors[:, None] * axes * np.maximum(values, 0) ** self.smoothing.power
        return np.clip(self.x, -_CLIP, _CLIP) @ turn

    def _fit_batch(self) -> tuple[KernelFit, np.ndarray]:
        """The regression on fresh rows, weighted to a total variance of 1, and the factor of each column."""
        rows = np.sort(self.random.permutation(len(self.y))[:_STEP_ROWS])
        x, y = self.x[rows], self.y[rows]
        np.clip(x, -_CLIP, _CLIP, out=x)
        x -= x.mean(axis=0)
        weights = self.values[self.owners[self.columns]]
        factors = np.sqrt(weights * len(x) / max(weights @ dot_columns(x, x), 1e-30), dtype=np.float32)
        x *= factors
        return KernelFit(x, y - y.mean(axis=0), self.smoothing.ridge), factors


@dataclass(frozen=True)
class Inputs:
    """What the kernel search reads: a bounded, dense sample of the columns, with their tails drawn in."""

    x: np.ndarray
    """Centred float32 columns. Each feature has a variance of 1, over all its columns if it is a category."""
    columns: np.ndarray
    """The place of each in the whole matrix."""
    rules: Rules
    """By the places in `x`."""
    notes: tuple[str, ...] = ()

    def owners(self) -> np.ndarray:
        """The feature of each column."""
        owners = np.arange(len(self.columns))
        for feature, own in self.rules.groups.items():
            owners[own] = feature
        return owners


def kernel_inputs(x: Scaled, y: np.ndarray, rules: Rules, least: int) -> Inputs:
    """Of too many columns, those that best predict the label alone are kept: `least` or more."""
    n, squares = x.shape[0], x.column_squares()
    require_memory(kernel_bytes(n), "the kernel search")
    features = np.flatnonzero(rules.free(x.shape[1]) & (squares > 0))
    usual = min(len(features), max(MOST_CELLS // n, least))
    if (room := max(how_many_fit(usual, _SEARCH_BYTES * n, reserved=kernel_bytes(n)), least)) < len(features):
        strips = (x.cross(y, part) for part in spans(x.shape[1], strip_length(8 * y.shape[1])))
        energy = np.concatenate([dot_columns(strip, strip) for strip in strips])
        features = np.sort(features[np.argsort(-energy[features] / squares[features], kind="stable")[:room]])
    whole = list({*rules.included, *rules.groups}.difference(rules.forbidden))
    inputs = _inputs_of(x, rules.columns_of(np.union1d(features, whole).astype(np.intp)), rules)
    note = f"to fit in memory, the kernel search read only the {room:,} columns that best predict alone"
    return replace(inputs, notes=(note,)) if room < usual else inputs


def _inputs_of(x: Scaled, columns: np.ndarray, rules: Rules) -> Inputs:
    values, rules = np.empty((x.shape[0], len(columns)), np.float32), rules.among(columns)
    for part in spans(len(columns), strip_length(16 * x.shape[0], 2**22)):
        values[:, part] = with_short_tails(x.columns(columns[part]), _REACH, np.float32)
    for own in rules.groups.values():
        values[:, own] = indicators = x.columns(columns[own])
        values[:, own] /= np.sqrt(indicators.var(axis=0).sum()) or 1
    hold(values)
    return Inputs(values, columns, rules)
