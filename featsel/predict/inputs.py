"""What the kernel search reads: a bounded, dense sample of the columns, with their tails drawn in."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from featsel.compute.memory import fits_in_memory, hold, memory_budget, require_memory, strip_length
from featsel.linalg.matrices import Scaled, dot_columns, spans
from featsel.selection.rules import Rules
from featsel.targets.numbers import with_short_tails

MOST_CELLS = 2**23
"""Rows × columns of the sample, which bounds the search's memory and the time of a step."""
_FEWEST_COLUMNS = 1024  # rows give way before the columns fall below this
_SEARCH_BYTES = 32  # for each cell: the inputs, and the search's weighted and float64 copies
_SAMPLE_BYTES = _SEARCH_BYTES + 16  # with the sample itself and a fold of it
_REACH = 2  # standard deviations, beyond which a column's tails are drawn in
_KERNEL_SIDE = 1100  # the search and the judge hold three float32 kernel matrices of about this side


@dataclass(frozen=True)
class Inputs:
    x: np.ndarray
    """Centred float32 columns. Each feature has a variance of 1, over all its columns if it is a category."""
    columns: np.ndarray
    """The place of each in the whole matrix."""
    rules: Rules
    """By the places in `x`."""
    notes: tuple[str, ...] = ()

    def owners(self) -> np.ndarray:
        """The feature of each column."""
        owners = np.arange(len(self.columns))
        for feature, own in self.rules.groups.items():
            owners[own] = feature
        return owners


def _kernel_bytes(rows: int) -> int:
    return 12 * min(rows, _KERNEL_SIDE) ** 2


def fold_bytes(rows: int, width: int) -> int:
    """What the searches take on one fold of a sample."""
    return _kernel_bytes(rows) + _SAMPLE_BYTES * rows * width


def _affordable(count: int, bytes_each: int, rows: int) -> int:
    """As many of `count` rows or columns as fit in memory, beside the kernels of so many `rows`."""
    kernels = _kernel_bytes(rows)
    if fits_in_memory(kernels + bytes_each * count):
        return count
    return min(max(memory_budget() - kernels, memory_budget() // 4) // bytes_each, count)


def sampled_rows(rows: int, width: int) -> tuple[int, bool]:
    """How many of the rows to read, and whether it is memory that allows no more."""
    width = min(width, _FEWEST_COLUMNS)
    usual = min(rows, MOST_CELLS // width)
    count = _affordable(usual, _SAMPLE_BYTES * width, rows)
    return count, count < usual


def kernel_inputs(x: Scaled, target: np.ndarray, rules: Rules, least: int) -> Inputs:
    """Of too many columns, those that best predict the target alone are kept: `least` or more."""
    n, squares = x.shape[0], x.column_squares()
    require_memory(_kernel_bytes(n), "the kernel search")
    features = np.flatnonzero(rules.free(x.shape[1]) & (squares > 0))
    usual = min(len(features), max(MOST_CELLS // n, least))
    if (room := max(_affordable(usual, _SEARCH_BYTES * n, n), least)) < len(features):
        strips = (x.cross(target, part) for part in spans(x.shape[1], strip_length(8 * target.shape[1])))
        energy = np.concatenate([dot_columns(strip, strip) for strip in strips])
        features = np.sort(features[np.argsort(-energy[features] / squares[features], kind="stable")[:room]])
    whole = list({*rules.included, *rules.groups}.difference(rules.forbidden))
    inputs = _inputs_of(x, rules.columns_of(np.union1d(features, whole).astype(np.intp)), rules)
    note = f"to fit in memory, the kernel search read only the {room:,} columns that best predict alone"
    return replace(inputs, notes=(note,)) if room < usual else inputs


def _inputs_of(x: Scaled, columns: np.ndarray, rules: Rules) -> Inputs:
    values, rules = np.empty((x.shape[0], len(columns)), np.float32), rules.among(columns)
    for part in spans(len(columns), strip_length(16 * x.shape[0], 2**22)):
        values[:, part] = with_short_tails(x.columns(columns[part]), _REACH, np.float32)
    for own in rules.groups.values():
        values[:, own] = indicators = x.columns(columns[own])
        values[:, own] /= np.sqrt(indicators.var(axis=0).sum()) or 1
    hold(values)
    return Inputs(values, columns, rules)
