"""The formats that keep genes in rows: loom, 10x, GCT and GEO."""

import gzip
import signal

import h5py
import numpy as np
import pytest
from scipy import io, sparse

from featsel.io.settings import Wanted

GENES, CELLS = list("pqrs"), [f"GSM{at}" for at in range(6)]
TYPES = ["Gene Expression"] * 3 + ["Antibody Capture"]


def body(matrix, *between):
    return "".join(
        "\t".join([gene, *between, *map(str, row)]) + "\n" for gene, row in zip(GENES, matrix.T, strict=True)
    )


def row(*cells):
    return "\t".join(cells) + "\n"


def texts(matrix):
    quoted = [f'"{cell}"' for cell in CELLS]
    subsets = "".join(
        f"^SUBSET = s\n!subset_description = {state}\n"
        f"!subset_sample_id = {','.join(CELLS[at::2])}\n!subset_type = state\n"
        for at, state in enumerate("uv")
    )
    return {
        "1.2": "#1.2\n4\t6\n" + row("Name", "Description", *CELLS) + body(matrix, "7"),
        "1.3": "#1.3\t\t\n4\t6\t2\t1\n"
        + row("id", "mean", "symbol", *CELLS)
        + row("state", "na", "na", *"uvuvuv")
        + body(matrix, "1.5", "x"),
        "series": '!Series_title\t"A 5" gel"\n\n'
        + row("!Sample_characteristics_ch1", *['"state: u"', '"age: 3"'] * 3)
        + row("!Sample_characteristics_ch1", *['"age: 4"', '"state: v"'] * 3)
        + "!series_matrix_table_begin\n"
        + row('"ID_REF"', *quoted)
        + body(matrix)
        + "!series_matrix_table_end\n",
        "soft": f"^DATABASE = Geo\n{subsets}#ID_REF = x\n!dataset_table_begin\n"
        + row("ID_REF", "IDENTIFIER", *CELLS)
        + body(matrix, "9")
        + "!dataset_table_end\n",
    }


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("kind", ["1.2", "1.3", "series", "soft"])
def test_gct_and_geo(kind, transpose, read, saved, matrix):
    path = saved(gzip.compress(texts(matrix)[kind].encode()), "data.txt.gz")
    data = read(path, transpose=transpose)
    assert (data.x.tolist(), data.names, data.ids.tolist(), data.labels) == (
        matrix.tolist(),
        GENES,
        CELLS,
        None,
    )
    if kind != "1.2":
        assert read(path, label="state").labels.tolist() == list("uvuvuv")
        other = saved("id,a\n" + "".join(f"{cell},1.5\n" for cell in CELLS[::-1]))
        assert read(other, labels=path, label="state").labels.tolist() == list("vuvuvu")


def test_options_name_samples_genes_and_annotations(read, saved, matrix):
    path = saved(texts(matrix)["1.3"])
    data = read(path, transpose=True, exclude=("mean,GSM1,q",), id="id")
    assert (data.names, data.ids.tolist(), list(data.annotations)) == (
        list("prs"),
        [CELLS[0], *CELLS[2:]],
        ["symbol"],
    )
    assert read(path, id="symbol").names == ["x", "x.1", "x.2", "x.3"]
    assert read(path, transpose=True, samples=("GSM[12]",)).x.tolist() == matrix[1:3].tolist()
    assert "line 6 ('q'), sample 'GSM2'" in read(path).place(2, 1)


@pytest.mark.parametrize(
    ("kind", "old", "new", "parts"),
    [
        ("1.2", "4\t6", "5\t6", ["declares 5 genes", "holds 4"]),
        ("1.2", "q\t7\t", "q\t7\tx", ["line 5", "'GSM0'", "not a number"]),
        ("1.2", "q\t7\t", "q\t", ["line 5", "7 cells"]),
        ("series", "!series_matrix_table_end\n", "", ["truncated"]),
        ("soft", "dataset_table_begin", "platform_table_begin", ["Series Matrix"]),
    ],
)
def test_faults_are_placed(kind, old, new, parts, refused, saved, matrix):
    refused(saved(texts(matrix)[kind].replace(old, new)), *parts)


@pytest.mark.parametrize("transpose", [False, True])
def test_loom(transpose, read, matrix, tmp_path, dense):
    with h5py.File(path := tmp_path / "data.loom", "w") as file:
        file.update({"matrix": matrix.T, "layers/spliced": 2 * matrix.T, "row_attrs/Gene": GENES})
        file.update(
            {"col_attrs/CellID": CELLS, "col_attrs/Class": list("uvuvuv"), "col_attrs/tSNE": matrix[:, :2]}
        )
    data = read(path, stream=True, transpose=transpose)
    assert (dense(data.x).tolist(), data.names, data.ids.tolist()) == (matrix.tolist(), GENES, CELLS)
    assert data.labels.tolist() == list("uvuvuv")
    assert read(path, key="spliced").x.tolist() == (2 * matrix).tolist()


def test_loom_spells_other_letters_as_entities(read, matrix, tmp_path):
    with h5py.File(path := tmp_path / "data.loom", "w") as file:
        file.update({"matrix": matrix.T, "row_attrs/Gene": np.array(["TGF-&#946;", "R&D", "r", "s"], "S")})
        file["col_attrs/Class"] = ["na&#239;ve", "T"] * 3
    data = read(path)
    assert (data.names[:2], data.labels[0]) == (["TGF-β", "R&D"], "naïve")


