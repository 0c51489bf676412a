"""The settings that the user left open: their candidates, and the choice among them on held-out rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from featsel.compute.runner import Progress
from featsel.data.matrix import Matrix
from featsel.data.moments import Moments
from featsel.data.scaling import to_unit_rows
from featsel.data.splits import Fold, Splitter
from featsel.fsae.model import Network, Projection
from featsel.fsae.settings import BATCH_ROWS, CHOSEN_KEEP, KEEP, LAMBDA, RECIPES, FsaeSettings
from featsel.fsae.solvers.criterion import (
    DIFFERENCE,
    DISCRIMINANT,
    PRINCIPAL,
    SMOOTHEST,
    LinearStart,
    Supervision,
    build_criterion,
    has_classes,
    linear_start,
    rows_per_class,
    scatter_matrices,
)
from featsel.fsae.solvers.descent import Reporter, TrainingPlan, draw_sample
from featsel.fsae.solvers.paper import train_paper
from featsel.fsae.solvers.projection import centered, fit_projection, project, training_inputs, with_basis
from featsel.fsae.solvers.tuned import MOST_LINEAR, linear_count, train_tuned
from featsel.linalg.low_rank import EXACT_SIDE
from featsel.linalg.matrices import Dense, Sparse, dot_columns
from featsel.linalg.neighbors import distance_blocks, smallest

_FOLDS = 5
_VOTERS = 5  # one neighbour's value is too noisy a prediction
_SOFTNESS = 0.4  # of the mean margin: within this, a miss counts for nearly as much as a hit
_TRIAL_STEPS = 80  # or a sixth of the steps, if that is more
_LEAD = 0.1  # of √(rows held out), which is how the chance difference between two scores grows

_SEARCH_ROWS = 1600
_START_TEST_ROWS = 300
_TRIAL_TEST_ROWS = 120
_MIXED_UNITS = 5  # the largest spread of a column, over the typical one
_MANY_COLUMNS = 200  # a narrower table may hold columns in any units, whose row length means nothing
_AMPLE_ROWS = 200  # in a class. With fewer, class means won only by chance

_MOST_DIRECTIONS = 16
_LEAST_SHARE = 0.1  # of what the components leave unexplained, on held-out rows
_LEAST_Z = 5  # so that chance adds a direction about once in a million tries
_SPREAD = 0.3  # of a new input, which is then like a leading component

_FIRST_SELECTED = 64, MOST_LINEAR  # at least, and at most
_TOP_SELECTED = 16, 48
_PAPER_UNITS = 16, 300
_BALANCES: tuple[float, ...] = 0.5, 0.15, 4.0
_UNLABELLED_BALANCE = 1.5


@dataclass(frozen=True)
class TuningSample:
    """The rows on which the components are fitted and the settings are chosen."""

    x: Matrix
    labels: Supervision | None
    splitter: Splitter
    moments: Moments
    """The moments of all the training rows."""
    indicators: int
    """How many of the last columns are levels of categories."""

    def fewer(self, count: int, seed: int) -> TuningSample:
        """At most `count` of these rows, with some of every class."""
        if self.x.shape[0] <= count:
            return self
        rows = draw_sample(self.x.shape[0], self.labels, count, seed)
        labels = self.labels and self.labels.subset(rows)
        return replace(self, x=self.x[rows], labels=labels, splitter=self.splitter.keep_rows(rows))

    def folds(self, test_rows: int, seed: int) -> list[Fold]:
        """Folds that hold out at least so many rows, if there are labels to score them by."""
        return self.splitter.last_folds(_FOLDS, test_rows, seed) if self.labels else []


class OutputScale(NamedTuple):
    """How the selected units are scaled in the output."""

    weighted: bool
    unit_rows: bool
    balance: float = 1.0
    """Under `weighted`, the spread of the learnt units over that of the first layer's linear units."""

    @property
    def name(self) -> str:
        """The value of --output-scale that gives this scale."""
        return "-".join(["weighted"] * self.weighted + ["unit-rows"] * self.unit_rows) or "none"


