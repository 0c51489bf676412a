"""`rsr select` beside MCFS and the baselines. Run `python -m benchmarks.rsr_select DATA_DIR`."""

import sys
from pathlib import Path

import numpy as np
from scipy.linalg import qr
from scipy.stats import gmean
from sklearn.neighbors import NearestNeighbors

from benchmarks.common import (
    ALL_SETS,
    FEATSEL,
    agreement,
    arguments,
    load,
    print_table,
    run,
    timed,
    with_mean,
)
from featsel.data.dataset import Dataset
from featsel.linalg.matrices import Dense
from featsel.rank.scores import rank
from featsel.rank.settings import RankSettings
from featsel.rsr.select import select
from featsel.rsr.settings import RsrSettings
from featsel.rsr.solvers.forward import forward_select
from featsel.rsr.solvers.products import weighted_products
from featsel.rsr.solvers.targets import data_target
from tests.reference import row_norms, standardise, subset_loss

K = 50
LOSS_K = {"GLIOMA": 20}  # its rank is under 50
DRAWS = 10


def run_mcfs(path, k):
    """The indices, the seconds in the solver, and the seconds of the process."""
    outputs = []
    _, whole = timed(
        lambda: outputs.append(run(sys.executable, Path(__file__).with_name("mcfs.py"), path, k).split()), 3
    )
    return list(map(int, outputs[0][1:])), min(float(words[0]) for words in outputs), whole


def random_choices(width, k):
    return [np.random.default_rng(seed).permutation(width)[:k] for seed in range(DRAWS)]


def losses(raw, x, k, by_mcfs):
    choices = {
        "featsel": [select(Dataset(raw), RsrSettings(k)).indices],
        "forward": [forward_select(weighted_products(Dense(x), data_target(Dense(x), k, 0)), k).chosen],
        "MCFS": [by_mcfs],
        "pivoted QR": [qr(x, mode="r", pivoting=True)[1][:k]],
        "random": random_choices(x.shape[1], k),
    }
    found = {
        name: np.mean([subset_loss(x, s) for s in each]) / row_norms(x).sum()
        for name, each in choices.items()
    }
    return found | {"% below forward": 100 * (1 - found["featsel"] / found["forward"])}


def leave_one_out(x, y):
    return 100 * np.mean(y[NearestNeighbors(n_neighbors=1).fit(x).kneighbors()[1][:, 0]] == y)


def measure(folder, name):
    path, (raw, y) = folder / f"{name}.mat", load(folder, name)
    by_mcfs, mcfs_solver, mcfs_process = run_mcfs(path, K)
    selection, solver = timed(lambda: select(Dataset(raw), RsrSettings(K)))
    _, process = timed(lambda: run(*FEATSEL, "rsr", "select", path, "-k", K), 3)
    speed = {"solver, s": solver, "MCFS, s": mcfs_solver, "ratio": mcfs_solver / solver}
    speed |= {"process, s": process, "MCFS script, s": mcfs_process, "process ratio": mcfs_process / process}

    x, k = standardise(raw.astype(float)), LOSS_K.get(name, K)
    loss = losses(raw, x, k, by_mcfs if k == K else run_mcfs(path, k)[0])
    choices = {
        "data": [selection.indices],
        "clusters": [select(Dataset(raw), RsrSettings(K, preserve="clusters")).indices],
        "MCFS": [by_mcfs],
        "Laplacian": [rank(Dataset(raw), RankSettings("laplacian", K)).indices],
        "random": random_choices(x.shape[1], K),
    }
    nearest = {key: np.mean([leave_one_out(x[:, s], y) for s in each]) for key, each in choices.items()}
    kmeans = {
        key: np.mean([agreement(x[:, each[seed % len(each)]], y, seed)[0] for seed in range(DRAWS)])
        for key, each in choices.items()
    }
    return loss, nearest, kmeans, speed


def main():
    folder = arguments(__doc__).data
    tables = zip(*(measure(folder, name) for name in ALL_SETS), strict=True)
    titles = ("Relative ℓ2,1 loss", "Leave-one-out 1-NN accuracy, %", "k-means accuracy, %", "Time")
    for title, table in zip(titles, tables, strict=True):
        rows = ({"set": name, **row} for name, row in zip(ALL_SETS, table, strict=True))
        print_table(f"{title}, k = {K}", with_mean(rows, gmean if title == "Time" else np.mean))


if __name__ == "__main__":
    main()
