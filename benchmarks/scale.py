"""`rsr select -k 50` on very wide, very tall and sparse files. Run `python -m benchmarks.scale`."""

import json
import tempfile
from pathlib import Path
from unittest.mock import patch

import h5py
import numpy as np
from scipy import sparse
from scipy.io import savemat

from benchmarks.common import FEATSEL, print_table, run_with_peak, timed
from featsel.data.dataset import Dataset
from featsel.rsr.select import select
from featsel.rsr.settings import RsrSettings
from featsel.rsr.solvers import response

RANK = 80
BLOCK = 20_000


def write_dense(path, n, d, dtype):
    """A decaying signal under noise."""
    rng = np.random.default_rng(0)
    mixing = (rng.normal(size=(RANK, d)) / np.sqrt(np.arange(1, RANK + 1))[:, None]).astype(dtype)
    with h5py.File(path, "w") as file:
        x = file.create_dataset("X", (n, d), dtype)
        for start in range(0, n, BLOCK):
            rows = min(BLOCK, n - start)
            x[start : start + rows] = rng.standard_normal((rows, RANK), dtype) @ mixing + rng.standard_normal(
                (rows, d), dtype
            )
    return path


def word_counts(n, d, density):
    """Each row draws half of its words from one of a hundred topics."""
    rng, words = np.random.default_rng(0), round(d * density)
    own = rng.integers(100, size=(n, 1)) * (d // 100) + (
        rng.random((n, words // 2)) ** 2 * (d // 100)
    ).astype(int)
    columns = np.hstack([own, rng.integers(d, size=(n, words - words // 2))])
    counts = 1.0 + rng.poisson(1, columns.size)
    return sparse.csr_array((counts, (np.repeat(np.arange(n), words), columns.ravel())), (n, d))


def read_and_multiply(path):
    with h5py.File(path) as file:
        blocks = (file["X"][start : start + BLOCK] for start in range(0, len(file["X"]), BLOCK))
        return sum(block.T @ block for block in blocks)


def measure(name, path):
    command = (*FEATSEL, "rsr", "select", path, "-k", 50, "--print", "json")
    (output, peak), seconds = timed(lambda: run_with_peak(*command), 2)
    passes, against = json.loads(output)["details"].get("passes"), ""
    if passes:
        against = seconds / (passes * timed(lambda: read_and_multiply(path))[1])
    return {
        "data": name,
        "seconds": seconds,
        "peak, GiB": peak,
        "passes": passes or "",
        "over read + XᵀX a pass": against,
    }


def runs(folder):
    for n, d, dtype in (
        (200, 30_000, "f8"),
        (200, 300_000, "f8"),
        (100_000, 400, "f4"),
        (1_000_000, 400, "f4"),
    ):
        yield measure(f"{n:,} × {d:,} {np.dtype(dtype)}", write_dense(folder / "x.h5", n, d, dtype))
    savemat(folder / "x.mat", {"X": word_counts(20_000, 30_000, 0.003)})
    yield measure("20,000 × 30,000 sparse, 0.3%", folder / "x.mat")


def sketch_against_exact():
    data = Dataset(word_counts(6000, 8000, 0.005))
    sketched = select(data, RsrSettings(50)).details["relative_loss"]
    with patch.multiple(response, GRAM_LIMIT=data.n_samples, _ROUGH_SIDE=data.n_samples):
        exact = select(data, RsrSettings(50)).details["relative_loss"]
    yield {
        "data": "6,000 × 8,000 sparse",
        "randomised": sketched,
        "exact": exact,
        "excess, %": 100 * (sketched / exact - 1),
    }


def main():
    with tempfile.TemporaryDirectory() as folder:
        print_table("rsr select -k 50, as a whole process", runs(Path(folder)))
    print_table("The relative loss with a randomised target", sketch_against_exact(), ".4f")


if __name__ == "__main__":
    main()
