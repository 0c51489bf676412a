"""The permutation null: rearrangements that cut the label's link to the features, and keep the design."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from featsel.data.splits import Splitter, autocorrelation
from featsel.linalg.matrices import Scaled, centered, orthonormal_span, squared_rows

_STRETCHES = 4  # of time, each rotated alone: one turn of them all could leave a cycle in step
_SIGNED_SUBJECTS = 8  # with fewer, their signs give too few rearrangements
_SLIGHT = 1e-3  # of the label's variance: with no more within subjects, each has one label
_LEAST_BATCH = 4  # rows. Smaller batches are pooled, since little could move within them


@dataclass(frozen=True)
class Design:
    """Some rows, with what is known of them beside the features."""

    y: np.ndarray
    known: np.ndarray
    """Orthonormal columns that span the constant, the covariates and all else that `y` is free of."""
    splitter: Splitter
    batches: np.ndarray
    """Rows trade labels only with those that have the same number here."""

    @classmethod
    def of(
        cls, y: np.ndarray, splitter: Splitter, covariates: np.ndarray | None, given: np.ndarray | None = None
    ) -> Design:
        """Rows with the same `covariates` are a batch. The columns `given` are only taken out of `y`."""
        batches = np.zeros(len(y), np.intp)
        if covariates is not None:
            _, cells, sizes = np.unique(covariates.round(8), axis=0, return_inverse=True, return_counts=True)
            batches = np.where(sizes[cells] >= _LEAST_BATCH, 1 + cells, 0)
        known = [each for each in (covariates, given) if each is not None]
        return cls._free_of(y, np.hstack([y[:, :0], *known]), splitter, batches)

    @classmethod
    def _free_of(cls, y: np.ndarray, known: np.ndarray, splitter: Splitter, batches: np.ndarray) -> Design:
        axes = orthonormal_span(np.column_stack([np.full(len(y), len(y) ** -0.5), known]))
        return cls(y - axes @ (axes.T @ y), axes, splitter, batches)

    def keep_rows(self, rows: np.ndarray) -> Design:
        return self._free_of(
            self.y[rows], self.known[rows], self.splitter.keep_rows(rows), self.batches[rows]
        )

    def independent(self, x: Scaled, memory: float = 1) -> tuple[Scaled, Design]:
        """`x` and the design, in rows that are nearer to independent.

        Replicates with one label become their mean, and paired rows their differences from it. A series
        becomes what each row adds to the one before, up to an autocorrelation of `memory`.
        """
        splitter, batches, (n, _) = self.splitter, self.batches, self.y.shape
        if not (splitter.ordered or splitter.has_replicates or splitter.is_paired):
            return x, self
        from scipy import sparse

        units, order = self._units, np.argsort(self._units, kind="stable")
        members = sparse.csr_array((np.ones(n), (units, np.arange(n))))
        averaging: Any = members / members.sum(axis=1)[:, None]
        if self._is_series:
            carried = np.clip(autocorrelation(self.y), 0, max(memory, 0))
            mixing = sparse.diags_array(np.r_[np.sqrt(1 - carried**2), np.ones(n - 1)])
            mixing -= carried * sparse.eye_array(n, k=-1)
        elif splitter.is_paired:
            mixing = sparse.eye_array(n) - members.T @ averaging
        elif self._within.sum() <= _SLIGHT * np.vdot(self.y, self.y):
            first = order[np.cumsum(self._sizes) - 1]
            mixing, splitter, batches = averaging, Splitter(splitter.strata[first]), batches[first]
        else:
            return x, self
        design = self._free_of(mixing @ self.y, mixing @ self.known, splitter, batches)
        return centered(mixing.tocsr() @ x.points()), design

    def rearranged(self, values: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draws × rows × columns: centred `values` as they might have been, had they no link to the features.

        Independent rows trade places within their batch, and so do the means of subjects. What varies within
        a subject keeps or changes its sign as a whole. It is rotated where subjects are few, as a series is.
        """
        units, sizes = self._units, self._sizes
        if len(sizes) == len(values):
            return values.take(_shuffles(self.batches, count, rng), axis=0)
        order, ends = np.argsort(units, kind="stable"), np.cumsum(sizes)
        means = np.add.reduceat(values[order], ends - sizes) / sizes[:, None]
        within = values - means[units]
        if self._has_signs:
            moved = rng.choice([-1.0, 1.0], (count, len(sizes)))[:, units, None] * within
        else:
            starts, turns = (ends - sizes)[units], rng.integers(sizes, size=(count, len(sizes)))[:, units]
            moved = within[order[starts + (np.argsort(order) - starts + turns) % sizes[units]]]
        if self._is_series:
            return moved + means[units]
        return moved + means[_shuffles(self.batches[order[ends - 1]], count, rng)[:, units]]

    @property
    def _is_series(self) -> bool:
        return self.splitter.ordered and not self.splitter.has_replicates

    @cached_property
    def _units(self) -> np.ndarray:
        """Each row's subject, or its stretch of a series."""
        n, groups = len(self.y), self.splitter.groups
        if self._is_series:
            return np.arange(n) * min(_STRETCHES, n) // n
        return np.arange(n) if groups is None else groups

    @cached_property
    def _sizes(self) -> np.ndarray:
        return np.bincount(self._units)

    @cached_property
    def _within(self) -> np.ndarray:
        """The label's sum of squares within each unit."""
        sums = np.column_stack([np.bincount(self._units, column) for column in self.y.T])
        return (np.bincount(self._units, squared_rows(self.y)) - squared_rows(sums) / self._sizes).clip(0)

    @property
    def _has_signs(self) -> bool:
        """Whether the label varies within enough subjects, by Kish's effective number."""
        within = self._within
        return not self._is_series and bool(within.sum() ** 2 > _SIGNED_SUBJECTS * (within @ within))


def _shuffles(batches: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draws × places: permutations that keep every place within its batch."""
    order, found = np.argsort(batches, kind="stable"), np.empty((count, len(batches)), np.intp)
    for own in np.split(order, np.flatnonzero(np.diff(batches[order])) + 1):
        found[:, own] = rng.permuted(np.broadcast_to(own, (count, len(own))), axis=1)
    return found
