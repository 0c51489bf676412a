import numpy as np
import pytest
from scipy.io import arff

from featsel.data.dataset import Kind

HEADER = """% one, two, three
@RELATION 'a test'
@attribute 'größe, cm' REAL % a remark
@attribute grade {3, 1, 2}
@attribute flag {0,1}
@attribute note string
@attribute play{no,'yes, it\\'s'}
@DATA
"""
DENSE = "1.5,1,1,'a % b','yes, it\\'s' % a remark\n\n%\n?, 3, 0, \"?\", no, {2}\n0,2,0,c,?\n"
SPARSE = "{0 1.5, 1 1, 2 1, 3 'a % b', 4 'yes, it\\'s'}\n\n%\n{0 ?,3 '?'}, {2}\n{1 2,3 c,4 ?}\n"


@pytest.mark.parametrize("rows", [DENSE, SPARSE])
def test_attributes_keep_their_declared_kinds(rows, read, saved):
    data = read(saved(HEADER + rows, "data.txt"))
    np.testing.assert_equal(data.x.tolist(), [[1.5, 1], [np.nan, 0], [0, 0]])
    assert (data.names, data.labels.tolist()) == (["größe, cm", "flag"], ["yes, it's", "no", ""])
    assert (data.kinds["grade"], data.carried["grade"].tolist()) == (Kind.CATEGORY, ["1", "3", "2"])
    assert (data.carried["note"].tolist(), data.lines.tolist()) == (["a % b", "?", "c"], [9, 12, 13])


@pytest.mark.parametrize(
    ("row", "cause"), [("1,2", "2 values for 5"), ("x,1,1,a,no", "'x'"), ("{9 1}", "sparse row")]
)
def test_a_bad_row_is_placed(row, cause, refused, saved):
    refused(saved(HEADER + row), "line 9", cause)


def test_a_real_file_reads_as_in_scipy(shared, read):
    data, (records, _) = read(path := shared("formats/field/diabetes.arff")), arff.loadarff(path)
    assert data.x.tolist() == [list(record)[:8] for record in records.tolist()]
    assert data.labels.tolist() == records["class"].astype(str).tolist()


@pytest.mark.parametrize(
    "rows",
    ["1,on sale,a\n2, on sale now ,b % a remark\n3 on a\n", "{0 1}\n{0 2,1 on sale now, 2 b}\n{0 3,1 on}\n"],
)
def test_nominal_values_may_have_spaces_without_quotes(rows, read, saved):
    attributes = ("n real", "offer {on sale, on sale now,on}", "class {a b}")
    data = read(saved("@relation r\n" + "".join(f"@attribute {a}\n" for a in attributes) + "@data\n" + rows))
    assert data.carried["offer"].tolist() == ["on sale", "on sale now", "on"]
    assert (data.x.ravel().tolist(), data.labels.tolist()) == ([1, 2, 3], list("aba"))
