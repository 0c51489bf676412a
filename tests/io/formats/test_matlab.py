import sys
import warnings

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

from featsel.data.dataset import Dataset
from featsel.data.matrix import RowBlocks
from featsel.io.write import write_chunks

matio = pytest.importorskip("matio")

Y = [1, 2, 3, 1, 2, 3]
WORDS = ["a", "bé", "ccc", "a", "bé", "ccc"]


def cells(texts):
    array = np.empty((len(texts), 1), object)
    for row, text in enumerate(texts):
        array[row, 0] = np.array([text])
    return array


def struct(**fields):
    array = np.empty((1, 1), [(name, object) for name in fields])
    array[0, 0] = tuple(fields.values())
    return array


@pytest.fixture(params=["v5", "v7", "v7.3"])
def mat(request, tmp_path):
    def save(objects=False, **variables):
        path = tmp_path / "data.mat"
        if request.param == "v7.3" or objects:
            with warnings.catch_warnings(action="ignore"):
                matio.save_to_mat(str(path), variables, version=request.param.replace("5", "7"))
        else:
            io.savemat(path, variables, do_compression=request.param == "v7")
        return path

    return save


@pytest.mark.parametrize(("x", "y"), [("X", "Y"), ("fea", "gnd"), ("data", "labels"), ("X_train", "y_train")])
def test_usual_names(x, y, mat, read, matrix):
    data = read(mat(**{y: np.array([Y]).T, x: matrix, "k": np.array([[3.0]])}))
    assert (data.x.tolist(), data.labels.tolist()) == (matrix.tolist(), Y)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32, np.float64])
def test_storage_type_is_kept(dtype, mat, read, matrix):
    x = read(mat(anything=matrix.astype(dtype))).x
    assert (x.dtype, x.tolist()) == (dtype, matrix.tolist())


def test_one_matrix_and_one_column(mat, read, matrix):
    assert read(mat(Y=matrix)).x.tolist() == matrix.tolist()
    data = read(mat(X=matrix[:, :1], Y=np.array([Y])))
    assert (data.x.tolist(), data.labels.tolist()) == (matrix[:, :1].tolist(), Y)


def test_logical(mat, read, matrix):
    assert read(mat(X=matrix > 99)).x.tolist() == (matrix > 99).astype(int).tolist()


def test_sparse_stays_sparse(mat, read, matrix):
    matrix[matrix < 120] = 0
    x = read(mat(X=sparse.csc_array(matrix)), stream=True).x
    assert isinstance(x, sparse.csr_array)
    assert x.has_canonical_format
    assert x.toarray().tolist() == matrix.tolist()


def test_struct_with_cells_of_text(mat, read, matrix):
    data = read(mat(study=struct(X=matrix, Y=cells(WORDS), names=cells(list("pqrs")))))
    assert (data.x.tolist(), data.labels.tolist(), data.names) == (matrix.tolist(), WORDS, list("pqrs"))


def test_labels_come_from_the_same_struct(mat, read, refused, matrix):
    y = np.array([Y])
    path = mat(train=struct(X=matrix, Y=y), test=struct(X=matrix + 1, Y=y + 5))
    refused(path, "several matrices", "test.X (6 × 4)", "--key")
    for key in ("test.X", "test/x", "test"):
        data = read(path, key=key)
        assert (data.x[0, 0], data.labels[0]) == (matrix[0, 0] + 1, 6)
    refused(path, "no variable 'tset.X'", "'test.X'", key="tset.X")


@pytest.mark.parametrize("form", [np.array([Y]), np.array([Y]).T, np.eye(4)[Y, 1:], np.eye(4)[Y, 1:].T])
def test_labels_in_any_shape(form, mat, read, matrix):
    assert read(mat(X=matrix, Y=form)).labels.tolist() == Y


def test_text_outside_the_basic_plane(mat, read, matrix):
    assert read(mat(objects=True, X=matrix, names=cells(["p", "q", "r", "a😀b"]))).names[3] == "a😀b"


def test_labels_as_a_char_matrix(mat, read, matrix):
    assert (
        read(mat(X=matrix, Y=np.array(["a  ", "bb ", "ccc"] * 2))).labels.tolist() == ["a", "bb", "ccc"] * 2
    )


