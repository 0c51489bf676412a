"""Rows of cells, as a sheet holds them, are read as their export to text is."""

import datetime

import pytest

from featsel.errors import FeatselError
from featsel.io.formats import FileSettings
from featsel.io.formats.protocol import Request
from featsel.io.formats.text.reader import read_grid
from featsel.io.roles.assign import Roles
from featsel.io.settings import ReadSettings

SHEET = [
    ["Results"],
    [],
    ["id", "a", "b", "day", "label"],
    [None, "mm", "kg"],
    ["s1", 1.125, 7, datetime.date(2024, 1, 2), "x"],
    ["s2", 0.1 + 0.2, None, datetime.date(2024, 1, 3), "y"],
    ["s3", 3.0, 9.0, datetime.date(2024, 1, 2), "x"],
    ["Total", 4.425, 16],
]


def read_sheet(grid, **options):
    settings = ReadSettings(**options)
    roles = Roles(settings)
    return roles.place(read_grid(grid, settings.for_codec(), roles, "book")).data


def test_a_sheet():
    data = read_sheet(SHEET)
    assert (data.names, data.x[:, 0].tolist()) == (["a", "b"], [1.125, 0.1 + 0.2, 3])
    assert (data.carried["day"][0], data.place(1, 1)) == ("2024-01-02", "row 6, column 3 ('b')")
    assert [note.split(" (")[0] for note in data.notes] == [
        "left out row 1 above the header",
        "left out row 4 of units",
        "left out row 8 of totals",
    ]
    cells = read_grid(SHEET[2:], FileSettings(), Request(cells_only=True), "book")
    assert [column[0] for column in cells.text.values()] == SHEET[2]


def test_numbers_stored_as_text_are_names_or_follow_the_decimal_mark():
    assert read_sheet([["9", "2"], [1, 5], [7, 3]]).names == ["9", "2"]
    typed = read_sheet([["a", "b"], [1.125, "2,5"], [4.118, "3,5"]], decimal=",")
    assert typed.x.tolist() == [[1.125, 2.5], [4.118, 3.5]]


def test_a_bad_cell_is_named_by_its_row():
    with pytest.raises(FeatselError, match="book, row 4, column 1"):
        read_sheet([["a"], [1], [2], ["#REF!"], [3]])
