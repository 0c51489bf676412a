"""Lines of a known layout, turned into numbers and text by a fast path or a careful one."""

import re
from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from featsel.errors import FeatselError, counted
from featsel.io.cells import is_text, to_numbers, without_signs
from featsel.io.formats.text.layout import Layout
from featsel.io.formats.text.lines import LONGEST_CELL, SPACES, Lines, Record

BATCH_CHARACTERS = 2**17  # stays in the processor's cache, and one odd cell slows no more than this
_ROW_END = -8.765432101234567e-307
"""Put after each row's numbers, so that a short or long row shows without counting separators."""
_GAP = b"-7e21"
"""Stands in for a gap, since JSON has no NaN. It is short, and so quick to insert and to parse."""
_GAP_WORDS = (b"#N/A", b"N/A", b"NaN", b"NA", b"nan", b"null", b"NULL", b"None", b"?")
_WORD_MARK, _BLANK_MARK = b"\1", b"\2"
_HIDDEN = "\0"
"""Stands in for a separator inside quotes, so that a line can be split without regard to them."""


@dataclass
class Rows:
    """A batch of parsed rows: their numbers, their text columns by position, and their lines."""

    x: np.ndarray
    text: dict[int, list[str]]
    lines: np.ndarray
    words: list[tuple[int, int, str]] = field(default_factory=list)
    """The line, the column and the text of each cell that should be a number and is not. It is NaN in `x`."""
    text_rows: list[Record] = field(default_factory=list)
    """In a transposed file, the rows of text. They are NaN in `x`."""
    batch: tuple[int, Sequence[str]] = (0, ())
    """The number of the first line that the rows were parsed from, and those lines."""

    @cached_property
    @np.errstate(all="ignore")
    def sums(self) -> np.ndarray:
        """Each column's sum, which is NaN where the column has a gap."""
        return self.x.sum(axis=0)

    def keep_first(self, count: int) -> None:
        """Drop the rows after the first `count`."""
        vars(self).pop("sums", None)
        self.words = [word for word in self.words if word[0] < self.lines[count]]
        self.x, self.lines = self.x[:count], self.lines[:count]
        self.text = {at: cells[:count] for at, cells in self.text.items()}


def read_rows(lines: Lines, layout: Layout) -> Iterator[Rows]:
    """The rest of the table in small batches, none of them empty."""
    plain = PlainParser(layout)
    while batch := lines.take(BATCH_CHARACTERS):
        first = lines.number - len(batch)
        if parsed := plain.parse(batch):
            yield Rows(*parsed, np.arange(first, lines.number), batch=(first, batch))
            continue
        found = list(lines.records(batch, layout.dialect))
        records = [record for record in found if not _is_comment(record, layout)]
        lines.count_blank(len(found) - len(records), sum(map(len, batch)) if found and not records else 0)
        if records:
            yield replace(parse_records(records, layout), batch=(first, batch))


def parse_records(records: list[Record], layout: Layout) -> Rows:
    """The careful path, which takes any spelling of a number and finds the place of every fault."""
    width, numeric = layout.width, layout.numeric()
    for line, cells, _ in records:
        if len(cells) != width and (len(cells) < width or any(map(str.strip, cells[width:]))):
            raise FeatselError(
                f"{layout.source}, {layout.unit} {line}: {counted(len(cells), 'cell')} where the table has "
                f"{width:,}; correct the {layout.unit}, or check --delimiter"
            )
    text = {at: [record.cells[at] for record in records] for at in layout.text}
    cells_of, _ = without_signs([list(map(record.cells.__getitem__, numeric)) for record in records])
    numbers = [to_numbers(cells, layout.decimal) for cells in cells_of]
    rows = Rows(np.array(numbers, float), text, np.array([record.line for record in records]))
    for row in np.flatnonzero(np.isnan(rows.x).any(axis=1)).tolist():
        if None not in numbers[row]:
            continue
        line, cells = records[row].line, cells_of[row]
        if layout.transposed and is_text(cells):
            rows.text_rows.append(Record(line, cells))
        else:
            found = zip(numeric, cells, numbers[row], strict=True)
            rows.words += [(line, at, cell) for at, cell, number in found if number is None]
    return rows


def _is_comment(record: Record, layout: Layout) -> bool:
    return len(record.cells) < layout.width and record.cells[0].partition(" ")[0] == "#"


