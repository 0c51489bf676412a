"""The kernel search: learn a weight for each feature, dropping the lightest, and then the directions.

Weights find the features that matter, alone or together, but near copies share one weight and would be
dropped or kept together. So the dropping stops at a pool of a few times k. The search then learns which
combinations of the pool the regression uses, and the linear search chooses the k features that best
reconstruct those combinations and the label.
"""

from __future__ import annotations

import numpy as np

from featsel.compute.progress import Progress, silent
from featsel.linalg.matrices import Dense, dot_columns
from featsel.predict.inputs import Inputs
from featsel.predict.kernel import pulls
from featsel.predict.linear import LinearSearch
from featsel.selection.solution import Solution

STEP_ROWS = 1000
"""Fresh rows for each step, whose cost grows with their square."""
_POOL_FACTOR, _LEAST_POOL = 4, 40
_RIDGE, _RIDGE_OF_MANY = 1.0, 0.3  # λ: one target is easily overfitted, and many classes need a closer fit
_CLIP = 4  # standard deviations, beyond which a value would make its row far from all others
_KEPT_FAR, _KEPT_NEAR, _NEAR = 0.5, 0.75, 4  # shares kept at a step, beyond and within so many pools
_LEAST_STEPS = 5  # weights that have taken fewer still mostly reflect each column alone
_LEAST_GAIN = 0.05  # of the mean: one noisy step cannot take a weight to nothing
_DIRECTION_POWER = 0.25  # of a direction's gain; the whole gain would leave only the first few
_DIRECTION_RIDGE = 0.3
_CANDIDATES = 1000  # the last to be dropped, among which the linear search chooses


def pool_size(k: int) -> int:
    return max(_POOL_FACTOR * k, _LEAST_POOL)


def kernel_search(
    inputs: Inputs, target: np.ndarray, k: int, seed: int, progress: Progress = silent
) -> Solution:
    """The k features, followed by the rest of the pool, heaviest first. Places are those of `inputs`."""
    weights, pool = Weights(inputs, target, np.random.default_rng(seed)), pool_size(k)
    candidates, steps, width = weights.columns, 0, len(weights.columns)
    while (left := len(weights.features())) > pool or steps < _LEAST_STEPS:
        progress("kernel", 1 - len(weights.columns) / width, {"features": left})
        candidates = weights.columns if left >= max(_CANDIDATES, pool) else candidates
        weights.step()
        weights.keep(max(pool, int(left * (_KEPT_FAR if left > _NEAR * pool else _KEPT_NEAR))))
        steps += 1
    parts = [part - part.mean(axis=0) for part in (weights.directions(), target) if part.size]
    wanted = np.hstack([part / (np.linalg.norm(part) or 1) for part in parts], dtype=np.float64)
    x, rules = Dense(inputs.x.take(candidates, axis=1).astype(np.float64)), inputs.rules.among(candidates)
    found, scores = LinearSearch.of(x, wanted, rules).solve(k, _DIRECTION_RIDGE), np.zeros(width)
    scores[candidates] = found.scores
    order = dict.fromkeys([*candidates[found.order].tolist(), *weights.features().tolist()])
    return Solution(np.array(list(order), dtype=np.intp), scores)


class Weights:
    """A weight for each feature that is still in the search. A category's indicators share one."""

    def __init__(self, inputs: Inputs, target: np.ndarray, random: np.random.Generator) -> None:
        self.inputs, self.target, self.random = inputs, target.astype(np.float32), random
        self.ridge = _RIDGE_OF_MANY if target.shape[1] > 2 else _RIDGE
        self.owners = inputs.owners()
        self.columns, self.values = np.arange(len(self.owners)), np.ones(len(self.owners))

    def features(self) -> np.ndarray:
        """The included features, and then the heaviest first."""
        features = np.unique(self.owners[self.columns])
        is_free = ~np.isin(features, self.inputs.rules.included)
        return features[np.lexsort((-self.values[features], is_free))]

    def keep(self, count: int) -> None:
        self.columns = self.columns[np.isin(self.owners[self.columns], self.features()[:count])]

    def step(self) -> None:
        """wⱼ ← wⱼ √(gⱼ / mean g), where gⱼ is the fall in the loss for each unit of variance given to j."""
        scaled, target, _ = self._batch()
        owners, width = self.owners[self.columns], len(self.owners)
        falls = np.bincount(owners, dot_columns(scaled, pulls(scaled, target, self.ridge)), width).clip(0)
        variances = np.bincount(owners, dot_columns(scaled, scaled), width)
        gains = np.divide(falls, variances, out=np.zeros(width), where=variances > 0)
        mean = falls.sum() / max(variances.sum(), 1e-30)
        self.values *= np.sqrt(np.maximum(gains / (mean or 1), _LEAST_GAIN))
        self.values /= self.values[owners].max()

    def directions(self) -> np.ndarray:
        """Every row along the directions in which the regression is steep, where it errs most."""
        scaled, target, factors = self._batch()
        slopes = pulls(scaled, target, self.ridge).astype(np.float64)
        values, axes = np.linalg.eigh(slopes.T @ slopes)
        turn = factors[:, None] * axes * np.maximum(values, 0) ** _DIRECTION_POWER
        return np.clip(self.inputs.x.take(self.columns, axis=1), -_CLIP, _CLIP) @ turn

    def _batch(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Fresh rows, weighted to a total variance of 1; their targets; and the factor of each column."""
        rows = np.sort(self.random.permutation(len(self.target))[:STEP_ROWS])
        x = self.inputs.x if len(rows) == len(self.target) else self.inputs.x[rows]
        x = np.clip(x.take(self.columns, axis=1), -_CLIP, _CLIP)
        x -= x.mean(axis=0)
        weights = self.values[self.owners[self.columns]]
        factors = np.sqrt(weights * len(x) / max(weights @ dot_columns(x, x), 1e-30), dtype=np.float32)
        x *= factors
        return x, self.target[rows], factors
