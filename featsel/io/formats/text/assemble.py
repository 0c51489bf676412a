"""From batches of parsed rows to a Dataset, for delimited text and for sheets alike."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from featsel.compute.memory import fits_in_memory, format_size, memory_budget
from featsel.data.dataset import Dataset
from featsel.data.matrix import Matrix
from featsel.errors import FeatselError
from featsel.io.cells import to_number, to_texts
from featsel.io.formats.text.checks import CellChecks
from featsel.io.formats.text.layout import Layout
from featsel.io.formats.text.records import Record
from featsel.io.formats.text.rows import Rows
from featsel.io.formats.text.totals import Totals
from featsel.io.formats.text.transpose import turned
from featsel.io.labels import as_text, text_array
from featsel.io.settings import ReadSettings
from featsel.io.table import Table, to_dataset

TEXT_CELL_BYTES = 64
"""What Python needs for a string, apart from its characters."""
_SHARED_TEXTS = 4096  # a column with more distinct texts gains little from sharing them


class Assembler:
    """Keeps all that the batches hold but their numbers, which the caller stores as it sees fit."""

    def __init__(self, layout: Layout, settings: ReadSettings) -> None:
        self._layout, self._settings = layout, settings
        self._totals, self._checks = Totals(layout), CellChecks(layout)
        unused = {*layout.roles.excluded, *layout.roles.empty}
        self._shared: dict[int, dict[str, str]] = {at: {} for at in layout.text if at not in unused}
        self._kept: list[Rows] = []
        self.n_rows = self.text_bytes = 0

    def take(self, batches: Iterator[Rows]) -> Iterator[np.ndarray]:
        """The numbers of each batch, without any rows of totals."""
        for rows in batches if self._settings.all_rows else self._totals.without_totals(batches):
            self._checks.add(self._without_unwanted_words(rows))
            text = {at: self._compact(rows.text[at], shared) for at, shared in self._shared.items()}
            self._kept.append(replace(rows, x=np.empty(0), text=text, words=[]))
            self.n_rows += len(rows.x)
            if not fits_in_memory(self.text_bytes):
                raise FeatselError(
                    f"the text in {self._layout.source} passes the {format_size(memory_budget())} of memory "
                    f"that is available at {self._layout.unit} {rows.lines[0]:,}; give more --memory, or "
                    "leave out columns of text with --exclude"
                )
            yield rows.x

    def dataset(self, x: Matrix, whole: bool = True) -> Dataset:
        """The rows that were taken since the last call, given their numbers."""
        layout, batches = self._layout, self._kept
        self._kept, self.n_rows, self.text_bytes = [], 0, 0
        if whole:
            self._checks.ask_for_late_text()
        lines = np.concatenate([rows.lines for rows in batches])
        text = dict.fromkeys(layout.text, np.empty(0, object))
        for at in self._shared:
            text[at] = text_array(to_texts(chain.from_iterable(rows.text.pop(at) for rows in batches)))
        if whole:
            self._checks.check_text(text, lines)
        self._checks.refuse_words()
        if layout.roles.label is not None:
            for at in (layout.roles.label, *layout.roles.targets):
                text[at] = _with_plain_numbers(text[at], layout.decimal)
        data = to_dataset(
            Table(x, layout.names, text),
            layout.roles,
            source=layout.source,
            lines=lines,
            line_word=layout.unit,
            notes=layout.notes + self._totals.notes,
            is_table=True,
        )
        if not layout.transposed:
            return data
        text_rows: list[Record] = [record for rows in batches for record in rows.text_rows]
        return turned(data, text_rows, layout, self._settings)

    def _without_unwanted_words(self, rows: Rows) -> Rows:
        """With features in rows, a word matters only in a row that is wanted."""
        wanted, at = self._settings.wanted, self._layout.roles.id
        if (
            not (rows.words and self._layout.transposed and wanted and wanted.alone and wanted.names)
            or at is None
        ):
            return rows
        names = {name.casefold() for name in wanted.names}
        lines = {
            line
            for line, name in zip(rows.lines, rows.text[at], strict=True)
            if name.strip().casefold() in names
        }
        return replace(rows, words=[word for word in rows.words if word[0] in lines])

    def _compact(self, cells: list[str], shared: dict[str, str]) -> list[str]:
        """The cells, with one string for each text that repeats, as a category's do."""
        self.text_bytes += 2 * 8 * len(cells)  # a pointer in this list, and one in the final array
        if len(shared) >= _SHARED_TEXTS:
            self.text_bytes += TEXT_CELL_BYTES * len(cells) + sum(map(len, cells))
            return cells
        before, cells = len(shared), list(map(shared.setdefault, cells, cells))
        self.text_bytes += (len(shared) - before) * (TEXT_CELL_BYTES + len(cells[0] if cells else ""))
        return cells


def _with_plain_numbers(labels: np.ndarray, decimal: str) -> np.ndarray:
    """Labels that are all numbers, respelled without a decimal comma or marks between thousands."""
    marks, texts = {",": ",.", ".": ","}.get(decimal, ""), labels.tolist()
    if not any(mark in "".join(texts) for mark in marks):
        return labels
    numbers = {text: to_number(text, decimal) for text in set(texts)}
    return labels if None in numbers.values() else as_text(np.array([numbers[text] for text in texts]))
