"""Kernel ridge regression on a weighted distance, and what each column or direction is worth to it.

With K the Matérn 3/2 kernel of the rows Z, the loss is tr(Tᵀ (K + λI)⁻¹ T): the criterion of Chen,
Stern, Wainwright and Jordan (2017), and RSR's Eq. 1 with a kernel regression in place of W. With
A = (K + λI)⁻¹ T and B = A Aᵀ ∘ exp(−√3 distance), stretching the distance along v lowers the loss at
the rate 3 vᵀ Zᵀ (B − diag(B1)) Z v. So one matrix product prices every column. All is in float32.
"""

from collections.abc import Callable, Iterator

import numpy as np

from featsel.linalg.matrices import dot_columns, spans, squared_rows

_TOLERANCE = 3e-2  # of the solve; a ranking of the columns needs no more
_MOST_STEPS = 50
_DIRECT_ROWS = 200
_LANDMARKS = 48  # they cut the steps from about 20 to 7. Twice as many cost more than they save
_BEYOND_LANDMARKS = 0.5  # about the largest eigenvalues that the landmarks miss
_FEW_TARGETS = 3  # up to which a product with K is quicker a column at a time
_MOST_SIDE = 1100  # of the three float32 matrices, since larger samples are fitted a batch at a time
_STRIP_ROWS = 96  # a strip of the kernel and of its slope then stay in the processor's cache


def kernel_bytes(rows: int) -> int:
    """The memory of the kernel matrices that a search and its judge hold, for a sample of so many rows."""
    return 12 * min(rows, _MOST_SIDE) ** 2


def _matern_strips(
    rows: np.ndarray, others: np.ndarray | None = None
) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """Some of the rows, their K = (1 + r) e⁻ʳ with r = √3 × distance, and e⁻ʳ = −∂K/∂(distance²) / 1.5.

    Without `others` the rows meet themselves. K is then symmetric, so a strip starts at the diagonal.
    """
    right = rows if others is None else others
    right = np.column_stack([right, np.ones(len(right), rows.dtype), squared_rows(right)])
    for part in spans(len(rows), _STRIP_ROWS):
        own = rows[part]
        left = np.column_stack([-6 * own, 3 * squared_rows(own), np.full(len(own), 3, rows.dtype)])
        reach = left @ right[part.start if others is None else 0 :].T
        np.sqrt(np.abs(reach, out=reach), out=reach)
        slope = np.negative(reach)
        np.exp(slope, out=slope)
        reach += 1
        reach *= slope
        yield part, reach, slope


class KernelFit:
    """The regression of a centred target on some weighted rows Z."""

    def __init__(
        self, rows: np.ndarray, target: np.ndarray, ridge: float, tolerance: float = _TOLERANCE
    ) -> None:
        self.rows, self._slopes = rows, []
        kernel = np.empty((len(rows), len(rows)), rows.dtype)
        for part, strip, slope in _matern_strips(rows):
            kernel[part.start :, part], kernel[part, part.start :] = strip.T, strip
            self._slopes.append((part, slope))
        self.dual = solve(kernel, target, ridge, tolerance)
        """A, which is also each row's error over λ."""

    def predict(self, rows: np.ndarray) -> np.ndarray:
        return np.vstack([strip @ self.dual for _, strip, _ in _matern_strips(rows, self.rows)])

    def pulls(self) -> np.ndarray:
        """(B − diag(B1)) Z, which prices every direction.

        Its row i is also the slope of the regression at that row, times the row's own error.
        """
        pulls, sums = np.zeros_like(self.rows), np.zeros(len(self.rows), self.rows.dtype)
        for part, upper in self._upper_strips(sums):
            pulls[part] += upper @ self.rows[part.start :]
            pulls[part.start :] += upper.T @ self.rows[part]
        return pulls - sums[:, None] * self.rows

    def falls(self) -> np.ndarray:
        """The diagonal of Zᵀ (B − diag(B1)) Z, which prices every column for half the work of `pulls`."""
        z, sums = self.rows, np.zeros(len(self.rows), self.rows.dtype)
        half = sum(dot_columns(z[part], upper @ z[part.start :]) for part, upper in self._upper_strips(sums))
        return 2 * half - sums @ np.square(z)

    def _upper_strips(self, sums: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Strips of a U with U + Uᵀ = B, but for the diagonal, which cancels. B1 is added to `sums`."""
        dual, ones = self.dual, np.ones_like(sums)
        multiply = np.multiply if dual.shape[1] == 1 else np.matmul  # matmul is slow for an outer product
        for part, slope in self._slopes:
            upper = multiply(dual[part], dual[part.start :].T)
            upper *= slope
            upper[:, : len(upper)] /= 2
            np.fill_diagonal(upper, 0)
            sums[part] += upper @ ones[part.start :]
            sums[part.start :] += ones[part] @ upper
            yield part, upper


def solve(kernel: np.ndarray, target: np.ndarray, ridge: float, tolerance: float = _TOLERANCE) -> np.ndarray:
    """(K + λI)⁻¹ T, by preconditioned conjugate gradients unless the rows are few."""
    if len(kernel) <= _DIRECT_ROWS:
        return np.linalg.solve(kernel + ridge * np.eye(len(kernel), dtype=kernel.dtype), target)
    if 1 < target.shape[1] <= _FEW_TARGETS:  # the last class follows from the others, and need not be solved
        values, axes = np.linalg.eigh(target.T @ target)
        axes = axes[:, values >= 1e-6 * values[-1]]
        return _conjugate_gradients(kernel, target @ axes, ridge, tolerance) @ axes.T
    return _conjugate_gradients(kernel, target, ridge, tolerance)


def _conjugate_gradients(
    kernel: np.ndarray, target: np.ndarray, ridge: float, tolerance: float
) -> np.ndarray:
    solution, residual, direction = np.zeros_like(target), target.copy(), np.zeros_like(target)
    precondition, enough = _nystrom_inverse(kernel, ridge), tolerance**2 * np.vdot(target, target)
    size = np.ones(target.shape[1], target.dtype)
    for _ in range(_MOST_STEPS):
        if np.vdot(residual, residual) <= enough:
            break
        guess = precondition(residual)
        before, size = size, dot_columns(residual, guess)
        direction = guess + size / np.maximum(before, 1e-30) * direction
        image = _times(kernel, direction) + ridge * direction
        step = size / np.maximum(dot_columns(direction, image), 1e-30)
        solution += step * direction
        residual -= step * image
    return solution


def _nystrom_inverse(kernel: np.ndarray, ridge: float) -> Callable[[np.ndarray], np.ndarray]:
    """Nearly a multiple of (K + λI)⁻¹, from a few rows of K: a smooth kernel has few large eigenvalues."""
    landmarks = slice(None, None, -(-len(kernel) // _LANDMARKS))
    rows = kernel[landmarks].astype(np.float64)
    among = rows[:, landmarks] + 1e-3 * np.eye(len(rows))  # landmarks may be copies of each other
    lower = np.linalg.cholesky((ridge + _BEYOND_LANDMARKS) * among + rows @ rows.T)
    axes = (np.linalg.inv(lower) @ rows).astype(kernel.dtype)
    return lambda columns: columns - axes.T @ (axes @ columns)


def _times(kernel: np.ndarray, columns: np.ndarray) -> np.ndarray:
    if columns.shape[1] > _FEW_TARGETS:
        return kernel @ columns
    return np.column_stack([kernel @ each for each in columns.T.copy()])
