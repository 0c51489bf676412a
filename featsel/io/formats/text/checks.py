"""What only the whole table shows: a totals row at the end, and a text column that is really numbers."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np

from featsel.errors import FeatselError
from featsel.io.cells import is_gap, is_meant_as_number
from featsel.io.formats.text.layout import Layout
from featsel.io.formats.text.lines import spanned
from featsel.io.formats.text.rows import Rows, bad_cell

_TOTAL = re.compile(r"^ *(grand |sub)?(totals?|sum)( ?\(.*\))?[: ]*$", re.IGNORECASE | re.MULTILINE)
_STATISTIC = re.compile(r"(mean|average|avg|median|sd|std|stdev|min|max|count):?", re.IGNORECASE)


class TableChecks:
    def __init__(self, layout: Layout) -> None:
        self.notes = layout.notes
        self._layout = layout
        self._carried = sorted(set(layout.text) - layout.roles.positions())
        self._sums, self._count = np.zeros(layout.width - len(layout.text)), 0
        self._balance: Counter[int] = Counter()
        """Numbers less words, in each carried column."""
        self._first_word: dict[int, tuple[int, str]] = {}
        self._total_is_a_class = False

    def checked(self, batches: Iterator[Rows]) -> Iterator[Rows]:
        """Reads one batch ahead, so as to know the last."""
        rows = next(batches, None)
        while rows is not None:
            following = next(batches, None)
            if following:
                self._add(rows, slice(None))
            else:
                self._finish(rows)
            yield rows
            rows = following

    def _finish(self, rows: Rows) -> None:
        start = end = len(rows.lines)
        while start and any(
            _TOTAL.match(word) or _STATISTIC.fullmatch(word) for word in _words(rows, start - 1)
        ):
            start -= 1
        start = min(start, end - 1)
        self._add(rows, slice(start))
        if self._is_summary(rows, start):
            self.notes += (f"left out {spanned(rows.lines[start], rows.lines[-1])} of totals",)
            rows.keep_first(start)
        else:
            self._add(rows, slice(start, end))
        self._refuse_numbers_as_text()

    @np.errstate(all="ignore")
    def _add(self, rows: Rows, part: slice) -> None:
        x, lines, roles = rows.x[part], rows.lines[part], self._layout.roles
        sums = x.sum(axis=0)
        self._sums += np.nansum(x, axis=0) if np.isnan(sums).any() else sums
        self._count += len(x)
        for at, column in rows.text.items():
            cells = column[part]
            is_category = at == roles.label or at in self._carried
            if is_category and not self._total_is_a_class and _TOTAL.search("\n".join(set(cells))):
                self._total_is_a_class = True
                self.notes += (f"kept the rows that column {at + 1} calls totals",)
            if at in self._carried:
                self._weigh(at, cells, lines)
            elif at == roles.id and not self._layout.transposed and "total" in "".join(cells).lower():
                self._refuse(at, cells, lines, _TOTAL.match, "marks a row of totals; remove the line")
            elif at in roles.empty:
                self._refuse(at, cells, lines, str.strip, "is in a column with no name; add one")

    def _weigh(self, at: int, cells: list[str], lines: np.ndarray) -> None:
        for cell, count in Counter(cells).items():
            if is_gap(cell):
                continue
            number = not cell.lstrip()[0].isalpha() and is_meant_as_number(cell)
            self._balance[at] += count if number else -count
            if not number and at not in self._first_word:
                self._first_word[at] = int(lines[cells.index(cell)]), cell

    def _refuse(
        self, at: int, cells: list[str], lines: np.ndarray, test: Callable[[str], object], why: str
    ) -> None:
        for line, cell in zip(lines, cells, strict=True):
            if test(cell):
                raise FeatselError(f"{self._layout.place(line, at)}: {cell.strip()!r} {why}")

    @np.errstate(all="ignore")
    def _is_summary(self, rows: Rows, start: int) -> bool:
        """Whether the rows from `start` on are called totals, or the first is the sum or mean of the rest."""
        if self._count < 2:
            return False
        if any(_TOTAL.match(word) for row in range(start, len(rows.x)) for word in _words(rows, row)):
            return not self._total_is_a_class
        row, is_statistic = rows.x[start], any(map(_STATISTIC.fullmatch, _words(rows, start)))
        filled = np.isfinite(row)
        if self._count < 3 or np.count_nonzero(row[filled]) < 2:
            return False
        if is_statistic:
            return bool(np.allclose(row[filled], self._sums[filled] / self._count, rtol=1e-2, atol=0))
        # Rows of zeros and ones can add up to another by chance.
        return bool(
            np.allclose(row[filled], self._sums[filled], rtol=1e-5, atol=0) and abs(row[filled]).max() > 4
        )

    def _refuse_numbers_as_text(self) -> None:
        for at, (line, cell) in self._first_word.items():
            if self._balance[at] > 0:
                raise bad_cell(self._layout, line, at, cell)


def _words(rows: Rows, row: int) -> list[str]:
    return [cells[row].strip() for cells in rows.text.values()]
