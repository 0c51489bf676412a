"""What a codec provides, and what it can ask of its caller as it reads."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from featsel.io.formats import FileSettings

if TYPE_CHECKING:
    from featsel.io.formats.variables import Variables
    from featsel.io.source import Source
    from featsel.io.table import Table


@dataclass(frozen=True)
class Preview:
    """The top of a text table, from which a `Request` plans how its columns are read."""

    source: str
    names: list[str] | None
    width: int
    rows: list[list[str]]
    text: set[int]
    """The columns whose cells show them to be text."""
    escaped: set[int]
    """The columns whose heading had an apostrophe in front, so that it is not taken at its word."""
    spacers: tuple[int, ...]
    """The columns without a heading or a value."""


@dataclass(frozen=True)
class ColumnPlan:
    """How to read each column of a text table, by position."""

    text: tuple[int, ...] = ()
    """The columns to keep as they are spelled, in order. The others are parsed as numbers."""
    guessed_text: tuple[int, ...] = ()
    """The columns in `text` that only their first cells put there, and that the rest must bear out."""
    skipped: frozenset[int] = frozenset()
    """The columns in `text` whose cells need not be kept."""
    numeric: frozenset[int] = frozenset()
    """The columns that must be numbers, whatever their cells show."""
    needed: frozenset[int] | None = None
    """The only columns in which a word among numbers is an error. None means all."""
    name_column: int | None = None
    """The column that names the rows, where a row of totals would say that it is one."""
    blank_in_totals: int | None = None
    """A column that ordinary rows fill and a row of totals does not."""


@dataclass
class Request:
    """What the caller needs from a file, in terms of headings, positions and array names.

    A codec asks as it reads, since text is parsed in one pass and arrays are loaded only on demand.
    These answers give the file as it lies. `io.roles` overrides them to follow the options.
    """

    stream: bool = False
    """Leave the matrix on disk, if the format allows."""
    cells_only: bool = False
    """Read only what describes the rows, and load no matrix. A text table keeps its header as a row."""
    needed: Sequence[str] = ()
    """The headings that the caller will look for."""
    only_needed: bool = False
    """Whatever is not under a `needed` heading may hold anything."""
    known_headings: frozenset[str] = frozenset()
    """Words, in lower case, that show a row to be the header."""
    not_matrix: str | None = None
    """The name of an array that is wanted for another purpose than as the matrix."""
    resources: ExitStack | None = None
    """Asks for `Table.stored`, and keeps open whatever that reads from."""
    heads_codes: Callable[[str], object] = lambda heading: False
    """Whether a word among the numbers under a heading is a code, and no error."""
    heads_row_names: Callable[[str], object] = lambda corner: False
    """Whether the word in a table's top left corner says that the first column names the rows."""

    def plan_text(self, preview: Preview) -> ColumnPlan:
        """How to read the columns of a text table or a sheet."""
        return ColumnPlan(tuple(sorted({*preview.text, *preview.spacers})))

    def keep_apart(self, outline: Table) -> set[int]:
        """The columns of a typed table to keep out of the matrix. `outline` is the table without rows."""
        return set()

    def read_beside(self, table: Table, variables: Variables, matrix: str) -> Table:
        """The table of the variable `matrix`, with whichever other variables belong to it."""
        return table

    def read_vectors(self, variables: Variables, source: str) -> Table | None:
        """A table to take from a file of variables in place of its matrix, or None for the matrix."""
        return None


@dataclass(frozen=True)
class Codec:
    """The functions that read and write one format. None marks what the format cannot do."""

    read: Callable[[Source, FileSettings, Request], Table]
    """Reads the whole source."""
    read_chunks: Callable[[Source, FileSettings, Request], Iterator[Table]] | None = None
    """Reads runs of rows in one pass, even from a pipe."""
    write: Callable[[Iterable[Table], str], None] | None = None
    """Writes runs of rows that are in memory, whose own columns are the features. - is standard output."""
    write_table: Callable[[dict[str, Any], str], None] | None = None
    """Writes a small table of named columns, such as a ranking."""
