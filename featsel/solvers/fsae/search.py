"""The choices that no one default suits, made by 1-NN on held-out training rows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from featsel.solvers.fsae.alternation import select_units
from featsel.solvers.fsae.criterion import build_criterion
from featsel.solvers.fsae.holdout import Fold
from featsel.solvers.fsae.network import encode
from featsel.solvers.fsae.objective import Batch
from featsel.solvers.fsae.stack import Plan, train_stack
from featsel.solvers.fsae.start import linear_start, measure_spread, principal_axes
from featsel.solvers.fsae.weighting import Weighting, unit_gains

STRICTNESSES = (0.5, 0.25)
WEIGHTINGS = tuple(
    Weighting(floor, emphasis) for floor in (0.003, 0.02, 0.0004, 0.2) for emphasis in (0.5, 0.25, 0)
)


@dataclass(frozen=True)
class Candidates:
    """What is left open. The first of each wins a tie."""

    graphs: Sequence[str]
    weightings: Sequence[Weighting | None]
    unit_rows: Sequence[bool]


def score_starts(
    plan: Plan, open_: Candidates, inputs: np.ndarray, folds: Sequence[Fold]
) -> dict[Plan, float]:
    """The held-out score of each variant of `plan`, judged by the first layer's start. Nothing is trained."""
    scores: dict[Plan, float] = defaultdict(float)
    for fold in folds:
        for variant, score in _score_fold(plan, open_, inputs, fold):
            scores[variant] += score
    return scores


def _score_fold(
    plan: Plan, open_: Candidates, inputs: np.ndarray, fold: Fold
) -> Iterator[tuple[Plan, float]]:
    fit, held = inputs[fold.fit], inputs[fold.held]
    axes, variances = principal_axes(fit)
    size = min(plan.layers[0], 2 * inputs.shape[1])  # a wider layer only holds more copies
    for graph in open_.graphs:
        rows = Batch(fit, build_criterion(fit, fold.classes[fold.fit], graph))
        spread = measure_spread(rows, axes, variances)
        for strictness in STRICTNESSES if plan.lam else STRICTNESSES[:1]:
            coder = linear_start(spread, size, plan.kept(size), strictness if plan.lam else None)
            units = select_units(coder, rows, plan.kept(size), plan.recipe.noise_floor)
            known, new = (each.take(units.best.chosen, axis=1) for each in (units.hidden, coder.encode(held)))
            gains = unit_gains(units, rows.criterion, open_.weightings)
            for weighting, gain in zip(open_.weightings, gains, strict=True):
                scores = fold.score(known * gain, new * gain)
                for unit_rows in open_.unit_rows:
                    variant = replace(plan, graph=graph, strictness=strictness, weighting=weighting)
                    yield replace(variant, unit_rows=unit_rows), scores[unit_rows]


def score_lambda(plan: Plan, inputs: np.ndarray, fold: Fold) -> float:
    """The held-out score of the first layer, trained as `plan` says."""
    fit = inputs[fold.fit]
    rows = Batch(fit, build_criterion(fit, fold.classes[fold.fit], plan.graph))
    network = train_stack(replace(plan, layers=plan.layers[:1]), rows)
    return fold.score(encode(network, fit), encode(network, inputs[fold.held]))[0]
