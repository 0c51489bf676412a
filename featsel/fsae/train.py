"""Training an FSAE: the one path of the command, the estimator and `evaluate`."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from featsel.compute.runner import Progress, silent
from featsel.data.categories import with_categories
from featsel.data.dataset import Dataset
from featsel.data.matrix import Matrix, in_memory, take_rows
from featsel.data.moments import column_moments
from featsel.data.prepare import prepare, required_target
from featsel.data.splits import splitter_for
from featsel.errors import FeatselError, UsageError, counted
from featsel.fsae.choices import Choice, choose
from featsel.fsae.columns import by_feature, common_levels, indicator_count, with_indicators
from featsel.fsae.limits import check_settings, criteria_allowed, row_budget
from featsel.fsae.magnitude import are_whole, peak_range
from featsel.fsae.model import Model, Network
from featsel.fsae.plans import fit_network, with_output_scale
from featsel.fsae.settings import FsaeSettings
from featsel.fsae.solvers.batches import draw_sample
from featsel.fsae.solvers.descent import Checkpoint, Diverged
from featsel.fsae.solvers.importance import column_importance
from featsel.fsae.solvers.labels import Classes, Labels, Targets
from featsel.fsae.solvers.projection import centered, project, training_inputs
from featsel.fsae.solvers.recipe import RECIPES, Plan
from featsel.fsae.transform import transform
from featsel.fsae.trial import Sample

__all__ = ["train", "training_features", "transform"]

_SCORED_ROWS = 2000
_GRAPH_ROWS = 20_000  # without labels, every row that training draws on needs its neighbours found


def train(data: Dataset, settings: FsaeSettings, progress: Progress = silent) -> Model:
    check_settings(settings)
    try:
        return _train(training_features(data, settings), settings, progress)
    except Diverged:
        raise FeatselError(
            "training diverged, so there is no model; try a smaller --lambda or another --scale"
        ) from None


def training_features(data: Dataset, settings: FsaeSettings) -> Dataset:
    """The data with the features that a model scores: with its categories, where a label guides it."""
    return with_categories(data) if _uses_labels(data, settings) else data


def _train(data: Dataset, settings: FsaeSettings, progress: Progress) -> Model:
    budget, named_scale = row_budget(data, settings), settings.scale or RECIPES[settings.recipe].scale
    prepared = prepare(data, settings.missing, named_scale, settings.keep_outliers)
    labels, levels = _labels(prepared.data, settings), common_levels(prepared.data)
    x, n = with_indicators(prepared.data, levels), prepared.data.n_samples

    most = min(budget.training_rows, _GRAPH_ROWS) if labels is None else budget.training_rows
    sampled, trained = (draw_sample(n, labels, count, settings.seed) for count in (budget.sample_rows, most))
    sample = Sample(
        in_memory(_rows(x, sampled)),
        labels and labels.take(sampled),
        splitter_for(prepared.data).keep_rows(sampled),
        column_moments(x) if levels else prepared.moments,
        indicator_count(levels),
    )
    choice = choose(sample, prepared.scale, len(trained), settings, progress)
    history: dict[str, list[float]] = {key: [] for key in ("layer", *Checkpoint._fields)}
    inputs, watch = (
        training_inputs(choice.projection, _rows(x, trained)),
        partial(_record, history, choice.plan, progress),
    )
    network = fit_network(choice.plan, choice.projection, inputs, labels and labels.take(trained), watch)
    network = with_output_scale(network, choice.output)
    del inputs
    scores = np.zeros(data.n_features)
    scores[prepared.kept] = by_feature(_column_scores(network, choice, sample), levels)
    is_counts = prepared.row_total is not None
    return Model(
        projection=choice.projection,
        network=network,
        names=None if data.names is None else prepared.data.names,
        indices=prepared.kept,
        width=data.n_features,
        fill=prepared.fill,
        feature_scores=scores / (scores.sum() or 1),
        samples=n,
        params=_params(settings, choice, labels is not None),
        chosen=_left_open(settings),
        history=history,
        roles=data.roles(),
        notes=(*prepared.notes, *_notes(labels, n, len(sampled), len(trained), budget.lacks_memory)),
        row_total=prepared.row_total,
        levels=levels,
        peaks=None if is_counts else peak_range(sample.x[:, : sample.x.shape[1] - sample.indicators]),
        are_counts=is_counts and are_whole(data.x),
        held_out=choice.held_out,
    )


def _rows(x: Matrix, rows: np.ndarray) -> Matrix:
    return x if len(rows) == x.shape[0] else take_rows(x, np.bincount(rows, minlength=x.shape[0]) > 0)


def _uses_labels(data: Dataset, settings: FsaeSettings) -> bool:
    """A graph that only one criterion has implies that criterion."""
    possible = criteria_allowed(settings)
    return "fisher" in possible and (data.labels is not None or "laplacian" not in possible)


def _labels(data: Dataset, settings: FsaeSettings) -> Labels | None:
    if not _uses_labels(data, settings):
        if data.ordered:
            raise UsageError(
                "--ordered has no effect here: rows are held out only where a label guides training"
            )
        return None
    target = required_target(data, "the Fisher criterion (unlike --criterion laplacian)")
    if target.classes.size:
        return Classes(target.codes)
    if settings.graph == "class-means":
        raise FeatselError(
            f"{data.source}: {data.label_name!r} holds {data.label_kind}, and --graph class-means needs "
            "classes; if each value is a class, give --label-type classes"
        )
    return Targets.standardized(target.strata, target.outputs)


def _record(
    history: dict[str, list[float]], plan: Plan, progress: Progress, layer: int, now: Checkpoint
) -> None:
    for series, value in zip(history.values(), (layer, *now), strict=True):
        series.append(value)
    lead, depth = plan.pretraining_steps, len(plan.layers)
    if lead or layer == depth:  # layers that train together share one bar
        progress(
            f"layer {layer} of {depth}" if lead else "training",
            (lead + now.step) / max(lead + plan.steps, 1),
            {"reconstruction": now.reconstruction, "γ": now.gamma},
        )


def _params(settings: FsaeSettings, choice: Choice, labelled: bool) -> dict[str, Any]:
    plan, is_tuned = choice.plan, choice.projection.basis is not None
    return {
        "recipe": settings.recipe,
        "layers": [int(size) for size in plan.layers],
        "keep": float(plan.keep),
        "lambda": float(plan.lam),
        "criterion": "fisher" if labelled else "laplacian",
        "graph": plan.graph,
        "scale": choice.scale,
        "output_scale": choice.output.name,
        "steps": int(plan.steps),
        "batch_size": int(plan.batch_rows),
        "missing": settings.missing,
        "seed": int(settings.seed),
        **({"start": plan.start.name, "balance": choice.output.balance} if is_tuned else {}),
    }


def _left_open(settings: FsaeSettings) -> tuple[str, ...]:
    recipe = RECIPES[settings.recipe]
    given = {
        "layers": settings.layers,
        "keep": settings.keep or settings.layers,
        "criterion": settings.criterion,
        "graph": settings.graph,
        "scale": settings.scale or recipe.scale,
        "output_scale": settings.output_scale or recipe.output_scale,
    }
    return tuple(key for key, value in given.items() if value is None)


def _column_scores(network: Network, choice: Choice, sample: Sample) -> np.ndarray:
    sample, projection = sample.fewer(_SCORED_ROWS, choice.plan.seed), choice.projection
    inputs, x = project(projection, sample.x), centered(sample.x, projection.scaling, sample.moments)[0]
    return column_importance(network, x, projection.basis, inputs, sample.labels)


def _notes(labels: Labels | None, n: int, sampled: int, trained: int, lacks_memory: bool) -> Iterator[str]:
    if labels is not None:
        known = labels.strata[labels.strata >= 0]
        if len(known) < n:
            yield f"{counted(n - len(known), 'row')} without a label served reconstruction only"
        if isinstance(labels, Classes) and np.median(np.bincount(known)[known]) == 1:
            yield "most labels occur once; if they are measurements, give --label-type numbers"
    if trained < n or lacks_memory:
        reason = "to fit in memory, " * lacks_memory
        yield f"{reason}of {n:,} rows, {sampled:,} chose the settings, and training drew on {trained:,}"
