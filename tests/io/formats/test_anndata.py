"""AnnData, checked against the real library."""

from dataclasses import replace

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from featsel.data.dataset import Dataset, Kind
from featsel.io.write import write_chunks

anndata = pytest.importorskip("anndata")
pytestmark = pytest.mark.filterwarnings("ignore:The .* option is deprecated")
N, GENES = 40, [f"g{at}" for at in range(6)]


@pytest.fixture(autouse=True)
def plain_strings():
    """anndata before 0.13 cannot write the string arrays of pandas 3."""
    with pd.option_context("future.infer_string", False):
        yield


@pytest.fixture
def cells():
    rng, rows = np.random.default_rng(0), np.arange(N)
    obs = pd.DataFrame(
        {
            "batch": pd.Categorical(np.array(["z", "a", None])[rows % 3], ["z", "unused", "a"], ordered=True),
            "cell_type": pd.Categorical(np.array(["T", "B"])[rows % 2], ["T", "B"]),
            "plate": pd.Categorical(rows % 4),
            "depth": rng.random(N).astype(np.float32),
            "barcode": 2**62 + rows,
            "age": pd.array([None, *range(N - 1)], "Int16"),
            "alive": rows % 2 == 0,
            "doublet": pd.array([None, *(rows[1:] % 2 == 0)], "boolean"),
            "note": [f"=é{row}" for row in rows],
        },
        pd.Index([f"c{row}" for row in rows], name="cell"),
    )
    var = pd.DataFrame(
        {
            "ribo": np.arange(6) < 2,
            "class": pd.Categorical(list("qpqpqp")),
            "length": np.arange(6, dtype="u2"),
        },
        pd.Index(GENES, name="symbol"),
    )
    x = rng.normal(size=(N, 6)).astype(np.float32)
    x[:, 4] += 9 * (rows % 2)
    return anndata.AnnData(x, obs, var)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
@pytest.mark.parametrize(
    "options", [[], ["--label", "plate"], ["--label", "depth,age"], ["--label", "alive"]]
)
def test_apply_keeps_obs_and_var(form, options, cells, cli, dense):
    cells.X = form(cells.X)
    cells.write_h5ad("in.h5ad")
    cli("rank", "--method", "fisher", "in.h5ad", "-k", 3, "-o", "chosen.json", "--reduced", "reduced.h5ad")
    cli("apply", "chosen.json", "in.h5ad", "-o", "applied.h5ad", "--memory", "40M", *options)
    for name in ("reduced.h5ad", "applied.h5ad"):
        out = anndata.read_h5ad(name)
        assert (out.var_names[0], out.var.pop("rank").tolist()) == ("g4", [1, 2, 3])
        assert out.var.pop("score").is_monotonic_decreasing
        pd.testing.assert_frame_equal(out.obs, cells.obs)
        pd.testing.assert_frame_equal(out.var, cells.var.loc[out.var_names])
        assert sparse.issparse(out.X) == sparse.issparse(cells.X)
        np.testing.assert_array_equal(dense(out.X), dense(cells[:, out.var_names].X), strict=True)


def test_dropped_rows_and_blocks_keep_obs_in_step(cells, cli, monkeypatch):
    monkeypatch.setattr("featsel.io.blocks._BLOCK_BYTES", 300)
    cells.X[[0, 17], 4] = np.nan
    cells.write_h5ad("in.h5ad")
    cli("rank", "--method", "fisher", "in.h5ad", "-k", 2, "-o", "chosen.json", "--missing", "drop-rows")
    cli("apply", "chosen.json", "in.h5ad", "-o", "out.h5ad", "--missing", "drop-rows")
    pd.testing.assert_frame_equal(anndata.read_h5ad("out.h5ad").obs, cells.obs.drop(["c0", "c17"]))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(("key", "missing"), [("raw", "drop-rows"), ("counts", "mean")])
def test_apply_cuts_the_matrix_that_was_chosen_from_and_keeps_obsm(
    key, missing, form, cells, cli, dense, monkeypatch
):
    monkeypatch.setattr("featsel.io.blocks._BLOCK_BYTES", 300)
    counts = cells.X.copy()
    cells.obsm.update(umap=counts[:, :2] + 1, cube=counts.reshape(N, 2, 3) + 1, frame=cells.obs.copy())
    cells.obsm.update(by_rows=sparse.csr_matrix(counts), by_columns=sparse.csc_matrix(counts))
    counts[[0, 17], 4] = np.nan
    cells.X = cells.layers["counts"] = form(counts)
    cells.raw, cells.X = cells.copy(), np.zeros_like(counts)
    cells.write_h5ad("in.h5ad")
    options = ("-k", 2, "--key", key, "--missing", missing, "-o", "s.json", "--reduced", "reduced.h5ad")
    cli("rank", "--method", "fisher", "in.h5ad", *options)
    cli("apply", "s.json", "in.h5ad", "--missing", missing, "-o", "applied.h5ad")
    assert "took the matrix from 'X'" in cli("apply", "s.json", "applied.h5ad", "-o", "again.h5ad").stderr
    for name in ("reduced.h5ad", "applied.h5ad", "again.h5ad"):
        out = anndata.read_h5ad(name)
        kept = cells[out.obs_names, out.var_names].copy()
        stored = dense(kept.layers["counts"])
        np.testing.assert_array_equal(dense(out.X)[~np.isnan(stored)], stored[~np.isnan(stored)])
        assert (len(out), set(out.obsm)) == (N - 2 * (missing == "drop-rows"), set(cells.obsm))
        pd.testing.assert_frame_equal(out.obsm.pop("frame"), cells.obsm["frame"].loc[out.obs_names])
        for each, values in out.obsm.items():
            np.testing.assert_array_equal(dense(values), dense(kept.obsm[each]), strict=True)


