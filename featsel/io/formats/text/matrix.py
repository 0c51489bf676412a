"""Where the numbers of a text file go: one array in memory, or blocks that are read again on demand."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from featsel.compute.memory import require_memory
from featsel.data.matrix import Block, Matrix, RowBlocks
from featsel.errors import FeatselError
from featsel.io.formats.text.layout import Layout
from featsel.io.formats.text.lines import Dialect, Lines
from featsel.io.formats.text.rows import Rows, read_rows
from featsel.io.sizes import fits_with_copy, rows_per_block
from featsel.io.source import Source, reading
from featsel.io.table import Roles


class MatrixBuilder:
    """Keeps the rows while they fit, and meanwhile notes where in the file each block starts."""

    def __init__(
        self, source: Source, lines: Lines, dialect: Dialect, layout: Layout, encoding: str, stream: bool
    ) -> None:
        self._source, self._lines, self._layout, self._encoding = source, lines, layout, encoding
        self._width = layout.width - len(layout.text)
        self._can_stream = bool(source.path) and not layout.transposed
        self._x = None if stream and self._can_stream else np.empty((0, self._width))
        self._rows = 0
        self._block_rows = rows_per_block(8 * self._width)
        self._marks = [(0, (0, 1))]
        """The first row of each block, and its bookmark."""
        self._dialect = dialect

    def add(self, rows: Rows, text_bytes: int) -> Rows:
        """`text_bytes` is the memory that the text of the earlier rows takes."""
        start, self._rows = self._rows, self._rows + len(rows.x)
        if self._x is not None and self._rows > len(self._x):
            self._grow(text_bytes / max(start, 1))
        if self._x is not None:
            self._x[start : self._rows] = rows.x
        full = self._can_stream and self._rows - self._marks[-1][0] >= self._block_rows
        if full and (bookmark := self._lines.bookmark()):
            self._marks.append((self._rows, bookmark))
        return rows

    def finish(self, rows: int) -> Matrix:
        """The first `rows` rows."""
        if self._x is not None:
            self._x.resize((rows, self._width), refcheck=False)
            return self._x
        bare = replace(
            self._layout, names=None, roles=Roles(), numeric=frozenset(), needed=None
        )  # a task need not carry 100,000 names
        read = partial(_read_block, self._source.path, self._encoding, self._dialect, bare)
        marks = [mark for mark in self._marks if mark[0] < rows]
        blocks = (
            Block(stop - start, partial(read, bookmark, stop - start))
            for (start, bookmark), (stop, _) in pairwise([*marks, (rows, (0, 0))])
        )
        return RowBlocks(tuple(blocks), self._width)

    def _grow(self, text_bytes_a_row: float) -> None:
        assert self._x is not None
        expected = self._rows
        if self._source.path:
            expected = max(
                expected, expected * os.path.getsize(self._source.path) // self._lines.bytes_taken()
            )
        cells = expected * self._width
        size = 8 * cells + expected * text_bytes_a_row
        if self._can_stream and not fits_with_copy(size, cells):
            self._x = None
            return
        cure = "only a plain, untransposed file on disk can be read in blocks"
        require_memory(size, f"reading {self._source.name}", cure)
        shape = (expected + expected // 8, self._width)
        if self._x.size:
            self._x.resize(shape, refcheck=False)  # in place, so there is no second copy
        else:
            self._x = np.empty(shape)


def _read_block(
    path: str, encoding: str, dialect: Dialect, layout: Layout, bookmark: tuple[int, int], count: int
) -> np.ndarray:
    x, done = np.empty((count, layout.width - len(layout.text))), 0
    with reading(layout.source), open(path, "rb") as stream:
        lines = Lines(stream, encoding, layout.source)
        lines.go_to(bookmark)
        lines.skip_to(layout.first_line)
        for rows in read_rows(lines, dialect, layout):
            part = rows.x[: count - done]
            x[done : done + len(part)] = part
            if (done := done + len(part)) == count:
                return x
    raise FeatselError(f"{layout.source} changed while it was being read")
