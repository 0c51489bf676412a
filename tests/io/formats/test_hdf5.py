import io
import pickle

import h5py
import numpy as np
import pytest
from scipy import sparse

NAMES, IDS, LABELS = list("pqrs"), [f"c{row}" for row in range(6)], list("uvuvuu")


@pytest.fixture
def file(tmp_path):
    with h5py.File(tmp_path / "data.h5", "w") as opened:
        yield opened


def closed(file):
    path = file.filename
    file.close()
    return path


def put_sparse(group, x):
    group.update({"data": x.data, "indices": x.indices, "indptr": x.indptr})
    return group


def described(data, dense):
    return dense(data.x).tolist(), data.names, data.ids.tolist(), data.labels.tolist()


@pytest.mark.parametrize(
    "storage", [{}, {"chunks": (2, 3), "compression": "gzip"}, {"dtype": ">f4"}, {"dtype": "f2"}]
)
def test_datasets_in_groups(storage, file, read, matrix, dense):
    file.create_dataset("run/one/values", data=matrix, **storage)
    file.update({"run/feature_names": NAMES, "run/one/ids": np.array(IDS, "S"), "meta/labels": LABELS})
    file["run/loop"], file["shortcut"] = file["run"], h5py.SoftLink("/run/one/values")
    data = read(closed(file))
    assert described(data, dense) == (matrix.tolist(), NAMES, IDS, LABELS)
    assert data.x.dtype.isnative


def test_compound(file, read, matrix, dense):
    fields = [("id", "S4"), ("p", "i2"), ("more", "f4", 3), ("label", "S1")]
    file["rows"] = np.array(list(zip(IDS, matrix[:, 0], matrix[:, 1:], LABELS, strict=True)), fields)
    names = ["p", "more_1", "more_2", "more_3"]
    assert described(read(closed(file)), dense) == (matrix.tolist(), names, IDS, LABELS)


@pytest.mark.parametrize("form", ["csr", "csc", "dense"])
def test_anndata(form, file, read, matrix, dense):
    matrix[matrix < 100] = 0
    if form == "dense":
        file["X"] = matrix
    else:
        group = put_sparse(file.create_group("X"), sparse.coo_array(matrix).asformat(form))
        group.attrs.update({"encoding-type": f"{form}_matrix", "shape": matrix.shape})
    file.update({"layers/twice": 2 * matrix, "raw/X": matrix, "var/_index": NAMES, "obs/barcode": IDS})
    file.update({"obs/cell_type/codes": [0, 1, 0, 1, 0, 0], "obs/cell_type/categories": ["u", "v"]})
    file.update({"obs/batch/codes": [0, -1, 0, 0, 0, 0], "obs/batch/categories": ["b"]})
    file["obs"].attrs["_index"] = "barcode"
    path = closed(file)
    for stream in (False, True):
        assert described(read(path, stream), dense) == (matrix.tolist(), NAMES, IDS, LABELS)
    assert sparse.issparse(read(path).x) == (form != "dense")
    data = read(path, key="twice", label="batch")
    assert described(data, dense) == ((2 * matrix).tolist(), NAMES, IDS, ["b", "", "b", "b", "b", "b"])


@pytest.mark.parametrize(("group", "names"), [("matrix", "features/name"), ("GRCh38", "gene_names")])
def test_cell_ranger(group, names, file, read, matrix):
    stored = put_sparse(file.create_group(group), sparse.csc_array(matrix.T))
    stored.update({"shape": [4, 6], "barcodes": IDS, names: list("pqpr")})
    data = read(closed(file))
    assert (data.x.toarray().tolist(), data.ids.tolist()) == (matrix.tolist(), IDS)
    assert data.names == ["p", "q", "p.1", "r"]


def test_sparse_entries_are_made_canonical_and_checked(file, read, refused):
    for name, indices in (("repeated", [2, 0, 2]), ("outside", [0, 1, 2**32])):
        group = file.create_group(name)
        group.update({"data": [1.0, 2.0, 4.0], "indices": indices, "indptr": [0, 3, 3], "shape": [2, 3]})
    path = closed(file)
    x = read(path, key="repeated").x
    assert (x.indices.tolist(), x.data.tolist()) == ([0, 2], [2, 5])
    refused(path, "damaged", "out of range", key="outside")


