"""Rows of cells, as a sheet holds them, are read as their export to text is."""

import datetime

import pytest

from featsel.errors import FeatselError
from featsel.io.formats.text.grid import grid_columns, read_grid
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


def test_a_sheet():
    data = read_grid(SHEET, ReadSettings(), "book")
    assert (data.names, data.x[:, 0].tolist()) == (["a", "b"], [1.125, 0.1 + 0.2, 3])
    assert (data.carried["day"][0], data.place(1, 1)) == ("2024-01-02", "row 6, column 3 ('b')")
    assert [note.split(" (")[0] for note in data.notes] == [
        "left out row 1 above the header",
        "left out row 4 of units",
        "left out row 8 of totals",
    ]
    assert [column[0] for column in grid_columns(SHEET[2:])] == SHEET[2]


def test_numbers_stored_as_text_are_names_or_follow_the_decimal_mark():
    assert read_grid([["9", "2"], [1, 5], [7, 3]], ReadSettings(), "book").names == ["9", "2"]
    typed = read_grid([["a", "b"], [1.125, "2,5"], [4.118, "3,5"]], ReadSettings(decimal=","), "book")
    assert typed.x.tolist() == [[1.125, 2.5], [4.118, 3.5]]


def test_a_bad_cell_is_named_by_its_row():
    with pytest.raises(FeatselError, match="book, row 4, column 1"):
        read_grid([["a"], [1], [2], ["#REF!"], [3]], ReadSettings(), "book")
