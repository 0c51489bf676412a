"""Files as people save them give the same values as a clean one."""

import gzip
import io
import os
import threading

import numpy as np
import pandas as pd
import pytest

CLEAN = "id,a,b,c,label\ns1,1.5,2000.25,-3,x\ns2,2.5,1200,4,y\ns3,0.5,17,5,x\ns4,3.25,19,-2,y\n"
X = [[1.5, 2000.25, -3], [2.5, 1200, 4], [0.5, 17, 5], [3.25, 19, -2]]
LINES = CLEAN.splitlines(keepends=True)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def each_cell(pattern, separator=","):
    return "".join(separator.join(map(pattern.format, line.split(","))) + "\n" for line in CLEAN.split())


FORMS = {
    "clean": CLEAN,
    **{f"separator {each!r}": CLEAN.replace(",", each) for each in ("\t", ";", "|", " ", ", ", " ; ", " \t")},
    "aligned": each_cell("{:>9}", " "),
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.rstrip(),
    "quoted": each_cell('"{}"'),
    "quoted and padded": each_cell(' "{}" '),
    "padded": each_cell(" {} "),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n"),
    "bare separators": CLEAN.replace("\n", "\n,,,,\n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separators": CLEAN.replace("\n", ",,,\n"),
    "trailing separator on rows": LINES[0] + "".join(LINES[1:]).replace("\n", ",\n"),
    "trailing separator on header": CLEAN.replace("\n", ",\n", 1),
    "trailing separator on one row": CLEAN.replace("y\n", "y,\n", 1),
    "leading separator": "".join("," + line for line in LINES),
    "spacer column": "".join(line.replace(",", ",,", 1) for line in LINES),
    "decimal commas": EUROPEAN,
    "decimal commas and tabs": EUROPEAN.replace(";", "\t"),
    "decimal commas in quotes": each_cell('"{}"').replace(".", ","),
    "thousands commas": CLEAN.replace("2000.25", '"2,000.25"').replace("1200", '"1,200"'),
    "thousands points": EUROPEAN.replace("2000", "2.000").replace("1200", "1.200"),
    "thousands spaces": EUROPEAN.replace("2000", "2\u00a0000").replace("1200", "1 200"),
    "other spellings": CLEAN.replace("-3", "−3")
    .replace("0.5", ".5")
    .replace("17", "+1.7E1")
    .replace(",4", ",04"),
    "full-width digits": CLEAN.replace("1.5", "１．５"),
    "sep line": "sep=;\n" + EUROPEAN,
    "title": "Results, final; 2024\n\n" + CLEAN,
    "padded title": "Results,,,,\n,,,,\n" + CLEAN,
    "export details": "Exported,2024-03-01\nRows,4\n\n" + CLEAN,
    "padded export details": "Exported,2024-03-01,,,\nRows,4,,,\n" + CLEAN,
    "comments": '# made by a script, 5" wide\n#1,2,3,4,5\n' + CLEAN,
    "header as a comment": "# a note\n# " + CLEAN,
    "group names": ",size,size,other,\n" + CLEAN,
    "units": LINES[0] + ",mm,kg,s,\n" + "".join(LINES[1:]),
    "totals": CLEAN + "Total,7.75,3236.25,4,\n",
    "totals without a word": CLEAN + ",7.75,3236.25,4,\n",
    "totals in another language": CLEAN + "Summe,7.75,3236.25,,\n",
    "totals and statistics": CLEAN + "Total (n=4),7.75,3236.25,4,\nMean,2,809,1,\nSD,1,900,4,\n",
    "comments below": CLEAN.replace("s3", "# second day\ns3") + "# end\n",
    "one unit": LINES[0] + ",,mm,,\n" + "".join(LINES[1:]),
    "means": CLEAN + "Average,1.94,809.06,1,\n",
}


def assert_clean(data):
    assert data.x.tolist() == X
    assert data.names == ["a", "b", "c"]
    assert data.labels.tolist() == ["x", "y", "x", "y"]
    assert data.ids.tolist() == ["s1", "s2", "s3", "s4"]
    assert not data.carried


@pytest.mark.parametrize("form", FORMS)
def test_form_reads_as_the_clean_file(form, read, saved, dense):
    path = saved(FORMS[form])
    assert_clean(read(path))
    assert dense(read(path, stream=True).x).tolist() == X


@pytest.mark.parametrize(
    ("form", "note"),
    [("title", "line 1 above"), ("units", "line 2 of units"), ("totals", "line 6 of totals")],
)
def test_what_is_left_out_is_noted(form, note, read, saved):
    assert note in read(saved(FORMS[form])).notes[0]


@pytest.mark.parametrize("name", ["a.CSV", "a.tsv", "a.txt", "a.data", "a", "a (é) [1].csv"])
def test_the_content_decides_and_not_the_name(name, read, saved):
    assert_clean(read(saved(CLEAN, name)))
    assert_clean(read(saved(gzip.compress(CLEAN.encode()), f"{name}.gz")))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_standard_input(pack, read, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(pack(CLEAN.encode()))))
    data = read("-", stream=True)
    assert_clean(data)
    assert data.source == "standard input"


