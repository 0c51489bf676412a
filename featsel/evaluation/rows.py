"""Which rows an evaluation trains and tests on, within its bounds of time and memory."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from featsel.compute.memory import fits_in_memory, hold, memory_budget, require_memory
from featsel.data.categories import Indicators
from featsel.data.dataset import Dataset, Kind
from featsel.data.matrix import RowBlocks, in_memory, is_sparse
from featsel.data.splits import Fold, Splitter, sample_rows
from featsel.errors import FeatselError, counted
from featsel.rsr.solvers.response import GRAM_LIMIT

_WORK = 1e10
"""A judge's multiply-adds in one fold, counted as training rows × test rows × (columns + _PAIR_COST)."""
_PAIR_COST = 100  # sorting out one pair, for every line of the results
_LEAST_TESTED = 1000  # in a fold: five of them tell an accuracy to 0.7 points
_LEAST_SAMPLED = 20_000  # for time. For memory, as few as _LEAST_TESTED
_BYTES_A_CELL = 40  # a fold's copy, filled, scaled and in single precision, and a method's products
_BYTES_A_ROW = 400  # folds, labels, checksums and tallies


def affordable_rows(data: Dataset, largest_k: int, seed: int) -> tuple[Dataset, list[str]]:
    """All the rows, or a sample where they would take too long or too much memory."""
    n, x, (width, cells) = data.n_samples, data.x, _widths(data)
    for_time = (
        n if data.labels is None else max(_LEAST_SAMPLED, int(_WORK / _LEAST_TESTED / (width + _PAIR_COST)))
    )
    hold(x)
    outputs = len(data.classes()[1])  # a fifth of the rows have a few arrays of scores
    gram = min(*x.shape, GRAM_LIMIT) ** 2 / n  # a method's products are dense, however sparse the rows
    each = _BYTES_A_CELL * max(cells, gram) + 32 * largest_k + 8 * outputs + _BYTES_A_ROW
    count, reason = min(n, for_time), "to save time"
    if not fits_in_memory(each * count):
        each += 8 * cells  # the sample itself
        require_memory(each * min(n, _LEAST_TESTED), f"evaluating {data.source}")
        count, reason = int(memory_budget() / each / 1.1), "to fit in memory"  # rare classes add a tenth
    if count >= n:
        return data, []
    wanted = sample_rows(data.strata(), count, seed)
    return data.keep_rows(wanted), [f"evaluated a random {wanted.sum():,} of the {n:,} rows, {reason}"]


def folds_of(data: Dataset, splitter: Splitter, count: int, seed: int) -> tuple[list[Fold], list[str]]:
    folds = [fold for fold in splitter.folds(count, seed) if len(fold.train) > 1]
    if data.classes()[1].size:  # nothing can be learnt from one class
        folds = [fold for fold in folds if len(np.setdiff1d(splitter.strata[fold.train], [-1])) > 1]
    if len(folds) < 2:
        raise FeatselError(f"{data.source} cannot be split into 2 folds: {_obstacle(data, splitter)}")
    notes = [] if len(folds) == count else [f"made only {len(folds)} folds: {_obstacle(data, splitter)}"]
    if splitter.groups is not None:
        groups = counted(int(splitter.groups.max()) + 1, "group")
        notes.append(f"{_related(data)} stay on one side of every split, in {groups}")
    if data.labels is None:
        return folds, notes
    most = max(_LEAST_TESTED, int(_WORK / data.n_samples / (_widths(data)[0] + _PAIR_COST)))
    if all(len(fold.test) <= 2 * most for fold in folds):  # a smaller saving is not worth a row
        return folds, notes
    fewer = [Fold(train, test[sample_rows(splitter.strata[test], most, seed)]) for train, test in folds]
    tested, held_out = (sum(len(fold.test) for fold in each) for each in (fewer, folds))
    return fewer, [*notes, f"tested a random {tested:,} of the {held_out:,} held-out rows, to save time"]


def _related(data: Dataset) -> str:
    keys = {name: data.carried[name] for kind in (Kind.SUBJECT, Kind.ID) for name in data.carried_of(kind)}
    keys |= {} if data.ids is None else {data.id_name: data.ids}
    names = [name for name, values in keys.items() if len(set(values.tolist())) < len(values)]
    return "identical rows" + (f", and rows with the same {' or '.join(map(repr, names))}," if names else "")


def _obstacle(data: Dataset, splitter: Splitter) -> str:
    causes = ["the training rows must hold two classes"] if data.classes()[1].size else []
    if splitter.ordered:
        causes.append("test rows must follow training rows")
    if splitter.groups is not None:
        causes.append(f"{_related(data)} stay together")
    return ", and ".join([f"it has {counted(int((splitter.strata >= 0).sum()), 'row')} to test", *causes])


def _widths(data: Dataset) -> tuple[float, float]:
    """The columns that the judges see, and the cells that a row takes. Sparse rows count what they hold."""
    indicators = len(Indicators.fit(data).features) if data.levels else 0
    x = in_memory(replace(data.x, blocks=data.x.blocks[:1])) if isinstance(data.x, RowBlocks) else data.x
    cells = 3 * x.nnz / x.shape[0] if is_sparse(x) else x.shape[1]  # a value, its index, and a copy by column
    return min(cells, x.shape[1]) + indicators, cells + indicators
