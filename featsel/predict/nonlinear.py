"""The kernel search: learn a weight for each feature, dropping the lightest, and then the directions.

Weights find the features that matter, alone or together, but near copies share one weight and would be
dropped or kept together. So the dropping stops at a pool of a few times k. The search then learns which
combinations of the pool the regression uses, and the linear search chooses the k features that best
reconstruct those combinations and the label.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from featsel.compute.runner import Progress, silent
from featsel.linalg.kernel import KernelFit
from featsel.linalg.matrices import Dense, dot_columns, squared_rows
from featsel.predict.inputs import Inputs
from featsel.predict.linear import LinearSearch
from featsel.selection.solution import Solution

STEP_ROWS = 1000
"""Fresh rows for each step, whose cost grows with their square."""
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


class Fit(NamedTuple):
    ridge: float
    """λ, for rows whose total variance is 1."""
    power: float
    """A direction is stretched by this power of its steepness. At 0.5 only the first few would count."""


# One target is easily overfitted. Many classes need a closer fit, and more directions.
_ONE_TARGET, _MANY_TARGETS = Fit(1.0, 0.25), Fit(0.3, 0.15)


def pool_size(k: int) -> int:
    return max(_POOL_FACTOR * k, _LEAST_POOL)


def kernel_search(
    inputs: Inputs, target: np.ndarray, k: int, seed: int, progress: Progress = silent, is_draft: bool = False
) -> Solution:
    """The k features, best first. Places are those of `inputs`. A draft has no scores."""
    weights, pool = Weights(inputs, target, np.random.default_rng(seed)), pool_size(k)
    candidates, steps, width = weights.columns, 0, len(weights.columns)
    while (left := len(weights.features())) > pool or steps < _LEAST_STEPS:
        progress("kernel", 1 - len(weights.columns) / width, {"features": left})
        candidates = weights.columns if left >= max(_CANDIDATES, pool) else candidates
        weights.step()
        weights.keep(max(pool, int(left * (_KEPT_FAR if left > _NEAR * pool else _KEPT_NEAR))))
        steps += 1
    wanted = np.hstack([_unit(weights.directions()), _unit(target)])
    x, rules = Dense(inputs.x.take(candidates, axis=1).astype(np.float64)), inputs.rules.among(candidates)
    linear, scores = LinearSearch.of(x, wanted, rules), np.zeros(width)
    if is_draft:
        return Solution(candidates[linear.draft(k, _DIRECTION_RIDGE, in_order=True)], scores)
    found = linear.solve(k, _DIRECTION_RIDGE)
    scores[candidates] = found.scores
    return Solution(candidates[found.order], scores)


def _unit(columns: np.ndarray) -> np.ndarray:
    centered = columns - columns.mean(axis=0)
    return centered / (np.linalg.norm(centered) or 1)


class Weights:
    """A weight for each feature that is still in the search. A category's indicators share one."""

    def __init__(self, inputs: Inputs, target: np.ndarray, random: np.random.Generator) -> None:
        self.inputs, self.target, self.random = inputs, target.astype(np.float32), random
        self.fit = _MANY_TARGETS if target.shape[1] > 2 else _ONE_TARGET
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
        for _ in range(int(np.clip(len(self.target) // STEP_ROWS, 1, _MOST_BATCHES))):
            regression, factors = self._fit_batch()
            slopes = regression.pulls().astype(np.float64)
            steepness += slopes.T @ slopes
        values, axes = np.linalg.eigh(steepness)
        turn = factors[:, None] * axes * np.maximum(values, 0) ** self.fit.power
        return np.clip(self.x, -_CLIP, _CLIP) @ turn

    def _fit_batch(self) -> tuple[KernelFit, np.ndarray]:
        """The regression on fresh rows, weighted to a total variance of 1, and the factor of each column."""
        rows = np.sort(self.random.permutation(len(self.target))[:STEP_ROWS])
        x, target = self.x[rows], self.target[rows]
        np.clip(x, -_CLIP, _CLIP, out=x)
        x -= x.mean(axis=0)
        weights = self.values[self.owners[self.columns]]
        factors = np.sqrt(weights * len(x) / max(weights @ dot_columns(x, x), 1e-30), dtype=np.float32)
        x *= factors
        return KernelFit(x, target - target.mean(axis=0), self.fit.ridge), factors
