"""The swap search again, on halves of the rows, with the k and the ridge that the whole was given."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from featsel.linalg.matrices import Scaled, dot_columns
from featsel.linalg.subsets import keep_rows
from featsel.rsr.goal import Goal
from featsel.rsr.settings import RsrSettings
from featsel.rsr.solvers.exchange import exchange, with_ridge
from featsel.rsr.solvers.forward import SLIGHT_RIDGE, Path, Ridge, forward_select, ridge_of
from featsel.rsr.solvers.response import GramProducts, Products, Response, has_gram
from featsel.rsr.solvers.swap import MAX_SWEEPS, row_weights
from featsel.selection.method import NO_FEATURES, Refit, on_halves
from featsel.selection.problem import ROUNDING, Problem

_FEW_ROWS = 200
"""With so few the sample decides, not the search: one sweep gives nearly the frequencies of many."""


def swap_refitter(problem: Problem, settings: RsrSettings, k: int, ridge: Ridge) -> Refit:
    """What searches each half for k features: from its sums if the table is tall, else from its rows."""
    problem, has_few_rows = problem.detached(), problem.n_samples <= _FEW_ROWS
    if has_gram(problem.x) and not has_few_rows and settings.preserve != "clusters":
        return partial(_from_sums, problem, _Sums.of(problem.x, problem.y), k, ridge)
    return partial(on_halves, problem, partial(_from_rows, settings, k, ridge, has_few_rows))


def _from_rows(settings: RsrSettings, k: int, ridge: Ridge, one_sweep: bool, half: Problem) -> np.ndarray:
    swap = Goal.of(half, settings, k).swap
    start, ridge = _start(swap.products, half, k, ridge)
    if one_sweep:
        columns = np.sort(half.rules.columns_of(start.chosen))
        return half.rules.features_of(exchange(swap.products, columns, ridge, half.rules, False)[0])
    found = swap.improve(start, ridge, settings.tol, settings.max_iter or MAX_SWEEPS)
    return half.rules.features_of(found.columns)


def _from_sums(
    problem: Problem, whole: _Sums, k: int, ridge: Ridge, halves: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """The sums of the second half are those of the whole, less those of the first."""

    def chosen(sums: _Sums, rows: np.ndarray) -> np.ndarray:
        products = _SummedProducts(sums, problem, len(rows))
        half = problem.without_constants(products.gram_diagonal, whole.gram.diagonal())
        if half is None or (problem.y is not None and products.total <= ROUNDING * len(rows)):
            return NO_FEATURES
        start, used = _start(products, half, k, ridge)
        columns = exchange(products, np.sort(half.rules.columns_of(start.chosen)), used, half.rules, False)[0]
        # The whole's row weights would serve every half, but they favour the whole's choice.
        last = _reweighted(problem.subset(rows).x, products, columns, used) if problem.y is None else products
        return half.rules.features_of(exchange(last, columns, used, half.rules, False)[0])

    first = _Sums.of(keep_rows(problem.x, halves[0]), None if problem.y is None else problem.y[halves[0]])
    return [chosen(first, halves[0]), chosen(whole.less(first), halves[1])]


def _reweighted(x: Scaled, products: Products, columns: np.ndarray, ridge: Ridge) -> Products:
    """The products under the row weights of the ℓ2,1 loss."""
    gram, cross = products.normal_equations(columns)
    coefficients = np.linalg.solve(with_ridge(gram, ridge_of(ridge, columns)), cross)
    residuals = Response(None).residual_norms(x, columns, coefficients)
    return GramProducts(x, Response(None), row_weights(residuals, float(residuals.mean()) or 1.0))


def _start(products: Products, half: Problem, k: int, ridge: Ridge) -> tuple[Path, Ridge]:
    """Forward selection, and the ridge that it needed. Without one it stops where k passes the rank."""
    path = forward_select(products, half.searched(k), ridge, rules=half.rules)
    return _start(products, half, k, SLIGHT_RIDGE) if path.exhausted and not np.any(ridge) else (path, ridge)


class _Sums(NamedTuple):
    """Sums over rows. L is the label's columns, if it is the target, and then a column of 1."""

    gram: np.ndarray
    cross: np.ndarray
    """LᵀX"""
    own: np.ndarray
    """LᵀL"""

    @classmethod
    def of(cls, x: Scaled, y: np.ndarray | None) -> _Sums:
        left = np.ones((x.shape[0], 1))
        left = left if y is None else np.hstack([y, left])
        return cls(x.gram(), x.cross(left), left.T @ left)

    def less(self, part: _Sums) -> _Sums:
        return _Sums(*(whole - each for whole, each in zip(self, part, strict=True)))


class _SummedProducts(GramProducts):
    def __init__(self, sums: _Sums, problem: Problem, samples: int) -> None:
        gram, cross, own = sums
        means = cross[-1] / own[-1, -1] * problem.is_centered
        self.gram, self.samples = gram - np.outer(cross[-1], means), samples
        self.gram_diagonal = np.maximum(self.gram.diagonal(), 0)
        if problem.y is None:
            self.cross, self.total = self.gram, float(self.gram_diagonal.sum())
        else:
            y_means = own[-1, :-1] / own[-1, -1]
            self.cross = cross[:-1] - np.outer(y_means, cross[-1])
            self.total = float(np.trace(own[:-1, :-1]) - own[-1, :-1] @ y_means)
        self.energy_diagonal = dot_columns(self.cross, self.cross)
