"""Writing CSV and TSV, with every digit, and with text that a spreadsheet will not run."""

from __future__ import annotations

import gzip
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import orjson

from featsel.data.dataset import Dataset
from featsel.data.matrix import to_dense
from featsel.errors import one_line
from featsel.io.cells import as_text, guard_formula, is_gap, is_meant_as_number
from featsel.io.output import open_output
from featsel.io.table import RESERVED_NAMES, ConventionalName

_BATCH_CELLS = 2**16
_NEEDS_QUOTES = re.compile(r"""[,;|\t\r\n"]|^#|'.*'$""")
"""Any separator, and not just the file's own, so that the reader cannot take another for it."""


def write(chunks: Iterable[Dataset], path: str | None) -> None:
    """The ID and the carried text, then the features, then the label."""
    separator = "\t" if _extension(path) in ("tsv", "txt") else ","
    with _opened(path) as stream:
        for number, data in enumerate(map(_printable, chunks) if stream.isatty() else chunks):
            before = [*([] if data.ids is None else [(data.id_name, data.ids)]), *data.carried.items()]
            after = [
                ("label" if isinstance(name, ConventionalName) else name, values)
                for name, values in data.label_columns().items()
            ]
            if not number:
                stream.write(
                    _header(data, [name for name, _ in before], [name for name, _ in after], separator)
                )
            step = max(1, _BATCH_CELLS // max(data.n_features, 1))
            for start in range(0, data.n_samples, step):
                rows = slice(start, start + step)
                columns = [
                    *(_text_cells(values[rows]) for _, values in before),
                    *_feature_cells(to_dense(data.x[rows]), data.levels, separator),
                    *(_text_cells(values[rows]) for _, values in after),
                ]
                stream.write(b"\n".join(map(separator.encode().join, zip(*columns, strict=True))) + b"\n")


def write_table(columns: dict[str, Any], path: str | None) -> None:
    separator = "," if _extension(path) == "csv" else "\t"
    with _opened(path) as stream:
        as_csv = (lambda text: _cell(one_line(text))) if stream.isatty() else _cell
        cell = as_csv if separator == "," else _one_line_cell
        spelled = [
            [cell(name), *(cell(each) if isinstance(each, str) else str(each) for each in values)]
            for name, values in columns.items()
        ]
        stream.write(_encoded("".join(separator.join(row) + "\n" for row in zip(*spelled, strict=True))))


def _printable(data: Dataset) -> Dataset:
    """For a terminal, which would obey the control codes in a user's text."""

    def shown(values: np.ndarray) -> np.ndarray:
        return np.frompyfunc(one_line, 1, 1)(as_text(values))

    return replace(
        data,
        names=None if data.names is None else list(map(one_line, data.names)),
        labels=None if data.labels is None else shown(data.labels),
        label_name=one_line(data.label_name),
        ids=None if data.ids is None else shown(data.ids),
        id_name=one_line(data.id_name),
        carried={one_line(name): shown(values) for name, values in data.carried.items()},
        levels={at: shown(texts) for at, texts in data.levels.items()},
    )


def _extension(path: str | None) -> str:
    return (path or "").lower().removesuffix(".gz").rpartition(".")[2]


@contextmanager
def _opened(path: str | None) -> Iterator[Any]:
    with open_output(path) as stream:
        if path and path.lower().endswith(".gz"):
            # Digits barely compress, so a higher level costs much time for little. No name or time is stored.
            with gzip.GzipFile("", "wb", compresslevel=1, fileobj=stream, mtime=0) as packed:
                yield packed
        else:
            yield stream


def _header(data: Dataset, before: list[str], after: list[str], separator: str) -> bytes:
    # The apostrophe keeps a feature called label or id from being read back as one.
    features = [
        f"'{name}" if name.lower() in RESERVED_NAMES else name
        for name in map(data.name, range(data.n_features))
    ]
    ordered = [*before, *features, *after]
    # Quotes mark a header of numbers as names.
    quote = any(is_gap(name) or is_meant_as_number(name) for name in ordered)
    return _encoded(separator.join(_cell(name, quote) for name in ordered) + "\n")


def _feature_cells(x: np.ndarray, levels: dict[int, np.ndarray], separator: str) -> Iterator[list[bytes]]:
    """For each category, and each run of numbers between them, its part of every line."""
    for before, at in pairwise([-1, *sorted(levels), x.shape[1]]):
        if at > before + 1:
            yield _number_rows(x[:, before + 1 : at], separator)
        if at in levels:
            yield _text_cells(levels[at][x[:, at].astype(np.intp)])


def _number_rows(x: np.ndarray, separator: str) -> list[bytes]:
    # float32 is widened first: its own shortest spelling would read back as another float64.
    x = np.ascontiguousarray(x, {"f": np.float64, "u": np.uint64}.get(x.dtype.kind, np.int64))
    text = orjson.dumps(x, option=orjson.OPT_SERIALIZE_NUMPY)
    if (gaps := x[~np.isfinite(x)]).size:
        words = [b"NaN" if np.isnan(gap) else b"Inf" if gap > 0 else b"-Inf" for gap in gaps.tolist()]
        text = b"".join(part + word for part, word in zip(text.split(b"null"), [*words, b""], strict=True))
    if x.dtype.kind == "f" and (np.rint(x) == x).any():
        text = text.replace(b".0,", b",").replace(b".0]", b"]")
    return text[2:-2].replace(b",", separator.encode()).split(f"]{separator}[".encode())


def _text_cells(values: np.ndarray) -> list[bytes]:
    texts = as_text(values).tolist()
    spelled = {text: _encoded(_cell(text)) for text in set(texts)}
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