class Trap:
    def __reduce__(self):
        return exec, ("raise SystemExit('unpickled')",)


def test_pandas_fixed_format(file, read, refused, matrix):
    group = file.create_group("df")
    group.attrs.update(pandas_type=b"frame", nblocks=4, note=np.bytes_(pickle.dumps(Trap(), 0)))
    group.update(axis0=np.array([*NAMES, "kind", "day"], "S"), axis1=np.array(IDS, "S"))
    group.update(block0_items=np.array([b"p", b"s"]), block0_values=matrix[:, [0, 3]])
    group.update(block1_items=np.array([b"q", b"r"]), block1_values=matrix[:, 1:3].astype(int))
    group.update(
        block2_items=np.array([b"day"]), block2_values=np.zeros((6, 1), int), block3_items=np.array([b"kind"])
    )
    group["block2_values"].attrs["value_type"] = b"datetime64[s]"
    group.create_dataset("block3_values", 1, h5py.vlen_dtype("u1"))[0] = np.frombuffer(
        pickle.dumps(Trap()), "u1"
    )
    path = closed(file)
    data = read(path)
    assert (data.x.tolist(), data.names, data.ids.tolist()) == (matrix.tolist(), NAMES, IDS)
    assert data.carried["day"][0] == "1970-01-01T00:00:00"
    refused(path, "no column 'kind'", "pickled", label="kind")


def test_pandas_table_format(file, read, matrix):
    def pickled(value):
        return np.bytes_(pickle.dumps(value, 0))

    group, blocks = file.create_group("df"), ["values_block_0", "values_block_1"]
    group.attrs.update(
        pandas_type=b"frame_table", table_type=b"appendable_frame", values_cols=pickled(blocks)
    )
    group.attrs["non_index_axes"] = pickled([(1, ["label", *NAMES])])
    fields = [("index", "i8"), (blocks[0], "f8", 4), (blocks[1], "S1", (1,))]
    group["table"] = np.array(list(zip(range(6), matrix, LABELS, strict=True)), fields)
    group["table"].attrs.update(values_block_0_kind=pickled(NAMES), values_block_1_kind=pickled(["label"]))
    data = read(closed(file))
    assert (data.x.tolist(), data.names, data.labels.tolist()) == (matrix.tolist(), NAMES, LABELS)


@pytest.mark.parametrize("link", ["external", "soft", "virtual", "raw", "part"])
def test_links_to_other_files_are_refused(link, file, refused, matrix, tmp_path):
    with h5py.File(other := str(tmp_path / "other.h5"), "w") as second:
        second["X"] = matrix
    if link == "virtual":
        layout = h5py.VirtualLayout((6, 4), float)
        layout[:] = h5py.VirtualSource(other, "X", (6, 4))
        file.create_virtual_dataset("X", layout)
    elif link == "raw":
        file.create_dataset("X", (6, 4), float, external=[(other, 0, 192)])
    elif link == "part":
        file.update(
            {"X/data": h5py.ExternalLink(other, "X"), "X/indices": [0], "X/indptr": [0, 1], "X/shape": [1, 2]}
        )
    else:
        file["X" if link == "external" else "away"] = h5py.ExternalLink(other, "X")
        if link == "soft":
            file["X"] = h5py.SoftLink("/away")
    refused(closed(file), "links to another file")


@pytest.mark.parametrize(
    ("value", "cause"), [(np.ones((3, 2)) * 1j, "complex"), (np.ones((3, 2, 2)), "3 dimensions")]
)
def test_what_is_not_a_real_matrix(value, cause, file, refused, tmp_path):
    file["X"] = value
    np.save(tmp_path / "data.npy", value)
    refused(closed(file), cause)
    refused(tmp_path / "data.npy", cause)


@pytest.mark.parametrize("name", ["digits.mat", "wine.h5"])
def test_binary_files_on_standard_input(name, read, samples, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO((samples / name).read_bytes())))
    assert np.array_equal(read("-", stream=True).x, read(samples / name).x)


