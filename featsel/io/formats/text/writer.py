"""Writing CSV and TSV, with every digit, and with text that a spreadsheet will not run."""

import gzip
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import orjson

from featsel.data.matrix import to_dense
from featsel.errors import one_line
from featsel.io.cells import as_text, guard_formula, is_gap, is_meant_as_number
from featsel.io.output import open_output
from featsel.io.table import RESERVED_NAMES, Table

_BATCH_CELLS = 2**16
_NEEDS_QUOTES = re.compile(r"""[,;|\t\r\n"]|^#|'.*'$""")
"""Any separator, and not just the file's own, so that the reader cannot take another for it."""


def write(tables: Iterable[Table], path: str) -> None:
    """Write the ID and the carried text, then the features, then the label."""
    separator = "\t" if _extension(path) in ("tsv", "txt") else ","
    with _opened(path) as stream:
        shown = one_line if stream.isatty() else str  # a terminal would obey the control codes in a text
        for number, table in enumerate(tables):
            if not number:
                stream.write(_header(table, separator, shown))
            flat, step = table.flat(), max(1, _BATCH_CELLS // max(table.width, 1))
            for rows in (slice(start, start + step) for start in range(0, table.x.shape[0], step)):
                stream.write(_lines(flat, rows, table.copy(rows) if table.copy else {}, separator, shown))


def write_table(columns: dict[str, Any], path: str) -> None:
    """Write the named columns: as CSV if the path says so, and else as TSV with one line to a row."""
    separator = "," if _extension(path) == "csv" else "\t"
    with _opened(path) as stream:
        as_csv = (lambda text: _cell(one_line(text))) if stream.isatty() else _cell
        cell = as_csv if separator == "," else _one_line_cell
        spelled = [
            [cell(name), *(cell(each) if isinstance(each, str) else str(each) for each in values)]
            for name, values in columns.items()
        ]
        stream.write(_encoded("".join(separator.join(row) + "\n" for row in zip(*spelled, strict=True))))


def _extension(path: str) -> str:
    return path.lower().removesuffix(".gz").rpartition(".")[2]


@contextmanager
def _opened(path: str) -> Iterator[Any]:
    with open_output(path) as stream:
        if path.lower().endswith(".gz"):
            # Digits barely compress, so a higher level costs much time for little. No name or time is stored.
            with gzip.GzipFile("", "wb", compresslevel=1, fileobj=stream, mtime=0) as packed:
                yield packed
        else:
            yield stream


def _header(table: Table, separator: str, shown: Callable[[str], str]) -> bytes:
    # The apostrophe keeps a feature called label or id from being read back as one.
    features = [f"'{name}" if name.lower() in RESERVED_NAMES else name for name in table.names or ()]
    ordered = list(map(shown, replace(table, names=features).flat().names or ()))
    # Quotes mark a header of numbers as names.
    quote = any(is_gap(name) or is_meant_as_number(name) for name in ordered)
    return _encoded(separator.join(_cell(name, quote) for name in ordered) + "\n")


def _lines(
    table: Table, rows: slice, copied: dict[int, np.ndarray], separator: str, shown: Callable[[str], str]
) -> bytes:
    """These rows of a flat table. The `copied` cells take the place of its own."""
    x, columns, mark = to_dense(table.x[rows]), [], separator.encode()
    for at, run in table.runs().items():
        if at in copied:
            columns.append(_copied_rows(copied[at], separator))
        else:
            columns.append(
                number_rows(x[:, run], separator) if run else _text_cells(table.text[at][rows], shown)
            )
    lines = list(map(mark.join, zip(*columns, strict=True)))
    if copied and x.size and np.isnan(x[:, 0]).any():  # a reader would pass over a row of blank cells
        first, blank = int(table.numeric()[0]), mark * (table.width - 1)
        lines = [blank[:first] + b"NaN" + blank[first:] if line == blank else line for line in lines]
    return b"\n".join(lines) + b"\n"


def _copied_rows(cells: np.ndarray, separator: str) -> list[bytes]:
    if cells.shape[1] == 1:
        return cells[:, 0].tolist()
    padded = cells.astype(f"S{cells.itemsize + 1}", order="C")
    ends = padded.view(np.uint8)[:, cells.itemsize :: padded.itemsize]
    ends[:, :-1], ends[:, -1] = ord(separator), ord("\n")
    return padded.tobytes().translate(None, b"\0").split(b"\n")[:-1]


def number_rows(x: np.ndarray, separator: str) -> list[bytes]:
    """Each row of numbers in the shortest spelling that reads back exactly."""
    # float32 is widened first: its own shortest spelling would read back as another float64.
    x = np.ascontiguousarray(x, {"f": np.float64, "u": np.uint64}.get(x.dtype.kind, np.int64))
    text = orjson.dumps(x, option=orjson.OPT_SERIALIZE_NUMPY)
    if (gaps := x[~np.isfinite(x)]).size:
        words = [b"NaN" if np.isnan(gap) else b"Inf" if gap > 0 else b"-Inf" for gap in gaps.tolist()]
        text = b"".join(part + word for part, word in zip(text.split(b"null"), [*words, b""], strict=True))
    if x.dtype.kind == "f" and (np.rint(x) == x).any():
        text = text.replace(b".0,", b",").replace(b".0]", b"]")
    return text[2:-2].replace(b",", separator.encode()).split(f"]{separator}[".encode())


def _text_cells(values: np.ndarray, shown: Callable[[str], str]) -> list[bytes]:
    texts = as_text(values).tolist()
    spelled = {text: _encoded(_cell(shown(text))) for text in set(texts)}
    return [spelled[text] for text in texts]


def _cell(text: str, quote: bool = False) -> str:
    text = guard_formula(text)
    return _quoted(text) if quote or _NEEDS_QUOTES.search(text) else text


def _one_line_cell(text: str) -> str:
    text = guard_formula(one_line(text))
    return _quoted(text) if text.startswith('"') else text


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")
