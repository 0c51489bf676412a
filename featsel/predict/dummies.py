"""Dummies: copies of the real columns whose link to the label has been cut by shuffling.

Unlike Gaussian noise, a copy is as skewed, as sparse and as alike within a subject as its column.
Shuffling the label and the chosen columns comes to the same as shuffling all the others, so no copy
is ever formed, and one product with X prices many copies at every step of a path.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from featsel.compute.memory import memory_budget, require_memory
from featsel.linalg.matrices import Scaled, dot_columns, spans, squared_rows
from featsel.rsr.solvers.forward import DEPENDENT, LEVEL_CHARGE
from featsel.selection.rules import Rules

_BATCH_CELLS = 2**22  # enough for a product at full speed


@dataclass(frozen=True)
class Shuffler:
    """Rearranges rows at random, but keeps whatever ties them together."""

    subjects: np.ndarray | None = None
    """Each row's subject, numbered from 0."""
    ordered: bool = False

    def __call__(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        n = len(values)
        if self.subjects is None:
            return (
                np.roll(values, rng.integers(n), axis=0)
                if self.ordered
                else values.take(rng.permutation(n), axis=0)
            )
        # Subjects trade their means, and what varies within each keeps or changes its sign as a whole.
        sizes = np.bincount(self.subjects)
        means = np.column_stack([np.bincount(self.subjects, column) / sizes for column in values.T])
        traded, signs = rng.permutation(len(sizes)), rng.choice([-1.0, 1.0], (len(sizes), 1))
        return means[traded[self.subjects]] + signs[self.subjects] * (values - means[self.subjects])


@dataclass(frozen=True)
class Dummies:
    x: Scaled
    target: np.ndarray
    rules: Rules
    shuffle: Shuffler
    seed: int

    def shares(self, basis: np.ndarray, ranks: np.ndarray, copies: int) -> Iterator[np.ndarray]:
        """For each copy, steps × candidates: the share of the residual that each dummy would remove.

        At step t the residual is what the first ranks[t] columns of `basis` leave of the target.
        """
        rank, rng = ranks[-1], np.random.default_rng(self.seed)
        both = np.ascontiguousarray(np.hstack([basis[:, :rank], self.target]))  # so that rows move whole
        cells = both.shape[1] * sum(self.x.shape)
        require_memory(48 * cells, f"testing {len(ranks):,} features against chance")
        for batch in spans(copies, min(_BATCH_CELLS, memory_budget() // 48) // cells):
            shuffled = [self.shuffle(both, rng) for _ in range(batch.start, batch.stop)]
            joined = np.hstack(shuffled) if shuffled[1:] else shuffled[0]
            crosses = np.split(self.x.cross(joined), len(shuffled))
            for each, cross in zip(shuffled, crosses, strict=True):
                total = dot_columns(each[:, rank:], each[:, rank:]).sum()
                yield self._along_path(each[:, :rank].T @ each, cross, total, ranks)

    def _along_path(self, gram: np.ndarray, cross: np.ndarray, total: float, ranks: np.ndarray) -> np.ndarray:
        """With the basis B and the target T shuffled, `gram` is Bᵀ[B T], `cross` [B T]ᵀX and `total` ‖T‖²."""
        rank, squares = ranks[-1], self._squares.copy()
        for own, axes in self._categories.values():
            cross[:, own[: axes.shape[1]]] = cross[:, own] @ axes
            squares[own] = 1
        unmix = np.linalg.inv(np.linalg.cholesky(gram[:rank, :rank]))
        along, fitted, aimed = unmix @ cross[:rank], unmix @ gram[:rank, rank:], cross[rank:]
        overlaps = fitted @ fitted.T
        earlier = np.tril(overlaps, -1) + np.diag(overlaps.diagonal() / 2)
        falls = 2 * along * (fitted @ aimed - earlier @ along)
        fallen, inside, fit = (
            np.cumsum(each, axis=0)[ranks - 1] for each in (falls, along**2, squared_rows(fitted))
        )
        energy, outside, left = dot_columns(aimed, aimed) - fallen, squares - inside, total - fit
        shares = np.divide(energy, outside, out=np.zeros_like(energy), where=outside > DEPENDENT * squares)
        shares /= left[:, None]
        for feature, (own, axes) in self._categories.items():
            charge = LEVEL_CHARGE * (axes.shape[1] - 1) / self.x.shape[0]
            shares[:, feature] = shares[:, own[: axes.shape[1]]].sum(axis=1) - charge
        return shares[:, self.candidates]

    @cached_property
    def candidates(self) -> np.ndarray:
        free = self.rules.free(self.x.shape[1]) & (self._squares > 0)
        free[list(self._categories)] = True
        return np.flatnonzero(free)

    @cached_property
    def _squares(self) -> np.ndarray:
        return self.x.column_squares()

    @cached_property
    def _categories(self) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        """Each candidate category's indicators, and what turns them into orthonormal columns."""
        found = {}
        for feature in self.rules.groups.keys() - {*self.rules.included, *self.rules.forbidden}:
            indicators = self.x.columns(own := self.rules.groups[feature])
            values, vectors = np.linalg.eigh(indicators.T @ indicators)
            real = values > DEPENDENT * values[-1]
            found[feature] = own, vectors[:, real] / np.sqrt(values[real])
        return found
