"""The default solver, for p = 0 with exactly k features: forward selection, then sweeps of exchanges."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, count
from math import comb
from typing import NamedTuple

import numpy as np

from featsel.compute.runner import Progress, silent
from featsel.linalg.matrices import ALL, Scaled, settled_order, spans, squared_rows
from featsel.rsr.solvers.exchange import SubsetFit, addition_gains, exchange, with_ridge
from featsel.rsr.solvers.forward import SLIGHT_RIDGE, Path, Ridge, first_best, forward_select, ridge_of
from featsel.rsr.solvers.response import ColumnProducts, Pool, Products, Response, weighted_products
from featsel.selection.solution import NO_RULES, Rules, Solution

TOL = 1e-3
RIDGE_TOL, PLAIN_RIDGE_TOL = 5e-3, 1e-2  # under a ridge, smaller gains fit the training rows, not new ones
MAX_SWEEPS = 10
NOTHING_LEFT = 1e-5
"""A relative loss that is rounding."""
_FIRM_RIDGE = 1.0  # past the rank: its columns classify 5 points better than those of a slight ridge
_WEIGHT_CAP = 10  # times the weight of a row with the mean residual, since an exact fit would weigh ∞
_DRIFT = 0.3  # of the weighted residual. Under a ridge, a smaller change of weights gains nothing on new rows
_ORDERING_RIDGE = 1e-8  # lets forward selection order columns that depend on each other

SINGLE_STEPS = 100  # by then no one direction dominates what is left, so the best candidates differ
_CANDIDATES = 4  # for each place in a later batch
_EARLY_CANDIDATES = 3000  # so many hold the next few directions, even where one dominates
_VERY_WIDE = 8 * _EARLY_CANDIDATES  # below it, early batches save nothing
_FIRST_STEPS = 4

_POLISHED_CELLS = 20_000  # cells of X. On such data this lowers the loss by 0.4% on average
_CELLS_A_ROUND = 4_000_000  # of all the residuals that are tried: some twenty milliseconds
_MOST_SUBSETS = 4000  # on very few rows, each subset's inverse costs more than its residual
_POLISH_ROUNDS = 5  # a descent seldom takes more than two


class SweepResult(NamedTuple):
    """Where the sweeps of exchanges ended."""

    columns: np.ndarray
    """The chosen features' columns, in no order."""
    losses: list[float]
    """The loss of the start, and after each sweep."""
    converged: bool


class SubsetResiduals(NamedTuple):
    """What a ridge regression on some columns leaves, and the ridge's penalty."""

    columns: np.ndarray
    residuals: np.ndarray
    """The norm of each row's residual."""
    penalty: float


