"""The paper's augmented Lagrangian method for p = 0."""

import numpy as np

from featsel.compute.memory import require_memory
from featsel.compute.runner import Progress, silent
from featsel.linalg.matrices import spans, squared_rows, weigh
from featsel.rsr.solvers.irls import ROW_FLOOR
from featsel.selection.solution import Solution, by_score

TOL = 1e-3
MAX_ITER = 500
FIRST_MU, MU_GROWTH = 0.1, 1.01
_STRIP_CELLS = 2**16
_REFITS = 4  # of the start, each of which costs k / d of a step and saves several


class Splitting:
    """The state of the iteration, with E = XW − T and V = W split off.

    With Y = W + Λ₂/μ, step 3 keeps some rows of Y as V and step 4 leaves the others as Λ₂/μ, so Y
    holds both. Step 2 then reads W = Z + XᵀA for an n × m matrix A, where Z = V − Λ₂/μ is Y with
    its rows rescaled. So Y is the only d × m array, and XZ follows without a product with X.
    """

    def __init__(self, x: np.ndarray, response: np.ndarray, lam: float, start: np.ndarray) -> None:
        """Begin at the ℓ2,1 fit by the columns `start`, with the multipliers that are optimal for it.

        Multipliers that begin at zero take hundreds of steps to get there.
        """
        n, d = x.shape
        cells = response.shape[1] * (d + 10 * n) + 4 * min(n, d) ** 2 + 20 * d
        require_memory(8 * cells, "the augmented Lagrangian method")
        self.x, self.response, self.lam, self.wide = x, response, lam, n < d
        gram = x @ x.T if self.wide else x.T @ x
        self.inverse = np.linalg.inv(gram + lam * np.eye(len(gram)))
        fit, self.multiplier = robust_fit(x[:, start], response)
        # Step 3 drops every row under 2/μ, whatever it is worth. Begin with a margin of two over that.
        self.mu = max(FIRST_MU, 4 / squared_rows(fit).min(initial=np.inf))
        self.y = x.T @ (self.multiplier * (-MU_GROWTH / lam / self.mu))
        self.y[start], self.kept, self.norms = fit, np.isin(np.arange(d), start), np.zeros(d)
        self.xw = self.xv = x[:, start] @ fit
        self.xz = self.xv - (x @ self.y - self.xv) / MU_GROWTH

    def step(self) -> float:
        """One round of the four steps. Returns the larger relative violation of the two constraints."""
        x, mu = self.x, self.mu
        shifted = self.response - self.multiplier / mu
        error = self.xw - shifted
        lengths = np.sqrt(squared_rows(error))
        error *= (np.maximum(lengths - 1 / mu, 0) / np.maximum(lengths, 1 / mu))[:, None]
        shortfall = shifted + error - self.xz
        solved = self.inverse @ (shortfall if self.wide else x.T @ shortfall)
        moved = shortfall - self.lam * solved if self.wide else x @ solved  # X (W − Z)

        strips = spans(x.shape[1], max(256, _STRIP_CELLS // self.y.shape[1]))
        apart = sum(self._update_rows(s, x[:, s].T @ solved if self.wide else solved[s]) for s in strips)
        self.xw, xy = self.xz + moved, self.xv + moved
        self.xv = x[:, self.kept] @ self.y[self.kept]
        self.xz = self.xv - (xy - self.xv) / MU_GROWTH
        violation = self.xw - self.response - error
        self.multiplier += mu * violation
        self.mu *= MU_GROWTH
        first = np.linalg.norm(violation) / np.linalg.norm(self.response)
        return float(max(first, np.sqrt(apart / (np.sum(self.norms**2) or 1))))

    def loss(self) -> float:
        """‖XV − T‖₂,₁"""
        return float(np.sqrt(squared_rows(self.xv - self.response)).sum())

    def _update_rows(self, part: slice, change: np.ndarray) -> float:
        """Steps 3 and 4 for some rows of W = Z + change. Returns their ‖W − V‖²."""
        y, was_kept = self.y[part], self.kept[part]
        w = y * np.where(was_kept, 1, -1 / MU_GROWTH)[:, None]
        w += change
        self.norms[part] = np.sqrt(squared_rows(w))
        y[:] = change
        y[was_kept] = w[was_kept]
        self.kept[part] = kept = squared_rows(y) >= 2 / self.mu
        return float(np.sum(self.norms[part][~kept] ** 2) + np.sum((w[kept] - y[kept]) ** 2))


def robust_fit(columns: np.ndarray, response: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The W that nearly minimises ‖XW − T‖₂,₁, by reweighting, and the slope of that loss in XW."""
    weights, floor = np.ones(len(response)), ROW_FLOOR * np.sqrt(squared_rows(response)).mean()
    for _ in range(_REFITS):
        weighted = weigh(columns, weights)
        fit = np.linalg.solve(weighted.T @ columns, weighted.T @ response)
        residuals = columns @ fit - response
        weights = 1 / np.maximum(np.sqrt(squared_rows(residuals)), floor)
    return fit, weigh(residuals, weights)


def solve_alm(
    x: np.ndarray,
    response: np.ndarray,
    lam: float,
    start: np.ndarray,
    tol: float = TOL,
    max_iter: int = MAX_ITER,
    progress: Progress = silent,
) -> Solution:
    """Minimise ‖T − XW‖₂,₁ + λ ‖W‖₂,₀ from the columns `start`, and score column j by ‖wⱼ‖.

    It ends when XW − T = E and W = V both hold to `tol`, relatively. One inverse, of the smaller
    Gram matrix, serves every iteration, which costs O(n d min(n, d)).
    """
    state, objectives = Splitting(x, response, lam, start), []
    for iteration in range(1, max_iter + 1):
        violation, loss = state.step(), state.loss()
        objectives.append(loss + lam * int(state.kept.sum()))
        progress(
            f"alm, λ = {lam:.4g}", iteration / max_iter, {"loss": objectives[-1], "violation": violation}
        )
        if violation <= tol:
            break
    scores = state.norms * state.kept  # the other rows are what is left of the violation
    history, details = {"objective": objectives}, {"loss": loss, "violation": violation}
    return Solution(
        by_score(scores), scores, objectives[-1], len(objectives), violation <= tol, history, details
    )