class Configuration(NamedTuple):
    """All that is settled before the final run of training."""

    scale: str
    projection: Projection
    plan: TrainingPlan
    output: OutputScale
    held_out: dict[str, Any]
    """The scores of the trial run. Empty where no rows could be held out."""


def choose(
    sample: TuningSample, scale: str | None, rows: int, settings: FsaeSettings, progress: Progress
) -> Configuration:
    """Settle what the user left open, for training on so many `rows`. Without folds, the defaults win."""
    few, labels = sample.fewer(_SEARCH_ROWS, settings.seed), sample.labels
    folds = sample.folds(_TRIAL_TEST_ROWS, settings.seed)
    few_folds = few.folds(_START_TEST_ROWS, settings.seed)
    progress("choosing the start", 0, {})
    is_open, scale = scale is None, scale or _likely_scale(sample)
    projection = _projection(sample, scale, settings)
    plan, score = _best_start(few, few_folds, projection, rows, settings)
    if is_open and scale == "center" and plan.start == DISCRIMINANT and _are_scarce_intensities(sample):
        other = _projection(sample, "unit-rows", settings)
        other_plan, other_score = _best_start(few, few_folds, other, rows, settings)
        if other_score > score - _required_lead(few_folds):  # in some gene data, length is the signal
            scale, projection, plan = "unit-rows", other, other_plan
    if not folds or labels is None:
        output = _candidate_outputs(settings, labels, scale, plan)[0]
        return Configuration(scale, projection, plan, output, {})
    x, mean = centered(sample.x, projection.scaling, sample.moments)
    raw = sum(neighbor_scores(x.points(), labels, fold)[1] for fold in folds) / _test_rows(folds)
    if projection.basis is not None and plan.lam:
        found = _label_directions(x, project(projection, sample.x), labels, folds[0])
        if found.size:  # they fit their training rows too well, so they must also help 1-NN on the others
            basis = np.hstack([projection.basis, found])
            basis /= np.sqrt(1 + found.shape[1] * _SPREAD**2)  # keeps a total variance of 1
            wider = with_basis(projection.scaling, basis, mean)
            score = _best_start(sample, folds[:1], projection, rows, settings)[1]
            wider_plan, wider_score = _best_start(sample, folds[:1], wider, rows, settings)
            if wider_score > score + 3 * _required_lead(folds[:1]):
                projection, plan = wider, wider_plan
    del x
    outputs = _candidate_outputs(settings, labels, scale, plan)
    output, score = _best_output(sample, folds, projection, plan, outputs, progress)
    measure = "1-NN accuracy" if has_classes(labels) else f"{_VOTERS}-NN R²"
    held_out = {"measure": measure, "rows": _test_rows(folds), "output": score, "raw": raw}
    return Configuration(scale, projection, plan, output, held_out)


def neighbor_scores(points: Matrix, labels: Supervision, fold: Fold) -> tuple[float, float]:
    """A soft and an exact score of the nearest training rows, each summed over the fold's test rows.

    With classes they count what 1-NN gets right. The soft one gives part marks for a near miss, and is
    the steadier over few rows. Without classes both are the R² of the mean of a few neighbours.
    """
    train, test = fold.train[labels.strata[fold.train] >= 0], labels.subset(fold.test)
    if labels.outputs is not None:
        blocks = distance_blocks(points[train], points[fold.test])
        voters = np.vstack([smallest(block, min(_VOTERS, len(train))) for _, block in blocks])
        errors = labels.outputs[train[voters]].mean(axis=1) - test.outputs
        explained = float(len(errors) - np.square(errors).mean(axis=1).sum())
        return explained, explained
    train = train[np.argsort(labels.strata[train], kind="stable")]
    present, starts = np.unique(labels.strata[train], return_index=True)
    blocks = distance_blocks(points[train], points[fold.test])
    nearest = np.vstack([np.minimum.reduceat(block, starts, axis=1) for _, block in blocks])
    is_own = test.strata[:, None] == present
    hit, miss = (np.where(each, nearest, 1e30).min(axis=1).clip(0) for each in (is_own, ~is_own))
    margins = (miss - hit) / (miss + hit + 1e-20)
    width = _SOFTNESS * float(np.abs(margins).mean()) + 1e-20
    right = present[nearest.argmin(axis=1)] == test.strata
    return float((0.5 + 0.5 * np.tanh(margins / width)).sum()), float(right.sum())


