"""Training an FSAE: the one path of the command, the estimator and `evaluate`."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from featsel.compute.memory import fits_in_memory, require_memory, strip_length
from featsel.compute.runner import Progress, silent
from featsel.data.categories import number_count, with_categories
from featsel.data.dataset import Dataset
from featsel.data.matrix import Matrix, RowBlocks, in_memory, is_sparse, take_rows
from featsel.data.moments import column_moments
from featsel.data.prepare import prepare, required_target
from featsel.data.splits import splitter_for
from featsel.errors import FeatselError, UsageError, counted
from featsel.fsae.choices import (
    Configuration,
    TuningSample,
    choose,
    default_layers,
    fit_network,
    with_output_scale,
)
from featsel.fsae.model import Model, Network, Projection, indicator_count
from featsel.fsae.settings import BATCH_ROWS, RECIPES, FsaeSettings, check_settings, criteria_allowed
from featsel.fsae.solvers.criterion import Supervision, class_mean_criterion, has_classes
from featsel.fsae.solvers.descent import Checkpoint, Diverged, TrainingPlan, draw_sample
from featsel.fsae.solvers.projection import centered, project, training_inputs
from featsel.fsae.transform import are_whole, common_levels, peak_range, with_indicators
from featsel.linalg.low_rank import EXACT_SIDE
from featsel.linalg.matrices import ALL, dot_columns, spans

_SCORED_ROWS = 2000
_GRAPH_ROWS = 20_000  # without labels, every row that training draws on needs its neighbours found

_SAMPLE_ROWS = 5000
_FEWEST_ROWS = 200
_SAMPLE_CELLS = 2**24  # where columns are read as they are, and so are filled in
_TRAINING_BYTES = 2**29
_SHRINKAGE = 0.8


def train(data: Dataset, settings: FsaeSettings, progress: Progress = silent) -> Model:
    """Train an FSAE on `data`, and choose whatever `settings` leave open."""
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
    budget, named_scale = _row_budget(data, settings), settings.scale or RECIPES[settings.recipe].scale
    prepared = prepare(data, settings.missing, named_scale, settings.keep_outliers)
    labels, levels = _labels(prepared.data, settings), common_levels(prepared.data)
    x, n = with_indicators(prepared.data, levels), prepared.data.n_samples

    most = min(budget.training_rows, _GRAPH_ROWS) if labels is None else budget.training_rows
    sampled, trained = (draw_sample(n, labels, count, settings.seed) for count in (budget.sample_rows, most))
    sample = TuningSample(
        in_memory(_rows(x, sampled)),
        labels and labels.subset(sampled),
        splitter_for(prepared.data).keep_rows(sampled),
        column_moments(x) if levels else prepared.moments,
        indicator_count(levels),
    )
    choice = choose(sample, prepared.scale, len(trained), settings, progress)
    history: dict[str, list[float]] = {key: [] for key in ("layer", *Checkpoint._fields)}
    inputs = training_inputs(choice.projection, _rows(x, trained))
    record = partial(_record, history, choice.plan, progress)
    network = fit_network(choice.plan, choice.projection, inputs, labels and labels.subset(trained), record)
    network = with_output_scale(network, choice.output)
    del inputs
    importance = _column_importance(network, choice.projection, sample.fewer(_SCORED_ROWS, settings.seed))
    widths = np.array([1] * number_count(prepared.data) + [*map(len, levels.values())])
    scores = np.zeros(data.n_features)
    scores[prepared.kept] = np.add.reduceat(importance, np.cumsum(widths) - widths)  # sums over levels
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
    """Whether the label guides training. A graph that only one criterion has implies that criterion."""
    possible = criteria_allowed(settings)
    return "fisher" in possible and (data.labels is not None or "laplacian" not in possible)


def _labels(data: Dataset, settings: FsaeSettings) -> Supervision | None:
    if not _uses_labels(data, settings):
        if data.ordered:
            raise UsageError(
                "--ordered has no effect here: rows are held out only where a label guides training"
            )
        return None
    target = required_target(data, "the Fisher criterion (unlike --criterion laplacian)")
    if settings.graph == "class-means" and not target.classes.size:
        raise FeatselError(
            f"{data.source}: {data.label_name!r} holds {data.label_kind}, and --graph class-means needs "
            "classes; if each value is a class, give --label-type classes"
        )
    return Supervision.of(target)


def _record(
    history: dict[str, list[float]], plan: TrainingPlan, progress: Progress, layer: int, now: Checkpoint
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


def _params(settings: FsaeSettings, choice: Configuration, labelled: bool) -> dict[str, Any]:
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


def _notes(
    labels: Supervision | None, n: int, sampled: int, trained: int, lacks_memory: bool
) -> Iterator[str]:
    if labels is not None:
        strata = labels.strata[labels.strata >= 0]
        if len(strata) < n:
            yield f"{counted(n - len(strata), 'row')} without a label served reconstruction only"
        if has_classes(labels) and np.median(np.bincount(strata)[strata]) == 1:
            yield "most labels occur once; if they are measurements, give --label-type numbers"
    if trained < n or lacks_memory:
        reason = "to fit in memory, " * lacks_memory
        yield f"{reason}of {n:,} rows, {sampled:,} chose the settings, and training drew on {trained:,}"


class RowBudget(NamedTuple):
    """How many rows training holds in memory."""

    sample_rows: int
    """The rows that give the components and the choices."""
    training_rows: int
    """The rows that are held as inputs, for the gradient steps to draw on."""
    lacks_memory: bool
    """Whether either would be larger with more memory."""


def _row_budget(data: Dataset, settings: FsaeSettings) -> RowBudget:
    """Hold fewer rows where memory is short, and refuse a job for which even a few are too many."""
    recipe, n = RECIPES[settings.recipe], data.n_samples
    d = data.n_features + sum(map(len, data.levels.values()))
    width = min(recipe.components, n, d) if recipe.components else d
    layers = settings.layers or default_layers(settings, min(n, width), n)
    batch_rows = settings.batch_size or BATCH_ROWS
    weights = sum((inputs + width) * units for inputs, units in zip((width, *layers), layers, strict=False))
    block = data.x.blocks[0].read() if isinstance(data.x, RowBlocks) else data.x
    stored = 12 * block.nnz / max(block.shape[0], 1) if is_sparse(block) else 8 * d  # bytes for each row
    held = 0 if isinstance(data.x, RowBlocks) else n * stored

    def needed(sample_rows: int, training_rows: int) -> float:
        batch, side = min(batch_rows, training_rows), min(sample_rows, d)
        components = 12 * d * width + 40 * (side**2 if side <= EXACT_SIDE else width * (sample_rows + d))
        choosing = 2 * sample_rows * stored + bool(recipe.components) * components
        training = 20 * weights + 16 * batch**2 + 20 * min(sample_rows, 2000) * (width + sum(layers))
        return held + sample_rows * stored + 12 * training_rows * width + max(choosing, training)

    fewest = min(n, _FEWEST_ROWS)
    require_memory(
        needed(fewest, fewest),
        f"training layers of {','.join(map(str, layers))} units on {data.source}",
        "give smaller --layers" + ("" if recipe.components else " or use --recipe tuned"),
    )
    sample_rows = min(n, _SAMPLE_ROWS, _SAMPLE_ROWS if recipe.components else max(fewest, _SAMPLE_CELLS // d))
    visits = batch_rows * (recipe.pretraining_steps + max(recipe.most_steps, settings.steps or 0))
    rows = min(n, max(sample_rows, min(visits, _TRAINING_BYTES // (4 * width))))
    usual = sample_rows, rows
    while rows > fewest and not fits_in_memory(needed(sample_rows, rows)):
        if 12 * rows * width < needed(sample_rows, 0) / 2 and sample_rows > fewest:  # shrink the larger part
            sample_rows = max(fewest, int(_SHRINKAGE * sample_rows))
        else:
            rows = max(fewest, int(_SHRINKAGE * rows))
        sample_rows = min(sample_rows, rows)
    return RowBudget(sample_rows, rows, (sample_rows, rows) != usual)


def _column_importance(network: Network, projection: Projection, sample: TuningSample) -> np.ndarray:
    """How much each column feeds the part of the output that follows the label, from 0 up.

    Each row has a gradient: the change in its columns that takes its output furthest towards the mean
    of its class, or of its range of the target. The score is the squared correlation of a column with
    that gradient, in which the column's variance has no part. Without labels the gradient leads away
    from the mean of all, and the score is the spread of the column times that of the gradient.
    """
    inputs, x = project(projection, sample.x), centered(sample.x, projection.scaling, sample.moments)[0]
    basis, labels = projection.basis, sample.labels
    output = replace(network, unit_rows=False).encode(inputs)
    output -= output.mean(axis=0)
    at_output = output if labels is None else class_mean_criterion(labels.strata).between(output)
    gradients = network.input_gradient(inputs, at_output).astype(np.float64)
    if basis is None:
        products, squares = dot_columns(x.columns(ALL), gradients), dot_columns(gradients, gradients)
    else:
        products, squares, gram = np.empty(len(basis)), np.empty(len(basis)), gradients.T @ gradients
        for strip in spans(len(basis), strip_length(8 * basis.shape[1])):
            axes = basis[strip].T
            products[strip] = dot_columns(x.cross(gradients, strip), axes)
            squares[strip] = dot_columns(gram @ axes, axes)
    sizes = np.maximum(squares * x.column_squares(), 0)
    if labels is None:
        return np.sqrt(sizes)
    return np.divide(np.maximum(products, 0) ** 2, sizes, out=np.zeros_like(sizes), where=sizes > 0)