@dataclass(frozen=True)
class Swap:
    """Choose the k features S that leave the least ‖T − X_S W‖₂,₁, with W by ridge regression.

    Forward selection, then sweeps of exchanges with rows weighted by 1 / ‖residual‖. A sweep is kept
    only if the loss falls, so the result is never worse than the start. It ends when a sweep gains
    less than `tol` of the loss. New weights cost O(n d min(n, d)), and a sweep O(n d k).
    """

    x: Scaled
    target: Response
    rules: Rules = NO_RULES
    robust: bool = True
    """False for the squared loss, with no weights and no uphill steps. The ℓ2,1 loss would take the rows
    of a rare class for outliers."""

    @cached_property
    def products(self) -> Products:
        """The products without row weights."""
        return weighted_products(self.x, self.target)

    def solve(
        self,
        k: int,
        ridge: Ridge,
        tol: float | None = None,
        max_iter: int = MAX_SWEEPS,
        progress: Progress = silent,
    ) -> tuple[Solution, np.ndarray]:
        """The solution, and the norm of the residual that least squares leaves in each row."""
        whole = float(self.target.row_norms(self.x).sum())
        path, notes = forward_in_batches(self.products, k, ridge, progress, self.rules), []
        if np.any(ridge) or not path.exhausted:
            found = self.improve(path, ridge, tol, max_iter, progress)
            residuals = self.residuals(found.columns)
        else:
            # Every set that spans the response leaves nothing. A firm ridge prefers the columns that others
            # share most, but it may give up a weak direction. Then the columns that do span it stay.
            start = forward_in_batches(self.products, k, _FIRM_RIDGE, progress, self.rules)
            found = self.improve(start, _FIRM_RIDGE, tol, max_iter, progress)
            if (residuals := self.residuals(found.columns)).sum() >= NOTHING_LEFT * whole:
                spanning = replace(self.rules, included=tuple(path.chosen.tolist()))
                start = forward_in_batches(self.products, k, _FIRM_RIDGE, progress, spanning)
                found = found._replace(columns=np.sort(self.rules.columns_of(start.chosen)))
                residuals = self.residuals(found.columns)
            found, ridge = found._replace(losses=[float(residuals.sum())]), SLIGHT_RIDGE
        left = float(residuals.sum()) / whole
        if (rank := min(len(path.chosen), self.x.shape[0] - 1)) < k and left < NOTHING_LEFT:
            notes.append(
                f"k passes the rank: {rank} columns already reconstruct these rows, so a ridge decides"
            )
        order, scores, unexplained = rank_columns(self.products, found.columns, ridge, self.rules)
        history = {"objective": found.losses, "unexplained": unexplained.tolist()}
        outcome = found.losses[-1], len(found.losses) - 1, found.converged
        return Solution(order, scores, *outcome, history, {"relative_loss": left}, tuple(notes)), residuals

    def improve(
        self,
        start: Path,
        ridge: Ridge,
        tol: float | None = None,
        max_sweeps: int = MAX_SWEEPS,
        progress: Progress = silent,
    ) -> SweepResult:
        """Make sweeps of exchanges from `start`, until one gains less than `tol` of the loss."""
        if tol is None:
            tol = (RIDGE_TOL if self.robust else PLAIN_RIDGE_TOL) if np.any(ridge) else TOL
        sweeps = self._robust_sweeps(start, ridge, tol) if self.robust else self._plain_sweeps(start, ridge)
        columns, loss = next(sweeps)
        losses = [loss]
        if len(columns) > max(self.x.shape[0], SINGLE_STEPS):  # no one of so many columns matters
            return SweepResult(columns, losses, True)
        for sweep in range(max_sweeps):
            progress("exchange", sweep / max_sweeps, {"loss": losses[-1]})
            columns, loss = next(sweeps)
            losses.append(loss)
            is_unweighted = self.robust and not sweep and not np.any(ridge)
            if losses[-2] - loss <= tol * loss and not is_unweighted:
                return SweepResult(columns, losses, True)
        return SweepResult(columns, losses, False)

    def residuals(self, columns: np.ndarray) -> np.ndarray:
        """The row norms that least squares leaves, for columns that may depend on each other."""
        gram, cross = self.products.normal_equations(columns)
        lengths = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))[:, None]
        inverse = np.linalg.pinv(gram / lengths / lengths.T, 1e-13, hermitian=True)
        return self.target.residual_norms(self.x, columns, inverse @ (cross / lengths) / lengths)

    def _plain_sweeps(self, start: Path, ridge: Ridge) -> Iterator[tuple[np.ndarray, float]]:
        columns, loss = np.sort(self.rules.columns_of(start.chosen)), self.products.total - start.gains.sum()
        while True:
            yield columns, max(float(loss), 0)
            columns, gain = exchange(self.products, columns, ridge, self.rules, walks_uphill=False)
            loss -= gain

    def _robust_sweeps(self, start: Path, ridge: Ridge, tol: float) -> Iterator[tuple[np.ndarray, float]]:
        best = self._fit(np.sort(self.rules.columns_of(start.chosen)), ridge)
        typical = float(best.residuals.mean()) or 1.0

        def loss(
            trial: SubsetResiduals,
        ) -> float:  # a ridge joins the ℓ2,1 loss at the rate that the weights imply
            return float(trial.residuals.sum()) + trial.penalty / (2 * typical)

        def better(columns: np.ndarray) -> SubsetResiduals:
            is_new = not np.array_equal(columns, best.columns)
            return min(best, self._fit(columns, ridge), key=loss) if is_new else best

        products, guide, used = self.products, self.products, np.ones(self.x.shape[0])
        for sweep in count():
            yield best.columns, (before := loss(best))
            weights, squares = row_weights(best.residuals, typical), best.residuals**2
            if not np.any(ridge):
                products = guide = weighted_products(self.x, self.target, weights) if sweep else products
            elif squares @ np.abs(weights - used) > _DRIFT * (squares @ used):
                guide, products, used = products, weighted_products(self.x, self.target, weights), weights
            best = better(exchange(products, best.columns, ridge, self.rules, True, guide)[0])
            if sweep and before - loss(best) <= tol * loss(best) and not np.any(ridge) and not self.rules:
                best = better(polish(self.x, self.target, products, best.columns))

    def _fit(self, columns: np.ndarray, ridge: Ridge) -> SubsetResiduals:
        gram, cross = self.products.normal_equations(columns)
        own = ridge_of(ridge, columns)
        coefficients = np.linalg.inv(with_ridge(gram, own)) @ cross
        penalty = float((own * gram.diagonal()) @ squared_rows(coefficients))
        return SubsetResiduals(columns, self.target.residual_norms(self.x, columns, coefficients), penalty)


def row_weights(residuals: np.ndarray, typical: float) -> np.ndarray:
    """The weights under which the squared loss has the slope of the ℓ2,1 loss, 1 at a `typical` residual."""
    return typical / np.maximum(residuals, typical / _WEIGHT_CAP)


