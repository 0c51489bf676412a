"""Sparse, streamed and sketched runs against the dense one in memory."""

from dataclasses import replace
from functools import partial

import h5py
import numpy as np
import pytest
from scipy import sparse
from threadpoolctl import threadpool_info, threadpool_limits

from featsel.compute.runner import ThreadRunner
from featsel.data.dataset import Dataset
from featsel.data.gaps import clean
from featsel.data.moments import column_moments
from featsel.data.settings import SCALES
from featsel.linalg.prepared import compacted
from featsel.rank.scores import rank
from featsel.rank.settings import RANK_METHODS, RankSettings
from featsel.rsr.select import select
from featsel.rsr.settings import RsrSettings
from featsel.rsr.solvers import response
from featsel.selection.groups import with_groups
from featsel.selection.problem import Needs, Problem
from tests import reference
from tests.synthetic import correlated, in_blocks, save_csv

FORMS = {
    "sparse": sparse.csr_array,
    "blocks": in_blocks,
    "sparse-blocks": partial(in_blocks, form=sparse.csr_array),
}
every_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
every_shape = pytest.mark.parametrize("shape", [(120, 25), (24, 70)])


def mostly_zero(shape):
    """With one full column whose mean is 1e8 times its spread."""
    x = np.maximum(correlated(*shape) - 1, 0)
    x[:, 3] = 1e8 + correlated(*shape)[:, 3] / 3
    return x


def assert_same(found, expected):
    assert found.indices.tolist() == expected.indices.tolist()
    np.testing.assert_allclose(found.scores, expected.scores, rtol=1e-3, atol=1e-5)


@every_form
@every_shape
@pytest.mark.parametrize(
    "settings",
    [{}, {"preserve": "labels"}, {"preserve": "clusters"}, {"p": 0.5}, {"solver": "alm"}, {"k": "auto"}],
    ids=str,
)
def test_rsr_is_the_same_however_the_data_is_held(form, shape, settings):
    x, labels, settings = mostly_zero(shape), np.arange(shape[0]) % 3, RsrSettings(**{"k": 6, **settings})
    found, expected = (select(Dataset(each, labels=labels), settings) for each in (form(x), x))
    assert_same(found, expected)
    assert found.objective == pytest.approx(expected.objective)
    assert found.origin == expected.origin


@every_form
@pytest.mark.parametrize("scale", SCALES)
def test_every_scaling_is_the_same_however_the_data_is_held(form, scale):
    x, settings = mostly_zero((120, 25))[:, 4:], RsrSettings(5, scale=scale)
    assert_same(select(Dataset(form(x)), settings), select(Dataset(x), settings))


@every_form
@every_shape
@pytest.mark.parametrize("method", RANK_METHODS)
def test_rank_is_the_same_however_the_data_is_held(form, shape, method):
    x, labels = mostly_zero(shape), np.arange(shape[0]) % 3
    assert_same(*(rank(Dataset(each, labels=labels), RankSettings(method, 6)) for each in (form(x), x)))


@every_shape
def test_sparse_gram_products_match_dense_ones(shape, monkeypatch):
    monkeypatch.setattr("featsel.linalg.matrices.SPARSE_SHARE", 1)
    x = mostly_zero(shape)
    assert_same(select(Dataset(sparse.csr_array(x)), RsrSettings(6)), select(Dataset(x), RsrSettings(6)))


def test_a_dense_file_of_nearly_all_zeros_is_solved_sparse_to_the_same_answer(monkeypatch):
    data = Dataset(np.maximum(correlated(200, 300) - 5.5, 0))
    expected = select(data, RsrSettings(6))
    monkeypatch.setattr("featsel.linalg.prepared._WORTH_COMPACTING", 0)
    assert sparse.issparse(compacted(data).x)
    assert_same(select(data, RsrSettings(6)), expected)


@every_form
def test_groups_are_the_same_however_the_data_is_held(form):
    x = mostly_zero((120, 25))
    selection = select(Dataset(x), RsrSettings(4))
    found, expected = (
        with_groups(selection, Problem.of(Dataset(each), RsrSettings(), Needs()), 0.5).features
        for each in (form(x), x)
    )
    assert [[m.index for m in f.stands_for] for f in found] == [
        [m.index for m in f.stands_for] for f in expected
    ]


