import datetime

import pytest

openpyxl = pytest.importorskip("openpyxl")
ROWS = [
    ["id", "dose", "day", "flag", "class"],
    ["007", 1.125, datetime.date(2020, 1, 2), True, "u\tv"],
    ["008", 2, datetime.date(2020, 1, 3), False, "w"],
]


@pytest.fixture
def workbook(tmp_path):
    def save(**sheets):
        book = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            sheet.sheet_state = "hidden" if name == "hidden" else "visible"
            for row in rows:
                sheet.append(row)
        book.save(path := tmp_path / "data.xlsx")
        return path

    return save


@pytest.mark.parametrize("options", [{}, {"decimal": ","}])
def test_cells_below_a_title_and_beside_a_margin(options, workbook, read):
    data = read(workbook(one=[[], [None, "Trial 4"], [], *([None, *row] for row in ROWS)]), **options)
    assert (data.x.tolist(), data.names) == ([[1.125, 1], [2, 0]], ["dose", "flag"])
    assert (data.ids.tolist(), data.labels.tolist(), data.lines.tolist()) == (
        ["007", "008"],
        ["u\tv", "w"],
        [5, 6],
    )
    assert data.carried["day"][0] == "2020-01-02"


def test_the_choice_of_sheet(workbook, read, refused):
    path = workbook(hidden=[["h"], [1.5]], first=ROWS, Second=[["a", "b"], [1.5, 2]])
    assert "took the sheet 'first'" in read(path).notes[0]
    assert [read(path, sheet=name).names for name in ("second", "-1", "hidden")] == [
        ["a", "b"],
        ["a", "b"],
        ["h"],
    ]
    refused(path, "no sheet 'secnd'", "'Second'", sheet="secnd")
    refused(path, "nothing on the sheet", sheet="Sheet")


def test_an_error_in_a_cell_is_not_a_gap(workbook, refused):
    refused(workbook(one=[["a", "b"], [1, 2], [3, "#DIV/0!"], [5, 6]]), "row 3", "#DIV/0!")


def test_a_merged_value_fills_its_range(workbook, read):
    rows = [["Trial 4"], ["who", "a", "b"], ["ann", 1.5, 2], [None, 3, None], ["bo", 5, 6], [None, 7, 8]]
    book = openpyxl.load_workbook(path := workbook(one=rows))
    for cells in ("A1:C1", "A3:A4", "A5:A6", "B4:C4"):
        book["one"].merge_cells(cells)
    book.save(path)
    data = read(path)
    assert (data.carried["who"].tolist(), data.names) == (["ann", "ann", "bo", "bo"], ["a", "b"])
    assert data.x[1].tolist() == [3, 3]


def test_as_labels(workbook, read, saved):
    labels = workbook(one=[["id", "class"], [12, "v"], [11, "u"]])
    assert read(saved("id,a\n11,1.5\n12,2\n"), labels=str(labels)).labels.tolist() == ["u", "v"]


def test_a_real_workbook(shared, read):
    data = read(shared("formats/field/Dry_Bean_Dataset.xlsx"))
    assert (data.x.shape, len(data.classes()[1])) == ((13611, 16), 7)
