"""Everything that the user left open, settled from the training rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from featsel.compute.progress import Progress
from featsel.data.matrix import Matrix
from featsel.data.moments import Moments
from featsel.data.prepare import Prepared
from featsel.data.splits import Splitter
from featsel.fsae.model import Projection
from featsel.fsae.settings import CRITERION_GRAPHS, KEEP, FsaeSettings
from featsel.fsae.solvers import search
from featsel.fsae.solvers.holdout import make_folds
from featsel.fsae.solvers.projection import fit_projection, project
from featsel.fsae.solvers.recipe import RECIPES
from featsel.fsae.solvers.stack import Plan

_DEFAULT_UNITS = 16, 300  # at least, and at most
_HELD_FOR_STARTS = 800
_HELD_FOR_LAMBDA = 400
_WORK_FOR_LAMBDA = 4 * 10**10  # steps × rows × weights, over all folds: a few seconds for each λ
_MIXED_UNITS = 5  # the largest spread of a column, over the typical one
_ALIKE_UNITS = 2
_MANY_COLUMNS = 20


@dataclass(frozen=True)
class Choice:
    scale: str
    projection: Projection
    inputs: np.ndarray
    """The sample, as the first layer reads it."""
    plan: Plan


def choose(
    sample: Matrix,
    classes: np.ndarray | None,
    splitter: Splitter,
    prepared: Prepared,
    settings: FsaeSettings,
    progress: Progress,
) -> Choice:
    """With no classes to judge by, the first candidate of each kind is taken."""
    recipe, open_ = RECIPES[settings.recipe], _candidates(settings, classes is not None)
    folds = [] if classes is None else make_folds(splitter, classes, _HELD_FOR_STARTS, settings.seed)
    moments, named_scale = prepared.moments, settings.scale or recipe.scale or prepared.scale
    scales = [named_scale] if named_scale else _likely_scales(moments)[: None if folds else 1]
    race, best, best_score = search.Race(open_, folds), None, -np.inf
    for done, scale in enumerate(scales):
        progress("choosing the scaling and the graph", done / len(scales), {})
        projection = fit_projection(sample, moments, scale, recipe.components, settings.seed)
        inputs = project(projection, sample)
        plan, score = _first_plan(settings, open_, inputs), 0.0
        if folds and recipe.tied:
            shapes = [plan]
            if settings.layers is None and settings.keep is None:  # on some data every direction counts
                shapes.append(replace(plan, layers=(inputs.shape[1],), keep=1.0))
            plan, score = max((race.run(each, inputs) for each in shapes), key=lambda entry: entry[1])
        if best is None or score > best_score:
            best, best_score = Choice(scale, projection, inputs, plan), score
    assert best is not None
    if settings.lam is None and folds:
        best = replace(best, plan=_with_best_lambda(best, splitter, folds[0].classes, progress))
    return best


def _with_best_lambda(choice: Choice, splitter: Splitter, classes: np.ndarray, progress: Progress) -> Plan:
    plans = [replace(choice.plan, lam=lam) for lam in choice.plan.recipe.lambdas]
    folds = make_folds(splitter, classes, _HELD_FOR_LAMBDA, choice.plan.seed)
    steps = choice.plan.recipe.pretraining_steps + choice.plan.steps
    work = steps * len(folds[0].fit) * choice.inputs.shape[1] * choice.plan.layers[0]
    folds = folds[: max(1, _WORK_FOR_LAMBDA // work)]
    trials, scores = list(product(plans, folds)), dict.fromkeys(plans, 0.0)
    scores[plans[0]] = search.HANDICAP * sum(len(fold.held) for fold in folds) ** 0.5
    for done, (plan, fold) in enumerate(trials):
        progress("choosing λ", done / len(trials), {"λ": plan.lam})
        scores[plan] += search.score_lambda(plan, choice.inputs, fold)
    return max(plans, key=scores.__getitem__)


def _candidates(settings: FsaeSettings, labelled: bool) -> search.Candidates:
    recipe, criterion = RECIPES[settings.recipe], "fisher" if labelled else "laplacian"
    graph, output = (
        settings.graph or recipe.graphs.get(criterion),
        settings.output_scale or recipe.output_scale,
    )
    graphs = (graph,) if graph else CRITERION_GRAPHS[criterion]
    starts = search.STARTS if labelled else (search.UNLABELLED_START,)
    weightings = search.WEIGHTINGS if labelled else (search.UNLABELLED_WEIGHTING,)
    if settings.lam == 0:
        starts = search.PLAIN_STARTS
    if output is None:
        return search.Candidates(graphs, starts, (*weightings, None), (False, True))
    is_weighted, unit_rows = output.startswith("weighted"), output.endswith("unit-rows")
    return search.Candidates(graphs, starts, weightings if is_weighted else (None,), (unit_rows,))


def _first_plan(settings: FsaeSettings, open_: search.Candidates, inputs: np.ndarray) -> Plan:
    recipe = RECIPES[settings.recipe]
    return Plan(
        recipe=recipe,
        layers=settings.layers or default_layers(min(inputs.shape)),
        keep=settings.keep or KEEP,
        steps=recipe.steps,
        seed=settings.seed,
        lam=recipe.lambdas[0] if settings.lam is None else settings.lam,
        graph=open_.graphs[0],
        start=open_.starts[0],
        weighting=open_.weightings[0],
        unit_rows=open_.unit_rows[0],
    )


def default_layers(rank: int) -> tuple[int, ...]:
    """One layer, of which half can still span the data."""
    return (int(np.clip(2 * rank, *_DEFAULT_UNITS)),)


def _likely_scales(moments: Moments) -> list[str]:
    """The scalings worth a trial, likeliest first."""
    varying = ~moments.constant
    spreads = np.sqrt(moments.variance[varying])
    unevenness = spreads.max() / np.median(spreads)
    if unevenness < _MIXED_UNITS:
        is_intensities = moments.low.min() >= 0 and len(spreads) >= _MANY_COLUMNS
        return [
            "center",
            *["unit-rows"] * bool(is_intensities),
            *["standard"] * bool(unevenness > _ALIKE_UNITS),
        ]
    is_counts = moments.low.min() == 0 and np.median(moments.mean[varying] / spreads) < 0.5  # mostly zeros
    return ["unit-rows", "center", "standard"] if is_counts else ["standard", "center"]