def test_labels_that_fit_the_other_axis(mat, read, refused, matrix):
    path = mat(X=matrix.T, Y=np.array([Y]), genes=cells(list("pqrs")))
    refused(path, "Y (1 × 6)", "4 samples", "--transpose")
    data = read(path, transpose=True)
    assert (data.x.tolist(), data.labels.tolist(), data.names) == (matrix.tolist(), Y, list("pqrs"))


def test_label_may_be_a_variable_or_a_column(mat, read, refused, matrix):
    path = mat(X=matrix, stage=np.array([Y]))
    assert read(path).labels is None
    assert read(path, label="Stage").labels.tolist() == Y
    data = read(path, label="-1", exclude=("1",))
    assert (data.labels.tolist(), data.x.tolist()) == (matrix[:, 3].tolist(), matrix[:, 1:3].tolist())
    refused(path, "no variable 'stag'", "'stage'", label="stag")


def test_tables_strings_and_categoricals(mat, read, matrix):
    frame = pd.DataFrame(matrix, columns=list("pqrs"), index=[f"s{row}" for row in range(6)])
    data = read(mat(objects=True, T=frame.assign(Class=pd.Categorical(WORDS))))
    assert (data.x.tolist(), data.labels.tolist(), data.names) == (matrix.tolist(), WORDS, list("pqrs"))
    assert data.ids.tolist() == frame.index.tolist()
    names = np.array([list("pqrs")], np.dtypes.StringDType())
    data = read(mat(objects=True, X=matrix, Y=pd.Categorical(WORDS), names=names))
    assert (data.x.tolist(), data.labels.tolist(), data.names) == (matrix.tolist(), WORDS, list("pqrs"))


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (np.ones((3, 4)) * 1j, "complex"),
        (np.ones((3, 4, 5)), "3 dimensions (3 × 4 × 5)"),
        (np.empty((0, 0)), "no rows"),
        (np.array(["words"]), "no matrix"),
    ],
)
def test_what_is_not_a_real_matrix(value, cause, mat, refused):
    refused(mat(X=value), "data.mat", cause)


def test_truncated(mat, refused, matrix):
    path = mat(X=matrix, Y=np.array([Y]))
    path.write_bytes(path.read_bytes()[:-20])
    refused(path, "data.mat", "truncated")


def test_version_4(read, matrix, tmp_path):
    io.savemat(tmp_path / "old.mat", {"X": matrix}, format="4")
    assert read(tmp_path / "old.mat").x.tolist() == matrix.tolist()


def test_version_73_streams(read, matrix, tmp_path, dense, memory):
    matio.save_to_mat(str(tmp_path / "new.mat"), {"X": np.tile(matrix, (500, 1))})
    memory(100_000)
    x = read(tmp_path / "new.mat").x
    assert isinstance(x, RowBlocks)
    assert np.array_equal(dense(x), np.tile(matrix, (500, 1)))


@pytest.mark.parametrize("version", ["v7", "v73"])
def test_files_written_by_matlab(version, shared, read, refused):
    arrays = shared(f"formats/array_{version}.mat")
    assert read(arrays, key="a2x2").x.tolist() == [[1, 3], [4, 2]]
    refused(arrays, "no rows", key="empty")
    refused(arrays, "text", key="string")
    square = shared(f"formats/dense128_{version}.mat")
    refused(square, "var1 (128 × 128), var2 (128 × 128)", "--key")
    assert np.array_equal(read(square, key="var2").x, io.loadmat(shared("formats/dense128_v7.mat"))["var2"])
    table = read(shared(f"formats/tables_{version}.mat"), key="table_numeric")
    assert (table.names, table.x.T.tolist()) == (["Var1", "Var2"], [[1.1, 2.2, 3.3], [4.4, 5.5, 6.6]])


def test_sparse_files_written_by_matlab(shared, read, refused):
    path = shared("formats/sparse_v73.mat")
    assert np.array_equal(read(path, key="sparse_eye").x.toarray(), np.eye(20))
    assert np.array_equal(read(path, key="sparse_zeros").x.toarray(), np.zeros((20, 20)))
    refused(path, "complex", key="sparse_complex")


def test_a_double_stored_in_bytes_stays_a_double(read, matrix, tmp_path):
    io.savemat(path := tmp_path / "data.mat", {"X": matrix.astype(np.uint8)})
    content = bytearray(path.read_bytes())
    content[144] = 6  # the class, where 9 was uint8
    path.write_bytes(content)
    assert (read(path).x.dtype, read(path).x.tolist()) == (np.float64, matrix.tolist())


