"""How far forward selection gets before chance alone would do as well.

This is the idea of the T-Rex selector (Machkour, Muma and Palomar, arXiv 2110.06048): dummies compete
with the real columns, and those that would have entered by step k estimate the false ones among the
first k. Here the dummies only watch, so that every copy of them shares one path.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from featsel.compute.memory import how_many_fit, require_memory
from featsel.compute.runner import Progress
from featsel.linalg.matrices import Scaled, dot_columns, spans, squared_rows
from featsel.rsr.solvers.forward import DEPENDENT, LEVEL_CHARGE, Forward, first_best
from featsel.rsr.solvers.response import Products
from featsel.selection.solution import Rules
from featsel.validation.null import Design
from featsel.validation.size import FEW_ROWS

MOST_DISCOVERIES = 1000
_FIRST_STEPS = 8
_PILOT_COPIES = 4  # enough to see where the path has turned to noise
_LOST = 2  # false features beyond the allowance, from which a path does not recover
_RESOLUTION = 40, 120
"""Dummies in the allowance at the path's end, lest the seed decide. On few rows they are cheaper."""
_TIE = 1e-7  # a shuffle can give the very same table again, and that must count against a column

_BATCH_CELLS = 2**22  # enough for a product at full speed


class Chance(NamedTuple):
    """How far a path of forward selection gets before its dummies do as well."""

    passed: np.ndarray
    """The longest start of the path whose estimated share of false features is at most q."""
    bars: np.ndarray
    """bars[k − 1] is the share of the residual that each of k discoveries must remove."""
    typical: float
    """The share that a dummy removes on average: 1 / n, if the n rows are independent."""
    is_cut_short: bool


class _Path(NamedTuple):
    features: np.ndarray
    """Without the included ones."""
    shares: np.ndarray
    basis: np.ndarray
    ranks: np.ndarray
    """How many columns of `basis` had been taken before each step."""


def beat_chance(
    products: Products, dummies: Dummies, known: np.ndarray, q: float, progress: Progress
) -> Chance:
    """Run forward selection against the dummies. `known` holds the constant and the covariates."""
    path, is_cut_short = _path_into_noise(products, dummies, known, q, progress)
    if not (steps := len(path.features)):
        return Chance(path.features, np.empty(0), 1, False)
    copies = math.ceil(max(2, _RESOLUTION[len(known) <= FEW_ROWS] / steps) / q)
    allowed = np.floor(q * copies * np.arange(1, steps + 1) + _TIE).astype(np.intp)
    entered, highest, typical = np.zeros(steps), np.zeros((steps, allowed[-1])), 0.0
    is_number = ~np.isin(dummies.candidates, list(dummies.rules.groups))
    for copy, shares in enumerate(dummies.shares(path.basis, path.ranks, copies)):
        progress("shuffled copies", copy / copies, {})
        entered += _entered(shares, path)
        highest = np.partition(np.hstack([highest, shares]), -allowed[-1])[:, -allowed[-1] :]
        typical += shares[-1, is_number].sum() / max(is_number.sum(), 1) / copies
    # The real table is one more arrangement of the rows, so the count starts from 1.
    length = np.flatnonzero(1 + entered <= allowed).max(initial=-1) + 1
    bars = np.sort(highest)[np.arange(steps), -allowed] * (1 + _TIE)
    return Chance(path.features[:length], bars, typical or 1, is_cut_short and length == steps)


def _entered(shares: np.ndarray, path: _Path) -> np.ndarray:
    """For each step, the dummies that have matched the real feature at that step or an earlier one."""
    return np.logical_or.accumulate(shares >= path.shares[:, None] * (1 - _TIE)).sum(axis=1)


def _path_into_noise(
    products: Products, dummies: Dummies, known: np.ndarray, q: float, progress: Progress
) -> tuple[_Path, bool]:
    """A path that is just long enough, and whether it had to end before that."""
    rows = len(known) - known.shape[1] - len(dummies.rules.columns_of(dummies.rules.included))
    most, steps = max(min(rows // 2, MOST_DISCOVERIES), 0), _FIRST_STEPS
    while True:
        progress("forward", 0, {"features": steps})
        path = _forward(products, dummies, known, min(steps, most))
        if not (length := len(path.features)):
            return path, False
        copies = dummies.shares(path.basis, path.ranks, _PILOT_COPIES)
        false = np.mean([_entered(shares, path) for shares in copies], axis=0)
        if (lost := false > _LOST + q * np.arange(1, length + 1)).any():
            end = lost.argmax() + 1
            return _Path(path.features[:end], path.shares[:end], path.basis, path.ranks[:end]), False
        if length < steps:
            return path, length == most < len(dummies.candidates)
        steps *= 2


def _forward(products: Products, dummies: Dummies, known: np.ndarray, steps: int) -> _Path:
    rules = dummies.rules
    search = Forward(products, len(rules.included) + steps, 0, rules)
    for feature in rules.included:
        search.take(feature)
    features: list[int] = []
    shares: list[float] = []
    while len(features) < steps and search.left > DEPENDENT * products.total:
        if (gains := search.gains()).max() <= 0 or search.rank + known.shape[1] >= len(known) - 1:
            break
        features.append(first_best(gains))
        shares.append(gains.max() / search.left)
        search.take(features[-1])
    columns = rules.columns_of([*rules.included, *features])
    basis, is_new = _orthonormal(np.hstack([known, dummies.x.columns(columns)]))
    starts = known.shape[1] + np.flatnonzero(np.isin(columns, features))
    return _Path(np.array(features, dtype=np.intp), np.array(shares), basis, np.cumsum(is_new)[starts - 1])


def _orthonormal(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Gram–Schmidt, and a mask of the columns that added a direction. A category's last level adds none."""
    basis, is_new, rank = np.empty(columns.shape[::-1]), np.zeros(columns.shape[1], dtype=bool), 0
    for place, least in enumerate(DEPENDENT * dot_columns(columns, columns)):
        column = columns[:, place] - basis[:rank] @ columns[:, place] @ basis[:rank]
        if (square := column @ column) > least:
            basis[rank], is_new[place], rank = column / np.sqrt(square), True, rank + 1
    return basis[:rank].T, is_new


@dataclass(frozen=True)
class Dummies:
    """Copies of the real columns whose link to the label has been cut by shuffling.

    Unlike Gaussian noise, a copy is as skewed, as sparse and as alike within a subject as its column.
    Shuffling the label and the chosen columns comes to the same as shuffling all the others, so no copy
    is ever formed, and one product with X prices many copies at every step of a path.
    """

    x: Scaled
    rules: Rules
    design: Design
    seed: int

    def shares(self, basis: np.ndarray, ranks: np.ndarray, copies: int) -> Iterator[np.ndarray]:
        """For each copy, steps × candidates: the share of the residual that each dummy would remove.

        At step t the residual is what the first ranks[t] columns of `basis` leave of the target.
        """
        rank, rng = ranks[-1], np.random.default_rng(self.seed)
        both = np.ascontiguousarray(np.hstack([basis[:, :rank], self.design.y]))  # so that rows move whole
        cells = both.shape[1] * sum(self.x.shape)
        require_memory(48 * cells, f"testing {len(ranks):,} features against chance")
        for batch in spans(copies, how_many_fit(_BATCH_CELLS // cells, 48 * cells)):
            shuffled = self.design.rearranged(both, batch.stop - batch.start, rng)
            crosses = np.split(self.x.cross(np.hstack(shuffled)), len(shuffled))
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
        """The features that have dummies: those that a search may take at will."""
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