@pytest.mark.parametrize("form", [np.asarray, *FORMS.values()])
def test_a_huge_mean_costs_no_accuracy(form):
    small = np.round(correlated(2000, 12) * 1024) / 1024  # so that adding 1e8 is exact
    np.testing.assert_allclose(column_moments(form(small + 1e8)).variance, small.var(axis=0), rtol=1e-7)
    found, expected = (
        select(Dataset(form(small + 1e8)), RsrSettings(4)),
        select(Dataset(small), RsrSettings(4)),
    )
    assert_same(found, expected)
    assert found.objective == pytest.approx(expected.objective)


@pytest.mark.parametrize("form", [np.asarray, *FORMS.values()])
@pytest.mark.parametrize(("missing", "middle"), [("mean", np.nanmean), ("median", np.nanmedian)])
def test_gaps_are_filled_alike_however_the_data_is_held(form, missing, middle):
    x = mostly_zero((41, 6))
    x[[0, 5, 30], [1, 1, 3]] = np.nan
    cleaned = clean(Dataset(form(x)), missing)
    np.testing.assert_allclose(cleaned.fill, middle(x, axis=0))
    np.testing.assert_allclose(cleaned.moments.mean, np.where(np.isnan(x), cleaned.fill, x).mean(axis=0))
    assert clean(Dataset(form(x)), "drop-rows").data.x.shape == (38, 6)
    assert clean(Dataset(form(x)), "drop-columns").kept.tolist() == [0, 2, 4, 5]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, in_blocks])
def test_a_randomised_target_comes_within_a_percent(form, monkeypatch):
    x = np.maximum(correlated(500, 600, rank=40, noise=3) - 8, 0)
    exact = select(Dataset(x), RsrSettings(20, ridge=0))
    monkeypatch.setattr(response, "GRAM_LIMIT", 100)
    monkeypatch.setattr(response, "SKETCH_RANK", 64)
    sketched = select(Dataset(form(x)), RsrSettings(20, ridge=0))
    assert any("randomised rank-64 target" in note for note in sketched.notes)
    assert sketched.objective == pytest.approx(
        reference.subset_loss(reference.standardise(x), sketched.indices)
    )
    assert sketched.objective < 1.01 * exact.objective


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(500, 600), (600, 500)])
def test_under_a_ridge_a_rough_target_will_do(form, shape, monkeypatch):
    x = np.maximum(correlated(*shape, rank=40, noise=3) - 8, 0)
    exact = select(Dataset(x), RsrSettings(10))
    monkeypatch.setattr(response, "_ROUGH_SIDE", 100)
    rough = select(Dataset(form(x)), RsrSettings(10))
    assert any("randomised rank-60 target" in note for note in rough.notes)
    assert rough.details["relative_loss"] < 1.01 * exact.details["relative_loss"]
    assert rough.history["unexplained"][-1] == pytest.approx(exact.history["unexplained"][-1], rel=0.01)
    assert not select(Dataset(form(x)), RsrSettings(10, ridge=0)).notes


def test_threads_give_the_same_bits_and_hand_blas_back():
    blocks = in_blocks(correlated(400, 12))
    with threadpool_limits(2):
        threaded = select(Dataset(replace(blocks, runner=ThreadRunner())), RsrSettings(4))
        assert {library["num_threads"] for library in threadpool_info()} == {2}
    assert threaded == select(Dataset(blocks), RsrSettings(4))


@pytest.mark.parametrize("name", ["tall.h5", "tall.npy", "tall.csv"])
def test_a_memory_limit_streams_the_file_to_the_same_answer(cli, tmp_path, name):
    x = correlated(12_000, 12)
    with h5py.File(tmp_path / "tall.h5", "w") as file:
        file["X"] = x
    np.save(tmp_path / "tall.npy", x)
    save_csv(tmp_path / "tall.csv", x)
    whole = cli("rsr", "select", name, "-k", 4, "--print", "indices", "--reduced", "whole.csv")
    streamed = cli(
        "rsr", "select", name, "-k", 4, "--print", "indices", "--reduced", "part.csv", "--memory", "1M"
    )
    assert "streamed" in streamed.stderr
    assert "streamed" not in whole.stderr
    assert streamed.stdout == whole.stdout
    assert (tmp_path / "part.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()
