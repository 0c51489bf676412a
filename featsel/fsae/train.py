"""Training an FSAE and encoding rows with it: the one path of the commands and the estimator."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from featsel.compute.progress import Progress, silent
from featsel.data.dataset import Dataset
from featsel.data.gaps import Cleaned
from featsel.data.matrix import Matrix
from featsel.data.prepare import class_codes, prepare
from featsel.data.related import splitter_for
from featsel.errors import FeatselError, counted
from featsel.fsae.choices import Choice, choose
from featsel.fsae.limits import check_settings, criteria_allowed, row_budget
from featsel.fsae.model import Model, Network
from featsel.fsae.settings import FsaeSettings
from featsel.fsae.solvers.alternation import Checkpoint, Diverged
from featsel.fsae.solvers.batches import draw_batches, endless, fetch
from featsel.fsae.solvers.criterion import build_criterion
from featsel.fsae.solvers.network import sensitivities
from featsel.fsae.solvers.objective import Batch
from featsel.fsae.solvers.projection import project
from featsel.fsae.solvers.recipe import RECIPES
from featsel.fsae.solvers.stack import Advance, Plan, train_stack
from featsel.fsae.transform import transform

__all__ = ["train", "transform"]

_LONGEST_EPOCH = 200  # steps; by default, rows beyond so many batches go unseen


def train(data: Dataset, settings: FsaeSettings, progress: Progress = silent) -> Model:
    check_settings(settings)
    try:
        return _train(data, settings, progress)
    except Diverged:
        raise FeatselError(
            "training diverged, so there is no model; try a smaller --lambda or another --scale"
        ) from None


def _train(data: Dataset, settings: FsaeSettings, progress: Progress) -> Model:
    budget = row_budget(data, settings)
    cleaned = prepare(data, settings.missing, settings.scale or RECIPES[settings.recipe].scale)
    x, n, classes = cleaned.data.x, cleaned.data.n_samples, _classes(cleaned.data, settings)

    def classes_of(rows: np.ndarray) -> np.ndarray | None:
        return None if classes is None else classes[rows]

    (rows,) = draw_batches(n, classes, budget.sample_rows, 1, settings.seed)
    splitter = splitter_for(cleaned.data).keep_rows(rows)
    choice = choose(next(fetch(x, [rows])), classes_of(rows), splitter, cleaned, settings, progress)
    drawn = draw_batches(n, classes, budget.batch_rows, settings.steps or _LONGEST_EPOCH, settings.seed)
    steps = max(choice.plan.steps, len(drawn)) if settings.steps is None else settings.steps
    plan = replace(choice.plan, steps=steps)

    def batches(advance: Advance) -> Iterator[Batch]:
        def make_batch(matrix: Matrix, rows: np.ndarray) -> Batch:
            inputs = project(choice.projection, matrix)
            return Batch(advance(inputs), build_criterion(inputs, classes_of(rows), plan.graph))

        return endless(x, drawn, budget.batches_at_once, make_batch)

    sample = Batch(choice.inputs, build_criterion(choice.inputs, classes_of(rows), plan.graph))
    history: dict[str, list[float]] = {key: [] for key in ("layer", *Checkpoint._fields)}
    watch = partial(_record, history, plan, progress)
    network = train_stack(plan, sample, batches if n > budget.batch_rows else None, watch)
    params = _params(settings, choice.scale, plan, classes is not None, budget.batch_rows)
    return Model(
        projection=choice.projection,
        network=network,
        names=None if data.names is None else cleaned.data.names,
        indices=cleaned.kept,
        width=data.n_features,
        fill=cleaned.fill,
        row_total=cleaned.row_total,
        feature_scores=_feature_scores(network, choice, cleaned, data.n_features),
        samples=n,
        params=params,
        chosen=_left_open(settings, plan),
        history=history,
        roles=data.roles(),
        notes=(*cleaned.notes, *_notes(n, classes, len(rows), drawn[:steps])),
    )


def _classes(data: Dataset, settings: FsaeSettings) -> np.ndarray | None:
    """None under the Laplacian criterion. A graph that only one criterion has implies that criterion."""
    possible = criteria_allowed(settings)
    if "fisher" not in possible or (data.labels is None and "laplacian" in possible):
        return None
    return class_codes(data, "the Fisher criterion (unlike --criterion laplacian)")


def _record(
    history: dict[str, list[float]], plan: Plan, progress: Progress, layer: int, now: Checkpoint
) -> None:
    for series, value in zip(history.values(), (layer, *now), strict=True):
        series.append(value)
    lead = plan.recipe.pretraining_steps
    progress(
        f"layer {layer} of {len(plan.layers)}",
        (lead + now.step) / max(lead + plan.steps, 1),
        {"reconstruction": now.reconstruction, "γ": now.gamma},
    )


def _params(
    settings: FsaeSettings, scale: str, plan: Plan, labelled: bool, batch_rows: int
) -> dict[str, Any]:
    output = [*["weighted"] * bool(plan.weighting), *["unit-rows"] * plan.unit_rows]
    return {
        "recipe": settings.recipe,
        "layers": [int(size) for size in plan.layers],
        "keep": float(plan.keep),
        "lambda": float(plan.lam),
        "criterion": "fisher" if labelled else "laplacian",
        "graph": plan.graph,
        "scale": scale,
        "output_scale": "-".join(output) or "none",
        "steps": int(plan.steps),
        "batch_size": int(batch_rows),
        "missing": settings.missing,
        "seed": int(settings.seed),
        **(plan.start._asdict() if plan.recipe.tied else {}),
        **(plan.weighting._asdict() if plan.weighting else {}),
    }


def _left_open(settings: FsaeSettings, plan: Plan) -> tuple[str, ...]:
    given = {
        "layers": settings.layers,
        "keep": settings.keep or settings.layers,
        "lambda": settings.lam,
        "criterion": settings.criterion,
        "graph": settings.graph or plan.recipe.graphs or None,
        "scale": settings.scale or plan.recipe.scale,
        "output_scale": settings.output_scale or plan.recipe.output_scale,
    }
    return tuple(key for key, value in given.items() if value is None)


def _feature_scores(network: Network, choice: Choice, cleaned: Cleaned, width: int) -> np.ndarray:
    """How far the output moves when a column moves by its standard deviation, as a share."""
    spreads = np.sqrt(cleaned.moments.variance) * choice.projection.scaling.factor
    scores = np.zeros(width)
    scores[cleaned.kept] = spreads * sensitivities(network, choice.inputs, choice.projection.basis)
    return scores / (scores.sum() or 1)


def _notes(n: int, classes: np.ndarray | None, sampled: int, drawn: list[np.ndarray]) -> Iterator[str]:
    if classes is not None and (unlabelled := int(np.count_nonzero(classes < 0))):
        yield f"{counted(unlabelled, 'row')} without a label served reconstruction only"
    if classes is not None and np.median(np.bincount(classes[classes >= 0])[classes[classes >= 0]]) == 1:
        yield "most labels occur once; if they are measurements and not classes, use --criterion laplacian"
    if sampled < n:
        seen = len(np.unique(np.concatenate(drawn))) if drawn else 0
        visited = "all" if seen == n else f"{seen:,} (raise --steps for more)"
        yield f"of {n:,} rows, {sampled:,} chose the settings and the units, and training visited {visited}"