def test_named_pipe(read, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=(CLEAN,), daemon=True).start()
    assert_clean(read(pipe))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_need_the_option(encoding, read, saved, refused, dense):
    path = saved(CLEAN.replace("a,b", "é,b").encode(encoding))
    refused(path, "data.csv", "--encoding")
    data = read(path, stream=True, encoding=encoding)
    assert data.names == ["é", "b", "c"]
    assert dense(data.x).tolist() == X


def test_positions_count_every_line_and_column(read, saved):
    data = read(saved('# note\nid,a,note,b\n\ns1,1,"two\nlines",2\ns2,3,"say ""hi"", ok",4\n'))
    assert data.lines.tolist() == [4, 6]
    assert data.columns.tolist() == [2, 4]
    assert data.carried["note"].tolist() == ["two\nlines", 'say "hi", ok']


@pytest.mark.parametrize(
    "text",
    [
        "1,2,3\n4,5,6\n7,8,10\n",
        "0,1,2\n5,3,1\n2,2,7\n",
        "5.1,3.5,1.4\n4.9,3,1.4\n6,2,5\n",
        "1 2 3\n3 1 2\n2 3 1\n",
    ],
)
def test_without_a_header_the_first_sample_is_kept(text, read, saved):
    data = read(saved(text))
    assert data.x.tolist() == np.loadtxt(io.StringIO(text.replace(",", " "))).tolist()
    assert data.names is None
    assert "--header" in data.notes[0]
    assert read(saved(text), header=True).n_samples == 2


def test_text_does_not_make_a_first_row_a_header(read, saved):
    path = saved("5.1,3.5,1.4,setosa\n4.9,3.0,1.4,setosa\n6.3,3.3,6.0,virginica\n")
    assert read(path).carried["column 4"].tolist() == ["setosa", "setosa", "virginica"]
    assert read(path, label="-1").labels.tolist() == read(path, label="4").labels.tolist()


@pytest.mark.parametrize(
    "header", ["0,1,2,3", "400,402,404,406", "401.5,403.25,410,420", '"9","2","7","4"', "2019,2020,2021,2022"]
)
def test_a_header_of_numbers(header, read, saved):
    path = saved(f"{header}\n0.5,0.25,0.75,0.1\n0.3,0.2,0.9,0.4\n0.7,0.1,0.6,0.2\n")
    data = read(path)
    assert (data.n_samples, data.names) == (3, header.replace('"', "").split(","))
    assert "--no-header" in data.notes[0]
    assert read(path, header=False).n_samples == 4


@pytest.mark.parametrize(
    "header", ["id,7,3,5", ",1,2,3", "1,2,3", '"7","3","5"', "sample,7157,672,1956", ",9,1,4"]
)
def test_a_header_of_numbers_beside_ids(header, read, saved):
    data = read(saved(f"{header}\ns1,4,9,2\ns2,8,1,3\n"))
    assert data.x.tolist() == [[4, 9, 2], [8, 1, 3]]
    assert data.carried.get("sample", data.ids).tolist() == ["s1", "s2"]


