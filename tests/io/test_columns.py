"""Labels, IDs, text columns, --transpose and --labels."""

import numpy as np
import pytest

from featsel.io.read import read_chunks
from featsel.io.settings import ReadSettings

TABLE = "sample,a,Class,b,site\ns1,1,0,5,north\ns2,2,1,7,south\ns3,4,0,6,north\n"
GENES = "gene,about,s1,s2,s3\nTP53,a guard,1,2,3\nBRCA1,repair,4,6,5\n"


def test_roles_by_name(read, saved):
    data = read(saved(TABLE))
    assert (data.names, data.label_name, data.labels.tolist()) == (["a", "b"], "Class", [0, 1, 0])
    assert (data.ids, list(data.carried), data.columns.tolist()) == (None, ["sample", "site"], [2, 4])


def test_options_overrule_names_in_any_case(read, saved):
    data = read(saved(TABLE), label="SITE", id="Sample", exclude=("A",))
    assert (data.names, data.labels.tolist()) == (["Class", "b"], ["north", "south", "north"])
    assert (data.ids.tolist(), data.notes) == (["s1", "s2", "s3"], ("left out 'a'",))
    assert read(saved(TABLE), label="").names == ["a", "Class", "b"]


@pytest.mark.parametrize("options", [{"label": "sight"}, {"id": "sight"}, {"exclude": ("sight",)}])
def test_an_unknown_name_gets_the_nearest(options, refused, saved):
    refused(saved(TABLE), "no column 'sight'", "nearest names are 'site'", **options)


def test_a_second_label_or_id_is_never_a_feature(read, saved):
    data = read(saved(",id,a,target,label\n0,007,1,0,x\n1,008,2,1,y\n"))
    assert (data.names, data.label_name, data.ids.tolist()) == (["a"], "label", ["007", "008"])
    assert (list(data.carried), data.notes) == (["target"], ("left out 'column 1'",))


def test_an_excluded_column_may_hold_anything(read, saved):
    assert read(saved("a,b\n1,2\n3,oops\n5,6\n"), exclude=("b",)).x.tolist() == [[1], [3], [5]]


def test_repeated_names_are_kept_apart(read, saved):
    data = read(saved("a,a,a.1,a\n1,2,3,4\n8,6,7,5\n"))
    assert (data.names, data.x[0].tolist()) == (["a", "a.2", "a.1", "a.3"], [1, 2, 3, 4])


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["None", "NA", "mild"], ["None", "", "mild"]),
        (["EU", "NA", "EU"], ["EU", "NA", "EU"]),
        ([" caf\u00e9", "cafe\u0301 ", ""], ["caf\u00e9", "caf\u00e9", ""]),
        (["1", "1.0", "2"], [1, 1, 2]),
        (["1", "NA", "2"], [1, np.nan, 2]),
        (["01", "1", "2"], ["01", "1", "2"]),
        (["1", "2", "other"], ["1", "2", "other"]),
        (["total", "partial", "total"], ["total", "partial", "total"]),
    ],
)
def test_labels(cells, labels, read, saved):
    data = read(saved("a,label\n" + "".join(f"{row},{cell}\n" for row, cell in enumerate(cells))))
    np.testing.assert_equal(data.labels.tolist(), labels)


def test_labels_that_differ_by_case_are_pointed_out(read, saved):
    assert "'Cat', 'cat' differ only by case" in read(saved("a,label\n1,cat\n2,Cat\n3,dog\n")).notes[0]


def test_transpose(read, saved):
    data = read(saved(GENES), transpose=True)
    assert data.x.tolist() == [[1, 4], [2, 6], [3, 5]]
    assert (data.names, data.ids.tolist()) == (["TP53", "BRCA1"], ["s1", "s2", "s3"])
    assert data.place(2, 1) == "line 3 ('BRCA1'), sample 's3'"
    assert read(saved(GENES), transpose=True, exclude=("s2", "tp53")).x.tolist() == [[4], [5]]
    assert read(saved(GENES), transpose=True, id="about").names == ["a guard", "repair"]


