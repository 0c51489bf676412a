"""The classic scores beside scikit-feature. Run `python -m benchmarks.classic_scores DATA_DIR`."""

import numpy as np
from scipy import sparse
from scipy.stats import spearmanr
from skfeature.function.similarity_based.fisher_score import fisher_score
from skfeature.function.similarity_based.lap_score import lap_score

from benchmarks.common import arguments, load, print_table, timed
from featsel.data.dataset import Dataset
from featsel.linalg.matrices import Dense
from featsel.linalg.neighbors import neighbor_graph
from featsel.linalg.scatter import graph_scatter
from featsel.rank.scores import rank
from featsel.rank.settings import RankSettings
from featsel.selection.settings import NEIGHBORS
from tests.reference import standardise

K = 50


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


if __name__ == "__main__":
    main()
