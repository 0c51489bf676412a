"""`rsr select` again, on halves of the rows, with the k and the ridge or λ that the whole was given."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from featsel.data.dataset import Dataset
from featsel.linalg.matrices import Scaled, dot_columns
from featsel.linalg.subsets import keep_rows
from featsel.rsr.goal import Goal
from featsel.rsr.select import resolve, solve
from featsel.rsr.settings import RsrSettings
from featsel.rsr.solvers.exchange import exchange, with_ridge
from featsel.rsr.solvers.forward import SLIGHT_RIDGE, Path, Ridge, forward_select, ridge_of
from featsel.rsr.solvers.response import GramProducts, Products, Response, has_gram
from featsel.rsr.solvers.swap import MAX_SWEEPS, row_weights
from featsel.selection.halves import CENTERED_SCALES, FLAT, Halves
from featsel.selection.problem import Problem, pose
from featsel.selection.result import Selection

_FEW_ROWS = 200
"""With so few the sample decides, not the search: one sweep gives nearly the frequencies of many."""
_NONE = np.empty(0, np.intp)


def rsr_repeat(selection: Selection, data: Dataset) -> RowRepeat | GramRepeat:
    names, k = (
        ("solver", "p", "preserve", "lambda_ratio", "tol", "max_iter", "ridge"),
        len(selection.features),
    )
    own = {name: selection.params[name] for name in names if name in selection.params}
    settings = resolve(RsrSettings(k, **own, **selection.shared_settings().shared()))
    purpose = "--stability" if settings.preserve == "labels" else None
    problem = pose(data, settings, purpose, for_graph=settings.preserve == "clusters")
    if settings.solver != "swap":
        return RowRepeat(Halves(problem), settings, k, 0)
    return swap_repeat(problem, settings, k, Goal.of(problem, settings, k).ridge(k))


def swap_repeat(problem: Problem, settings: RsrSettings, k: int, ridge: Ridge) -> RowRepeat | GramRepeat:
    if has_gram(problem.x) and problem.x.shape[0] > _FEW_ROWS and settings.preserve != "clusters":
        return GramRepeat(Halves(problem), k, ridge, _Sums.of(problem.x, problem.target))
    return RowRepeat(Halves(problem), settings, k, ridge)


@dataclass(frozen=True)
class RowRepeat:
    """Searches each half from its rows."""

    halves: Halves
    settings: RsrSettings
    k: int
    ridge: Ridge

    def __call__(self, *both: np.ndarray) -> list[np.ndarray]:
        return [self._search(half) if (half := self.halves.of(rows)) else _NONE for rows in both]

    def _search(self, half: Problem) -> np.ndarray:
        if self.settings.solver != "swap":
            k, solution = solve(half, self.settings)
            return solution.order[:k]
        swap = Goal.of(half, self.settings, self.k).swap
        start, ridge = _start(swap.products, half, self.k, self.ridge)
        if self.halves.problem.x.shape[0] > _FEW_ROWS:
            tol, sweeps = self.settings.tol, self.settings.max_iter or MAX_SWEEPS
            return half.rules.features_of(swap.improve(start, ridge, tol, sweeps).columns)
        columns = np.sort(half.rules.columns_of(start.chosen))
        return half.rules.features_of(exchange(swap.products, columns, ridge, half.rules, False)[0])


@dataclass(frozen=True)
class GramRepeat:
    """Searches the halves of a tall table from products. The second's are the whole's less the first's."""

    halves: Halves
    k: int
    ridge: Ridge
    whole: _Sums

    def __call__(self, *both: np.ndarray) -> list[np.ndarray]:
        problem, rows = self.halves.problem, both[0]
        first = _Sums.of(keep_rows(problem.x, rows), None if problem.target is None else problem.target[rows])
        return [self._search(*each) for each in zip((first, self.whole.less(first)), both, strict=True)]

    def _search(self, sums: _Sums, rows: np.ndarray) -> np.ndarray:
        problem = self.halves.problem
        products = _SummedProducts(sums, problem, len(rows))
        half = self.halves.without_constants(problem, products.gram_diagonal)
        if half is None or (problem.target is not None and products.total <= FLAT * len(rows)):
            return _NONE
        start, ridge = _start(products, half, self.k, self.ridge)
        columns = np.sort(half.rules.columns_of(start.chosen))
        columns = exchange(products, columns, ridge, half.rules, False)[0]
        # The whole's row weights would serve every half, but they favour the whole's choice.
        last = products if problem.target is not None else self._reweighted(products, columns, ridge, rows)
        return half.rules.features_of(exchange(last, columns, ridge, half.rules, False)[0])

    def _reweighted(
        self, products: Products, columns: np.ndarray, ridge: Ridge, rows: np.ndarray
    ) -> Products:
        """The products under the row weights of the ℓ2,1 loss."""
        x, (gram, cross) = self.halves.matrix(rows), products.normal_equations(columns)
        coefficients = np.linalg.solve(with_ridge(gram, ridge_of(ridge, columns)), cross)
        residuals = Response(None).residual_norms(x, columns, coefficients)
        return GramProducts(x, Response(None), row_weights(residuals, float(residuals.mean()) or 1.0))


def _start(products: Products, half: Problem, k: int, ridge: Ridge) -> tuple[Path, Ridge]:
    """Forward selection, and the ridge that it needed. Without one it stops where k passes the rank."""
    path = forward_select(products, max(half.searched(k), 1), ridge, rules=half.rules)
    return _start(products, half, k, SLIGHT_RIDGE) if path.exhausted and not np.any(ridge) else (path, ridge)


class _Sums(NamedTuple):
    """Sums over rows. L is the label's columns, if it is the target, and then a column of 1."""

    gram: np.ndarray
    cross: np.ndarray
    """LᵀX"""
    own: np.ndarray
    """LᵀL"""

    @classmethod
    def of(cls, x: Scaled, target: np.ndarray | None) -> _Sums:
        left = np.ones((x.shape[0], 1))
        left = left if target is None else np.hstack([target, left])
        return cls(x.gram(), x.cross(left), left.T @ left)

    def less(self, part: _Sums) -> _Sums:
        return _Sums(*(whole - each for whole, each in zip(self, part, strict=True)))


class _SummedProducts(GramProducts):
    def __init__(self, sums: _Sums, problem: Problem, samples: int) -> None:
        gram, cross, own = sums
        means = cross[-1] / own[-1, -1] * (problem.scale in CENTERED_SCALES)
        self.gram, self.samples = gram - np.outer(cross[-1], means), samples
        self.gram_diagonal = np.maximum(self.gram.diagonal(), 0)
        if problem.target is None:
            self.cross, self.total = self.gram, float(self.gram_diagonal.sum())
        else:
            target_means = own[-1, :-1] / own[-1, -1]
            self.cross = cross[:-1] - np.outer(target_means, cross[-1])
            self.total = float(np.trace(own[:-1, :-1]) - own[-1, :-1] @ target_means)
        self.energy_diagonal = dot_columns(self.cross, self.cross)