def test_sample_data_is_scikit_learns(read, samples):
    from sklearn import datasets

    for name in ("breast_cancer.csv", "digits.mat", "wine.h5"):
        data, original = read(samples / name), getattr(datasets, f"load_{name.partition('.')[0]}")()
        assert np.array_equal(data.x, original.data)
        assert np.array_equal(data.labels, original.target_names[original.target])


def test_files_written_by_anndata_and_cell_ranger(shared, read):
    cells = read(shared("formats/example.h5ad"))
    assert (cells.x.shape, cells.x.format, cells.names[0], cells.label_name) == (
        (50, 100),
        "csr",
        "Gene000",
        "leiden",
    )
    counts = [read(shared("formats/example.h5ad"), key=key).x for key in ("counts", "csc_counts")]
    assert (counts[0] != counts[1]).nnz == 0
    tenx = read(shared("formats/tenx_v3.h5"))
    assert (tenx.x.shape, (tenx.x.sum(axis=0) == 0).sum()) == ((1107, 507), 306)


@pytest.mark.parametrize("genes", [4, 6])
def test_gene_names_that_fit_the_rows_point_to_transpose(genes, file, read, refused):
    x, names = np.arange(6.0 * genes).reshape(genes, 6), [f"g{at}" for at in range(genes)]
    file.update({"data/expression": x, "meta/genes/genes": names, "meta/samples/title": IDS})
    refused(path := closed(file), "'meta/genes/genes' fit", "--transpose", "--id ''")
    data = read(path, transpose=True)
    assert (data.x.tolist(), data.names, data.ids.tolist()) == (x.T.tolist(), names, IDS)
    assert read(path, id="").x.tolist() == x.tolist()


def test_a_coordinate_or_a_gene_annotation_is_no_label(file, read, matrix):
    file.update({"X": matrix, "place/x": np.arange(6), "place/y": np.arange(6), "genes/class": NAMES})
    assert read(closed(file)).labels is None


@pytest.mark.parametrize("by_column", [False, True])
def test_a_gap_in_pandas_text_is_no_class(by_column, file, read):
    group = file.create_group("df")
    listed = {"values_cols": ["a", "label"], "non_index_axes": [(1, ["a", "label"])]}
    group.attrs.update({name: np.bytes_(pickle.dumps(value, 0)) for name, value in listed.items()})
    group.attrs.update(pandas_type=b"frame_table", table_type=b"appendable_frame", nan_rep=b"nan")
    group["table"] = np.array([(0, 1.5, "T"), (1, 2, "nan")], [("index", "i8"), ("a", "f8"), ("label", "S3")])
    group["table"].attrs.update(
        {f"{name}_kind": np.bytes_(pickle.dumps([name], 0)) for name in ("a", "label")}
    )
    if by_column:
        group.attrs["nan_rep"], group["table"].attrs["label_nan_rep"] = b"N.", b"nan"
    assert read(closed(file)).labels.tolist() == ["T", ""]


def test_a_pandas_series_is_joined_by_its_index(file, read, matrix):
    frame, series = file.create_group("X"), file.create_group("y")
    frame.attrs.update(pandas_type=b"frame", nblocks=1)
    names = np.array(NAMES, "S")
    frame.update(axis0=names, axis1=np.array(IDS, "S"), block0_items=names, block0_values=matrix)
    series.attrs["pandas_type"] = b"series"
    series.update(index=np.array(IDS[::-1], "S"), values=[1, 1, 1, 1, 0, 0])
    path = closed(file)
    assert read(path).labels.tolist() == read(path, labels=path).labels.tolist() == [0, 0, 1, 1, 1, 1]


def test_biom_is_refused_by_name(file, refused):
    file.update({"observation/ids": NAMES, "sample/ids": IDS})
    file.attrs["format-url"] = "http://biom-format.org"
    refused(closed(file), "BIOM", "biom convert")


def test_sparse_blocks_fit_the_budget_where_rows_differ(file, read, memory, dense):
    x = np.zeros((2000, 100))
    x[:150] = 1
    group = put_sparse(file.create_group("X"), sparse.csr_array(x))
    group["shape"] = x.shape
    memory(200_000)
    blocks = read(closed(file)).x
    assert max(block.read().nnz for block in blocks.blocks) * 12 <= 200_000 / 8 + 100 * 12
    assert np.array_equal(dense(blocks), x)
