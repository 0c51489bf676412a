"""The first lines of a file, and the separator and the quotes that they show."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass

from featsel.compute.memory import require_memory
from featsel.errors import FeatselError, UsageError
from featsel.io.cells import is_number
from featsel.io.formats.protocol import FileSettings
from featsel.io.formats.text.lines import SPACES, Dialect, Head, Lines, Record

MOST_COLUMNS = 2**22
"""Three times the cells of the largest single-cell tables that are shared as text."""
MOST_LINES_ABOVE = 100_000
"""Blank lines and comments above the table. GEO's longest preambles are a tenth of this."""

_CANDIDATES = ("\t", ";", ",", "|", SPACES)
_NAMED = {"\\t": "\t", "tab": "\t", "space": SPACES, "whitespace": SPACES, "comma": ",", "semicolon": ";"}
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)
_SHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]|#N/A")
_SINGLY_QUOTED = re.compile(r"(?:^|[,;|\t ])'[^']*'(?=[,;|\t\n ]|$)")
_SAMPLE_CHARACTERS = 2**16
_SAMPLE_LINES = 6
_MOST_TITLES = 200
_CELL_BYTES = 80  # a short string, and its places in the lists that hold it while the layout is found
_QUOTED_RECORDS = 30  # the header, and the rows that it is compared with, lie within these


@dataclass(frozen=True)
class Opening:
    """The first lines of a text file, and the dialect that they show."""

    lines: list[str]
    """The first lines below any comments, and the last that were taken."""
    dialect: Dialect
    comment: str
    """The last comment above them."""
    comment_line: int

    def head(self, lines: Lines) -> Head:
        """The first lines as records, with the cells that were quoted."""
        start, quote = lines.number - len(self.lines), self.dialect.quote
        records = list(lines.records(self.lines, self.dialect))
        quoted = re.compile(f"{quote}([^{quote}]*){quote}").findall
        for at, record in enumerate(records[:_QUOTED_RECORDS]):
            records[at] = record._replace(quoted=frozenset(quoted(self.lines[record.line - start])))
        return Head(lines.name, records, "line", self.dialect.separator, self._comment_record())

    def _comment_record(self) -> Record | None:
        if not self.comment:
            return None
        separator = None if self.dialect.separator == SPACES else self.dialect.separator
        cells = self.comment.removeprefix("#").strip(" \n").split(separator)
        if cells and not cells[0] and not self.comment.startswith("# "):
            cells[0] = "id"  # a column headed "#" numbers the rows
        return Record(self.comment_line, [cell.strip('"') for cell in cells])


def read_opening(lines: Lines, settings: FileSettings) -> Opening:
    """Pass any comments, and take the first lines. Refuses a file that is binary or far too wide."""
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
    dialect = Dialect(_given(settings) or declared or _detect(sample, quote), quote)
    return Opening(sample, dialect, comment, comment_line)


def _sample(lines: Lines) -> list[str]:
    """The first lines. Each long one is weighed as it comes, before it is cut into cells."""
    sample: list[str] = []
    size, more = 0, lines.take(_SAMPLE_CHARACTERS)
    while more:
        sample += more
        if len(more[-1]) > _SAMPLE_CHARACTERS:
            cells = 1 + max(more[-1].count(each) for each in _CANDIDATES if each != SPACES)
            cells = cells if cells > 1 else 1 + more[-1].count(SPACES) - more[-1].count(2 * SPACES)
            if cells > MOST_COLUMNS:
                raise FeatselError(
                    f"{lines.name}, line {lines.number - 1}: the line has more than {MOST_COLUMNS:,} cells; "
                    "check --format, or save the table as HDF5 or .npy"
                )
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
    separator = _NAMED.get(settings.delimiter.lower(), settings.delimiter)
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

    present = [each for each in _CANDIDATES if any(each in row for row in rows)]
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