def _json_parser() -> Callable[[bytes], Any]:
    """A function from a JSON array of numbers to a buffer of doubles."""
    try:
        import simdjson
    except ImportError:  # it has no wheels for the newest Pythons
        import orjson

        return lambda text: array("d", orjson.loads(text))
    parser = simdjson.Parser()
    return lambda text: parser.parse(text).as_buffer(of_type="d")  # type: ignore[union-attr]


class PlainParser:
    """The fast path: clean lines, whose longest run of number columns is parsed as one JSON array.

    simdjson and orjson both round correctly, as float() does, at a fraction of the cost. Whatever they
    would read differently from the careful path, they refuse, and those lines then take the careful path.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout, self._parse_json = layout, _json_parser()
        self._separator, self._quote = layout.dialect
        self._quoted_cell = re.compile(" *Q([^Q]*(?:QQ[^Q]*)*)Q[ \n]*".replace("Q", self._quote))
        before, after = max(pairwise((-1, *layout.text, layout.width)), key=lambda run: run[1] - run[0])
        self._start, self._stop = before + 1, after
        self._to_json = self._translation()
        self._had_gaps = False

    def parse(self, lines: list[str]) -> tuple[np.ndarray, dict[int, list[str]]] | None:
        """The numbers and the text columns, or None if any line is not plain."""
        if self._start == self._stop or not self._separator.isascii():
            return None
        try:
            quoted = self._quote in "".join(lines)
            runs, edges = self._cut(self._hide_separators(lines) if quoted else lines)
            if any(len(cells[-1]) > LONGEST_CELL for cells in edges.values()):
                return None
            x = self._numbers(runs, quoted)
            blank = f" \t\n{self._separator}{self._quote}"
            if self._had_gaps and not all(line.strip(blank) for line in lines):
                return None
            cells = {at: self._unquoted(each) if quoted else list(each) for at, each in edges.items()}
            text = {at: cells.pop(at) for at in self._layout.text}
            return self._with_edges(x, cells) if cells else x, text
        except ValueError, TypeError, RuntimeError:
            return None

    def _translation(self) -> bytes | None:
        """Turns the file's marks into JSON's, and spoils those that JSON would misread."""
        marks = {",": "x"} | ({".": "x", ",": "."} if self._layout.decimal == "," else {})
        if self._separator == ",":
            marks[_HIDDEN] = marks[","]
        marks[self._separator] = ","
        changed = {old: new for old, new in marks.items() if old != new and old.isascii()}
        if changed == {_HIDDEN: "x"}:
            return None
        return bytes.maketrans("".join(changed).encode(), "".join(changed.values()).encode())

    def _hide_separators(self, lines: list[str]) -> list[str]:
        text = "".join(lines)
        codes = np.frombuffer(text.encode(), np.uint8)
        inside = odd_so_far(codes == ord(self._quote))
        if _HIDDEN in text or inside[-1] or (inside & (codes == ord("\n"))).any():
            raise ValueError("a cell that spans lines")
        inside &= codes == ord(self._separator)
        if not inside.any():
            return lines
        return (codes * ~inside).tobytes().decode().removesuffix("\n").split("\n")

    def _cut(self, lines: list[str]) -> tuple[Sequence[str], dict[int, tuple[str, ...]]]:
        """Each line's run of numbers, and the columns on either side of it."""
        layout, separator = self._layout, self._separator
        if separator == SPACES:
            lines = [
                " ".join(line.split()) if "  " in line or "\t" in line else line.strip() for line in lines
            ]
        elif layout.trailing:
            lines = [line.rstrip("\n").removesuffix(separator) for line in lines]
        edges: dict[int, tuple[str, ...]] = {}
        runs: Sequence[str] = lines
        if self._start:
            *left, runs = zip(*[line.split(separator, self._start) for line in runs], strict=True)
            edges.update(zip(range(self._start), left, strict=True))
        if count := layout.width - self._stop:
            runs, *right = zip(*[line.rsplit(separator, count) for line in runs], strict=True)
            edges.update(zip(range(self._stop, layout.width), right, strict=True))
        return runs, edges

    def _numbers(self, runs: Sequence[str], quoted: bool) -> np.ndarray:
        separator, point = self._separator, "," if self._layout.decimal == "," else "."
        mark = _HIDDEN if point == separator else point
        end = f"{separator}{repr(_ROW_END).replace('.', mark)}{separator}"
        # One join makes the whole document, brackets and all.
        text = end.join([f"[{runs[0]}", *runs[1:], "0]"]).encode()
        if text.find(b"[", 1) > 0:
            raise ValueError("not plain numbers")
        if quoted and self._quote.encode() in text:
            text = text.translate(self._to_json, self._quote.encode())
        elif self._to_json:
            text = text.translate(self._to_json)
        if not self._had_gaps:
            try:
                return self._parsed(text, len(runs))
            except ValueError, TypeError:
                pass
        text, count = _with_gaps_as_numbers(text)
        x = self._parsed(text, len(runs)).copy()
        gaps, self._had_gaps = x == float(_GAP), count > 0
        if np.count_nonzero(gaps) != count:
            raise ValueError("a number that is the stand-in for a gap, or that a gap ran into")
        np.putmask(x, gaps, np.nan)
        return x

    def _parsed(self, text: bytes, rows: int) -> np.ndarray:
        values = np.frombuffer(self._parse_json(text))[:-1].reshape(rows, self._stop - self._start + 1)
        if (values[:, -1] != _ROW_END).any():
            raise ValueError("rows of different lengths")
        return values[:, :-1]

    def _with_edges(self, run: np.ndarray, edges: dict[int, list[str]]) -> np.ndarray:
        numbers = [to_numbers(cells, self._layout.decimal) for cells in edges.values()]
        columns, left = np.array(numbers, float).T, sum(at < self._start for at in edges)
        if any(None in numbers[at] for at in np.flatnonzero(np.isnan(columns).any(axis=0))):
            raise ValueError("text among the numbers")
        return np.hstack([columns[:, :left], run, columns[:, left:]])

    def _unquoted(self, cells: tuple[str, ...]) -> list[str]:
        quote, joined = self._quote, "\n".join(map(str.strip, cells))
        if quote not in joined and _HIDDEN not in joined:
            return list(cells)
        if joined[0] == joined[-1] == quote and joined.count(quote) == 2 * len(cells):
            inner = joined[1:-1].replace(_HIDDEN, self._separator).split(f"{quote}\n{quote}")
            if len(inner) == len(cells):  # every cell is quoted, and holds no other quote
                return inner
        bare = {cell: self._bare(cell) for cell in set(cells)}
        return list(map(bare.__getitem__, cells))

    def _bare(self, cell: str) -> str:
        if match := self._quoted_cell.fullmatch(cell):
            return match[1].replace(2 * self._quote, self._quote).replace(_HIDDEN, self._separator)
        if self._quote in cell or _HIDDEN in cell:
            raise ValueError("a quote that opens inside a cell")
        return cell


