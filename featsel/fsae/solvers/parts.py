"""The two kinds of unit in the tuned recipe: what each reads, where it starts, and how it is trained."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from featsel.fsae.solvers.joint_objective import Coder, Pull
from featsel.fsae.solvers.objective import Batch
from featsel.fsae.solvers.recipe import Plan
from featsel.fsae.solvers.start import DISCRIMINANT, linear_start, measure_spread

MOST_LINEAR = 160  # later directions hold little but noise
_LINEAR_STEPS = 100  # at most: the start is good, and more or longer steps only fit the training rows
_LINEAR_RATE = 0.02  # of a typical weight
_LINEAR_SHARPNESS = 10.0
_LINEAR_NOISE = 0.04

_RATE = 0.01
_DECAY = 0.3
_SHARPNESS = 16.0
_LOWER_GAIN = 0.1  # of the selected units below the top layer, which are less finished
_LEAST_NOISE = 0.08
_SCARCE_NOISE = 0.7  # over the root of the rows in a class, as the error of a class mean is
_READ_SHARE = 0.9  # of the variance. The components past it would be drowned by the noise
_FEWEST_READ = 100
_WHITENING = 0.3
_FEW_ROWS, _MANY_ROWS = 3, 8  # for each input


@dataclass
class Part:
    coder: Coder
    """Each layer's selected units come first."""
    pull: Pull
    kept: list[int]
    """How many units of each layer are to be selected."""
    view: np.ndarray
    """The coder reads inputs @ view, whose columns have a mean variance of 1."""
    columns: np.ndarray | None
    """From the data's columns to what the coder reads, where the noise is to follow the columns."""
    noise: float
    """On each thing that the coder reads, as a share of their total spread."""
    steps: int
    rate: float
    decay: float = 0.0

    def encode(self, inputs: np.ndarray) -> list[np.ndarray]:
        return self.coder.encode(inputs @ self.view)

    def sized_gains(self, hidden: list[np.ndarray]) -> list[np.ndarray]:
        """Under which the selected of these units have a total variance of 1."""
        size = float(self.pull.gather(hidden).var(axis=0).sum()) ** 0.5 or 1
        return [gain / size for gain in self.pull.gains]


def linear_count(plan: Plan, rank: int) -> int:
    """They leave half of the first layer to feed any layer above, and are all selected unless λ is 0."""
    first = plan.layers[0]
    room = first // 2 if plan.layers[1:] else first
    return min(rank, room, plan.kept(first), MOST_LINEAR) if plan.lam else min(rank, room)


def linear_part(plan: Plan, sample: Batch) -> Part:
    rank, spread = sample.inputs.shape[1], measure_spread(*sample)
    directions, gains = linear_start(spread, plan.start, count := linear_count(plan, rank))
    # Each input is scaled by its typical weight. Steps of one size would otherwise undo what a start ignores.
    sizes = np.sqrt(np.square(directions).sum(axis=1) / max(count, 1) + 1e-3 / rank)
    view = _to_mean_variance(np.diag(sizes), sample.inputs)
    weights = directions / sizes[:, None]
    gains = gains * (sizes[0] / view[0, 0])
    products = weights.T @ view @ spread.total @ view
    decoder = np.linalg.solve(products @ weights + 1e-6 * np.eye(count), products).astype(np.float32)
    return Part(
        Coder([weights], [np.zeros(count, np.float32)], [decoder], [count]),
        Pull(plan.lam, [gains], _LINEAR_SHARPNESS),
        [count],
        view,
        None,
        _LINEAR_NOISE,
        steps=min(plan.steps, _LINEAR_STEPS) if plan.lam and count else 0,  # principal axes reconstruct best
        rate=_LINEAR_RATE,
    )


def learnt_part(
    plan: Plan, linear: Part, inputs: np.ndarray, rows_per_class: float, basis: np.ndarray | None
) -> Part:
    count, is_fine = linear.kept[0], plan.start == DISCRIMINANT
    if is_fine and count and len(inputs) < _FEW_ROWS * inputs.shape[1]:
        # So few rows cannot teach the learnt units what the discriminant found, so they start from it.
        view, basis = linear.view @ linear.coder.weights[0] * linear.pull.gains[0], None
    else:
        view = _leading_inputs(
            inputs,
            _WHITENING * (basis is None and len(inputs) >= _MANY_ROWS * inputs.shape[1]),
            reads_all=basis is not None,
        )
    random, sizes = np.random.default_rng(plan.seed), [plan.layers[0] - count, *plan.layers[1:]]
    shapes = zip((view.shape[1], *sizes), sizes, strict=False)
    coder = Coder(
        [random.standard_normal(shape, np.float32) * (0.5 / shape[0] ** 0.5) for shape in shapes],
        [np.zeros(size, np.float32) for size in sizes],
        [np.zeros((size, view.shape[1]), np.float32) for size in sizes],
        [0] * (len(sizes) - 1) + [sizes[-1] if sizes[1:] else 0],
    )
    kept = [max(plan.kept(plan.layers[0]) - count, 0), *map(plan.kept, plan.layers[1:])]
    gains = [
        np.full(size if some else 0, _LOWER_GAIN, np.float32) for size, some in zip(sizes, kept, strict=True)
    ]
    gains[-1][:] = 1
    return Part(
        coder,
        Pull(plan.lam, gains, _SHARPNESS),
        kept,
        _to_mean_variance(view, inputs),
        basis,
        max(_LEAST_NOISE, _SCARCE_NOISE / rows_per_class**0.5),
        steps=plan.steps if any(kept) else 0,
        rate=_RATE,
        decay=_DECAY,
    )


def _leading_inputs(inputs: np.ndarray, whitening: float, reads_all: bool) -> np.ndarray:
    """A view of the inputs of most variance, each divided by its spread to the power `whitening`."""
    variances = inputs.var(axis=0)
    order = np.argsort(-variances, kind="stable")
    enough = int(np.searchsorted(np.cumsum(variances[order]), _READ_SHARE * variances.sum())) + 1
    read = np.sort(order if reads_all else order[: max(enough, _FEWEST_READ)])
    return np.diag((variances + 1e-5) ** (-whitening / 2))[:, read]


def _to_mean_variance(view: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    view = view.astype(np.float32)
    return view / (float((inputs @ view).var(axis=0).mean()) ** 0.5 or 1)
