"""Weka's ARFF. scipy's reader refuses strings, sparse rows and accents, which OpenML's files often hold."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from featsel.data.dataset import Kind
from featsel.errors import FeatselError, counted
from featsel.io.cells import text_array
from featsel.io.formats import FileSettings
from featsel.io.formats.protocol import Codec, Request
from featsel.io.formats.text.lines import Lines, gather
from featsel.io.names import tidy
from featsel.io.source import Source
from featsel.io.table import DeclaredRoles, Table

_QUOTED = r"""'(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+\""""
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{.*\}}|\w+)")
_WORD = r"[^\s,{}%]"
_TOKEN = re.compile(rf"{_QUOTED}|%.*|{_WORD}+")
_LEVEL = re.compile(rf"{_QUOTED}|{_WORD}+(?: +{_WORD}+)*")
"""Between commas, a nominal value may have spaces and no quotes. Weka refuses that, but others write it."""
_NUMERIC = ("numeric", "real", "integer")


class _Attribute(NamedTuple):
    """One @attribute line of the header."""

    name: str
    is_number: bool
    levels: list[str]
    """The values of a nominal attribute."""


def read(source: Source, settings: FileSettings, request: Request) -> Table:
    """The attributes as columns, with the kinds that the header declares."""
    lines = _statements(Lines(source.stream, settings.encoding, source.name))
    attributes = _header(lines, source.name)
    numeric = [at for at, each in enumerate(attributes) if each.is_number]
    names, zeros = [each.name for each in attributes], [(each.levels or ["0"])[0] for each in attributes]
    spaced = sorted({level for each in attributes for level in each.levels if " " in level}, reverse=True)
    token = re.compile("".join(f"{re.escape(level)}(?!{_WORD})|" for level in spaced) + _TOKEN.pattern)
    rows = ((number, _cells(line, token, zeros, f"{source.name}, line {number}")) for number, line in lines)
    x, cells, places = gather(rows, names, numeric, source.name)
    kinds = {each.name: Kind.CATEGORY for each in attributes if each.levels and not each.is_number}
    measured = frozenset(each.name for each in attributes if each.is_number and not each.levels)
    last = names[-1] if attributes[-1].levels else ""
    declared = DeclaredRoles(kinds=kinds, class_attribute=last, numbers=measured)
    text = {at: text_array(column) for at, column in cells.items()}
    table = Table(x, names, text, source.name, declared=declared, lines=places)
    return table.turned() if settings.transpose else table


def _cells(line: str, token: re.Pattern[str], zeros: list[str], where: str) -> list[str]:
    """A value for each attribute, without the row's weight. `zeros` are those that a sparse row omits."""
    cells = _values(re.sub(r",\s*\{[^{}'\"]*\}$", "", line), token)
    if line[0] == "{":
        return _sparse_row(cells, zeros, where)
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
            levels = _values(found[2], _LEVEL if "," in kind else _TOKEN) if kind[0] == "{" else []
            # An indicator is the same feature as a number and as a category, and every method takes numbers.
            attributes.append(
                _Attribute(tidy(_unquoted(found[1])), kind in _NUMERIC or levels == ["0", "1"], levels)
            )
        elif not line.lower().startswith("@relation"):
            raise FeatselError(
                f"{source}, line {number}: an ARFF file has @attribute lines here, and then @data"
            )
    raise FeatselError(f"{source} is truncated, or is not ARFF: it has no @data line")


def _values(text: str, token: re.Pattern[str]) -> list[str]:
    """The values in a list. A bare question mark is a gap."""
    return ["" if each == "?" else _unquoted(each) for each in token.findall(text) if each[0] != "%"]


def _sparse_row(tokens: list[str], zeros: list[str], where: str) -> list[str]:
    cells, indices = list(zeros), tokens[::2]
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


CODEC = Codec(read)
