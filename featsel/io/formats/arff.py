"""Weka's ARFF. scipy's reader refuses strings, sparse rows and accents, which OpenML's files often hold."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from featsel.data.dataset import Dataset, Kind
from featsel.errors import FeatselError, counted
from featsel.io.formats.arrays.assemble import parts_of
from featsel.io.formats.arrays.variables import headed_columns
from featsel.io.formats.protocol import Codec
from featsel.io.formats.text.gather import gather
from featsel.io.formats.text.lines import Lines
from featsel.io.labels import text_array
from featsel.io.names import tidy
from featsel.io.settings import ReadSettings
from featsel.io.source import Source
from featsel.io.table import LABEL_NAMES, Table, refuse_key

_QUOTED = r"""'(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+\""""
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{.*\}}|\w+)")
_TOKEN = re.compile(rf"{_QUOTED}|%.*|[^\s,{{}}%]+")
_NUMERIC = ("numeric", "real", "integer")


class _Attribute(NamedTuple):
    name: str
    is_number: bool
    levels: list[str]
    """The values of a nominal attribute."""


def read(source: Source, settings: ReadSettings, stream: bool) -> Dataset:
    refuse_key(settings, source.name)
    attributes, table, lines = _parse(source, settings)
    last = attributes[-1]
    is_named = any(each.name.lower() in LABEL_NAMES for each in attributes)
    if last.levels and not (is_named or settings.transpose) and settings.label is settings.labels is None:
        settings = replace(settings, label=last.name)
        table = replace(table, notes=("took the last attribute for the label, as Weka does",))
    parts = parts_of(table, settings)
    if not settings.transpose:
        kinds = {each.name: Kind.CATEGORY for each in attributes if each.levels and not each.is_number}
        parts.fields.update(lines=lines, kinds=kinds)
    return parts.dataset(source, stream)


def read_labels(source: Source, settings: ReadSettings) -> list[np.ndarray]:
    return headed_columns(_parse(source, settings)[1])


def _parse(source: Source, settings: ReadSettings) -> tuple[list[_Attribute], Table, np.ndarray]:
    """The attributes, the table, and each row's line."""
    lines = _statements(Lines(source.stream, settings.encoding, source.name))
    attributes = _header(lines, source.name)
    numeric = [at for at, each in enumerate(attributes) if each.is_number]
    names, zeros = [each.name for each in attributes], [(each.levels or ["0"])[0] for each in attributes]
    rows = ((number, _cells(line, zeros, f"{source.name}, line {number}")) for number, line in lines)
    x, text, places = gather(rows, names, numeric, source.name)
    return attributes, Table(x, names, {at: text_array(column) for at, column in text.items()}), places


def _cells(line: str, zeros: list[str], where: str) -> list[str]:
    """A value for each attribute, without the row's weight. `zeros` are those that a sparse row omits."""
    if line[0] == "{":
        return _sparse_row(line, zeros, where)
    cells = _values(re.sub(r",\s*\{[^{}'\"]*\}$", "", line))
    if len(cells) != len(zeros):
        raise FeatselError(f"{where}: {counted(len(cells), 'value')} for {counted(len(zeros), 'attribute')}")
    return cells


def _statements(lines: Lines) -> Iterator[tuple[int, str]]:
    while batch := lines.take(2**16):
        for number, line in enumerate(map(str.strip, batch), lines.number - len(batch)):
            if line and line[0] != "%":
                yield number, line
            else:
                lines.count_blank(1, len(line))


def _header(lines: Iterator[tuple[int, str]], source: str) -> list[_Attribute]:
    attributes: list[_Attribute] = []
    for number, line in lines:
        if line.lower().startswith("@data") and attributes:
            return attributes
        if found := _ATTRIBUTE.match(line):
            if (kind := found[2].lower()) == "relational":
                raise FeatselError(f"{source}, line {number}: a relational attribute is not one value a row")
            levels = _values(found[2]) if kind[0] == "{" else []
            # An indicator is the same feature as a number and as a category, and every method takes numbers.
            attributes.append(
                _Attribute(tidy(_unquoted(found[1])), kind in _NUMERIC or levels == ["0", "1"], levels)
            )
        elif not line.lower().startswith("@relation"):
            raise FeatselError(
                f"{source}, line {number}: an ARFF file has @attribute lines here, and then @data"
            )
    raise FeatselError(f"{source} is truncated, or is not ARFF: it has no @data line")


def _values(text: str) -> list[str]:
    """The values in a list. A bare question mark is a gap."""
    return ["" if token == "?" else _unquoted(token) for token in _TOKEN.findall(text) if token[0] != "%"]


def _sparse_row(line: str, zeros: list[str], where: str) -> list[str]:
    cells, tokens = list(zeros), _values(re.sub(r"\}\s*,\s*\{[^{}]*\}$", "}", line))
    indices = tokens[::2]
    if len(tokens) % 2 or not all(index.isdecimal() and int(index) < len(cells) for index in indices):
        raise FeatselError(f"{where}: a sparse row must pair each value with the number of an attribute")
    for index, value in zip(indices, tokens[1::2], strict=True):
        cells[int(index)] = value
    return cells


def _unquoted(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return token
    return re.sub(
        r"\\(.)", lambda found: {"n": "\n", "t": "\t", "r": "\r"}.get(found[1], found[1]), token[1:-1]
    )


CODEC = Codec(read, read_labels=read_labels)
