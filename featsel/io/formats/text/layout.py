"""A table's header, decimal mark and columns of text, settled from its first records."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from featsel.errors import FeatselError
from featsel.io.cells import (
    could_be_either_mark,
    is_gap,
    is_meant_as_number,
    is_text,
    to_number,
    to_numbers,
    to_texts,
    without_signs,
)
from featsel.io.formats import FileSettings
from featsel.io.formats.protocol import ColumnPlan, Preview, Request
from featsel.io.formats.text.lines import Dialect, Head, Record, filled_width, is_directive, spanned
from featsel.io.names import tidy
from featsel.io.table import RESERVED_NAMES

_PROBED_CELLS = 2**16  # all of the first records, unless the table is very wide
_PROBED_COLUMNS = 60
_PROBED_ROWS = 30
_UNIT = re.compile(
    r"[(\[].*|.*[%/°µμ²³^$€£].*|[kcmnpud]?([gmslvw]|mol|hz|pa)[23]?|units?|min|h|(day|year|count)s?|-", re.I
)
_ESCAPED_NAMES = {f"'{name}" for name in RESERVED_NAMES}
_VOTING_COLUMNS = 2000
_ENOUGH_VOTES = 100


@dataclass(frozen=True)
class Layout:
    """All that must be known of a text table before its rows are parsed."""

    source: str
    unit: str
    """What messages call a record: a line, or a sheet's row."""
    dialect: Dialect
    first_line: int
    """The line of the first sample."""
    width: int
    trailing: bool
    """Each row ends with a separator."""
    transposed: bool
    names: list[str] | None
    spacers: tuple[int, ...]
    """The columns that have neither a heading nor, in the first rows, a value."""
    plan: ColumnPlan
    decimal: str
    """The decimal mark, or empty where the file has shown none."""
    signed: tuple[int, ...]
    """The columns whose first cells have a currency or percent sign."""
    notes: tuple[str, ...]

    @property
    def text(self) -> tuple[int, ...]:
        """The columns that are read as text, in order."""
        return self.plan.text

    def numeric(self) -> list[int]:
        """The columns that are read as numbers, in order."""
        return np.delete(np.arange(self.width), self.text).tolist()

    def place(self, line: int, at: int) -> str:
        """Where a cell is in the file, for a message."""
        name = f" ({self.names[at]!r})" if self.names and self.names[at] else ""
        return f"{self.source}, {self.unit} {line}, column {at + 1}{name}"


def find_layout(head: Head, settings: FileSettings, request: Request, late_text: frozenset[int]) -> Layout:
    """Find the header and the decimal mark, and have the request plan the columns.

    `late_text` are the columns in which an earlier reading met text further down.
    """
    records = [record for record in head.records if not is_directive(record)]
    if not records:
        raise FeatselError(f"{head.source} has no rows of data")
    header, body, above = _HeaderFinder(records, settings, request, head.unit).find(head.comment)
    if not body:
        raise FeatselError(f"{head.source} has no rows of data below its header")
    names, width = _names_and_width(header, body)
    escaped = {at for at, name in enumerate(names or ()) if name.lower() in _ESCAPED_NAMES}
    if names and escaped:
        names = [name[1:] if at in escaped else name for at, name in enumerate(names)]
    rows = [record.cells[:width] for record in body if len(record.cells) >= width]
    unnamed = [at for at, name in enumerate(names or ()) if not name]
    spacers = tuple(at for at in unnamed if rows and not any(row[at].strip() for row in rows))
    bare, signed = without_signs(rows)
    text = _text_columns(bare) | late_text
    plan = request.plan_text(Preview(head.source, names, width, rows, text, escaped, spacers))
    numbers = np.delete(np.arange(width), plan.text).tolist()
    separator = head.dialect.separator
    decimal, notes = (settings.decimal, ()) if settings.decimal else _find_decimal(bare, numbers, separator)
    return Layout(
        source=head.source,
        unit=head.unit,
        dialect=head.dialect,
        first_line=body[0].line,
        width=width,
        trailing=len(body[0].cells) == width + 1,
        transposed=settings.transpose,
        names=names,
        spacers=spacers,
        plan=plan,
        decimal=decimal,
        signed=tuple(signed),
        notes=above + notes,
    )


