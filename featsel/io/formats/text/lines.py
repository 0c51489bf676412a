"""Numbered lines of text, the dialect that the first ones show, their records, and the limits on all."""

import csv
import io
import math
import re
import weakref
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from featsel.compute.memory import memory_limit, require_memory
from featsel.errors import FeatselError, UsageError
from featsel.io.cells import is_number, to_numbers
from featsel.io.formats import FileSettings

SPACES = " "
"""As a separator: any run of spaces and tabs."""
LONGEST_LINE = 2**26
"""In characters. A row of 850,000 methylation probes with every digit takes a quarter of this."""
LONGEST_CELL = 2**22
"""In characters. MaxQuant's lists of spectra pass the 131,072 that Python's csv module allows."""
MOST_BLANK_LINES = 2**21
"""Beyond a few for each row of data. Twice the rows of a sheet, which Excel may export as bare commas."""
_MOST_BLANK_CHARACTERS = 2**27
_BLANKS_FOR_A_ROW = 4
_LINE_COPIES = 3  # its pieces, the line, and the text that is parsed
_DECODED_AT_ONCE = 2**16
MOST_COLUMNS = 2**22
"""Three times the cells of the largest single-cell tables that are shared as text."""
MOST_LINES_ABOVE = 100_000
"""Blank lines and comments above the table. GEO's longest preambles are a tenth of this."""
csv.field_size_limit(max(LONGEST_CELL, csv.field_size_limit()))
_SEPARATORS = ("\t", ";", ",", "|", SPACES)
_SEPARATOR_NAMES = {"\\t": "\t", "tab": "\t", "space": " ", "whitespace": " ", "comma": ",", "semicolon": ";"}
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)
_SHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]|#N/A")
_SINGLY_QUOTED = re.compile(r"(?:^|[,;|\t ])'[^']*'(?=[,;|\t\n ]|$)")
_TOO_WIDE = "check --format, or save the table as HDF5 or .npy"
_SAMPLE_CHARACTERS = 2**16
_SAMPLE_LINES = 6
_MOST_TITLES = 200
_CELL_BYTES = 80  # a short string, and its places in the lists that hold it while the layout is found
_QUOTED_RECORDS = 30  # the header, and the rows that it is compared with, lie within these


class Record(NamedTuple):
    """One row's cells, from lines of text or from a sheet."""

    line: int
    """Counted from 1: the line on which the record starts, or its row in a sheet."""
    cells: list[str]
    quoted: frozenset[str] = frozenset()
    """The cells that the file marks as text. Known only near the top, where it helps to find the header."""


def spanned(unit: str, first: int, last: int) -> str:
    """A range for a message: line 3, or lines 3 to 5."""
    return f"{unit} {first}" if first == last else f"{unit}s {first} to {last}"


def filled_width(cells: list[str]) -> int:
    """The number of cells, not counting blank ones at the end."""
    return next((at for at in range(len(cells), 0, -1) if cells[at - 1].strip()), 0)


def is_directive(record: Record) -> bool:
    """Whether this is the row below the header in which QIIME 2 declares the types of its columns."""
    return record.cells[0].startswith("#q2:")


class Dialect(NamedTuple):
    """The characters that part and quote the cells."""

    separator: str
    quote: str = '"'


class Head(NamedTuple):
    """The first records of a table, and what else its file has shown."""

    source: str
    records: list[Record]
    unit: str = "line"
    dialect: Dialect = Dialect("")
    comment: Record | None = None
    """The last comment above the table. numpy and others write the header as one."""
    is_prose: bool = False
    """That comment has a space after its #."""