@pytest.mark.parametrize(
    "text",
    [
        ",a,b\n1,5,6\n2,7,9\n",
        '"","a","b"\n"1",5,6\n"2",7,9\n',
        '"a" "b"\n"1" 5 6\n"2" 7 9\n',
        "a\tb\n1\t5\t6\n2\t7\t9\n",
        "\ta\tb\n1\t5\t6\n2\t7\t9\n",
        "Unnamed: 0,a,b\n1,5,6\n2,7,9\n",
        "ID,a,b\n1,5,6\n2,7,9\n",
        "#,a,b\n1,5,6\n2,7,9\n",
    ],
)
def test_row_names_are_ids(text, read, saved):
    data = read(saved(text))
    assert (data.x.tolist(), data.names, data.ids.tolist()) == ([[5, 6], [7, 9]], ["a", "b"], ["1", "2"])


@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("whole", [True, False])
def test_pandas_defaults(index, whole, read, saved):
    x = np.random.default_rng(1).normal(size=(20, 6)) * 9
    x = x.astype(int) if whole else x
    assert np.array_equal(read(saved(pd.DataFrame(x).to_csv(index=index))).x, x)


def test_one_column(read, saved):
    assert read(saved("mean size\n1.5\n2\n3\n")).names == ["mean size"]
    assert read(saved("1.5\n2\n3\n")).x.tolist() == [[1.5], [2], [3]]


def test_separators_inside_text_do_not_mislead(read, saved):
    data = read(saved("tags,name,a\nx;y;z,run 1 of 20,1\nu;v;w,run 2 of 30,2\n"))
    assert (data.x.tolist(), list(data.carried)) == ([[1], [2]], ["tags", "name"])


def test_headerless_decimal_commas(read, saved):
    assert read(saved("1,5;2,25\n3,5;0,75\n")).x.tolist() == [[1.5, 2.25], [3.5, 0.75]]


@pytest.mark.parametrize(
    "cells",
    [
        ["01.02.2024", "13.02.2024", "01.03.2024", "09.04.2024"],
        ["2024_01", "2024_02", "2024_03", "2024_04"],
        ["", "", "", "check this"],
        ["None", "None", "None", "None"],
        ["7", "a1", "b2", "c3"],
        ["partial", "total", "partial", "total"],
    ],
)
def test_text_columns_are_carried(cells, read, saved):
    data = read(saved("a,note,b\n" + "".join(f"{row},{cell},1.5\n" for row, cell in enumerate(cells))))
    assert (data.names, data.carried["note"].tolist()) == (["a", "b"], cells)


@pytest.mark.parametrize("top", ["Results of run\na b c", "a b c\nmm kg s", "One run only\na b c\n(m) 1/s %"])
def test_a_title_or_units_as_wide_as_the_header(top, read, saved):
    assert read(saved(f"{top}\n1 2 3\n4 6 5\n9 8 7\n")).names == ["a", "b", "c"]


def test_a_header_that_reads_like_units(read, saved):
    assert read(saved("By,me,,,\nl,w,h,m,v\n1,2,3,1,1\n4,6,5,2,2\n")).names == list("lwhmv")


def test_totals_that_may_be_a_category_are_pointed_out(read, saved):
    data = read(saved("kind,a\npartial,1\ntotal,5\npartial,2\ntotal,3\n"))
    assert (data.n_samples, data.notes) == (4, ("kept the rows that column 1 calls totals",))


def test_a_comment_is_not_a_short_header(read, saved):
    assert read(saved("# two columns\n1,5\n2,3\n")).x.tolist() == [[1, 5], [2, 3]]


def test_truth_values_are_numbers(read, saved):
    assert read(saved("a,b\nTrue,1\nFALSE,2\n")).x.tolist() == [[1, 1], [0, 2]]


def test_every_float_is_rounded_as_python_rounds_it(read, saved):
    values = np.random.default_rng(2).integers(0, 2**64, (300, 8), np.uint64).view(float)
    values[~np.isfinite(values)] = 5e-324
    for spell in (repr, "{:.18e}".format, "{:.7G}".format):
        rows = [list(map(spell, row)) for row in values.tolist()]
        data = read(saved("\n".join(map(",".join, rows))), header=False)
        assert data.x.tolist() == [list(map(float, row)) for row in rows]
