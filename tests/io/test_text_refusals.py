"""What cannot be read safely is refused, at its place."""

import gzip

import numpy as np
import pytest


def table(rows, odd=None):
    """Rows `s1,1,2,x` and so on, with some lines replaced."""
    lines = {1: "id,a,b,label", **{row + 1: f"s{row},{row % 7},{row % 5}.5,x" for row in range(1, rows + 1)}}
    return "\n".join({**lines, **(odd or {})}.values()) + "\n"


@pytest.mark.parametrize("line", [2, 4])
@pytest.mark.parametrize("cell", ["#DIV/0!", "approx 3", "1_000", "12%", "(3)", "[4]", "1.2.3", "-"])
def test_one_bad_cell_among_few(cell, line, refused, saved):
    path = saved(table(5, {line: f"s,1,{cell},x"}))
    for stream in (False, True):
        refused(path, f"line {line}, column 3 ('b'): {cell!r}", "--exclude", stream=stream)


@pytest.mark.parametrize("line", [2, 12_000])
@pytest.mark.parametrize("cell", ["#DIV/0!", "900 - 1100", "12%", "-"])
def test_one_bad_cell_among_many_is_a_gap(cell, line, read, saved, dense):
    path = saved(table(12_000, {line: f"s,1,{cell},x"}))
    for data in (read(path), read(path, stream=True)):
        assert np.argwhere(np.isnan(dense(data.x))).tolist() == [[line - 2, 1]]
        assert f"'b' as missing, first {cell!r} in line {line}" in data.notes[0]


@pytest.mark.parametrize("row", ["id,a,b,label", 's,1,"2,5",x'])
def test_a_second_header_or_decimal_mark_is_no_gap(row, refused, saved):
    refused(saved(table(200, {90: row})), "line 90")


def test_a_bad_cell_in_a_first_row_is_not_a_header(refused, saved):
    refused(saved("4,oops,1\n3,5,2\n1,9,4\n"), "line 1, column 2: 'oops'", "--header")


@pytest.mark.parametrize("pattern", ["({})", "{}-", "<{}"])
def test_dressed_numbers_are_not_dropped_as_text(pattern, refused, saved):
    text = "a,b\n" + "".join(f"{row},{pattern.format(row)}\n" for row in range(1, 5))
    refused(saved(text), "line 2, column 2", "not a plain number")


def test_a_number_column_that_starts_with_words_is_not_dropped(refused, saved):
    text = "a,b\n" + "1234567.25,below limit\n" * 4000 + "".join(f"1,{row}\n" for row in range(5000))
    refused(saved(text), "line 2, column 2 ('b'): 'below limit'")


def test_a_comma_that_could_be_either_mark(refused, saved, read):
    refused(saved('a,b\n1,"1,200"\n2,"3,450"\n'), "line 2, column 2", "decimal comma or a thousands comma")
    assert read(saved("a;b\n1;1,200\n2;3,450\n")).x[:, 1].tolist() == [1.2, 3.45]


def test_mixed_decimal_marks(refused, saved):
    refused(saved("a;b\n1,5;2,5\n3,5;4.5\n"), "line 3, column 2", "decimal mark")


@pytest.mark.parametrize("line", [2, 3, 6, 12_000])
@pytest.mark.parametrize(("row", "cells"), [("s,1,x", 3), ("s,1,2,3,x", 5)])
def test_a_short_or_long_row(row, cells, line, refused, saved):
    refused(saved(table(max(line - 1, 5), {line: row})), f"line {line}: {cells} cells where the table has 4")


def test_a_short_row_is_not_made_up_by_a_long_one(refused, saved):
    refused(saved("a,b,c\n" + "1,2,3\n" * 9 + "1,2\n3,4,5,6\n"), "line 11: 2 cells")


def test_a_failed_first_sample_is_not_a_row_of_units(refused, saved):
    refused(saved(table(5, {2: "s1,ERR,ERR,x"})), "line 2, column 2 ('a'): 'ERR'")


@pytest.mark.parametrize("line", [2, 4])
def test_totals_among_the_samples(line, refused, saved):
    refused(saved(table(5, {line: "Subtotal,9,9,"})), f"line {line}, column 1", "totals")


def test_a_short_first_row_is_not_a_title(refused, saved):
    refused(saved("1\n4,2,6,1\n5,3,1,2\n7,9,8,3\n"), "line 1: 1 cell")


@pytest.mark.parametrize("odd", [{3: 's,1,2,"x'}, {3: 's,1,2,"x', 6: 's,1,2,y"'}])
def test_a_stray_quote_does_not_swallow_rows(odd, refused, saved):
    refused(saved(table(8, odd)), "line 3", "quote")


@pytest.mark.parametrize("gap", ["", "NA", "NaN", "?", "n/a", "#N/A", "inf", "-Infinity", "1e999"])
def test_gaps_are_kept_with_their_place(gap, read, saved):
    data = read(saved(table(5, {4: f"s,1,{gap},x"})))
    assert np.argwhere(~np.isfinite(data.x)).tolist() == [[2, 1]]
    assert data.place(2, 1) == "line 4, column 3 ('b')"


def test_an_empty_named_column_is_gaps(read, saved):
    assert np.isnan(read(saved("a,b\n1,\n2,\n")).x[:, 1]).all()


def test_a_late_value_in_a_column_without_a_name(refused, saved):
    refused(saved("a,,b\n" + "1.25,,2.25\n" * 9000 + "1,7,2\n"), "line 9002, column 2", "no name")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("\n \n", "no rows"),
        ("# only a comment\n", "no rows"),
        ("a,b,c\n", "no rows"),
        ("a,b\nx,y\nz,w\n", "no numeric columns"),
        ("id,label\n1,0\n2,1\n", "no numeric columns"),
        (b"PK\x03\x04\x14\x00", "Excel workbook"),
        (gzip.compress(table(900).encode())[:-30], "truncated"),
    ],
)
def test_nothing_to_read(content, cause, refused, saved):
    refused(saved(content), "data.csv", cause)


def test_paths_that_are_not_files(refused, tmp_path):
    refused(tmp_path / "no\nsuch.csv", "cannot read", "no\\nsuch.csv", "No such file")
    refused(tmp_path, "cannot read", "directory")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"delimiter": "::"}, "--delimiter"),
        ({"encoding": "klingon"}, "--encoding"),
        ({"encoding": "hex"}, "--encoding"),
        ({"format": "xls"}, "--format"),
        ({"key": "X"}, "--key"),
    ],
)
def test_wrong_options(options, message, refused, saved):
    refused(saved(table(3)), message, **options)
