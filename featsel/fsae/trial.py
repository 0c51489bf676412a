"""Rows held out from the training rows, and a short run of training that is scored on them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from featsel.compute.runner import Progress
from featsel.data.matrix import Matrix
from featsel.data.moments import Moments
from featsel.data.scaling import to_unit_rows
from featsel.data.splits import Fold, Splitter
from featsel.fsae.model import Network, Projection
from featsel.fsae.plans import (
    OutputScale,
    fit_network,
    with_output_scale,
)
from featsel.fsae.solvers.batches import draw_sample
from featsel.fsae.solvers.labels import Labels
from featsel.fsae.solvers.network import encode
from featsel.fsae.solvers.projection import training_inputs
from featsel.fsae.solvers.recipe import Plan

_FOLDS = 5
_TRIAL_STEPS = 80  # or a sixth of the steps, if that is more
_HANDICAP = 0.1  # of √(rows held out), which is how the chance difference between two scores grows


@dataclass(frozen=True)
class Sample:
    """The rows that everything is chosen on."""

    x: Matrix
    labels: Labels | None
    splitter: Splitter
    moments: Moments
    """Of all the training rows."""
    indicators: int
    """How many of the last columns are levels of categories."""

    def fewer(self, count: int, seed: int) -> Sample:
        if self.x.shape[0] <= count:
            return self
        rows = draw_sample(self.x.shape[0], self.labels, count, seed)
        labels = self.labels and self.labels.take(rows)
        return replace(self, x=self.x[rows], labels=labels, splitter=self.splitter.keep_rows(rows))

    def folds(self, enough: int, seed: int) -> list[Fold]:
        """Until `enough` rows are held out, from the last, which under time order trains on most rows."""
        folds: list[Fold] = []
        for fold in reversed(self.splitter.folds(_FOLDS, seed) if self.labels else []):
            if sum(len(each.test) for each in folds) < enough:
                folds.append(fold)
        return folds

    def judge(self, fold: Fold, values: Matrix) -> tuple[float, float]:
        """The soft and the exact score of the fold's test rows, summed, by their neighbours in `values`."""
        assert self.labels is not None
        known, truth = self.labels.take(fold.train), self.labels.take(fold.test)
        return known.judge(values[fold.train], truth, values[fold.test])  # type: ignore[arg-type]


def held_rows(folds: list[Fold]) -> int:
    return sum(len(fold.test) for fold in folds)


def handicap(folds: list[Fold]) -> float:
    """By how much a candidate must beat the default."""
    return _HANDICAP * held_rows(folds) ** 0.5


def best_output(
    sample: Sample,
    folds: list[Fold],
    projection: Projection,
    plan: Plan,
    outputs: list[OutputScale],
    progress: Progress,
) -> tuple[OutputScale, float]:
    """The output scale that does best after a short run on each fold, and its exact score."""
    assert sample.labels is not None
    steps, pretraining = (
        min(each, max(_TRIAL_STEPS, each // 6)) for each in (plan.steps, plan.pretraining_steps)
    )
    plan, inputs = (
        replace(plan, steps=steps, pretraining_steps=pretraining),
        training_inputs(projection, sample.x),
    )
    scores = np.zeros((len(outputs), 2))
    for done, fold in enumerate(folds):
        progress("scoring a trial run", done / len(folds), {})
        network = fit_network(plan, projection, inputs[fold.train], sample.labels.take(fold.train))
        scores += [sample.judge(fold, values) for values in _outputs(network, outputs, inputs)]
    scores[0, 0] += handicap(folds)
    winner = int(scores[:, 0].argmax())
    return outputs[winner], float(scores[winner, 1]) / held_rows(folds)


def _outputs(network: Network, outputs: list[OutputScale], inputs: np.ndarray) -> Iterator[np.ndarray]:
    """One pass through the network serves every output scale, which only shifts and stretches the units."""
    units = encode(with_output_scale(network, OutputScale(weighted=False, unit_rows=False)), inputs)
    for output in outputs:
        layers = with_output_scale(network, output).layers
        values = units - np.hstack([each.center for each in layers])
        values *= np.hstack([each.gain for each in layers])
        yield to_unit_rows(values) if output.unit_rows else values
