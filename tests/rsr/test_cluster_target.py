import numpy as np

from featsel.linalg.matrices import Dense
from featsel.rsr.solvers.response import cluster_target


def test_noisy_columns_do_not_decide_who_is_near():
    rng = np.random.default_rng(0)
    groups = np.arange(400) % 4
    x = rng.normal(size=(400, 500)) * rng.uniform(0.5, 1.5, (400, 1))  # as with depth, some rows are noisier
    x[:, :40] += 1.6 * (groups[:, None] == np.arange(40) % 4)
    target = cluster_target(Dense(x - x.mean(axis=0)), 5, 0).matrix
    means = np.stack([target[groups == group].mean(axis=0) for group in range(4)])
    nearest = np.linalg.norm(target[:, None] - means, axis=2).argmin(axis=1)
    assert np.mean(nearest == groups) > 0.97