def _test_rows(folds: list[Fold]) -> int:
    return sum(len(fold.test) for fold in folds)


def _required_lead(folds: list[Fold]) -> float:
    """By how much a candidate must beat the default."""
    return _LEAD * _test_rows(folds) ** 0.5


def _best_output(
    sample: TuningSample,
    folds: list[Fold],
    projection: Projection,
    plan: TrainingPlan,
    outputs: list[OutputScale],
    progress: Progress,
) -> tuple[OutputScale, float]:
    """The output scale that does best after a short run on each fold, and its exact score."""
    assert sample.labels is not None
    steps, pretraining = (min(n, max(_TRIAL_STEPS, n // 6)) for n in (plan.steps, plan.pretraining_steps))
    plan = replace(plan, steps=steps, pretraining_steps=pretraining)
    inputs, scores = training_inputs(projection, sample.x), np.zeros((len(outputs), 2))
    for done, fold in enumerate(folds):
        progress("scoring a trial run", done / len(folds), {})
        network = fit_network(plan, projection, inputs[fold.train], sample.labels.subset(fold.train))
        scores += [neighbor_scores(each, sample.labels, fold) for each in _outputs(network, outputs, inputs)]
    scores[0, 0] += _required_lead(folds)
    winner = int(scores[:, 0].argmax())
    return outputs[winner], float(scores[winner, 1]) / _test_rows(folds)


def _outputs(network: Network, outputs: list[OutputScale], inputs: np.ndarray) -> Iterator[np.ndarray]:
    """One pass through the network serves every output scale, which only shifts and stretches the units."""
    units = with_output_scale(network, OutputScale(weighted=False, unit_rows=False)).encode(inputs)
    for output in outputs:
        layers = with_output_scale(network, output).layers
        values = units - np.hstack([each.center for each in layers])
        values *= np.hstack([each.gain for each in layers])
        yield to_unit_rows(values) if output.unit_rows else values


def _projection(sample: TuningSample, scale: str, settings: FsaeSettings) -> Projection:
    components = RECIPES[settings.recipe].components
    return fit_projection(sample.x, sample.moments, scale, components, settings.seed, sample.indicators)


def _best_start(
    sample: TuningSample, folds: list[Fold], projection: Projection, rows: int, settings: FsaeSettings
) -> tuple[TrainingPlan, float]:
    """The plan whose linear units score best as they start, with rows as they are or of length 1."""
    plan = _default_plan(settings, sample.labels, rows, projection.width)
    if sample.labels is None or not folds or projection.basis is None:
        return plan, 0.0
    starts, inputs = _candidate_starts(settings, sample.labels), project(projection, sample.x)
    if rows_per_class(sample.labels, len(inputs)) < _AMPLE_ROWS:
        starts = [(graph, start) for graph, start in starts if graph == plan.graph]
    count, scores = max(1, linear_count(plan, projection.width)), np.zeros((len(starts), 2))
    plans = [replace(plan, graph=graph, start=start) for graph, start in starts]
    for fold in folds:
        train, labels = inputs[fold.train], sample.labels.subset(fold.train)
        matrices = {
            each: scatter_matrices(train, build_criterion(train, labels, each)) for each in dict(starts)
        }
        for number, each in enumerate(plans):
            values = inputs @ np.multiply(*linear_start(matrices[each.graph], each.start, count))
            scores[number, 0] += neighbor_scores(values, sample.labels, fold)[0]
            scores[number, 1] += neighbor_scores(to_unit_rows(values), sample.labels, fold)[0]
    return plans[int(scores.max(axis=1).argmax())], float(scores.max())


def _likely_scale(sample: TuningSample) -> str:
    moments, varying = sample.moments, ~sample.moments.constant
    if sample.indicators:  # a table with categories has columns in units of their own
        return "standard"
    spreads = np.sqrt(moments.variance[varying])
    if spreads.max() < _MIXED_UNITS * np.median(spreads):
        return "center"
    is_mostly_zeros = moments.low.min() == 0 and np.median(moments.mean[varying] / spreads) < 0.5
    return "unit-rows" if is_mostly_zeros and len(spreads) >= _MANY_COLUMNS else "standard"


def _are_scarce_intensities(sample: TuningSample) -> bool:
    """Whether these are intensities, such as faces, in classes too small to show that brightness is idle."""
    n, d = sample.x.shape
    are_scarce = has_classes(sample.labels) and rows_per_class(sample.labels, n) < _AMPLE_ROWS
    return are_scarce and d >= _MANY_COLUMNS and sample.moments.low.min() >= 0


def _label_directions(x: Dense | Sparse, inputs: np.ndarray, labels: Supervision, fold: Fold) -> np.ndarray:
    """Weights on the centred columns `x`, with a column for each direction that proves itself.

    What `inputs` leave of each class or target is regressed on the columns, over the fold's training
    rows: a column at a time, and all together where the rows suffice. Neither depends on a column's
    variance. The better of the two is kept if it predicts that remainder on the fold's test rows.
    """
    (n, d), fit = x.shape, fold.train[labels.strata[fold.train] >= 0]
    if (targets := labels.outputs) is None:  # the largest classes; the last follows from the others
        sizes = np.bincount(labels.strata[labels.strata >= 0])
        targets = labels.strata[:, None] == np.argsort(-sizes, kind="stable")[:-1][:_MOST_DIRECTIONS]
    targets, fitted = targets[:, :_MOST_DIRECTIONS].astype(np.float64), inputs[fit].astype(np.float64)
    targets -= targets[fit].mean(axis=0)
    ridge = DISCRIMINANT.floor * len(fit) * np.eye(inputs.shape[1])  # what lies below, no start can see
    left = targets - inputs @ np.linalg.solve(fitted.T @ fitted + ridge, fitted.T @ targets[fit])
    is_fit = np.bincount(fit, minlength=n).astype(np.float64)
    lengths = np.sqrt(np.maximum(x.column_squares(is_fit), 0))[:, None]
    lengths[lengths <= 1e-12 * lengths.max()] = np.inf
    products = x.cross(left * is_fit[:, None]).T / lengths
    by_chance = np.sqrt(2 * np.log(d + 1)) * left[fit].std(axis=0)
    candidates = [(products - products.clip(-by_chance, by_chance)) / lengths]
    if d <= min(EXACT_SIDE, len(fit) / 1.2):
        correlations = x.gram(is_fit) / lengths / lengths.T + 1e-8 * np.eye(d)
        candidates.append(np.linalg.solve(correlations, products) / lengths)
    values = [x.dot(each) for each in candidates]
    merits = np.array([_correlations(each[fold.test], left[fold.test]) for each in values])
    least = max(_LEAST_SHARE**0.5, _LEAST_Z / len(fold.test) ** 0.5)
    found = [
        candidates[kind][:, target] * _SPREAD / values[kind][:, target].std()
        for target, kind in enumerate(merits.argmax(axis=0))
        if merits[kind, target] > least
    ]
    return np.array(found, np.float32).reshape(-1, d).T


def _correlations(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    a, b = a - a.mean(axis=0), b - b.mean(axis=0)
    return dot_columns(a, b) / (np.sqrt(dot_columns(a, a) * dot_columns(b, b)) + 1e-300)


def default_layers(settings: FsaeSettings, width: int, classes: int) -> tuple[int, ...]:
    """A wide layer whose selected units can span the inputs, and a narrow one above it."""
    if not RECIPES[settings.recipe].components:
        return (int(np.clip(2 * width, *_PAPER_UNITS)),)
    return tuple(
        round(np.clip(size, *limits) / CHOSEN_KEEP)
        for size, limits in ((width, _FIRST_SELECTED), (classes, _TOP_SELECTED))
    )


def _default_plan(settings: FsaeSettings, labels: Supervision | None, rows: int, width: int) -> TrainingPlan:
    recipe, (graph, start) = RECIPES[settings.recipe], _candidate_starts(settings, labels)[0]
    batch_rows = min(rows, settings.batch_size or BATCH_ROWS)
    steps = min(max(recipe.fewest_steps, recipe.passes * rows // batch_rows), recipe.most_steps)
    classes = 0 if labels is None else int(labels.strata.max()) + 1
    return TrainingPlan(
        layers=settings.layers or default_layers(settings, min(rows, width), classes),
        keep=settings.keep or (KEEP if settings.layers or not recipe.components else CHOSEN_KEEP),
        lam=LAMBDA if settings.lam is None else settings.lam,
        pretraining_steps=recipe.pretraining_steps,
        steps=steps if settings.steps is None else settings.steps,
        batch_rows=batch_rows,
        seed=settings.seed,
        graph=graph,
        start=start,
    )


def _candidate_starts(settings: FsaeSettings, labels: Supervision | None) -> list[tuple[str, LinearStart]]:
    """The graphs that the settings allow, each with a start. The first wins a tie."""
    if not RECIPES[settings.recipe].components:
        return [(settings.graph or ("class-means" if has_classes(labels) else "neighbors"), PRINCIPAL)]
    if labels is None:
        starts = [(settings.graph or "walks", SMOOTHEST)]
    else:
        starts = [("neighbors", DIFFERENCE), ("neighbors", DISCRIMINANT)]
        starts += [("class-means", DISCRIMINANT)] * has_classes(labels)
    allowed = ((graph, PRINCIPAL if settings.lam == 0 else start) for graph, start in starts)
    return [each for each in dict.fromkeys(allowed) if settings.graph in (None, each[0])]


def _candidate_outputs(
    settings: FsaeSettings, labels: Supervision | None, scale: str, plan: TrainingPlan
) -> list[OutputScale]:
    """The output scales that the settings allow. The first wins a tie."""
    name = settings.output_scale or RECIPES[settings.recipe].output_scale
    weighted = name is None or name.startswith("weighted")
    balances = _BALANCES if weighted and RECIPES[settings.recipe].components else (1.0,)
    if plan.graph == "class-means":  # its learnt units all but collapse, and alone they did worse
        balances = balances[:2]
    if labels is None and len(balances) > 1:
        balances = (_UNLABELLED_BALANCE,)
    # Where a row's length is idle in the input, it is noise in the discriminant too. Elsewhere it helps.
    is_length_idle = scale == "unit-rows" and plan.start == DISCRIMINANT and has_classes(labels)
    unit_rows = is_length_idle if name is None else name.endswith("unit-rows")
    return [OutputScale(weighted, unit_rows, balance) for balance in balances]


def fit_network(
    plan: TrainingPlan,
    projection: Projection,
    inputs: np.ndarray,
    labels: Supervision | None,
    report: Reporter | None = None,
) -> Network:
    """Train by the tuned recipe where the inputs are principal components, and otherwise by the paper's."""
    if (basis := projection.basis) is None:
        return train_paper(plan, inputs, labels, report)
    # Noise can follow the columns only where the components still hold each of them.
    is_whole = len(basis) <= (RECIPES["tuned"].components or 0)
    # Threads change how a product rounds, which training would magnify, and gain little on small batches.
    with threadpool_limits(1, user_api="blas"):
        return train_tuned(plan, inputs, labels, report, basis if is_whole else None)


def with_output_scale(network: Network, output: OutputScale) -> Network:
    """The network with the centres and gains that `output` asks for."""
    layers = []
    for number, layer in enumerate(network.layers):
        if output.weighted:
            is_learnt = layer.selected >= (0 if number else layer.linear)
            center, gain = layer.center, np.where(is_learnt, output.balance * layer.gain, layer.gain)
        else:
            center, gain = layer.center * output.unit_rows, np.ones_like(layer.gain)
        layers.append(replace(layer, center=center, gain=gain))
    return replace(network, layers=tuple(layers), unit_rows=output.unit_rows)
