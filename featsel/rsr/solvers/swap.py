"""The default solver: p = 0 with exactly k columns."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from featsel.compute.progress import Progress, silent
from featsel.linalg.matrices import Scaled, squared_rows
from featsel.rsr.solvers.exchange import exchange, strip_fits, with_ridge
from featsel.rsr.solvers.forward import SLIGHT_RIDGE, forward_select
from featsel.rsr.solvers.polish import polish
from featsel.rsr.solvers.products import Pool, weighted_products
from featsel.rsr.solvers.targets import Target
from featsel.selection.solution import Solution

TOL, _QUICK_TOL = 1e-3, 1e-2
MAX_SWEEPS = 10
NOTHING_LEFT = 1e-5
"""A relative loss that is rounding."""
_FIRM_RIDGE = 1.0
_WEIGHT_CAP = 10  # times the weight of a row with the mean residual


class Trial(NamedTuple):
    chosen: np.ndarray
    residuals: np.ndarray
    """The norm of each row's residual."""
    penalty: float


class Swap:
    """Choose the k columns S that leave the least ‖T − X_S W‖₂,₁, with W by least squares.

    Forward selection, then sweeps of exchanges with rows weighted by 1 / ‖residual‖. A sweep is kept
    only if the loss falls, so the result is never worse than the start. It ends when a sweep gains
    less than `tol` of the loss. Each sweep costs O(n d min(n, d)).
    """

    def __init__(self, x: Scaled, target: Target, ridge: float = 0, thorough: bool = True) -> None:
        """Unless `thorough`, exchanges never walk uphill, and the first sweep may be the last."""
        self.x, self.target, self.ridge, self.thorough = x, target, ridge, thorough
        self.products = weighted_products(x, target)
        self.row_norms = target.row_norms(x)
        self.residuals = self.row_norms
        """Of the last solution."""

    def solve(
        self, k: int, tol: float | None = None, max_iter: int = MAX_SWEEPS, progress: Progress = silent
    ) -> Solution:
        if tol is None:
            tol = TOL if self.thorough else _QUICK_TOL
        first = forward_select(self.products, k, self.ridge, progress)
        if self.ridge or not first.exhausted:
            best, losses, converged = self._improve(first.chosen, self.ridge, tol, max_iter, progress)
            self.residuals, ordering_ridge = best.residuals, self.ridge
        else:
            # Every set that spans the target leaves nothing. A firm ridge prefers the columns that others
            # share most, but it may give up a weak direction, which a slight one will not.
            for ridge in (_FIRM_RIDGE, SLIGHT_RIDGE):
                start = forward_select(self.products, k, ridge, progress).chosen
                best, losses, converged = self._improve(start, ridge, tol, max_iter, progress)
                self.residuals, ordering_ridge = self.exact_residuals(best.chosen), SLIGHT_RIDGE
                if self.residuals.sum() < NOTHING_LEFT * self.row_norms.sum():
                    break
        notes = []
        if (rank := len(first.chosen)) < k:
            notes.append(
                f"k passes the rank: {rank} columns already reconstruct everything, so a ridge decides"
            )
        scores, unexplained = self._score(best.chosen, ordering_ridge)
        history = {"objective": losses, "unexplained": unexplained.tolist()}
        objective, details = self.measure(self.residuals)
        return Solution(scores, objective, len(losses) - 1, converged, history, details, tuple(notes))

    def measure(self, residuals: np.ndarray) -> tuple[float, dict[str, float]]:
        return float(residuals.sum()), {"relative_loss": float(residuals.sum() / self.row_norms.sum())}

    def exact_residuals(self, chosen: np.ndarray) -> np.ndarray:
        """The residuals with no ridge, for columns that may depend on each other."""
        gram, cross = self.products.normal_equations(chosen)
        lengths = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))[:, None]
        inverse = np.linalg.pinv(gram / lengths / lengths.T, 1e-13, hermitian=True)
        return self.target.residual_norms(self.x, chosen, inverse @ (cross / lengths) / lengths)

    def _fit(self, chosen: np.ndarray, ridge: float) -> Trial:
        gram, cross = self.products.normal_equations(chosen)
        coefficients = np.linalg.inv(with_ridge(gram, ridge)) @ cross
        penalty = ridge * float(gram.diagonal() @ squared_rows(coefficients))
        return Trial(chosen, self.target.residual_norms(self.x, chosen, coefficients), penalty)

    def _improve(
        self, start: np.ndarray, ridge: float, tol: float, max_sweeps: int, progress: Progress
    ) -> tuple[Trial, list[float], bool]:
        best = self._fit(np.sort(start), ridge)
        typical = float(best.residuals.mean()) or 1.0

        def loss(trial: Trial) -> float:  # a ridge joins the ℓ2,1 loss at the rate that the weights imply
            return float(trial.residuals.sum()) + trial.penalty / (2 * typical)

        def better(chosen: np.ndarray) -> Trial:
            return (
                best if np.array_equal(chosen, best.chosen) else min(best, self._fit(chosen, ridge), key=loss)
            )

        losses, products = [loss(best)], self.products
        for sweep in range(max_sweeps):
            progress("exchange", sweep / max_sweeps, {"loss": losses[-1]})
            if sweep:  # the first sweep reuses the unweighted products
                weights = typical / np.maximum(best.residuals, typical / _WEIGHT_CAP)
                products = weighted_products(self.x, self.target, weights)
            best = better(exchange(products, best.chosen, ridge, self.thorough))
            settled = (sweep or not self.thorough) and loss(best) >= losses[-1] * (1 - tol)
            if settled and not ridge:
                best = better(polish(self.x, self.target, products, best.chosen))
            losses.append(loss(best))
            if settled:
                return best, losses, True
        return best, losses, False

    def _score(self, chosen: np.ndarray, ridge: float) -> tuple[np.ndarray, np.ndarray]:
        """Each column's share of the target, and the share left by each prefix of the chosen.

        The chosen are ordered by forward selection among themselves, so their prefixes are good too.
        The others score what they would add as one more column.
        """
        total = float(self.row_norms @ self.row_norms)
        path = forward_select(Pool(self.products, chosen), len(chosen), ridge or 1e-8)
        # A later column can gain more than an earlier one. Cap it, since the order follows the scores.
        shares = np.maximum(np.minimum.accumulate(path.gains / total), 1e-30)
        shares *= 1 - 1e-6 * np.arange(len(shares)) * (shares == np.roll(shares, 1))
        others = np.concatenate([fit.addition_gains() for fit in strip_fits(self.products, chosen, ridge)])
        scores = np.maximum(others / total, 1e-9 * shares[-1]) * (self.products.gram_diagonal > 0)
        scores *= min(1, 0.99 * shares[-1] / scores.max())
        scores[chosen[path.chosen]] = shares
        return scores, np.maximum(1 - np.cumsum(path.gains) / total, 0)
