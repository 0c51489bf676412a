"""Everything that the user left open, settled on rows that are held out from the training rows."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from featsel.compute.runner import Progress
from featsel.data.scaling import to_unit_rows
from featsel.data.splits import Fold
from featsel.fsae.model import Projection
from featsel.fsae.plans import (
    OutputScale,
    first_plan,
    open_outputs,
    open_starts,
)
from featsel.fsae.settings import FsaeSettings
from featsel.fsae.solvers.criterion import build_criterion
from featsel.fsae.solvers.directions import label_directions, with_directions
from featsel.fsae.solvers.labels import Classes, rows_per_class
from featsel.fsae.solvers.parts import linear_count
from featsel.fsae.solvers.projection import centered, fit_projection, project
from featsel.fsae.solvers.recipe import RECIPES, Plan
from featsel.fsae.solvers.start import DISCRIMINANT, linear_start, measure_spread
from featsel.fsae.trial import Sample, best_output, handicap, held_rows

_SEARCH_ROWS = 1600
_HELD_FOR_STARTS = 300
_HELD_FOR_TRIALS = 120
_MIXED_UNITS = 5  # the largest spread of a column, over the typical one
_MANY_COLUMNS = 200  # a narrower table may hold columns in any units, whose row length means nothing
_AMPLE_ROWS = 200  # in a class. With fewer, class means won only by chance


class Choice(NamedTuple):
    scale: str
    projection: Projection
    plan: Plan
    output: OutputScale
    held_out: dict[str, Any]
    """Empty where no rows could be held out."""


def choose(
    sample: Sample, scale: str | None, rows: int, settings: FsaeSettings, progress: Progress
) -> Choice:
    """For training on so many `rows`. With nothing to judge by, the first candidate of each kind is taken."""
    few, folds = sample.fewer(_SEARCH_ROWS, settings.seed), sample.folds(_HELD_FOR_TRIALS, settings.seed)

    progress("choosing the start", 0, {})
    is_open, scale = scale is None, scale or _likely_scale(sample)
    projection, few_folds = _projection(sample, scale, settings), few.folds(_HELD_FOR_STARTS, settings.seed)
    plan, score = _best_start(few, few_folds, projection, rows, settings)
    if is_open and scale == "center" and plan.start == DISCRIMINANT and _are_scarce_intensities(sample):
        other = _projection(sample, "unit-rows", settings)
        other_plan, other_score = _best_start(few, few_folds, other, rows, settings)
        if other_score > score - handicap(few_folds):  # in some gene data the length of a row is the signal
            scale, projection, plan = "unit-rows", other, other_plan
    if not folds or sample.labels is None:
        return Choice(scale, projection, plan, open_outputs(settings, sample.labels, scale, plan)[0], {})
    x, mean = centered(sample.x, projection.scaling, sample.moments)
    raw = sum(sample.judge(fold, x.points())[1] for fold in folds) / held_rows(folds)
    if projection.basis is not None and plan.lam:
        found = label_directions(x, project(projection, sample.x), sample.labels, folds[0])
        if found.size:  # they fit their training rows too well, so they must also help 1-NN on the others
            wider = with_directions(projection, found, mean)
            before, after = (
                _best_start(sample, folds[:1], each, rows, settings) for each in (projection, wider)
            )
            if after[1] > before[1] + 3 * handicap(folds[:1]):
                projection, plan = wider, after[0]
    del x
    outputs = open_outputs(settings, sample.labels, scale, plan)
    output, score = best_output(sample, folds, projection, plan, outputs, progress)
    held_out = {"measure": sample.labels.measure, "rows": held_rows(folds), "output": score, "raw": raw}
    return Choice(scale, projection, plan, output, held_out)


def _projection(sample: Sample, scale: str, settings: FsaeSettings) -> Projection:
    components = RECIPES[settings.recipe].components
    return fit_projection(sample.x, sample.moments, scale, components, settings.seed, sample.indicators)


def _best_start(
    sample: Sample, folds: list[Fold], projection: Projection, rows: int, settings: FsaeSettings
) -> tuple[Plan, float]:
    """Judged on the linear units as they start, with rows as they are or of length 1."""
    plan = first_plan(settings, sample.labels, rows, projection.width)
    if sample.labels is None or not folds or projection.basis is None:
        return plan, 0.0
    starts, inputs = open_starts(settings, sample.labels), project(projection, sample.x)
    if rows_per_class(sample.labels, len(inputs)) < _AMPLE_ROWS:
        starts = [(graph, start) for graph, start in starts if graph == plan.graph]
    count, scores = max(1, linear_count(plan, projection.width)), np.zeros((len(starts), 2))
    plans = [replace(plan, graph=graph, start=start) for graph, start in starts]
    for fold in folds:
        known, labels = inputs[fold.train], sample.labels.take(fold.train)
        spreads = {
            graph: measure_spread(known, build_criterion(known, labels, graph)) for graph in dict(starts)
        }
        for number, each in enumerate(plans):
            values = inputs @ np.multiply(*linear_start(spreads[each.graph], each.start, count))
            scores[number] += sample.judge(fold, values)[0], sample.judge(fold, to_unit_rows(values))[0]
    return plans[int(scores.max(axis=1).argmax())], float(scores.max())


def _likely_scale(sample: Sample) -> str:
    moments, varying = sample.moments, ~sample.moments.constant
    if sample.indicators:  # a table with categories has columns in units of their own
        return "standard"
    spreads = np.sqrt(moments.variance[varying])
    if spreads.max() < _MIXED_UNITS * np.median(spreads):
        return "center"
    is_mostly_zeros = moments.low.min() == 0 and np.median(moments.mean[varying] / spreads) < 0.5
    return "unit-rows" if is_mostly_zeros and len(spreads) >= _MANY_COLUMNS else "standard"


def _are_scarce_intensities(sample: Sample) -> bool:
    """Such as faces under many lights, in classes too small to learn from that brightness means nothing."""
    if not isinstance(sample.labels, Classes):
        return False
    n, d = sample.x.shape
    return (
        d >= _MANY_COLUMNS
        and sample.moments.low.min() >= 0
        and rows_per_class(sample.labels, n) < _AMPLE_ROWS
    )
