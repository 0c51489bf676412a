"""Each command stays within --memory, on tables whose copies would not fit in it."""

import tracemalloc
from itertools import product

import h5py
import numpy as np
import pytest
from scipy import sparse

from featsel.compute.memory import limited_to
from featsel.data.dataset import Dataset
from featsel.rsr.select import select
from featsel.rsr.settings import RsrSettings

MIB = 20
SHAPES = {"wide": (60, 20_000), "tall": (30_000, 50), "square": (900, 900), "sparse": (300, 5000)}
CASES = [
    *product(["rsr select -k 3 --groups", "rank -k 3 --method fisher", "inspect"], SHAPES),
    *product(["rsr select -k auto", "select -k 2"], ["wide"]),
    ("rank -k 3 --method laplacian", "sparse"),
]


def table(form):
    random, (n, d) = np.random.default_rng(0), SHAPES[form]
    causes = random.normal(size=(n, 3))
    x = causes @ random.normal(size=(3, d)) + random.normal(size=(n, d))
    x = sparse.csr_array(np.maximum(x - 2, 0)) if form == "sparse" else x
    return x.astype(np.float32), (causes[:, 0] > 0).astype(int)


def save(path, x, labels):
    with h5py.File(path, "w") as file:
        file["y"] = labels
        if sparse.issparse(x):
            group = file.create_group("X")
            group.update(data=x.data, indices=x.indices, indptr=x.indptr)
            group.attrs.update({"encoding-type": "csr_matrix", "shape": x.shape})
        else:
            file["X"] = x


@pytest.mark.parametrize(("command", "form"), CASES)
def test_the_peak_stays_within_the_limit(cli, tmp_path, command, form):
    x, labels = table(form)
    save(tmp_path / "small.h5", x[:40, :30], labels[:40])
    save(tmp_path / "data.h5", x, labels)
    cli(*command.split(), "small.h5")  # so that imports do not count
    tracemalloc.start()
    try:
        cli(*command.split(), "data.h5", "--memory", f"{MIB}M")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak / 2**20 < MIB


@pytest.mark.parametrize("form", ["wide", "tall"])
def test_a_table_with_no_room_for_its_copy_gives_the_same_choice(form):
    data = Dataset(table(form)[0])
    with limited_to(12 * 2**20):
        tight = select(data, RsrSettings(3))
    assert list(tight.indices) == list(select(data, RsrSettings(3)).indices)
