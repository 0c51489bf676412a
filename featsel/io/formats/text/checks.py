"""Words where numbers belong. They show a column to be text after all, or are refused, all at once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from featsel.errors import FeatselError, some_of
from featsel.io.cells import is_text, to_number, why_not_a_number
from featsel.io.formats.protocol import Request
from featsel.io.formats.text.layout import Layout
from featsel.io.formats.text.rows import Rows
from featsel.io.names import heading_of

Result = TypeVar("Result")

_JUDGED_CELLS = 5000  # spread over a column, as good as all of them for telling text from numbers
_LISTED = 50


class _LateText(Exception):
    """Columns that held numbers or nothing in the first rows, and may be text."""


def with_late_text(read: Callable[[frozenset[int]], Result]) -> Result:
    """Call `read`, and once more if it meets text in columns that it had taken for numbers.

    The second time it is given those columns, so that each of their cells keeps its spelling.
    """
    try:
        return read(frozenset())
    except _LateText as late:
        columns = late.args[0]
    return read(columns)


class CellChecks:
    def __init__(self, layout: Layout, request: Request) -> None:
        self._layout, self._request = layout, request
        self._first_word: dict[int, tuple[int, str]] = {}
        self._words: Counter[int] = Counter()
        self._numbers = np.zeros(layout.width - len(layout.text), np.intp)

    def add(self, rows: Rows) -> None:
        needed = self._layout.plan.needed
        for line, at, cell in rows.words:
            if needed is None or at in needed:
                self._first_word.setdefault(at, (line, cell))
                self._words[at] += 1
        self._numbers += (rows.x == rows.x).sum(axis=0) if np.isnan(rows.sums).any() else len(rows.x)
        for at in self._layout.spacers if needed is None else ():
            for line, cell in zip(rows.lines, rows.text[at], strict=True):
                if cell.strip():
                    place = self._layout.place(line, at)
                    raise FeatselError(f"{place}: {cell.strip()!r} is in a column with no name; add one")

    def ask_for_late_text(self) -> None:
        """Have the table read again if some column has more words than slips would explain."""
        layout = self._layout
        if not self._words or layout.late or layout.transposed:
            return
        numbers = dict(
            zip(np.delete(np.arange(layout.width), layout.text).tolist(), self._numbers, strict=True)
        )
        late = {at for at, words in self._words.items() if 100 * words >= numbers[at] or self._is_code(at)}
        if late := late - layout.plan.numeric:
            raise _LateText(frozenset(late))

    def check_text(self, columns: dict[int, np.ndarray], lines: np.ndarray) -> None:
        """Find the columns that were read as text on the evidence of a part, and are numbers in the main."""
        for at in self._layout.plan.guessed_text if self._layout.plan.needed is None else ():
            cells = columns[at].tolist()
            if self._is_code(at) or is_text(cells[:: len(cells) // _JUDGED_CELLS + 1]) or is_text(cells):
                continue
            words = (row for row, cell in enumerate(cells) if to_number(cell, self._layout.decimal) is None)
            if (row := next(words, None)) is not None:
                self._first_word[at] = int(lines[row]), cells[row]

    def refuse_words(self) -> None:
        if not self._first_word:
            return
        layout = self._layout
        (at, (line, cell)), *others = sorted(self._first_word.items())
        message = f"{layout.place(line, at)}: {_shown(cell)!r} {why_not_a_number(cell, layout.decimal)}"
        if others:
            listed = [
                f"{self._heading(at)!r} ({layout.unit} {line}: {_shown(cell)!r})"
                for at, (line, cell) in others
            ]
            rest = [self._heading(at) for at, _ in others[_LISTED:]]
            message += f", and there are such cells in {', '.join(listed[:_LISTED])}"
            message += f", {some_of(rest, _LISTED)}" if rest else ""
        raise FeatselError(f"{message}; correct {'them' if others else 'it'}{self._other_cures(line, cell)}")

    def _heading(self, at: int) -> str:
        return heading_of(self._layout.names, at)

    def _is_code(self, at: int) -> bool:
        return self._request.heads_codes(self._heading(at))

    def _other_cures(self, line: int, cell: str) -> str:
        layout, columns = self._layout, "columns" if len(self._first_word) > 1 else "column"
        if layout.plan.needed is not None or layout.plan.numeric.issuperset(self._first_word):
            return ""
        if to_number(cell, ".") is not None or to_number(cell, ",") is not None:
            return f", give --decimal, or name the {columns} in --categories or --exclude"
        if layout.transposed:
            return ", or name the columns that are samples in --samples"
        header = ", or give --header if it holds names" if layout.names is None and line == 1 else ""
        return f", or name the {columns} in --categories or --exclude{header}"


def _shown(cell: str) -> str:
    return cell.strip() if len(cell) < 60 else f"{cell[:57]}..."
