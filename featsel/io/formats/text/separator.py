"""The first lines of a file, and the character that separates their cells."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass

from featsel.errors import FeatselError, UsageError
from featsel.io.cells import is_number
from featsel.io.formats.text.lines import SPACES, Lines
from featsel.io.settings import ReadSettings

_CANDIDATES = ("\t", ";", ",", "|", SPACES)
_NAMED = {"\\t": "\t", "tab": "\t", "space": SPACES, "whitespace": SPACES, "comma": ",", "semicolon": ";"}
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)
_QUOTED = re.compile(r'"[^"]*"')
_SAMPLE_CHARACTERS = 2**16
_SAMPLE_LINES = 6
_MOST_TITLES = 200


@dataclass(frozen=True)
class Head:
    lines: list[str]
    """From line 1, with comments above the table and Excel's sep= line made blank."""
    separator: str
    last_comment: tuple[int, str] | None
    """Its line and text. numpy and others write the header as a comment."""


def read_head(lines: Lines, settings: ReadSettings) -> Head:
    above: list[str] = []
    declared, comment = None, None
    while taken := lines.take(0):
        line = taken[0].removeprefix("\ufeff")
        if match := _SEP_LINE.fullmatch(line):
            declared = match[1]
        elif line.startswith("#") and not re.match(r"#[A-Z/0]+[!?]|#N/A", line):
            comment = (len(above) + 1, line)
        elif line.strip():
            lines.put_back([line])
            break
        above.append("\n")
    sample = lines.take(_SAMPLE_CHARACTERS, _SAMPLE_LINES)
    while len(sample) < _MOST_TITLES and _long_lines(sample) < _SAMPLE_LINES and (more := lines.take(0)):
        sample += more
    if any("\0" in line for line in sample):
        raise FeatselError(
            f"{lines.name} holds zero bytes, which text does not; check --encoding or --format"
        )
    separator = _given(settings) or declared or _detect(sample)
    return Head(above + sample, separator, comment)


def _long_lines(sample: list[str]) -> int:
    """In a wide file the sample is a few lines, and short titles must not crowd out the rows."""
    longest = max(map(len, sample), default=0)
    return sum(len(line) * 16 > longest for line in sample)


def _given(settings: ReadSettings) -> str | None:
    if settings.delimiter is None:
        return "\t" if (settings.format or "").lower() == "tsv" else None
    separator = _NAMED.get(settings.delimiter.lower(), settings.delimiter)
    if len(separator) != 1 or separator in '"\r\n':
        raise UsageError(f"--delimiter must be one character, tab or space, not {settings.delimiter!r}")
    return separator


def _detect(sample: list[str]) -> str:
    """The separator that cuts the lines evenly, and into the most numbers. Spaces come last."""
    # The last lines are clear of titles.
    rows = [_QUOTED.sub(_mask, line) for line in sample[-40:] if re.search(r"\w", line)][-_SAMPLE_LINES:]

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


def _mask(quoted: re.Match[str]) -> str:
    return "0" if is_number(quoted[0][1:-1]) else "x"