class Lines:
    """A stream's lines, decoded and numbered, which can be put back or returned to."""

    def __init__(self, stream: Any, encoding: str, name: str) -> None:
        self._text = io.TextIOWrapper(stream, encoding)
        self._text._CHUNK_SIZE = _DECODED_AT_ONCE  # type: ignore[attr-defined]
        # Or the wrapper would close the stream, which may be standard input, when it is collected.
        weakref.finalize(self, _release, self._text)
        self.name = name
        self.number = 1
        """The number of the next line."""
        self._characters = 0
        self._ahead: deque[str] = deque()
        self._longest = min(LONGEST_LINE, (memory_limit.get() or math.inf) / _LINE_COPIES)
        self._blank_lines = self._blank_characters = 0

    def take(self, characters: int, at_least: int = 1) -> list[str]:
        """Whole lines up to about this many characters, with their line ends. Empty at the end."""
        lines: list[str] = []
        self._characters += characters
        ahead, readline, longest = self._ahead, self._text.readline, int(self._longest)
        try:
            while (characters > 0 or len(lines) < at_least) and (
                line := ahead.popleft() if ahead else readline(longest + 1)
            ):
                lines.append(line)
                characters -= (length := len(line))
                if length > longest:
                    limit = f"longer than {LONGEST_LINE:,} characters; {_TOO_WIDE}"
                    cause = "too long for --memory" if longest < LONGEST_LINE else limit
                    raise FeatselError(
                        f"{self.name}, line {self.number + len(lines) - 1}: the line is {cause}"
                    )
        except UnicodeError as error:
            raise self._undecodable(error) from error
        self.number += len(lines)
        self._characters -= characters
        return lines

    def put_back(self, lines: list[str]) -> None:
        """Have the next `take` give these lines again."""
        self._ahead.extendleft(reversed(lines))
        self.number -= len(lines)
        self._characters -= sum(map(len, lines))

    def bytes_taken(self) -> int:
        """About how much of a file on disk the lines so far fill. The decoder has read a little further."""
        return max(self._characters, self._text.buffer.tell() - 2 * _DECODED_AT_ONCE, 1)

    def bookmark(self) -> tuple[int, int] | None:
        """Where the next line starts, unless it was put back."""
        return None if self._ahead else (self._text.tell(), self.number)

    def go_to(self, bookmark: tuple[int, int]) -> None:
        """Continue from a place that `bookmark` gave."""
        self._text.seek(bookmark[0])
        self.number = bookmark[1]

    def skip_to(self, number: int) -> None:
        """From the top of the file, pass the lines above this one."""
        self.put_back([line.removeprefix("\ufeff") for line in self.take(0)])
        while self.number < number and self.take(0):
            pass

    def count_blank(self, lines: int, characters: int) -> None:
        """Refuse a file that is nearly all blank lines or comments, which gzip packs by the million."""
        self._blank_lines += lines
        self._blank_characters += characters
        rows = self.number - self._blank_lines
        if (
            self._blank_lines > MOST_BLANK_LINES + _BLANKS_FOR_A_ROW * rows
            or self._blank_characters > _MOST_BLANK_CHARACTERS
        ):
            raise FeatselError(
                f"{self.name} is nearly all blank lines or comments, up to line {self.number - 1:,} "
                "at least; remove them"
            )

    def records(self, lines: list[str], dialect: Dialect) -> Iterator[Record]:
        """Split the lines that were last taken, and skip the blank ones.

        A quoted cell that runs past the last line takes more, and they are added to `lines`.
        """
        first, done, separator = self.number - len(lines), 0, dialect.separator
        if not (text := "".join(lines)).strip(f" \t\n{separator}"):
            self.count_blank(len(lines), len(text))
            return

        def feed() -> Iterator[str]:
            at = 0
            while at < len(lines) or at > done:
                if at == len(lines):
                    lines.extend(self.take(0) or self._unclosed(first + done))
                yield lines[at].strip().replace("\t", " ") + "\n" if separator == SPACES else lines[at]
                at += 1

        reader = csv.reader(feed(), delimiter=separator, quotechar=dialect.quote, skipinitialspace=True)
        blanks = 0
        try:
            for cells in reader:
                # Two stray quotes would otherwise turn the rows between them into one cell.
                swallowed = lines[done + 1 : reader.line_num]
                if swallowed and len(cells) > 2 and min(map(len, swallowed)) > 1:
                    inside = sum(cell.count(separator) for cell in cells if "\n" in cell)
                    if separator != SPACES and inside >= len(swallowed) * (len(cells) - 1):
                        self._unclosed(first + done)
                if any(map(str.strip, cells)):
                    yield Record(first + done, cells)
                else:
                    blanks += 1
                done = reader.line_num
        except csv.Error as error:
            raise FeatselError(
                f"{self.name}, line {first + done}: a cell is longer than {LONGEST_CELL:,} characters; "
                "look for an open quote, or give --delimiter"
            ) from error
        self.count_blank(blanks, 0)

    def not_text(self) -> FeatselError:
        """The error for a binary file of no known format."""
        return FeatselError(
            f"{self.name} holds zero bytes, which text does not; check --encoding or --format, or save it "
            "as CSV or Parquet"
        )

    def _unclosed(self, line: int) -> list[str]:
        raise FeatselError(f"{self.name}, line {line}: a quote opens here and is not closed")

    def _undecodable(self, error: UnicodeError) -> FeatselError:
        near = ""
        if isinstance(error, UnicodeDecodeError):
            if b"\0\0" in error.object:  # UTF-16 has them singly
                return self.not_text()
            near = f" near {error.object[max(error.start - 12, 0) : error.start + 8]!r}"
        return FeatselError(
            f"{self.name} is not {self._text.encoding.removesuffix('-sig').upper()} text{near}; "
            "give --encoding, such as cp1252 or utf-16"
        )