def rank_columns(
    products: Products, columns: np.ndarray, ridge: Ridge, rules: Rules
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The chosen features in order, every column's share of the response, and what each prefix leaves.

    The order is that of forward selection among the chosen, so their prefixes are good selections too.
    A column that was not chosen scores what it would add as one more. No score passes one ranked above it.
    """
    own_ridge = np.maximum(ridge_of(ridge, columns), _ORDERING_RIDGE)
    pool, size = Pool(products, columns, measured=True), len(rules.features_of(columns))
    path = forward_select(pool, size, own_ridge, rules=rules.among(columns))
    order, shares = columns[path.chosen], path.gains / products.total
    scores = np.maximum(addition_gains(products, columns, ridge), 0) / products.total
    for feature, own in rules.groups.items():
        scores[feature] = scores[own].max()
    given = len(rules.included)
    capped = np.minimum.accumulate(shares[given:])
    scores = np.minimum(scores, capped.min(initial=np.inf))
    scores[order] = np.concatenate([shares[:given], capped])
    return order, scores, np.maximum(1 - np.cumsum(shares), 0)


def forward_in_batches(products: Products, k: int, ridge: Ridge, progress: Progress, rules: Rules) -> Path:
    """`forward_select` for wide data: later steps look only at the best columns when their batch began."""
    width = len(products.gram_diagonal)
    if not isinstance(products, ColumnProducts) or rules.groups or width <= _CANDIDATES * k:
        return forward_select(products, k, ridge, progress, rules)
    singly = _FIRST_STEPS if width > _VERY_WIDE and products.cross is None else SINGLE_STEPS
    path = forward_select(products, min(k, max(singly, len(rules.included))), ridge, progress, rules)
    while (done := len(path.chosen)) < k and not path.exhausted:
        progress("forward", done / k, {"unexplained": 1 - path.gains.sum() / products.total})
        is_early, free = done < SINGLE_STEPS, rules.free(width)
        size = min(k, done + (done if is_early else done // 2))
        count = _EARLY_CANDIDATES if is_early else _CANDIDATES * (size - done)
        free[path.chosen] = False
        order = settled_order(-addition_gains(products, path.chosen, ridge))
        members = np.concatenate([path.chosen, np.sort(order[free[order]][:count])])
        taken = Rules(tuple(range(done)))
        path = forward_select(products.among(members), size, ridge_of(ridge, members), rules=taken)
        # A batch that ran out of candidates is followed by another, unless it found none.
        path = path._replace(chosen=members[path.chosen], exhausted=len(path.chosen) == done)
    return path


def polish(x: Scaled, response: Response, products: Products, chosen: np.ndarray) -> np.ndarray:
    """For small data, try subsets on the ℓ2,1 loss itself, where the exchanges use a quadratic bound.

    Returns the best of all subsets if they are few, or else the end of a descent by single exchanges.
    """
    (n, d), k = x.shape, len(chosen)
    if n * d > _POLISHED_CELLS:
        return chosen
    columns = x.columns(ALL)
    t = columns if response.matrix is None else response.matrix
    affordable = min(_MOST_SUBSETS, _CELLS_A_ROUND // (n * max(t.shape[1], k)))
    if comb(d, k) <= affordable:
        return _best_subset(columns, t, np.array([chosen, *combinations(range(d), k)]))
    for _ in range(_POLISH_ROUNDS):
        gains = SubsetFit(products, chosen, 0).consider(ALL).exchange_gains().ravel()
        likely = settled_order(-gains)[: min(affordable, 10 * k)]
        slots, newcomers = np.divmod(likely[np.isfinite(gains[likely])], d)
        subsets = np.tile(chosen, (1 + len(slots), 1))
        subsets[1 + np.arange(len(slots)), slots] = newcomers
        before, chosen = chosen, np.sort(_best_subset(columns, t, subsets))
        if np.array_equal(before, chosen):
            break
    return chosen


def _best_subset(x: np.ndarray, response: np.ndarray, subsets: np.ndarray) -> np.ndarray:
    """The first subset with the least loss. One whose columns depend on each other is passed over."""
    lengths = np.linalg.norm(x, axis=0)
    units, losses = (x / np.where(lengths > 0, lengths, 1)).T, np.empty(len(subsets))
    for part in spans(len(subsets), 2**17 // response.size):
        rows = units[subsets[part]]
        inverses = np.linalg.inv(rows @ rows.mT + 1e-12 * np.eye(subsets.shape[1]))
        residuals = rows.mT @ (inverses @ (rows @ response)) - response
        norms = np.sqrt(np.einsum("sij,sij->si", residuals, residuals))
        losses[part] = np.where(inverses.max(axis=(1, 2)) < 1e9, norms.sum(axis=1), np.inf)
    return subsets[first_best(-losses)]
