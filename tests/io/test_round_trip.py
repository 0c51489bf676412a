"""Everything that is written reads back the same, with no options."""

import csv
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import io, sparse

from featsel.data.categories import with_categories
from featsel.data.dataset import Dataset, Kind
from featsel.errors import FeatselError, UsageError
from featsel.io.read import read_chunks
from featsel.io.write import check_matrix_path, write_chunks, write_table

EXTENSIONS = ["csv", "tsv", "csv.gz", "TSV.GZ", "mat", "h5", "h5ad", "parquet"]
BINARY = EXTENSIONS[4:]
ODD = [
    "=1+1",
    "-x",
    "+",
    "@a",
    "'=q",
    "a,b",
    "a;b",
    "t\tab",
    "two\nlines",
    'q"q',
    '"',
    "#hash",
    "[b]r[/b]",
    "$x$",
]
ODD += [
    "é",
    "名前",
    "😀",
    "\x1b[31m",
    "sep=; or",
    "a b",
    "400",
    "-1.5",
    "NA",
    "True",
    "12%",
    "x0",
    "id",
    "Label",
]
TABLE = {"column": [3, 1], "name": ["=cmd", "a\tb\nc,é"], "score": np.array([0.1 + 0.2, 1e-30])}


def texts(values):
    return np.array([str(each) for each in values], dtype=object)


def random_dataset(seed):
    rng = np.random.default_rng(seed)
    n, d = rng.integers(1, 9, 2)
    x = rng.normal(size=(n, d)) * 10.0 ** rng.integers(-8, 20, d)
    x = [x, x.astype(np.float32), rng.integers(0, 256, (n, d), np.uint8), rng.integers(-3, 3, (n, d))][
        seed % 4
    ]
    if x.dtype.kind == "f" and rng.random() < 0.3:
        x[rng.integers(n), rng.integers(d)] = rng.choice([np.nan, np.inf, -np.inf])
    words = ODD[: ODD.index("400")]
    return Dataset(
        x,
        names=rng.choice(ODD, d, replace=False).tolist(),
        labels=[None, rng.integers(-1, 3, n), texts(rng.choice(words, n))][rng.integers(3)],
        label_name="Class",
        ids=[None, texts(rng.choice(ODD, n)), texts(f"{row:03}" for row in range(n))][rng.integers(3)],
        carried={"my note": texts(rng.choice(words, n))} if rng.random() < 0.5 else {},
    )


def contents(data):
    lists = [None if each is None else each.tolist() for each in (data.x, data.labels, data.ids)]
    return *lists, data.names, {name: values.tolist() for name, values in data.carried.items()}


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_random_datasets(extension, read, tmp_path):
    path = str(tmp_path / f"out.{extension}")
    for seed in range(20 if extension in BINARY else 120):
        data = random_dataset(seed)
        if extension == "h5ad" and data.ids is None:  # AnnData always names its rows
            data = replace(data, ids=texts(range(data.n_samples)))
        write_chunks([data], path)
        np.testing.assert_equal(contents(read(path)), contents(data), f"seed {seed}")


@pytest.mark.parametrize("extension", [*EXTENSIONS, "npy"])
def test_chunks_and_second_runs_give_the_same_bytes(extension, read, tmp_path, matrix, monkeypatch):
    chunks = [Dataset(part, labels=np.arange(len(part))) for part in (matrix[:4], matrix[:0], matrix[4:])]
    paths = [tmp_path / f"{name}.{extension}" for name in ("first", "second")]
    for path in paths:
        write_chunks(chunks, str(path))
        monkeypatch.setattr("time.asctime", lambda: "another day")
    assert paths[0].read_bytes() == paths[1].read_bytes()
    assert read(paths[0]).x.tolist() == matrix.tolist()


@pytest.mark.parametrize("extension", [*EXTENSIONS, "npy"])
def test_one_matrix_gives_one_selection_in_every_format(extension, cli, samples):
    write_chunks(read_chunks(str(samples / "wine.h5")), f"wine.{extension}")
    chosen = [
        cli("rsr", "select", path, "-k", 5, "--print", "indices").stdout
        for path in (samples / "wine.h5", f"wine.{extension}")
    ]
    assert chosen[0] == chosen[1]
    assert len(chosen[0].split()) == 5


