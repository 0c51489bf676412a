"""The peer, as a user would script it: `python benchmarks/mcfs.py FILE.mat K`.

Prints the seconds that MCFS itself took, and the chosen indices.
"""

import sys
import time

import numpy as np
from scipy.io import loadmat
from skfeature.function.sparse_learning_based.MCFS import mcfs

file, k = loadmat(sys.argv[1]), int(sys.argv[2])
x, y = (file["fea"], file["gnd"]) if "fea" in file else (file["X"], file["Y"])
x = (x - x.mean(axis=0)) / np.where(x.std(axis=0) > 0, x.std(axis=0), 1)
start = time.perf_counter()
order = mcfs(x, n_selected_features=k, mode="index", n_clusters=len(np.unique(y)))
print(time.perf_counter() - start, *order[:k])
