"""The default solver: p = 0 with exactly k columns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from featsel.progress import Progress, silent
from featsel.solvers.linalg import Scaled, squared_rows
from featsel.solvers.rsr.exchange import exchange, strip_fits, with_ridge
from featsel.solvers.rsr.forward import RIDGE_PAST_RANK, forward_select
from featsel.solvers.rsr.products import Pool, Products, weighted_products
from featsel.solvers.rsr.targets import Target
from featsel.solvers.solution import Solution

TOL = 1e-3
MAX_SWEEPS = 10
_WEIGHT_CAP = 10  # times the weight of a row with the mean residual
_GROSS = 4  # times the median row
_GROSS_SHARE = 1 / 3  # of the sum of squares, which such rows must hold to matter
_GROSS_GAIN = 0.02  # what setting them aside must win on the other rows


class Trial(NamedTuple):
    chosen: np.ndarray
    residuals: np.ndarray
    """The norm of each row's residual."""
    penalty: float


@dataclass
class Search:
    """The search on the rows where `counted` is 1, or on all of them."""

    x: Scaled
    target: Target
    ridge: float
    counted: np.ndarray | None = None

    def __post_init__(self) -> None:
        self.products: Products = weighted_products(self.x, self.target, self.counted)
        self.losses: list[float] = []
        self.converged = False
        self.rank: int | None = None

    def fit(self, chosen: np.ndarray) -> Trial:
        gram, cross = self.products.normal_equations(chosen)
        coefficients = np.linalg.solve(with_ridge(gram, self.ridge), cross)
        residuals = self.target.residual_norms(self.x, chosen, coefficients)
        penalty = self.ridge * float(gram.diagonal() @ squared_rows(coefficients))
        return Trial(chosen, residuals if self.counted is None else residuals * self.counted, penalty)

    def start(self, k: int, progress: Progress) -> Trial:
        path = forward_select(self.products, k, self.ridge, progress)
        if path.exhausted and not self.ridge:
            self.rank, self.ridge = len(path.chosen), RIDGE_PAST_RANK
            path = forward_select(self.products, k, self.ridge, progress)
        return self.fit(np.sort(path.chosen))

    def improve(self, best: Trial, tol: float, max_sweeps: int, progress: Progress) -> Trial:
        typical = float(np.average(best.residuals, weights=self.counted)) or 1.0

        def loss(trial: Trial) -> float:  # a ridge joins the ℓ2,1 loss at the rate that the weights imply
            return float(trial.residuals.sum()) + trial.penalty / (2 * typical)

        self.losses = [loss(best)]
        for sweep in range(max_sweeps):
            progress("exchange", sweep / max_sweeps, {"loss": self.losses[-1]})
            products = self.products
            if sweep:
                weights = typical / np.maximum(best.residuals, typical / _WEIGHT_CAP)
                weights *= 1 if self.counted is None else self.counted
                products = weighted_products(self.x, self.target, weights)
            chosen = exchange(products, best.chosen, self.ridge)
            if not np.array_equal(chosen, best.chosen):
                best = min(best, self.fit(chosen), key=loss)
            self.losses.append(loss(best))
            if sweep and self.losses[-1] >= self.losses[-2] * (1 - tol):
                self.converged = True
                break
        return best


def solve_swap(
    x: Scaled,
    target: Target,
    k: int,
    ridge: float = 0,
    tol: float = TOL,
    max_iter: int = MAX_SWEEPS,
    progress: Progress = silent,
) -> Solution:
    """Choose the k columns S that leave the least ‖T − X_S W‖₂,₁, with W by least squares.

    Forward selection, then sweeps of exchanges with rows weighted by 1 / ‖residual‖. A sweep is kept
    only if the loss falls, so the result is never worse than the start. It ends when a sweep gains
    less than `tol` of the loss. Each sweep costs O(n d min(n, d)).
    """
    everything = search = Search(x, target, ridge)
    best = search.improve(search.start(k, progress), tol, max_iter, progress)
    residuals, norms, notes = best.residuals, target.row_norms(x), []

    # The ℓ2,1 loss discounts a large residual, but a row far enough out pays for a column of its own.
    gross = _gross(norms) | (_gross(residuals) & (search.rank is None))
    if gross.any() and np.count_nonzero(~gross) > 2 * k:
        regular = Search(x, target, ridge, counted=1.0 - gross)
        other = regular.improve(regular.start(k, progress), tol, max_iter, progress)
        if _clearly_better(regular, other, best):
            search, best = regular, other
            residuals = everything.fit(best.chosen).residuals
            rows = ", ".join(str(row + 1) for row in np.flatnonzero(gross)[:5])
            notes.append(
                f"gross outliers had no say in the choice: {gross.sum():,} of {len(gross):,} samples "
                f"({rows}{', ...' if gross.sum() > 5 else ''})"
            )
    if search.rank is not None:
        if search.rank < len(best.chosen):
            notes.append(
                f"{search.rank} columns already reconstruct everything; past that, a small ridge favours "
                "the set that does so with the smallest coefficients"
            )
        residuals = _exact_residuals(everything, best.chosen)

    scores, unexplained = _score(search, best.chosen)
    objective = float(residuals.sum())
    return Solution(
        scores,
        objective,
        iterations=len(search.losses) - 1,
        converged=search.converged,
        history={"objective": search.losses, "unexplained": unexplained.tolist()},
        details={"relative_loss": objective / float(norms.sum())},
        notes=tuple(notes),
    )


def _gross(norms: np.ndarray) -> np.ndarray:
    far = norms > _GROSS * np.median(norms)
    matter = np.sum(norms[far] ** 2) > _GROSS_SHARE * np.sum(norms**2)
    return far & matter & (far.mean() <= 0.2)


def _clearly_better(search: Search, trial: Trial, rival: Trial) -> bool:
    rival_loss = _exact_residuals(search, rival.chosen) @ search.counted
    return bool(trial.residuals.sum() < (1 - _GROSS_GAIN) * rival_loss)


def _exact_residuals(search: Search, chosen: np.ndarray) -> np.ndarray:
    """The residuals with no ridge, for columns that may depend on each other."""
    gram, cross = search.products.normal_equations(chosen)
    lengths = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))[:, None]
    inverse = np.linalg.pinv(gram / lengths / lengths.T, 1e-13, hermitian=True)
    return search.target.residual_norms(search.x, chosen, inverse @ (cross / lengths) / lengths)


def _score(search: Search, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's share of the target, and the share left by each prefix of the chosen.

    The chosen are ordered by forward selection among themselves, so their prefixes are good too.
    The others score what they would add as one more column.
    """
    products, pool = search.products, Pool(search.products, chosen)
    path = forward_select(pool, len(chosen), search.ridge or 1e-8)
    total = products.total if not search.target.sketched else float(products.gram_diagonal.sum())
    # A later column can gain more than an earlier one. Cap it, since the order follows the scores.
    shares = np.maximum(np.minimum.accumulate(path.gains / total), 1e-30)
    shares *= 1 - 1e-6 * np.arange(len(shares)) * (shares == np.roll(shares, 1))
    others = np.concatenate([fit.addition_gains() for fit in strip_fits(products, chosen, search.ridge)])
    scores = np.maximum(others / total, 1e-9 * shares[-1]) * (products.gram_diagonal > 0)
    scores *= min(1, 0.99 * shares[-1] / scores.max())
    scores[chosen[path.chosen]] = shares
    return scores, np.maximum(1 - np.cumsum(path.gains) / total, 0)
