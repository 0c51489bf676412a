import numpy as np
import pytest
from scipy import sparse

from featsel.data.dataset import Dataset
from featsel.data.matrix import in_memory, to_dense
from featsel.data.prepare import prepare
from featsel.rsr.select import select
from featsel.rsr.settings import RsrSettings
from tests.synthetic import correlated, counts, in_blocks

RNG = np.random.default_rng(0)
NOT_COUNTS = {
    "pixels": np.clip(np.round(128 + 40 * correlated(200, 300)), 0, 255),
    "dark pixels": np.clip(np.round(100 * correlated(200, 300) - 200), 0, 255),
    "zeros and ones": (RNG.random((200, 300)) < RNG.random(300) ** 4).astype(float),
    "ratings": RNG.integers(1, 6, (200, 300)).astype(float),
    "sparse ratings": RNG.integers(1, 6, (200, 300)) * (RNG.random((200, 300)) < 0.05),
    "a mixed table": np.hstack(
        [RNG.random((500, 60)) < 0.4, RNG.integers(1950, 2010, (500, 3)), RNG.integers(0, 10**5, (500, 5))]
    ),
    "an income among tallies": np.column_stack(
        [RNG.lognormal(10, 0.5, 200).round(), counts(200, 60, rate=50)[0]]
    ),
    "unrelated tallies": RNG.poisson(RNG.lognormal(2, 1, 80) * RNG.lognormal(0, 0.5, (300, 80))),
    "amounts in whole units": RNG.lognormal(RNG.uniform(2, 9, 70), 1, (300, 70)).round(),
    "one amount, and tallies that follow it": np.outer(
        RNG.lognormal(0, 1, 200), [5e4, *range(2, 62)]
    ).round(),
    "an income among very many": np.column_stack([RNG.lognormal(10, 0.5, 200).round(), counts(200, 600)[0]]),
    "logarithms": np.log1p(counts(200, 300)[0]),
    "a few tallies": counts(200, 20, markers=1)[0],
}


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, in_blocks])
def test_raw_counts_get_logarithms_of_rows_with_one_total(form):
    x = counts(120, 200)[0]
    prepared = prepare(Dataset(form(x)), "error")
    totals = x.sum(axis=1, keepdims=True)
    assert (prepared.scale, "raw counts" in prepared.notes[0]) == ("log-counts", True)
    assert type(prepared.data.x) is type(form(x))
    np.testing.assert_allclose(
        to_dense(in_memory(prepared.data.x)), np.log1p(x / totals * prepared.row_total)
    )
    np.testing.assert_allclose(
        prepared.new_rows(Dataset(3 * x[:5])).data.x, to_dense(in_memory(prepared.data.x))[:5]
    )


def test_one_gene_may_have_most_of_the_reads():
    x = counts(120, 600)[0]
    globin = np.random.default_rng(0).poisson(3 * x.sum(axis=1))
    assert prepare(Dataset(np.column_stack([globin, x])), "error").scale == "log-counts"


@pytest.mark.parametrize("name", NOT_COUNTS)
def test_other_whole_numbers_do_not(name):
    assert prepare(Dataset(NOT_COUNTS[name]), "error").scale is None


@pytest.mark.parametrize(("where", "named"), [((4, 9), "1 wild cell"), (4, "1 wild row")])
def test_a_wild_value_does_not_hide_that_they_are_counts(where, named):
    x = counts(120, 200)[0]
    x[where] = 10**6 if named.endswith("cell") else -9999
    prepared = prepare(Dataset(x), "error")
    assert (prepared.scale, named in prepared.notes[0]) == ("log-counts", True)


@pytest.mark.parametrize("preserve", ["data", "clusters"])
def test_planted_words_are_found_among_rare_ones(preserve):
    x, _, markers = counts(600, 2000, markers=3, rate=0.02)
    chosen = select(Dataset(sparse.csr_array(x)), RsrSettings(12, preserve=preserve)).indices
    assert len(set(chosen.tolist()) & markers) >= 9


@pytest.mark.parametrize(
    ("names", "scale"),
    [
        ([str(400 + 2 * j) for j in range(20)], "center"),
        ([f"X{4000 - 3.857 * j:.1f}" for j in range(20)], "center"),
        ([f"{j} Hz" for j in range(20)], "center"),
        ([f"wl{j + 1}" for j in range(20)], "center"),
        ([str(j) for j in range(20)], None),
        ([f"x_{j + 1:03}" for j in range(20)], None),
        ([f"gene{100 + j}" for j in range(20)], None),
        ([str(each) for each in np.cumsum(np.random.default_rng(1).lognormal(3, 2, 20)).astype(int)], None),
    ],
)
def test_the_channels_of_a_spectrum_are_centred(names, scale):
    assert prepare(Dataset(correlated(30, 20), names), "error").scale == scale
