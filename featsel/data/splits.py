"""The one splitter, for every fold and resample: which rows are related, and so are held out together."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from featsel.data.checksums import chance_of_equal_rows, row_checksums
from featsel.data.dataset import Dataset, Kind
from featsel.data.matrix import Matrix

_STRETCHES = 8  # of ordered rows: long enough to hold what neighbours share, and enough to mix
_BLOCKS = 4, 30  # the fewest and the most stretches of time whose errors count as independent
_FORGETTING = 3  # times the rows over which a series keeps its memory, in each such stretch
_REPLICATED = 0.75  # groups for each row
_PAIRED = 0.8  # of the rows, since a study often loses a sample or two
_DEFAULT_SHARE = 0.1  # of all rows: more than oversampling makes of any one


class Fold(NamedTuple):
    """The numbers of the training rows and of the test rows, each in rising order."""

    train: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class Splitter:
    """Makes folds and resamples that share out the strata, and respect groups and the order of time."""

    strata: np.ndarray
    """Each row's class, or range of the target, which folds share evenly. Rows at -1 only ever train."""
    groups: np.ndarray | None = None
    """Rows with the same number here stay on one side of every split."""
    ordered: bool = False
    """Test rows come after their training rows."""

    def folds(self, count: int, seed: int) -> list[Fold]:
        """Up to `count` folds, whose test rows do not overlap. Fewer, or none, where groups are too few."""
        labelled = self.strata >= 0
        count = min(count, int(labelled.sum()))
        if not count:
            return []
        groups = np.arange(len(labelled)) if self.groups is None else self.groups
        split = self._in_time if self.ordered else self._balanced
        return [
            Fold(np.flatnonzero(train), np.flatnonzero(test & labelled))
            for train, test in split(groups, count, np.random.default_rng(seed))
            if (train & labelled).any() and (test & labelled).any()
        ]

    def last_folds(self, count: int, test_rows: int, seed: int) -> list[Fold]:
        """As few of `count` folds as hold out `test_rows`, from the last, which in time trains on most."""
        folds = self.folds(count, seed)[::-1]
        return folds[: 1 + np.searchsorted(np.cumsum([len(fold.test) for fold in folds]), test_rows)]

    def halves(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """The row numbers of two halves that share no row and no subject.

        Whole subjects are dealt out, whatever their sizes. Dealt by size, they would fall alike every time.
        """
        strata, units = self.strata, self.groups
        rng, n = np.random.default_rng(seed), len(strata)
        if units is None and not self.ordered:
            return self.folds(2, seed)[0]
        if self.ordered and (units is None or self.units > n / 2):
            stretches = np.roll(np.arange(n) * min(_STRETCHES, n) // n, rng.integers(n))
            first = np.arange(n) if units is None else np.unique(units, return_index=True)[1][units]
            units = np.unique(stretches[first], return_inverse=True)[1]
        assert units is not None
        of_unit, rows = np.empty(units.max() + 1, np.intp), rng.permutation(n)
        of_unit[units[rows]] = strata[rows]  # that of a random row
        is_first = np.isin(units, Splitter(of_unit).folds(2, seed)[0].train)
        return np.flatnonzero(is_first), np.flatnonzero(~is_first)

    @property
    def units(self) -> int:
        """The number of independent samples: groups, where there are any, and else rows."""
        return len(self.strata) if self.groups is None else int(self.groups.max()) + 1

    @property
    def has_replicates(self) -> bool:
        """Whether groups hold enough rows to matter, as subjects do and a few copies do not."""
        return self.units <= _REPLICATED * len(self.strata)

    @cached_property
    def is_paired(self) -> bool:
        """Whether nearly every subject has one row of each class, and so is its own control."""
        if self.groups is None or not self.has_replicates or (count := self.strata.max() + 1) < 2:
            return False
        kinds = np.bincount(np.unique(self.groups * (count + 1) + self.strata + 1) // (count + 1))
        return bool(np.mean(((kinds == count) & (np.bincount(self.groups) == count))[self.groups]) >= _PAIRED)

    def blocks(self, rows: np.ndarray) -> np.ndarray:
        """For each of these rows, a number from 0 that it shares with those that err together with it."""
        if self.ordered and not self.has_replicates:
            distinct, places = np.unique(rows, return_inverse=True)
            memory = max(autocorrelation(self.strata), 0)
            count = int(np.clip(len(distinct) * (1 - memory) / _FORGETTING, *_BLOCKS))
            return places * min(count, len(distinct)) // len(distinct)
        return np.unique(rows if self.groups is None else self.groups[rows], return_inverse=True)[1]

    def keep_rows(self, rows: np.ndarray) -> Splitter:
        """The splitter of these rows, given as a mask or as row numbers."""
        groups = None if self.groups is None else np.unique(self.groups[rows], return_inverse=True)[1]
        return replace(self, strata=self.strata[rows], groups=groups)

    def _balanced(
        self, groups: np.ndarray, count: int, rng: np.random.Generator
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Masks of training and test rows, with each group tested once."""
        labelled, places = self.strata >= 0, np.full(groups.max() + 1, -1)
        places[groups[labelled]] = _deal(self.strata[labelled], groups[labelled], count, rng)
        places = places[groups]
        return ((places != number, places == number) for number in range(count))

    def _in_time(
        self, groups: np.ndarray, count: int, rng: np.random.Generator
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The file is cut into count + 1 stretches, and each but the first is tested on all before it.

        A group on both sides of a cut gives up one side. Half of them give up each, so that subjects who
        are followed throughout still leave both rows to train on and rows to test.
        """
        rows, labelled = np.arange(len(groups)), np.flatnonzero(self.strata >= 0)
        cuts = labelled[np.arange(1, count + 1) * len(labelled) // (count + 1)]
        for start, stop in pairwise([*cuts, len(rows)]):
            both = rng.permutation(np.intersect1d(groups[:start], groups[start:stop]))
            yield (
                (rows < start) & ~np.isin(groups, both[::2]),
                (start <= rows) & (rows < stop) & ~np.isin(groups, both[1::2]),
            )


def _deal(strata: np.ndarray, groups: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Each row's fold. Groups go, largest first, to the fold that holds least of their strata and of all.

    This is greedy descent on Σ held² / total, over folds and strata. Groups of one size and rarest
    stratum are placed together, so that the loop is short however many rows there are.
    """
    totals, groups = np.bincount(strata), rng.permutation(groups.max() + 1)[groups]
    sizes, rarest = np.bincount(groups), np.full(groups.max() + 1, len(totals))
    np.minimum.at(rarest, groups, np.argsort(np.argsort(totals, kind="stable"))[strata])
    batches = (rarest - sizes * len(totals))[groups]
    order = np.argsort(batches * len(sizes) + groups)
    held, loads, places = np.zeros((len(totals), count)), np.zeros(count), np.empty(len(strata), np.intp)
    for rows in np.split(order, np.flatnonzero(np.diff(batches[order])) + 1):
        size = sizes[groups[rows[0]]]
        present, amounts = np.unique(strata[rows], return_counts=True)
        typical = amounts * size / len(rows)
        costs = (typical / totals[present]) @ held[present] + size * loads / len(strata)
        step = typical @ (typical / totals[present]) + size**2 / len(strata)
        shares = size * _fill_evenly(costs / step, len(rows) // size)
        places[rows] = np.repeat(np.arange(count), shares)
        np.add.at(held, (strata[rows], places[rows]), 1)
        loads += shares
    return places


def _fill_evenly(levels: np.ndarray, units: int) -> np.ndarray:
    """How many units each level gets, if each unit in turn raises the lowest by 1."""
    surface = np.min((units + np.cumsum(np.sort(levels))) / np.arange(1, len(levels) + 1))
    given = np.maximum(surface - levels, 0).astype(np.intp)
    given[np.argsort(levels + given, kind="stable")[: units - given.sum()]] += 1
    return given


def autocorrelation(values: np.ndarray) -> float:
    """The correlation of each row with the next, over all the columns."""
    values = values - values.mean(axis=0)
    return float(np.vdot(values[1:], values[:-1]) / (np.vdot(values, values) or 1))


def sample_rows(strata: np.ndarray, count: int, seed: int) -> np.ndarray:
    """A mask of about `count` random rows, in which each stratum has its share.

    Rare strata get more than their share, up to a tenth of the sample in all, so that none is lost.
    """
    strata = np.unique(strata, return_inverse=True)[1]
    sizes = np.bincount(strata)
    quotas = np.maximum(np.rint(sizes * count / len(strata)), max(1, count // (10 * len(sizes))))
    order = np.random.default_rng(seed).permutation(len(strata))
    order = order[np.argsort(strata[order], kind="stable")]
    wanted = np.empty(len(strata), bool)
    wanted[order] = np.arange(len(strata)) < (np.cumsum(sizes) - sizes + quotas)[strata[order]]
    return wanted


def splitter_for(data: Dataset, by_label: bool = True) -> Splitter:
    """Folds that share out the label, unless told not to, and keep related rows together."""
    strata = data.strata() if by_label else np.zeros(data.n_samples, np.intp)
    return Splitter(strata, related_rows(data), data.ordered)


def related_rows(data: Dataset) -> np.ndarray | None:
    """A group number for each row, joining equal IDs, subjects and copies. None if all rows are apart."""
    named = [data.carried[name] for kind in (Kind.SUBJECT, Kind.ID) for name in data.carried_of(kind)]
    links = [_first_with_name(names) for names in (*named, data.ids) if names is not None]
    rows = np.arange(data.n_samples)
    links = [first for first in (*links, _first_copy(data.x)) if (first != rows).any()]
    if len(links) <= 1:
        return np.unique(links[0], return_inverse=True)[1] if links else None
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    ends = np.tile(rows, len(links)), np.concatenate(links)
    graph = coo_array((np.ones(len(ends[0]), bool), ends), (len(rows), len(rows)))
    return connected_components(graph, directed=False)[1].astype(np.intp)


def _first_with_name(names: np.ndarray) -> np.ndarray:
    """For each row, the first that has its name. A blank or NaN names nobody."""
    first: dict[object, int] = {}
    found = (
        row if name in ("", None) or name != name else first.setdefault(name, row)
        for row, name in enumerate(names.tolist())
    )
    return np.fromiter(found, np.intp, len(names))


def _first_copy(x: Matrix) -> np.ndarray:
    """For each row, the first that it is a copy of.

    Rows that are equal by chance are not copies. New rows would repeat them too, so holding out a whole
    pattern would test what never happens. Such are the rows of a few discrete columns, empty rows,
    and a row so common that it must be a default.
    """
    n, checksums = x.shape[0], row_checksums(x)
    _, first, patterns, sizes = np.unique(checksums, True, True, True)
    rows, repeats = np.arange(n), sizes[patterns]
    copied = (repeats > 1) & (checksums != 0) & (repeats <= max(_DEFAULT_SHARE * n, np.sqrt(n)))
    # Dependent columns repeat more often than independent ones, so each repeat adds to the doubt.
    if not copied.any() or n * chance_of_equal_rows(x, patterns) * n / len(sizes) >= 1:
        return rows
    return np.where(copied, first[patterns], rows)