def _release(text: io.TextIOWrapper) -> None:
    if not text.closed:
        text.detach()


def gather(
    rows: Iterable[tuple[int, list[str]]], names: Sequence[str], numeric: list[int], source: str
) -> tuple[np.ndarray, dict[int, list[str]], np.ndarray]:
    """The matrix, the other columns by position, and each row's line, for a format that declares its numbers.

    Each row is its line and a cell for every name. `numeric` are the positions of the numbers.
    """
    text: dict[int, list[str]] = {at: [] for at in sorted(set(range(len(names))) - set(numeric))}
    numbers, lines = [], []
    for line, cells in rows:
        values = to_numbers([cells[at] for at in numeric], ".")
        if None in values:
            at = numeric[list(values).index(None)]
            raise FeatselError(f"{source}, line {line}: {cells[at]!r} under {names[at]!r} is not a number")
        for at, column in text.items():
            column.append(cells[at])
        numbers.append(np.array(values))
        lines.append(line)
        if len(lines).bit_count() == 1:  # each time that the rows double
            require_memory(16 * len(lines) * len(names), f"reading {source}", "convert it to Parquet")
    x = np.array(numbers, np.float64).reshape(len(lines), len(numeric))
    return x, text, np.array(lines, np.intp)


def read_head(lines: Lines, settings: FileSettings) -> Head:
    """Pass any comments, and look at the first records. Refuses a file that is binary or far too wide."""
    lines.skip_to(1)
    declared, comment, comment_line, skipped = None, "", 0, settings.skip_rows or 0
    while taken := lines.take(0):
        line, number = taken[0], lines.number - 1
        if match := _SEP_LINE.fullmatch(line):
            declared = match[1]
        elif number > skipped and line.startswith("#") and not _SHEET_ERROR.match(line):
            comment, comment_line = line, number
        elif number > skipped and not line.isspace():
            lines.put_back(taken)
            break
        lines.count_blank(0, len(line))
        if number > skipped + MOST_LINES_ABOVE:
            raise FeatselError(
                f"{lines.name} starts with over {MOST_LINES_ABOVE:,} blank lines or comments; remove them"
            )
    sample = _sample(lines)
    if any("\0" in line for line in sample):
        raise lines.not_text()
    quote = _find_quote(sample)
    dialect = Dialect(separator := _given(settings) or declared or _detect(sample, quote), quote)
    records, is_prose = list(lines.records(sample, dialect)), comment.startswith("# ")
    lines.put_back(sample)
    quoted = re.compile(f"{quote}([^{quote}]*){quote}").findall
    for at, record in enumerate(records[:_QUOTED_RECORDS]):
        records[at] = record._replace(quoted=frozenset(quoted(sample[record.line - lines.number])))
    cells = comment.removeprefix("#").strip(" \n").split(None if separator == SPACES else separator)
    if cells and not cells[0] and not is_prose:
        cells[0] = "id"  # a column headed "#" numbers the rows
    above = Record(comment_line, [cell.strip('"') for cell in cells]) if comment else None
    return Head(lines.name, records, "line", dialect, above, is_prose)


