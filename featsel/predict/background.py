"""The background: what many columns that were not discovered add to the label together.

Where columns share factors, many small effects add up along those factors, and a column that merely
follows a factor predicts better than any true one. As in a linear mixed model, the other columns get
random effects of one variance, and the rows are whitened against what those would add.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from featsel.linalg.low_rank import sketch
from featsel.linalg.matrices import Adjusted, Scaled
from featsel.rsr.solvers.exchange import with_ridge
from featsel.rsr.solvers.forward import DEPENDENT

_FACTORS = 50  # on gene data 20 let more false columns through, and 100 found fewer true ones
_STRENGTHS = np.append(0, np.logspace(-2, 5, 22))  # the background's variance on its first factor, in noises


@dataclass(frozen=True)
class Background:
    x: Scaled
    factors: np.ndarray
    """Orthonormal columns that span the leading principal components."""
    loadings: np.ndarray
    """factorsᵀ X"""

    @classmethod
    def of(cls, x: Scaled, seed: int) -> Background:
        factors = np.linalg.qr(sketch(x, min(_FACTORS, x.shape[0] // 2), seed))[0]
        return cls(x, factors, x.cross(factors))

    def whiten(self, target: np.ndarray, weights: np.ndarray, fixed: np.ndarray) -> tuple[Scaled, np.ndarray]:
        """X and the target, with the background shrunk to the size of the noise.

        `weights` scales each column's random effect, and the columns `fixed` are fitted freely.
        """
        weighted = self.loadings * weights
        energies, turn = np.linalg.eigh(weighted @ weighted.T)
        if energies[-1] <= 0:
            return self.x, target
        axes, both = self.factors @ turn, np.hstack([self.x.columns(fixed), target])
        gram, along = both.T @ both, axes.T @ both
        variances = min(
            1 + np.outer(_STRENGTHS, np.maximum(energies, 0) / energies[-1]),
            key=lambda each: _deviance(each, gram, along, len(fixed), len(target)),
        )
        removed = axes * (1 - variances**-0.5)
        return Adjusted(self.x, removed, turn.T @ self.loadings), target - removed @ along[:, len(fixed) :]


def _deviance(variances: np.ndarray, gram: np.ndarray, along: np.ndarray, fixed: int, rows: int) -> float:
    """−2 × the restricted log-likelihood. `gram` is of the fixed columns and then the target."""
    gram = gram - along.T @ (along * (1 - 1 / variances)[:, None])
    own, cross = with_ridge(gram[:fixed, :fixed], DEPENDENT), gram[:fixed, fixed:]
    total = np.trace(gram[fixed:, fixed:])
    left = max(total - np.vdot(cross, np.linalg.solve(own, cross)), DEPENDENT * total)
    return float(np.log(variances).sum() + np.linalg.slogdet(own)[1] + (rows - 1 - fixed) * np.log(left))
