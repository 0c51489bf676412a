"""What is checked as the rows go by: words where numbers belong, and rows of totals."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import compress

import numpy as np

from featsel.errors import FeatselError, counted, some_of
from featsel.io.cells import FEW_WORDS, column_numbers, is_gap, is_number, is_text, why_not_a_number
from featsel.io.formats.protocol import Request
from featsel.io.formats.text.layout import Layout
from featsel.io.formats.text.lines import spanned
from featsel.io.formats.text.rows import Rows
from featsel.io.names import heading_of

_JUDGED_CELLS = 5000  # spread over a column, as good as all of them for telling text from numbers
_LISTED = 50
_TOTAL = re.compile(r"^ *(grand |sub)?(totals?|sum)( ?\(.*\))?[: ]*$", re.IGNORECASE | re.MULTILINE)
_STATISTIC = re.compile(r"(mean|average|avg|median|sd|std|stdev|min|max|count):?", re.IGNORECASE)
_AGREEING = 0.75  # a named total may hold something else under a year or a percentage


class CellChecks:
    """Gathers the words that stand where numbers belong. A few are gaps, and more are text or an error."""

    def __init__(self, layout: Layout, request: Request) -> None:
        self._layout, self._request = layout, request
        self._first_word: dict[int, tuple[int, str]] = {}
        self._refused: dict[int, tuple[int, str]] = {}
        self._mixed: set[int] = set()
        """The columns that were read as text and hold some numbers."""
        self._words: Counter[int] = Counter()
        self._numbers = np.zeros(layout.width - len(layout.text), np.intp)

    def add(self, rows: Rows) -> None:
        """Count the words and the numbers in a batch of rows."""
        needed = self._layout.plan.needed
        for line, at, cell in rows.words:
            if needed is None or at in needed:
                self._first_word.setdefault(at, (line, cell))
                self._words[at] += 1
                # A second header, or the other decimal mark, is no slip in one cell.
                if is_number(cell) or cell.strip() == self._heading(at):
                    self._refused.setdefault(at, (line, cell))
        self._numbers += (rows.x == rows.x).sum(axis=0) if np.isnan(rows.sums).any() else len(rows.x)
        for at in self._layout.spacers if needed is None else ():
            for line, cell in zip(rows.lines, rows.text[at], strict=True):
                if cell.strip():
                    place = self._layout.place(line, at)
                    raise FeatselError(f"{place}: {cell.strip()!r} is in a column with no name; add one")

    def late_text(self) -> frozenset[int]:
        """The columns that were taken for numbers, and have more words than slips would explain."""
        if self._layout.transposed:
            return frozenset()
        return frozenset({*self._wordy(), *filter(self._is_code, self._words)}) - self._layout.plan.numeric

    def _wordy(self) -> list[int]:
        """The columns with too many words. One that must be numbers may have any share but all."""
        layout = self._layout
        numbers = dict(zip(layout.numeric(), self._numbers, strict=True)) if self._words else {}
        return [
            at
            for at, words in self._words.items()
            if not numbers[at]
            or (words > FEW_WORDS * (words + numbers[at]) and at not in layout.plan.numeric)
        ]

    def check_text(self, columns: dict[int, np.ndarray], lines: np.ndarray) -> None:
        """Find the columns that were read as text on the evidence of a part, and are numbers in the main."""
        for at in self._layout.plan.guessed_text if self._layout.plan.needed is None else ():
            cells = columns[at].tolist()
            if self._is_code(at) or is_text(cells[:: len(cells) // _JUDGED_CELLS + 1]) or is_text(cells):
                continue
            if None in (numbers := column_numbers(cells, self._layout.decimal)):
                row = numbers.index(None)
                self._refused[at] = int(lines[row]), cells[row]
                self._mixed |= {at} if any(numbers) else set()

    def settle_words(self) -> tuple[str, ...]:
        """The note on the words that became gaps. If any cannot, one error lists each such column."""
        layout, refused = self._layout, {at: self._first_word[at] for at in self._wordy()} | self._refused
        if not self._first_word | refused:
            return ()
        if not refused:
            names, first = list(map(self._heading, self._first_word)), next(iter(self._first_word.values()))
            cells = f"{counted(self._words.total(), 'cell')} among the numbers of {some_of(names)}"
            return (f"took {cells} as missing, first {_shown(first[1])!r} in {layout.unit} {first[0]}",)
        (at, (line, cell)), *others = sorted(refused.items())
        message = f"{layout.place(line, at)}: {_shown(cell)!r} {why_not_a_number(cell, layout.decimal)}"
        if others:
            listed = [
                f"{self._heading(at)!r} ({layout.unit} {n}: {_shown(cell)!r})" for at, (n, cell) in others
            ]
            rest = [self._heading(at) for at, _ in others[_LISTED:]]
            message += f", and there are such cells in {', '.join(listed[:_LISTED])}"
            message += f", {some_of(rest, _LISTED)}" if rest else ""
        has_numbers = at in self._mixed or at in compress(layout.numeric(), self._numbers)
        cures = self._other_cures(line, cell, "columns" if others else "column", has_numbers)
        raise FeatselError(f"{message}; correct {'them' if others else 'it'}{cures}")

    def _heading(self, at: int) -> str:
        return heading_of(self._layout.names, at)

    def _is_code(self, at: int) -> object:
        return self._request.heads_codes(self._heading(at))

    def _other_cures(self, line: int, cell: str, columns: str, has_numbers: bool) -> str:
        layout = self._layout
        if is_number(cell):
            return f", give --decimal, or name the {columns} in --categories or --exclude"
        if layout.plan.needed is not None:
            return ""
        if layout.transposed:
            return ", or name the columns that are samples in --samples"
        header = ", or give --header if it holds names" if layout.names is None and line == 1 else ""
        gaps = ", or in --numeric to take such cells as gaps" if has_numbers else ""
        return f", or name the {columns} in --categories or --exclude{gaps}{header}"


def _shown(cell: str) -> str:
    return cell.strip() if len(cell) < 60 else f"{cell[:57]}..."


class Totals:
    """Finds rows of totals, which are left out only where they are the sums or means of the others."""

    def __init__(self, layout: Layout) -> None:
        self.notes: tuple[str, ...] = ()
        self._layout = layout
        width = layout.width - len(layout.text)
        self._sums, self._counts, self._rows = np.zeros(width), np.zeros(width), 0
        self._named: list[tuple[int, str, np.ndarray]] = []
        """The line, the ID and the numbers of each row that was kept though its ID calls it a total."""

    def without_totals(self, batches: Iterator[Rows]) -> Iterator[Rows]:
        """The batches without any last rows of totals. It reads one batch ahead, so as to know the last."""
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
        at = self._layout.plan.name_column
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
            place = self._layout.place(line, self._layout.plan.name_column or 0)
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
