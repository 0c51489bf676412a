"""Resamples for stability: complementary halves of the rows (Shah and Samworth, 2013)."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from featsel.data.dataset import Dataset
from featsel.data.splits import Splitter, splitter_for
from featsel.errors import FeatselError, counted
from featsel.linalg.matrices import Scaled
from featsel.linalg.subsets import keep_rows, sample_centered
from featsel.selection.problem import Problem

_LEAST_UNITS = 4  # two subjects, or rows, for each half
_STRETCHES = 8  # of ordered rows: long enough to hold what neighbours share, and enough to mix
FLAT = 1e-9
"""A column with less than this share of its square in a half is constant there."""
CENTERED_SCALES = ("standard", "center", "log-counts")


@dataclass(frozen=True)
class Halver:
    """Deals out whole subjects, whatever their sizes. Dealt by size, they would fall alike every time."""

    splitter: Splitter

    @classmethod
    def of(cls, problem: Problem) -> Halver:
        data = problem.prepared.data
        splitter = splitter_for(data, by_label=problem.target is not None)
        units = data.n_samples if splitter.groups is None else splitter.groups.max() + 1
        if units < _LEAST_UNITS:
            found = counted(units, "row" if splitter.groups is None else "subject")
            raise FeatselError(f"{data.source} has {found}, and --stability needs {_LEAST_UNITS} to halve")
        return cls(splitter)

    def halves(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """The row numbers of two halves that share no row and no subject."""
        strata, units = self.splitter.strata, self.splitter.groups
        rng, n = np.random.default_rng(seed), len(strata)
        if units is None and not self.splitter.ordered:
            return self.splitter.folds(2, seed)[0]
        if self.splitter.ordered and (units is None or units.max() + 1 > n / 2):
            stretches = np.roll(np.arange(n) * min(_STRETCHES, n) // n, rng.integers(n))
            first = np.arange(n) if units is None else np.unique(units, return_index=True)[1][units]
            units = np.unique(stretches[first], return_inverse=True)[1]
        assert units is not None
        of_unit, rows = np.empty(units.max() + 1, np.intp), rng.permutation(n)
        of_unit[units[rows]] = strata[rows]  # that of a random row
        is_first = np.isin(units, Splitter(of_unit).folds(2, seed)[0].train)
        return np.flatnonzero(is_first), np.flatnonzero(~is_first)


@dataclass(frozen=True)
class Halves:
    """Poses a problem again for some of its rows. They stay prepared and scaled as the whole was."""

    problem: Problem

    def of(self, rows: np.ndarray) -> Problem | None:
        """None if no column varies in these rows, or the label does not."""
        whole, target = self.problem, None
        if whole.target is not None:
            target = whole.target[rows] - np.full(len(rows), 1 / len(rows)) @ whole.target[rows]
            if np.vdot(target, target) <= FLAT * np.vdot(whole.target, whole.target):
                return None
        x, wanted = self.matrix(rows), np.zeros(whole.x.shape[0], dtype=bool)
        wanted[rows] = True
        prepared = replace(whole.prepared, data=self._labels.keep_rows(wanted))
        return self.without_constants(
            replace(whole, x=x, target=target, prepared=prepared), x.column_squares()
        )

    def matrix(self, rows: np.ndarray) -> Scaled:
        return (sample_centered if self.problem.scale in CENTERED_SCALES else keep_rows)(self.problem.x, rows)

    def without_constants(self, half: Problem, squares: np.ndarray) -> Problem | None:
        """Rounding is all that is left of a constant column, and it must not compete."""
        varies = squares > FLAT * self._squares
        for feature, own in half.rules.groups.items():
            varies[feature] = varies[own].any()
        idle = half.idle | ~varies[: len(half.idle)]
        if not (half.candidates & ~idle).any():
            return None
        barred = np.setdiff1d(np.flatnonzero(idle & ~half.idle), half.rules.included).tolist()
        return replace(half, idle=idle, rules=replace(half.rules, forbidden=(*half.rules.forbidden, *barred)))

    @cached_property
    def _squares(self) -> np.ndarray:
        return self.problem.x.column_squares()

    @cached_property
    def _labels(self) -> Dataset:
        """The dataset without its columns, which a half need not copy, and with its classes as numbers."""
        data = self.problem.prepared.data
        labels = data.classes()[0] if data.classes()[1].size else data.labels
        return Dataset(np.empty((data.n_samples, 0)), labels=labels, label_kind=data.label_kind)
