"""Rows of totals, which are left out only where their numbers are the sums or means of the others."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np

from featsel.errors import FeatselError
from featsel.io.cells import is_gap
from featsel.io.formats.text.layout import Layout
from featsel.io.formats.text.records import spanned
from featsel.io.formats.text.rows import Rows

_TOTAL = re.compile(r"^ *(grand |sub)?(totals?|sum)( ?\(.*\))?[: ]*$", re.IGNORECASE | re.MULTILINE)
_STATISTIC = re.compile(r"(mean|average|avg|median|sd|std|stdev|min|max|count):?", re.IGNORECASE)
_AGREEING = 0.75  # a named total may hold something else under a year or a percentage


class Totals:
    def __init__(self, layout: Layout) -> None:
        self.notes: tuple[str, ...] = ()
        self._layout = layout
        width = layout.width - len(layout.text)
        self._sums, self._counts, self._rows = np.zeros(width), np.zeros(width), 0
        self._named: list[tuple[int, str, np.ndarray]] = []
        """The line, the ID and the numbers of each row that was kept though its ID calls it a total."""

    def without_totals(self, batches: Iterator[Rows]) -> Iterator[Rows]:
        """Reads one batch ahead, so as to know the last."""
        rows = next(batches, None)
        while rows is not None:
            if following := next(batches, None):
                self._add(rows, 0, len(rows.x))
            else:
                self._finish(rows)
            yield rows
            rows = following

    def _finish(self, rows: Rows) -> None:
        end, added = len(rows.x), 0
        for start in sorted({self._block_start(rows), end - 1}):
            self._add(rows, added, start)
            added = start
            if self._rows > 1 and any(self._is_summary(rows, row) for row in range(start, end)):
                lines = spanned(self._layout.unit, rows.lines[start], rows.lines[-1])
                self.notes += (f"left out {lines} of totals (--all-rows overrules)",)
                rows.keep_first(start)
                break
        else:
            self._add(rows, added, end)
        self._check_named()

    def _block_start(self, rows: Rows) -> int:
        """Where the last rows begin that each name a different statistic. A class would repeat its name."""
        start, seen = len(rows.x), set()
        while start and (name := _statistic(rows, start - 1)) and name not in seen:
            seen.add(name)
            start -= 1
        return min(start, len(rows.x) - 1)

    @np.errstate(all="ignore")
    def _add(self, rows: Rows, start: int, stop: int) -> None:
        x = rows.x[start:stop]
        sums, counts = rows.sums if len(x) == len(rows.x) else x.sum(axis=0), len(x)
        if np.isnan(sums).any():
            # fmax and fmin turn NaN to 0 without a branch, at a fraction of the cost of nansum.
            sums, counts = (np.fmax(x, 0) + np.fmin(x, 0)).sum(axis=0), (x == x).sum(axis=0)
        self._sums += sums
        self._counts += counts
        self._rows += len(x)
        for column in () if self.notes else self._layout.plan.guessed_text:
            if _TOTAL.search("\n".join(set(rows.text[column][start:stop]))):
                self.notes = (f"kept the rows that column {column + 1} calls totals",)
        at = self._layout.plan.row_names
        if at is not None and "total" in "".join(ids := rows.text[at][start:stop]).lower():
            named = [row for row, cell in enumerate(ids) if _TOTAL.match(cell)]
            self._named += [(rows.lines[start + row], ids[row].strip(), x[row].copy()) for row in named]

    @np.errstate(all="ignore")
    def _is_summary(self, rows: Rows, row: int) -> bool:
        filled = np.isfinite(rows.x[row]) & ((rows.x[row] != 0) | (self._sums != 0))
        values, sums, means = rows.x[row][filled], self._sums[filled], (self._sums / self._counts)[filled]
        if name := _statistic(rows, row):
            expected = sums if _TOTAL.match(name) else means
            near = np.abs(values - expected) <= np.maximum(_rounding(values), 1e-3 * np.abs(values))
            return bool(near.size and near.mean() >= _AGREEING)
        if self._rows < 3 or np.count_nonzero(values) < 2 or abs(values).max() <= 4:
            return False
        # A few rows of whole numbers can add up to another by chance, so there a filled cell marks a sample.
        at = self._layout.plan.blank_in_totals
        if self._rows < 10 and not (values % 1).any() and at is not None and not is_gap(rows.text[at][row]):
            return False
        return bool(np.allclose(values, sums, rtol=1e-5, atol=0))

    @np.errstate(all="ignore")
    def _check_named(self) -> None:
        """A total of some of the rows cannot be checked exactly, but it is far larger than a sample."""
        if not self._named:
            return
        named = np.array([values for *_, values in self._named])
        means = (self._sums - np.nansum(named, axis=0)) / (self._counts - (named == named).sum(axis=0))
        for line, name, values in self._named:
            place = self._layout.place(line, self._layout.plan.row_names or 0)
            if 2 * np.count_nonzero(values / means > 1.5) > np.count_nonzero(values == values):
                raise FeatselError(
                    f"{place}: {name!r} looks like a row of totals, but is not the sum of the rows above "
                    "it at the table's end; remove it, or give --all-rows if it is a sample"
                )
        line, name, _ = self._named[0]
        self.notes += (f"kept {name!r} in {self._layout.unit} {line}, which is not the sum of the rest",)


def _statistic(rows: Rows, row: int) -> str:
    """The word with which a row calls itself a total, a mean or the like."""
    words = (cells[row].strip().lower() for cells in rows.text.values())
    return next((word for word in words if _TOTAL.match(word) or _STATISTIC.fullmatch(word)), "")


def _rounding(values: np.ndarray) -> np.ndarray:
    """Half a unit in the last decimal that each value shows."""
    decimals = np.sum([np.round(values, digits) != values for digits in range(8)], axis=0)
    return 0.5001 * 10.0**-decimals