def test_one_table_gives_one_selection_in_the_formats_that_are_only_read(cli, read, samples):
    import h5py
    import openpyxl
    from sklearn.datasets import dump_svmlight_file

    data = read(samples / "wine.h5")
    x, names, ids = data.x, data.names, [f"GSM{row}" for row in range(data.n_samples)]
    book = openpyxl.Workbook()
    for row in [names, *x.tolist()]:
        book.active.append(row)
    book.save("wine.xlsx")
    dump_svmlight_file(x, np.zeros(len(x)), "wine.svm")
    with h5py.File("wine.loom", "w") as file:
        file.update({"matrix": x.T, "row_attrs/Gene": names, "col_attrs/CellID": ids})
    Path("tenx").mkdir()
    io.mmwrite("tenx/matrix.mtx", sparse.coo_array(x.T))
    genes = ["\t".join(map(str, [name, *row])) for name, row in zip(["id", *names], [ids, *x.T], strict=True)]
    attributes = [f"@attribute {name} real" for name in names]
    files = {
        "wine.arff": ["@relation wine", *attributes, "@data", *(",".join(map(str, row)) for row in x)],
        "wine.gct": ["#1.3", "13\t178\t0\t0", *genes],
        "series.txt": ["!Series_title", "!series_matrix_table_begin", *genes, "!series_matrix_table_end"],
        "wine.soft": ["^DATASET = 1", "!dataset_table_begin", *genes, "!dataset_table_end"],
        "tenx/genes.tsv": names,
        "tenx/barcodes.tsv": ids,
    }
    for name, lines in files.items():
        Path(name).write_text("\n".join(lines))
    paths = [samples / "wine.h5", "wine.xlsx", "wine.svm", "wine.loom", "tenx", *list(files)[:4]]
    chosen = {path: cli("rsr", "select", path, "-k", 5, "--print", "indices").stdout for path in paths}
    assert chosen == dict.fromkeys(paths, chosen[paths[0]])


@pytest.mark.parametrize("extension", BINARY)
def test_several_targets(extension, read, matrix, tmp_path):
    targets, path = np.array([[0.0, 1], [1, 0], [np.nan, 0]] * 2), str(tmp_path / f"out.{extension}")
    data = Dataset(matrix, labels=targets, label_name='fat,"ash, dry"', label_kind="numbers")
    write_chunks([data.keep_rows(np.arange(6) < 2), data.keep_rows(np.arange(6) >= 2)], path)
    for back in (read(path), read(path, label="fat,ash, dry")):
        np.testing.assert_equal(
            (back.x, back.target.measurements, back.label_name), (matrix, targets, data.label_name)
        )
    np.testing.assert_equal(read(path, label="fat").labels, targets[:, 0])


@pytest.mark.parametrize("extension", BINARY)
@pytest.mark.parametrize("features", [[4, 1], [4]])
def test_categories_are_written_as_their_text(extension, features, read, matrix, tmp_path):
    sites = texts(["7", "", "b", "c", "d", "7"])
    data = with_categories(Dataset(matrix, carried={"site": sites}), ["site"]).keep_features(
        np.array(features)
    )
    write_chunks([data], path := str(tmp_path / f"out.{extension}"))
    back = read(path)
    assert (back.x.tolist(), back.kinds) == (matrix[:, features[1:]].tolist(), {"site": Kind.CATEGORY})
    assert back.carried["site"].tolist() == sites.tolist()
    with pytest.raises(FeatselError, match="would lose the text in 'site'"):
        write_chunks([data], str(tmp_path / "out.npy"))


def test_labels_from_y_stay_labels_in_text(read, samples, tmp_path):
    write_chunks(read_chunks(str(samples / "digits.mat")), str(tmp_path / "digits.csv"))
    data = read(tmp_path / "digits.csv")
    assert (data.n_features, data.labels[:3].tolist()) == (64, [0, 1, 2])