def test_excluded_annotations_stay_out(cells, cli):
    cells.write_h5ad("in.h5ad")
    cli("rank", "--method", "fisher", "in.h5ad", "-k", 2, "--exclude", "depth,g1", "-o", "s.json")
    cli("apply", "s.json", "in.h5ad", "-o", "out.h5ad")
    pd.testing.assert_frame_equal(anndata.read_h5ad("out.h5ad").obs, cells.obs.drop(columns="depth"))


def test_obs_is_carried_and_never_a_feature_unasked(cells, read, refused, tmp_path):
    cells.write_h5ad(path := tmp_path / "in.h5ad")
    data = read(path)
    assert (data.names, data.label_name, set(data.kinds.values())) == (GENES, "cell_type", {Kind.TEXT})
    assert data.carried["barcode"].tolist() == cells.obs["barcode"].tolist()
    assert read(path, subject="plate").carried_of(Kind.SUBJECT) == ["plate"]
    assert read(path, categories=("batch",)).levels[6].tolist() == ["", "a", "z"]
    assert read(path, numeric=("depth",)).x[:, 6].tolist() == cells.obs["depth"].tolist()
    assert read(path, label="obs/depth").target.measurements.ravel().tolist() == cells.obs["depth"].tolist()
    assert read(path, label="g5").names == GENES[:5]
    assert read(path, id="note").ids[1] == "=é1"
    assert read(path, exclude=("g1,depth",)).annotations["length"]["g2"] == 2
    refused(path, "'bach'", "'batch'", label="bach")


def test_coordinates_and_gene_annotations_are_no_labels(cells, read, tmp_path):
    cells.obs = pd.DataFrame({"y": np.arange(N) % 2}, cells.obs_names)
    cells.write_h5ad(tmp_path / "in.h5ad")
    assert read(tmp_path / "in.h5ad").labels is None


def test_raw_and_embeddings_have_their_own_features(cells, read, tmp_path):
    cells.raw, cells.obsm["X_pca"] = cells, cells.X[:, :2]
    cells[:, :2].copy().write_h5ad(path := tmp_path / "in.h5ad")
    assert [read(path, key=key).names for key in ("X", "raw", "X_pca")] == [GENES[:2], GENES, None]
    assert read(path, key="X_pca").label_name == "cell_type"
    assert read(path, transpose=True, label="").names[:2] == ["c0", "c1"]


def test_obs_as_labels_for_another_file(cells, read, tmp_path):
    cells[::-1].copy().write_h5ad(labels := str(tmp_path / "in.h5ad"))
    cells.to_df().to_csv(path := tmp_path / "in.csv")
    assert read(path, labels=labels).labels.tolist() == cells.obs["cell_type"].tolist()
    assert read(path, labels=labels, label="plate").labels.tolist() == cells.obs["plate"].tolist()


@pytest.mark.parametrize("values", [["u", "v"], [0.5, 1.5]])
def test_labels_that_replace_a_column_keep_their_own_type(values, cells, read, saved, tmp_path):
    cells.write_h5ad(path := str(tmp_path / "cells.h5ad"))
    labels = saved("age\n" + "".join(f"{value}\n" for value in values * (N // 2)))
    write_chunks([read(path, labels=labels)], path)
    assert anndata.read_h5ad(path).obs["age"].tolist() == values * (N // 2)


def test_new_features_do_not_take_the_genes_annotations(cells, read, tmp_path):
    cells.write_h5ad(path := str(tmp_path / "cells.h5ad"))
    write_chunks([replace(read(path), names=[f"unit{at}" for at in range(6)])], path)
    out = anndata.read_h5ad(path)
    assert (list(out.var), list(out.obs)) == ([], list(cells.obs))


def test_text_output_leaves_annotations_out(cells, read, tmp_path):
    cells.write_h5ad(tmp_path / "in.h5ad")
    write_chunks([read(tmp_path / "in.h5ad")], str(tmp_path / "out.csv"))
    assert list(pd.read_csv(tmp_path / "out.csv")) == ["id", *GENES, "label"]  # so that it reads back


def test_a_table_becomes_an_anndata(matrix, tmp_path):
    labels, notes = (np.array(list(text), object) for text in ("uvuvuu", "abcdef"))
    write_chunks(
        [Dataset(matrix, labels=labels, label_name="mg/l", carried={"_index": notes})],
        str(tmp_path / "a.h5ad"),
    )
    out = anndata.read_h5ad(tmp_path / "a.h5ad")
    assert (list(out.obs), out.obs["mg_l"].dtype.name, out.obs_names[5]) == (
        ["_index_", "mg_l"],
        "category",
        "5",
    )
    assert (out.X.tolist(), list(out.var_names)) == (matrix.tolist(), ["x0", "x1", "x2", "x3"])


@pytest.mark.parametrize("version", ["0.6", "0.7"])
def test_old_versions(version, read, matrix, tmp_path):
    codes, ids, genes = np.array([1, 0, -1, 1, 0, 0], "i1"), list("abcdef"), list("pqrs")
    with h5py.File(path := tmp_path / "old.h5ad", "w") as file:
        file["X"] = matrix
        if version == "0.6":
            file["obs"] = np.rec.fromarrays([np.array(ids, "S"), codes], names="index,louvain")
            file["var"] = np.rec.fromarrays([np.array(genes, "S")], names="index")
            file["uns/louvain_categories"] = np.array(["B", "T"], "S")
        else:
            file.update({"obs/_index": ids, "obs/louvain": codes, "var/_index": genes})
            file["obs/__categories/louvain"] = ["B", "T"]
    data = read(path)
    assert (data.labels.tolist(), data.ids.tolist(), data.names) == (
        ["T", "B", "", "T", "B", "B"],
        ids,
        genes,
    )