def odd_so_far(marks: np.ndarray) -> np.ndarray:
    """Whether an odd number of marks lies at or before each place. Worked out 64 places at a time."""
    packed = np.packbits(marks, bitorder="little")
    words = np.concatenate([packed, np.zeros(-len(packed) % 8, np.uint8)]).view("<u8")
    for shift in (1, 2, 4, 8, 16, 32):
        words ^= words << np.uint64(shift)
    words[1:] ^= -np.bitwise_xor.accumulate(words[:-1] >> np.uint64(63))
    return np.unpackbits(words.view(np.uint8), count=len(marks), bitorder="little").view(bool)


def _with_gaps_as_numbers(text: bytes) -> tuple[bytes, int]:
    """The text with a stand-in for each gap, and the number of gaps.

    numpy marks each gap with one byte, since bytes.replace finds one byte ten times as fast as a word.
    """
    gap = b" " + _GAP + b" "  # the spaces keep it from joining a neighbour into one number
    marked = bytearray(text.replace(b"\n", b""))
    codes, count = np.frombuffer(marked, np.uint8), 0
    if _WORD_MARK in marked or _BLANK_MARK in marked:
        raise ValueError("control codes among the numbers")
    for word in (word for word in _GAP_WORDS if all(letter in marked for letter in word)):
        starts = np.flatnonzero(codes[: -len(word)] == word[0])
        for offset in range(1, len(word)):
            starts = starts[codes[starts + offset] == word[offset]]
        for offset, code in enumerate(_WORD_MARK.ljust(len(word))):
            codes[starts + offset] = code
        count += len(starts)
    ends = codes == ord(",")
    ends[0] = True  # the bracket, after which the first cell may be blank
    blanks = np.flatnonzero(ends[:-1] & ends[1:]) + 1
    codes[blanks] = ord(_BLANK_MARK)
    return bytes(marked).replace(_WORD_MARK, gap).replace(_BLANK_MARK, _GAP + b","), count + len(blanks)