@pytest.mark.parametrize("extension", BINARY)
def test_binary_files_keep_every_role(extension, read, matrix, tmp_path):
    names, path = ["id", "label", "Y", "names"], str(tmp_path / f"out.{extension}")
    data = Dataset(
        matrix, names, labels=np.arange(6) % 2, label_name="grade", ids=texts(range(6)), id_name="plot"
    )
    write_chunks([data], path)
    for back in (read(path), read(path, label="grade", id="plot")):
        assert (contents(back), back.label_name, back.id_name) == (contents(data), "grade", "plot")


@pytest.mark.parametrize("extension", ["mat", "h5", "h5ad"])
def test_sparse_stays_sparse(extension, read, matrix, tmp_path):
    matrix[:2] = 0
    x, path = sparse.csr_array(matrix)[:, [3, 0, 1]], str(tmp_path / f"out.{extension}")
    write_chunks([Dataset(x[:2]), Dataset(x[2:])], path)
    assert read(path).x.toarray().tolist() == matrix[:, [3, 0, 1]].tolist()


@pytest.mark.parametrize("extension", ["csv", "npy", *BINARY])
def test_a_later_chunk_of_a_wider_type_is_not_rounded(extension, read, tmp_path):
    path = str(tmp_path / f"out.{extension}")
    write_chunks([Dataset(np.full((2, 2), 0.5, np.float32)), Dataset(np.full((1, 2), 0.1))], path)
    assert read(path).x.tolist() == [[0.5, 0.5], [0.5, 0.5], [0.1, 0.1]]


def test_csv_on_standard_output_guards_formulas(capsysbinary):
    write_chunks(
        [Dataset(np.array([[1.0, -0.25]]), ["=a", "b"], labels=texts(["@c"]), ids=texts(["-1"]))], None
    )
    assert capsysbinary.readouterr().out == b"id,'=a,b,label\n-1,1,-0.25,'@c\n"


def test_unknown_extension():
    with pytest.raises(UsageError, match=r"'out\.xlsx'.*\.csv.*\.npy"):
        check_matrix_path("out.xlsx")
    with pytest.raises(UsageError, match=r"\.h5"):
        write_table(TABLE, "scores.npy")


def test_tables(read, tmp_path, capsys):
    write_table(TABLE, None)
    assert (
        capsys.readouterr().out
        == "column\tname\tscore\n3\t'=cmd\t0.30000000000000004\n1\ta\\tb\\nc,é\t1e-30\n"
    )
    for extension in ("csv", "mat", "h5", "parquet"):
        write_table(TABLE, str(path := tmp_path / f"scores.{extension}"))
        back = read(path)
        assert (back.x.tolist(), back.carried["name"].tolist()) == (
            [[3, 0.1 + 0.2], [1, 1e-30]],
            TABLE["name"],
        )
    with open(tmp_path / "scores.csv", newline="") as file:
        assert [row[1] for row in csv.reader(file)] == ["name", "'=cmd", "a\tb\nc,é"]
    loaded = io.loadmat(tmp_path / "scores.mat")
    assert (loaded["column"].dtype, loaded["column"].tolist(), loaded["name"].dtype) == (
        float,
        [[3], [1]],
        object,
    )


@pytest.mark.skipif(not shutil.which("octave-cli"), reason="Octave is not installed")
def test_octave_loads_what_is_written_and_saves_what_is_read(read, matrix, tmp_path):
    names = ["p", "é名", "r😀", "s"]
    write_chunks([Dataset(sparse.csr_array(matrix), names, labels=texts("uvuvuu"))], str(tmp_path / "a.mat"))
    write_table(TABLE, str(tmp_path / "b.mat"))
    script = """load a.mat; load b.mat; printf('%d %s %s %s', issparse(X), [names{2:3}], Y{2}, class(column));
        X = full(X(:, column)); names = names(column); save -v7 c.mat X Y names"""
    done = subprocess.run(
        ["octave-cli", "-q", "--eval", script], cwd=tmp_path, capture_output=True, timeout=60
    )
    assert done.stdout.decode() == "1 é名r😀 v double"
    assert [cell.item() for cell in io.loadmat(tmp_path / "a.mat", spmatrix=False)["names"].flat] == names
    back = read(tmp_path / "c.mat")
    assert (back.x.tolist(), back.names, back.labels[1]) == (matrix[:, [2, 0]].tolist(), ["r😀", "p"], "v")