def test_minus_666_is_a_gap_among_annotations_alone(read, saved, matrix):
    matrix[0, 0] = -666
    text = texts(matrix)["1.3"].replace("\tu\tv\n", "\t-666\t-666.0\n").replace("q\t1.5", "q\t-666")
    data = read(saved(text), label="state")
    assert (data.labels.tolist(), data.x[0, 0]) == ([*"uvuv", "", ""], -666)
    assert np.isnan(data.annotations["mean"]["q"])


def tenx_folder(folder, matrix, prefix=""):
    folder.mkdir(exist_ok=True)
    with gzip.open(folder / f"{prefix}matrix.mtx.gz", "wb") as file:
        io.mmwrite(file, sparse.coo_array(matrix.T.astype(int)))
    (folder / f"{prefix}barcodes.tsv").write_text("\n".join(CELLS))
    (folder / f"{prefix}features.tsv").write_text("".join(map(row, "abcd", GENES, TYPES, strict=False)))
    return folder


def tenx_file(path, matrix):
    x = sparse.csc_array(matrix.T)
    with h5py.File(path, "w") as file:
        group = file.create_group("matrix")
        group.update(data=x.data, indices=x.indices, indptr=x.indptr, shape=x.shape, barcodes=CELLS)
        group.update({"features/name": GENES, "features/id": list("abcd"), "features/feature_type": TYPES})
    return path


@pytest.mark.parametrize("save", [tenx_folder, tenx_file])
def test_cell_ranger_gives_genes_alone_unless_asked(save, read, refused, matrix, tmp_path, dense):
    path = save(tmp_path / "counts", matrix)
    data = read(path, stream=True)
    assert (dense(data.x).tolist(), data.names, data.ids.tolist()) == (
        matrix[:, :3].tolist(),
        GENES[:3],
        CELLS,
    )
    assert data.annotations["gene_ids"]["r"] == "c"
    assert "'Antibody Capture'" in data.notes[0]
    assert read(path, key="antibody capture").names == ["s"]
    assert read(path, key="all").names == read(path, wanted=Wanted(["s"])).names == GENES
    assert read(path, id="gene_ids").names == list("abc")
    refused(path, "'Antibody'", "'Antibody Capture'", key="Antibody")


@pytest.mark.parametrize("save", [tenx_folder, tenx_file])
def test_an_antibody_keeps_the_name_that_it_shares_with_a_gene(save, cli, matrix, tmp_path, monkeypatch):
    monkeypatch.setitem(globals(), "GENES", ["CD4", "q", "r", "CD4"])
    path = save(tmp_path / "counts", matrix)
    for key, column in (("gene expression", 0), ("antibody capture", 3)):
        cli("rank", path, "--method", "variance", "-k", 1, "--include", "CD4", "--key", key, "-o", "s.json")
        written = [line.split(",")[1] for line in cli("apply", "s.json", path).stdout.split()]
        assert written == ["CD4", *(f"{count:.0f}" for count in matrix[:, column])]


def test_a_child_process_reads_though_sigchld_is_ignored(read, matrix, tmp_path):
    handler = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        assert read(tenx_file(tmp_path / "counts.h5", matrix)).names == GENES[:3]
    finally:
        signal.signal(signal.SIGCHLD, handler)


def test_10x_folders_from_geo_and_broken_ones(read, refused, matrix, tmp_path):
    folder = tenx_folder(tenx_folder(tmp_path / "geo", matrix, "A_"), 2 * matrix, "B_")
    refused(folder, "several matrices", "B_matrix.mtx.gz")
    assert read(folder / "B_matrix.mtx.gz").x.toarray().tolist() == (2 * matrix[:, :3]).tolist()
    (folder / "B_matrix.mtx.gz").write_bytes(
        b"%%MatrixMarket matrix coordinate integer general\n4 6 3\n2 2 1 "
    )
    refused(folder / "B_matrix.mtx.gz", "truncated")
    (folder / "A_barcodes.tsv").write_text("one\n")
    refused(folder / "A_matrix.mtx.gz", "6 samples", "describes 1")
    (folder / "A_barcodes.tsv").unlink()
    refused(folder / "A_matrix.mtx.gz", "Matrix Market", "mmread")


@pytest.mark.parametrize(
    ("name", "shape"),
    [("v13.gct", (38, 7129)), ("GDS507.soft.gz", (17, 22645)), ("expr_mat.loom", (100, 8146))],
)
def test_real_files(name, shape, shared, read):
    data = read(shared(f"formats/field/{name}"))
    assert (data.x.shape, len(data.names), len(data.ids)) == (shape, shape[1], shape[0])


def test_a_real_10x_folder_equals_its_hdf5_file(shared, read):
    folder, file = read(shared("formats/field/tenx_mtx")), read(shared("formats/tenx_v3.h5"))
    assert (folder.names, folder.ids.tolist()) == (file.names, file.ids.tolist())
    assert np.array_equal(folder.x.toarray(), file.x.toarray())
