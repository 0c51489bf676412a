"""Selection with labels, and the classic scores, beside peers. Run `python -m benchmarks.labels DATA_DIR`."""

from functools import partial

import numpy as np
from fast_select import ReliefF, mRMR
from scipy import sparse
from scipy.stats import gmean, spearmanr
from skfeature.function.similarity_based.fisher_score import fisher_score
from skfeature.function.similarity_based.lap_score import lap_score
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.common import ALL_SETS, arguments, load, print_table, timed, with_mean
from featsel.data.dataset import Dataset
from featsel.linalg.matrices import Dense
from featsel.linalg.neighbors import neighbor_graph
from featsel.linalg.scatter import graph_scatter
from featsel.linalg.settings import NEIGHBORS
from featsel.rank.scores import rank
from featsel.rank.settings import RankSettings
from featsel.rsr.select import select
from featsel.rsr.settings import RsrSettings
from tests.reference import standardise

K = 50
MANY_CELLS = 5_000_000  # above this mRMR takes a minute, so one fold of the five is run

METHODS = {
    "featsel": lambda x, y: select(Dataset(x, labels=y), RsrSettings(K, preserve="labels")).indices,
    "Fisher": lambda x, y: rank(Dataset(x, labels=y), RankSettings("fisher", K)).indices,
    # mRMR counts states: three, cut half a standard deviation either side of the mean.
    "mRMR": lambda x, y: mRMR(K, backend="cpu").fit(np.digitize(x, [-0.5, 0.5]), y).top_features_,
    "ReliefF": lambda x, y: ReliefF(K, n_neighbors=5, backend="cpu").fit(x, y).top_features_,
}


def cross_validate(raw, y):
    accuracy, seconds = {name: [] for name in METHODS}, {name: [] for name in METHODS}
    folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(raw, y))
    for train, test in folds[: 1 if raw.size > MANY_CELLS else None]:
        spread = raw[train].std(axis=0)
        x = (raw - raw[train].mean(axis=0)) / np.where(spread > 0, spread, np.inf)
        for name, method in METHODS.items():
            chosen, took = timed(partial(method, x[train], y[train]), 1)
            model = KNeighborsClassifier(1).fit(x[train][:, chosen], y[train])
            accuracy[name].append(100 * model.score(x[test][:, chosen], y[test]))
            seconds[name].append(took)
    times = {name: float(np.median(each)) for name, each in seconds.items() if name != "Fisher"}
    ratios = {f"{name} ratio": times[name] / times["featsel"] for name in ("mRMR", "ReliefF")}
    return {name: np.mean(each) for name, each in accuracy.items()}, times | ratios


def classic_scores(raw, y):
    x = standardise(raw.astype(float))
    graph = neighbor_graph(x, NEIGHBORS)
    pairs = {
        "Fisher": (
            lambda: rank(Dataset(x, labels=y), RankSettings("fisher", K)).scores,
            lambda: fisher_score(x.copy(), y, mode="index"),
        ),
        "Laplacian, on the same graph": (
            lambda: graph_scatter(Dense(x), graph).ratios(),
            lambda: lap_score(x.copy(), W=sparse.csc_matrix(graph), mode="index"),
        ),
        "Laplacian, each building its own graph": (
            lambda: rank(Dataset(x), RankSettings("laplacian", K)).scores,
            lambda: lap_score(x.copy(), mode="index"),
        ),
    }
    for name, (ours, theirs) in pairs.items():
        (scores, fast), (order, slow) = timed(ours), timed(theirs)
        agreement = f"{spearmanr(-scores, np.argsort(order))[0]:.6f}"
        yield {
            "score": name,
            "featsel, s": fast,
            "scikit-feature, s": slow,
            "ratio": slow / fast,
            "rank correlation": agreement,
        }


def main():
    folder = arguments(__doc__).data
    print_table("The classic scores on COIL100", classic_scores(*load(folder, "COIL100")))
    for method in METHODS.values():  # the peers compile on first use
        method(np.random.default_rng(0).normal(size=(60, 60)), np.arange(60) % 2)
    accuracies, times = zip(*(cross_validate(*load(folder, name)) for name in ALL_SETS), strict=True)
    for title, table, mean in (
        ("Cross-validated 1-NN accuracy, %", accuracies, np.mean),
        ("Seconds", times, gmean),
    ):
        rows = ({"set": name, **row} for name, row in zip(ALL_SETS, table, strict=True))
        print_table(f"{title}, k = {K}", with_mean(rows, mean))


if __name__ == "__main__":
    main()