def test_accents_in_16_bit_characters(read, matrix, tmp_path):
    write_chunks(
        [Dataset(matrix, labels=np.array(["réd", "röd"] * 3, object))], str(path := tmp_path / "a.mat")
    )
    path.write_bytes(
        path.read_bytes().replace(b"\x11\0\0\0\x06\0\0\0r", b"\x04\0\0\0\x06\0\0\0r")
    )  # as v6 has them
    assert read(path).labels.tolist() == ["réd", "röd"] * 3


def test_missing_strings_and_strings_in_cells(mat, read, matrix):
    kind = np.dtypes.StringDType(na_object=np.nan)
    words = np.array([["T", "B", np.nan] * 2], kind)
    boxed = np.empty((6, 1), object)
    for row in range(6):
        boxed[row, 0] = words[:, row : row + 1]
    for labels in (words, boxed):
        assert read(mat(objects=True, X=matrix, Y=labels)).labels.tolist() == ["T", "B", ""] * 2


def in_cells(values):
    array = np.empty((len(values), 1), object)
    for row, value in enumerate(values):
        array[row, 0] = value
    return array


@pytest.mark.parametrize("repeats", [1, 5])
def test_cells_of_rows_are_joined_or_refused(repeats, mat, read, refused, matrix):
    x, y = np.tile(matrix, (repeats, 1)), np.array([Y * repeats])
    rows = [row[None] for row in x]
    assert read(mat(X=in_cells(rows), Y=y)).x.tolist() == x.tolist()
    refused(mat(X=in_cells([*rows[1:], np.ones((1, 2))]), Y=y), "'X' is a cell array")


def test_sparse_matrices_and_structs_in_cells(mat, read, matrix):
    path = mat(X=in_cells([sparse.csc_array(matrix), struct(view=2 * matrix)]), Y=np.array([Y]))
    data = read(path, key="X{1}")
    assert (data.x.toarray().tolist(), data.labels.tolist()) == (matrix.tolist(), Y)
    assert read(path, key="X{2}.view").x.tolist() == (2 * matrix).tolist()


def test_cells_are_not_asked_for_their_names(read, matrix, tmp_path, monkeypatch):
    """Each answer takes a search of the whole file."""
    matio.save_to_mat(str(path := tmp_path / "data.mat"), {"X": matrix, "Y": cells(WORDS)})
    name = h5py.Dataset.name.fget
    monkeypatch.setattr(
        h5py.Dataset, "name", property(lambda self: 1 / 0 if "#" in name(self) else name(self))
    )
    assert read(path).labels.tolist() == WORDS


def test_long_ids_in_a_table_are_exact(mat, read, matrix):
    ids = 1234567890123456789 + np.arange(6)
    data = read(mat(objects=True, T=pd.DataFrame({"id": ids, "a": matrix[:, 0]})))
    assert data.ids.tolist() == list(map(str, ids))


def test_several_targets(mat, read, matrix):
    path = mat(X=matrix, Y=matrix[:, :2] / 7, a=matrix[:, :1], b=matrix[:, 1:2])
    assert read(path).labels is None
    assert read(path, label="Y").target.measurements.tolist() == (matrix[:, :2] / 7).tolist()
    assert read(path, label="b,a").target.measurements.tolist() == matrix[:, [1, 0]].tolist()


def test_without_mat_io_only_objects_are_refused(mat, read, refused, matrix, monkeypatch):
    plain = mat(X=matrix, Y=cells(WORDS))
    plain = plain.rename(plain.with_name("plain.mat"))
    path = mat(objects=True, X=matrix, Y=pd.Categorical(WORDS))
    monkeypatch.setitem(sys.modules, "matio", None)
    assert read(plain).labels.tolist() == WORDS
    refused(path, "categoricals", "pip install mat-io")


def test_a_cut_in_an_unused_variable_does_not_lose_the_labels_unseen(refused, matrix, tmp_path):
    io.savemat(path := tmp_path / "data.mat", {"X": matrix, "other": np.ones((1, 500)), "Y": Y})
    path.write_bytes(path.read_bytes()[:2000])
    refused(path, "truncated")
