"""What only the whole table shows: a totals row at the end, and a text column that is really numbers."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from featsel.errors import FeatselError
from featsel.io.text.cells import is_gap, is_meant_as_number
from featsel.io.text.layout import Layout
from featsel.io.text.rows import Rows, bad_cell

_TOTAL = re.compile(r"(grand |sub)?(totals?|sum):?", re.IGNORECASE)
_MEAN = re.compile(r"(mean|average|avg):?", re.IGNORECASE)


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
            self._add(rows, None if following else -1)
            if following is None:
                if self._is_totals(rows):
                    self.notes += (f"left out line {rows.lines[-1]} of totals",)
                    rows.drop_last()
                self._refuse_numbers_as_text()
            yield rows
            rows = following

    @np.errstate(all="ignore")
    def _add(self, rows: Rows, stop: int | None) -> None:
        x = rows.x[:stop]
        sums = x.sum(axis=0)
        self._sums += np.nansum(x, axis=0) if np.isnan(sums).any() else sums
        self._count += len(x)
        for at in rows.text.keys() & {self._layout.roles.label, *self._carried}:
            self._total_is_a_class |= any(
                _TOTAL.fullmatch(cell.strip()) for cell in set(rows.text[at][:stop])
            )
        for at in self._carried:
            for cell, count in Counter(rows.text[at]).items():
                if is_gap(cell):
                    continue
                number = not cell.lstrip()[0].isalpha() and is_meant_as_number(cell)
                self._balance[at] += count if number else -count
                if not number and at not in self._first_word:
                    self._first_word[at] = int(rows.lines[rows.text[at].index(cell)]), cell
        for at in self._layout.roles.empty:
            for line, cell in zip(rows.lines, rows.text[at], strict=True):
                if cell.strip():
                    raise FeatselError(
                        f"{self._layout.place(line, at)}: {cell!r} is in a column with no name; add one"
                    )

    @np.errstate(all="ignore")
    def _is_totals(self, rows: Rows) -> bool:
        words = [word for cells in rows.text.values() if (word := cells[-1].strip())]
        if self._count < 2:
            return False
        if any(map(_TOTAL.fullmatch, words)):
            return not self._total_is_a_class
        last, is_mean = rows.x[-1], any(map(_MEAN.fullmatch, words))
        filled = np.isfinite(last) & (last != 0)
        if (words and not is_mean) or self._count < 4 or filled.sum() < 2:
            return False
        expected = self._sums / self._count if is_mean else self._sums
        return bool(np.allclose(last, expected, rtol=1e-2 if is_mean else 1e-5, atol=0))

    def _refuse_numbers_as_text(self) -> None:
        for at, (line, cell) in self._first_word.items():
            if self._balance[at] > 0:
                raise bad_cell(self._layout, line, at, cell)
