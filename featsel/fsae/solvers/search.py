"""The choices that no one default suits, made by 1-NN on held-out training rows."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from featsel.fsae.solvers.alternation import select_units
from featsel.fsae.solvers.criterion import build_criterion
from featsel.fsae.solvers.holdout import Fold
from featsel.fsae.solvers.network import encode
from featsel.fsae.solvers.objective import Batch
from featsel.fsae.solvers.stack import Plan, train_stack
from featsel.fsae.solvers.start import Start, linear_start, measure_spread, principal_axes
from featsel.fsae.solvers.weighting import Weighting, unit_gains

STARTS = tuple(
    Start(strictness, blends_all) for blends_all in (True, False) for strictness in (0.5, 0.22, 0.1)
)
PLAIN_STARTS = (Start(None, True), Start(None, False))
WEIGHTINGS = (
    *(Weighting(floor, emphasis) for emphasis in (0.5, 0.25) for floor in (0.01, 0.002, 0.0003, 0.1)),
    Weighting(0.002, 0),
)
UNLABELLED_START, UNLABELLED_WEIGHTING = Start(1.0, True), Weighting(0.02, 0)

# In units of √(rows held out), which is how the chance difference between two scores grows.
HANDICAP = 0.05
_BEHIND = 0.3


@dataclass(frozen=True)
class Candidates:
    """What is left open. The first of each wins a tie."""

    graphs: Sequence[str]
    starts: Sequence[Start]
    weightings: Sequence[Weighting | None]
    unit_rows: Sequence[bool]


class Race:
    """Judges the first layer's starts, untrained, fold by fold, and drops those that fall well behind.

    One race serves several scalings of the same rows, so a poor scaling is dropped early too.
    """

    def __init__(self, open_: Candidates, folds: Sequence[Fold]) -> None:
        self.open, self.folds = open_, folds
        self.leaders = np.zeros(len(folds))
        self.noise = np.sqrt(np.cumsum([len(fold.held) for fold in folds]))

    def run(self, first: Plan, inputs: np.ndarray) -> tuple[Plan, float]:
        """The best variant of `first` and its score, less a handicap for each way in which it differs."""
        size = min(first.layers[0], max(2 * inputs.shape[1], 100))  # a wider layer only holds more copies
        starts = [start for start in self.open.starts if start.blends_all or size > inputs.shape[1]]
        runners = dict.fromkeys(self.open.graphs, starts)
        scores: dict[Plan, float] = defaultdict(float)
        for number, fold in enumerate(self.folds):
            for plan, score in self._score_fold(first, size, runners, inputs, fold):
                scores[plan] += score
            self.leaders[number] = max(self.leaders[number], *scores.values())
            cut = self.leaders[number] - 1 - _BEHIND * self.noise[number]
            close = {(plan.graph, plan.start) for plan, score in scores.items() if score >= cut}
            if not close:
                return first, -np.inf
            runners = {graph: [s for s in starts if (graph, s) in close] for graph in runners}
        for plan in scores:
            scores[plan] -= HANDICAP * self.noise[-1] * (_departures(plan, first) + 2 * (plan.keep == 1))
        return max(scores.items(), key=lambda entry: entry[1])

    def _score_fold(
        self, first: Plan, size: int, runners: dict[str, list[Start]], inputs: np.ndarray, fold: Fold
    ) -> Iterator[tuple[Plan, float]]:
        fit, held = inputs[fold.fit], inputs[fold.held]
        axes, variances = principal_axes(fit)
        for graph in filter(runners.get, runners):
            rows = Batch(fit, build_criterion(fit, fold.classes[fold.fit], graph))
            spread = measure_spread(rows, axes, variances)
            for start in runners[graph]:
                coder = linear_start(spread, size, first.kept(size), start, first.seed)
                units = select_units(coder, rows, first.kept(size), first.recipe.noise_floor)
                known, new = (
                    each.take(units.best.chosen, axis=1) for each in (units.hidden, coder.encode(held))
                )
                gains = unit_gains(units, rows.criterion, self.open.weightings)
                for weighting, gain in zip(self.open.weightings, gains, strict=True):
                    scores = fold.score(known * gain, new * gain)
                    for unit_rows in self.open.unit_rows:
                        plan = replace(
                            first, graph=graph, start=start, weighting=weighting, unit_rows=unit_rows
                        )
                        yield plan, scores[unit_rows]


def _departures(plan: Plan, first: Plan) -> int:
    traits = ((each.graph, *each.start, each.weighting, each.unit_rows) for each in (plan, first))
    return sum(map(operator.ne, *traits))


def score_lambda(plan: Plan, inputs: np.ndarray, fold: Fold) -> float:
    """The held-out score of the first layer, trained as `plan` says."""
    fit = inputs[fold.fit]
    rows = Batch(fit, build_criterion(fit, fold.classes[fold.fit], plan.graph))
    network = train_stack(replace(plan, layers=plan.layers[:1]), rows)
    return fold.score(encode(network, fit), encode(network, inputs[fold.held]))[0]