def _sample(lines: Lines) -> list[str]:
    """The first lines. Each long one is weighed as it comes, before it is cut into cells."""
    sample: list[str] = []
    size, more = 0, lines.take(_SAMPLE_CHARACTERS)
    while more:
        sample += more
        if len(more[-1]) > _SAMPLE_CHARACTERS:
            cells = 1 + max(more[-1].count(each) for each in _SEPARATORS if each != SPACES)
            cells = cells if cells > 1 else 1 + more[-1].count(SPACES) - more[-1].count(2 * SPACES)
            if cells > MOST_COLUMNS:
                place = f"{lines.name}, line {lines.number - 1}"
                raise FeatselError(f"{place}: the line has more than {MOST_COLUMNS:,} cells; {_TOO_WIDE}")
            size += 3 * len(more[-1]) + _CELL_BYTES * cells
            require_memory(size, f"reading the first lines of {lines.name}", "save the table as HDF5 or .npy")
        more = lines.take(0) if len(sample) < _MOST_TITLES and _long_lines(sample) < _SAMPLE_LINES else []
    return sample


def _find_quote(sample: list[str]) -> str:
    """Apostrophes are quotes where there are no others, and they enclose the header's cells or most rows'."""
    filled = [line for line in sample[:_MOST_TITLES] if not line.isspace()]
    if not filled or any('"' in line for line in sample):
        return '"'
    enclosed = [len(_SINGLY_QUOTED.findall(line)) if "'" in line else 0 for line in filled]
    headed = enclosed[0] > 1 and not _SINGLY_QUOTED.sub("", filled[0]).strip(",;|\t \n")
    return "'" if headed or 10 * sum(map(bool, enclosed[1:])) > 9 * len(enclosed[1:]) else '"'


def _long_lines(sample: list[str]) -> int:
    """In a wide file the sample is a few lines, and short titles must not crowd out the rows."""
    longest = max(map(len, sample), default=0)
    return sum(len(line) * 16 > longest for line in sample)


def _given(settings: FileSettings) -> str | None:
    if settings.delimiter is None:
        return "\t" if (settings.format or "").lower() == "tsv" else None
    separator = _SEPARATOR_NAMES.get(settings.delimiter.lower(), settings.delimiter)
    if len(separator) != 1 or separator in '"\r\n':
        raise UsageError(f"--delimiter must be one character, tab or space, not {settings.delimiter!r}")
    return separator


def _detect(sample: list[str], quote: str) -> str:
    """The separator that cuts the lines evenly, and into the most numbers. Spaces come last."""
    # The last lines are clear of titles.
    rows = [line for line in sample[-40:] if re.search(r"\w", line)][-_SAMPLE_LINES:]
    rows = [_masked(row, quote) for row in rows]

    def merit(separator: str) -> tuple[bool, bool, bool, int]:
        if separator == SPACES:
            counts = [len(row.split()) - 1 for row in rows]
        else:
            counts = [row.count(separator) for row in rows]
        count, agreeing = Counter(counts).most_common(1)[0] if rows else (0, 0)
        if not count and 2 * sum(map(bool, counts)) <= len(rows):
            return False, False, False, -1 if separator != "," else 0
        cells = [
            cell for row in rows for cell in row.split(separator, 30)[:30] + row.rsplit(separator, 5)[1:]
        ]
        digits = sum(len(cell.strip()) for cell in cells if len(cell) < 40 and is_number(cell))
        return digits > 0, agreeing >= 0.75 * len(rows), separator != SPACES, digits

    present = [each for each in _SEPARATORS if any(each in row for row in rows)]
    if len(present) == 1 and present != [SPACES]:
        return present[0]
    return max(dict.fromkeys([*present, ","]), key=merit)


def _masked(line: str, quote: str) -> str:
    """The line with one character for each quoted cell. Those at its ends show if they are numbers."""
    parts = line.split(quote)
    cells = parts[1:-1:2]
    marks = ["x"] * len(cells)
    for at in {*range(len(cells))[:30], *range(len(cells))[-5:]}:
        marks[at] = "0" if len(cells[at]) < 40 and is_number(cells[at]) else "x"
    parts[1:-1:2] = marks
    return "".join(parts)