@pytest.mark.parametrize(
    ("name", "cells"), [("label", [0, 1, 0]), ("class", list("uvu")), ("kind", list("uvu"))]
)
@pytest.mark.parametrize("at", [1, 2, 3])
def test_transposed_labels_are_a_row(name, cells, at, read, saved):
    lines = [",s1,s2,s3", "g1,1,2,3", "g2,4,6,5"]
    lines.insert(at, ",".join([name, *map(str, cells)]))
    data = read(saved("\n".join(lines)), transpose=True, label="kind" if name == "kind" else None)
    assert (data.x.tolist(), data.labels.tolist()) == ([[1, 4], [2, 6], [3, 5]], cells)
    assert (data.names, data.lines.tolist()) == (["g1", "g2"], [n for n in (2, 3, 4) if n != at + 1])


def test_a_numbered_first_column(read, saved):
    data = read(saved("gene_id,s1,s2\n7157,1,2\n672,4,3\n"), transpose=True)
    assert (data.x.tolist(), data.names) == ([[1, 4], [2, 3]], ["7157", "672"])
    assert read(saved("PatientID,a\n7,1\n9,4\n")).ids.tolist() == ["7", "9"]


def test_transposed_bad_cell(refused, saved):
    refused(saved(GENES + "EGFR,x,1,oops,2\n"), "line 4, column 4 ('s2')", transpose=True)


@pytest.mark.parametrize(
    "text",
    [
        "u\nv\nv\n",
        "label\nu\nv\nv\n",
        "diagnosis\nu\nv\nv\n",
        "u,v,v\n",
        "s3,v\ns1,u\ns2,v\n",
        "sample\tgroup\ns3\tv\nextra\tw\ns1\tu\ns2\tv\n",
        "group,sample\nv,s3\nu,s1\nv,s2\n",
        "age,sample,class\n5,s3,v\n6,s1,u\n7,s2,v\n",
        '"x"\n"s3" "v"\n"s1" "u"\n"s2" "v"\n',
        ",0\n0,u\n1,v\n2,v\n",
    ],
)
def test_labels_from_a_second_file(text, read, saved):
    labels = saved(text, "labels.txt")
    assert read(saved(GENES), transpose=True, labels=labels).labels.tolist() == ["u", "v", "v"]
    (chunk,) = read_chunks(saved(TABLE), ReadSettings(labels=labels))
    assert (chunk.labels.tolist(), chunk.names) == (["u", "v", "v"], ["a", "b"])


def test_label_files_of_other_kinds(read, saved, tmp_path):
    np.save(tmp_path / "y.npy", [3, 1, 3])
    assert read(saved(TABLE), labels=str(tmp_path / "y.npy")).labels.tolist() == [3, 1, 3]
    spaced = saved("type 1\ntype 2\ntype 1\n", "y.txt")
    assert read(saved(TABLE), labels=spaced).labels.tolist() == ["type 1", "type 2", "type 1"]
    several = saved("sample,sex,stage\ns2,f,II\ns1,m,I\n", "y.csv")
    data = read(saved(TABLE), labels=several, label="Stage")
    assert (data.labels.tolist(), data.label_name) == (["I", "II", ""], "stage")
    assert "no label for 1 sample: 's3'" in data.notes[1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("u\nu\n", "2 labels, but"),
        ("1\n2\n1\n2\n", "4 labels, but"),
        ("label\nu\nv\n", "--transpose"),
        ("p1,u\np2,v\np3,u\n", "none of 'p1', 'p2', 'p3' is an ID"),
        ("s1,u\ns1,v\ns2,u\n", "labels 's1' both 'u' and 'v'"),
        ("sample,sex,stage\ns1,f,I\n", "--label"),
    ],
)
def test_label_files_that_do_not_fit(text, message, refused, saved):
    refused(saved(TABLE), "y.csv", message, labels=saved(text, "y.csv"))