def _names_and_width(header: Record | None, body: list[Record]) -> tuple[list[str] | None, int]:
    usual = Counter(len(record.cells) for record in body).most_common(1)[0][0]
    width = max(filled_width(record.cells) for record in body if len(record.cells) == usual)
    if header is None:
        return None, width
    names = list(map(tidy, to_texts(header.cells)))
    named = filled_width(names)
    if width <= named:
        return names[:named], named
    if width <= len(names):
        return names[:width], width
    first = [record.cells[0].strip() for record in body]
    row_names = len(set(first)) == len(first) and all(c.isdigit() or not is_meant_as_number(c) for c in first)
    if width == named + 1 and row_names and all(len(record.cells) > named for record in body[:2]):
        return ["", *names[:named]], width  # R's write.table leaves the row names without a heading
    return names[:named], named


def _text_columns(rows: list[list[str]]) -> set[int]:
    """Every column is looked over quickly, and those with a word are then judged cell by cell."""
    suspects: set[int] = set()
    for row in rows[:: 1 + sum(map(len, rows)) // _PROBED_CELLS]:
        # Zero stands in for the suspects, whose text would send the row down the slow way.
        cells = ["0" if at in suspects else cell for at, cell in enumerate(row)] if suspects else row
        numbers = to_numbers("\0".join(cells).replace(",", ".").split("\0"), ".")
        if len(numbers) == len(cells):
            missing = np.flatnonzero(np.isnan(np.array(numbers, float))).tolist()
            suspects.update(
                at for at in missing if numbers[at] is None or cells[at].strip().lower() == "none"
            )
    return {at for at in suspects if is_text([row[at] for row in rows])}


_Top = tuple[Record | None, list[Record], tuple[str, ...]]
"""The header, the samples below it, and notes on what was left out."""


class _HeaderFinder:
    """Judges the first records against the columns that hold numbers further down."""

    def __init__(self, records: list[Record], settings: FileSettings, request: Request, unit: str) -> None:
        self._records, self._settings, self._request, self._unit = records, settings, request, unit
        self._lower = records[len(records) // 2 :][:_PROBED_ROWS]
        self._width = sorted(len(record.cells) for record in self._lower)[len(self._lower) // 2]
        half = _PROBED_COLUMNS // 2
        probed = sorted({*range(self._width)[:half], *range(self._width)[-half:]})
        self._numeric = [at for at in probed if self._holds_numbers(at)]
        self._texts = {
            at: [row.cells[at].strip() for row in records if at < len(row.cells)]
            for at in probed
            if at not in self._numeric
        }

    def find(self, comment: Record | None) -> _Top:
        records, forced = self._records, self._settings.header
        start = next((at for at, record in enumerate(records) if self._is_sample(record)), len(records))
        has_titles = self._settings.skip_rows is None
        if forced is not False and (found := self._with_subheadings(start if has_titles else min(start, 2))):
            return found
        wordy = [at for at in range(start if has_titles else min(start, 1)) if self._is_names(records[at])]
        if self._numeric and wordy and forced is not False:
            return self._below_names(max(wordy, key=self._merit_as_header), start)
        titles = next((at for at in range(start) if not self._is_title(records[at])), start)
        start = titles if has_titles and (self._numeric or titles < len(records)) else 0
        notes, body = self._left_out(records[:start], "above the table", "--skip-rows"), records[start:]
        if forced is False or not body:
            return None, body, notes
        is_trailing = not body[0].cells[-1].strip()
        if comment and self._is_names(comment) and self._width - len(comment.cells) in (0, is_trailing):
            return comment, body, notes
        if forced or not (self._numeric or self._recurs(body[0])):
            return body[0], body[1:], notes
        first = f"{self._unit} {body[0].line}"
        if self._numeric and self._is_header_of_numbers(body[0], body[1:]):
            notes += (f"took {first} as the header (--no-header if it is a sample)",)
            return body[0], body[1:], notes
        return None, body, (*notes, f"took {first} as a sample (--header if it holds names)")

    def _with_subheadings(self, start: int) -> _Top | None:
        """A survey heads a question once, above its parts. The row of parts alone lacks a respondent."""
        records = self._records
        firsts = [record.cells[0].strip() for record in records]
        if self._settings.all_rows or self._settings.transpose or firsts.count("") != 1:
            return None
        if not 0 < (at := firsts.index("")) < min(max(start, 2), len(records) - 1):
            return None
        upper, lower = records[at - 1 : at + 1]
        pairs = list(zip(to_texts(upper.cells), to_texts(lower.cells), strict=False))
        spans = any(part and not whole for whole, part in pairs)
        if self._count(upper)[0] or self._count(lower)[0] or sum(bool(whole) for whole, _ in pairs) < 3:
            return None
        if self._names_units(lower) or (self._recurs(lower) and not spans):
            return None
        wholes = [""]
        for whole, _ in pairs:
            wholes.append(whole or wholes[-1])
        shared = Counter(wholes)
        names = [
            f"{whole}: {part}" if part and shared[whole] > 1 else own
            for whole, (own, part) in zip(wholes[1:], pairs, strict=True)
        ]
        above = self._left_out(records[: at - 1], "above the header", "--skip-rows")
        note = f"took {spanned(self._unit, upper.line, lower.line)} as the header (--all-rows overrules)"
        return upper._replace(cells=names), records[at + 1 :], (*above, note)

    def _below_names(self, header: int, start: int) -> _Top:
        records, end = self._records, header + 1
        while end < start and not self._settings.all_rows and self._is_units(records[end]):
            end += 1
        above = self._left_out(records[:header], "above the header", "--skip-rows")
        units = self._left_out(records[header + 1 : end], "of units", "--all-rows")
        return records[header], records[end:], above + units

    def _left_out(self, records: list[Record], what: str, option: str) -> tuple[str, ...]:
        lines = records and spanned(self._unit, records[0].line, records[-1].line)
        return (f"left out {lines} {what} ({option} overrules)",) if lines else ()

    def _recurs(self, record: Record) -> bool:
        """Whether most of the record's words come again in their columns, as a sample's do and no heading."""
        cells = {at: cell for at, cell in _cells_at(record, self._texts).items() if cell}
        return 2 * sum(self._texts[at].count(cell) > 1 for at, cell in cells.items()) > len(cells)

    def _holds_numbers(self, at: int) -> bool:
        cells = [row.cells[at] for row in self._lower if at < len(row.cells) and not is_gap(row.cells[at])]
        return bool(cells) and 2 * sum(map(is_meant_as_number, cells)) >= len(cells)

    def _count(self, record: Record) -> tuple[int, int]:
        """The numbers and the words that the record has where numbers belong."""
        cells = [record.cells[at] for at in self._numeric if at < len(record.cells)]
        numbers = sum(map(is_meant_as_number, cells))
        return numbers, len(cells) - numbers - sum(map(is_gap, cells))

    def _is_sample(self, record: Record) -> bool:
        return 2 * self._count(record)[0] > len(self._numeric) and len(record.cells) >= self._width - 1

    def _is_names(self, record: Record) -> bool:
        filled = sum(1 for cell in record.cells if cell.strip())
        if filled == 1 and self._width > 2:
            return False
        numbers, words = self._count(record)
        shifted = len(record.cells) == self._width - 1 and not any(map(is_meant_as_number, record.cells))
        return shifted or (words >= max(numbers, 1) and 2 * filled >= min(self._width, _PROBED_COLUMNS))

    def _merit_as_header(self, at: int) -> tuple[int, ...]:
        """Titles and group names lie above the header, and have fewer different words. Units lie below."""
        record = self._records[at]
        words = {cell.strip().lower() for cell in record.cells} - {""}
        if self._settings.transpose:  # rows of labels lie below
            return len(words), -at
        full = sum(1 for cell in record.cells if cell.strip()) >= 0.7 * (self._width - 1)
        numbers, names = self._count(record)
        is_sample = numbers >= names > 0 or self._recurs(record)
        is_known = bool(words & self._request.known_headings)
        return is_known, not is_sample, full, not self._names_units(record), len(words), at

    def _names_units(self, record: Record) -> bool:
        cells = list(filter(None, _cells_at(record, self._numeric).values()))
        return bool(cells) and 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in cells) >= len(cells)

    def _is_units(self, record: Record) -> bool:
        """A first sample whose readings all failed is no row of units: it has an ID, and one word in all."""
        numbers, words = self._count(record)
        if numbers or not words:
            return False
        first = record.cells[0].strip()
        if self._settings.transpose:  # there a named row of words is a variable, such as the labels
            return not first and self._names_units(record)
        alike = len(set(_cells_at(record, self._numeric).values())) == 1
        if first and 0 in self._texts and alike and not _UNIT.fullmatch(first):
            return False
        return self._names_units(record) or not (first or self._recurs(record))

    def _is_title(self, record: Record) -> bool:
        first, whole = record.cells[0], len(record.cells) >= self._width
        if is_meant_as_number(first) or (whole and self._count(record)[0]):
            return False
        return 2 * sum(1 for cell in record.cells if cell.strip()) <= max(self._width, 2) and self._width > 1

    def _is_header_of_numbers(self, first: Record, rest: list[Record]) -> bool:
        named = self._request.known_headings
        for at, cell in enumerate(first.cells):
            if cell.strip().lower() in named and not is_meant_as_number(cell):
                return not any(row.cells[at : at + 1] == [cell] for row in rest)
        if not rest:
            return False
        if self._quoted_numbers(first) > 0 and not any(map(self._quoted_numbers, rest[:3])):
            return True
        return self._heads_ids(first, rest) or self._stands_apart(first, rest[:_PROBED_ROWS])

    def _heads_ids(self, first: Record, rest: list[Record]) -> bool:
        """Whether the first column holds IDs, under a blank or a word such as sample."""
        ids = [row.cells[0].strip() for row in rest]
        if len(set(ids)) < len(ids) or not all(ids):
            return False
        corner = first.cells[0].strip()
        if 0 in self._numeric:
            return not corner and ids == [str(row) for row in range(len(ids))]
        return (
            not corner or len(first.cells) == self._width - 1 or bool(self._request.heads_row_names(corner))
        )

    @np.errstate(all="ignore")
    def _stands_apart(self, first: Record, rest: list[Record]) -> bool:
        """Whether the numbers of the first row are unlike the others, as wavelengths and codes are."""
        values = self._values([first, *rest])
        values = values[:, np.isfinite(values[0])]
        top, count = values[0], values.shape[1]
        below = values[1:][np.isfinite(values[1:])]
        if count < 2 or not below.size or len(set(top)) < count:
            return False
        whole_over_fractions = (top % 1 == 0).all() and (below % 1 != 0).mean() > 0.7
        far = count >= 3 and len(rest) > 1 and top.min() - below.max() > 2 * np.ptp(below)
        if far or (whole_over_fractions and count >= 8):
            return True
        steps = np.sign(np.diff(values, axis=1))
        if abs(steps[0].sum()) < count - 1:
            return False
        alone_in_order = not (steps[1:] == steps[0]).all(axis=1).any()
        from_zero = (top == np.arange(count)).all()
        return bool(
            (whole_over_fractions and (from_zero or (count >= 4 and np.ptp(np.diff(top)) == 0)))
            or (alone_in_order and count >= (5 if from_zero else 10))
            or (count >= 3 and self._count(first)[1] > 0 and alone_in_order)
        )

    def _quoted_numbers(self, record: Record) -> int:
        """R, and featsel, quote the names and leave the values bare. A sheet stores names as text."""
        cells = [record.cells[at] for at in self._numeric if at < len(record.cells)]
        return len(cells) if record.quoted.issuperset(cells) else 0

    def _values(self, records: list[Record]) -> np.ndarray:
        rows = [[""] * (self._width - len(record.cells)) + record.cells for record in records]
        return np.array(
            [[to_number(row[at], self._settings.decimal or "") for at in self._numeric] for row in rows],
            float,
        )


def _cells_at(record: Record, columns: Iterable[int]) -> dict[int, str]:
    """The record's cells in those of these columns that it reaches, without the spaces round them."""
    return {at: record.cells[at].strip() for at in columns if at < len(record.cells)}


def _find_decimal(rows: list[list[str]], columns: list[int], separator: str) -> tuple[str, tuple[str, ...]]:
    """The mark, or empty where none is shown, and a note if the reader should hear of it."""
    votes = {".": 0, ",": 0}
    doubtful: dict[str, set[int]] = {".": set(), ",": set()}
    clear: set[int] = set()
    """The columns with a cell that reads the same under either mark, or under only one."""
    for row in reversed(rows):
        for at in columns[:_VOTING_COLUMNS]:
            cell = row[at]
            mark = "," if cell.rfind(",") > cell.rfind(".") else "."
            if mark in cell and could_be_either_mark(cell):
                doubtful[mark].add(at)
            elif not is_gap(cell) and to_number(cell, mark) is not None:
                votes[mark] += mark in cell
                clear.add(at)
        if max(votes.values()) > _ENOUGH_VOTES:
            break
    # A column of nothing but 4.118 and the like holds thousands only where semicolons suggest so.
    has_points = separator != ";" and bool(doubtful["."] - clear)
    comma = votes[","] > votes["."] and not has_points
    if comma or (separator == ";" and not votes["."] and doubtful[","] and not doubtful["."]):
        return ",", ("took the comma as the decimal mark (--decimal . if it is not)",)
    if votes["."] or votes[","]:
        return ".", ()
    if doubtful["."] and not doubtful[","]:
        note = "took the point as the decimal mark (--decimal , if it marks thousands)"
        return ".", (note,) if separator == ";" else ()
    return "", ()
