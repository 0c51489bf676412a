"""`irls` beside plain IRLS, and what `alm` adds. Run `python -m benchmarks.rsr_solvers DATA_DIR`."""

import time
from itertools import islice

import numpy as np
from sklearn.preprocessing import StandardScaler

from benchmarks.common import arguments, load, print_table, timed, with_mean
from featsel.data.dataset import Dataset
from featsel.linalg.matrices import ALL, Dense
from featsel.linalg.regression import held_out_shares
from featsel.rsr.select import select
from featsel.rsr.settings import RsrSettings
from featsel.rsr.solvers.forward import forward_select
from featsel.rsr.solvers.irls import TOL, Irls
from featsel.rsr.solvers.response import data_target, weighted_products
from tests import reference

SETS = ("warpAR10P", "pixraw10P", "TOX-171", "GLIOMA", "ORL", "Isolet", "COIL20")
K = 20
SPLITS = 4
JUDGE_RIDGE = 0.05


def irls_for(x):
    return Irls(Dense(x), data_target(Dense(x), 0, 0))


def beside_plain_irls(name, raw):
    """Plain IRLS cannot tell when it is near, so it is stopped from outside. Ours has to prove it."""
    x = reference.standardise(raw)
    lam = 0.3 * irls_for(x).lambda_max()
    optimum = irls_for(x).solve(lam, tol=TOL / 10, max_iter=2000).objective
    solution, ours = timed(lambda: irls_for(x).solve(lam))
    start, factor = time.perf_counter(), data_target(Dense(x), 0, 0).matrix
    plain = islice(reference.plain_irls(x, x if factor is None else factor, lam), 5000)
    steps = next(step for step, objective in enumerate(plain, 1) if objective <= optimum * (1 + TOL))
    theirs = time.perf_counter() - start
    return {
        "set": name,
        "plain steps": steps,
        "plain, s": theirs,
        "featsel, s": ours,
        "ratio": theirs / ours,
        "featsel's excess": f"{max(solution.objective / optimum - 1, 0):.0e}",
    }


def what_alm_adds(name, raw):
    splits = [_one_split(raw, seed) for seed in range(SPLITS)]
    return {"set": name, **{key: float(np.mean([each[key] for each in splits])) for key in splits[0]}}


def _one_split(raw, seed):
    train, test = np.split(np.random.default_rng(seed).permutation(raw), [int(0.7 * len(raw))])
    scaler = StandardScaler().fit(train)
    train, test = Dense(scaler.transform(train)), Dense(scaler.transform(test))
    x = train.columns(ALL)
    start = forward_select(weighted_products(train, data_target(train, 0, 0)), K).chosen
    alm, default = (select(Dataset(x), RsrSettings(K, solver=s, keep_outliers=True)) for s in ("alm", "swap"))
    shares = {
        f"held-out share, {method}": 100
        * held_out_shares(train, test, train.columns(chosen), test.columns(chosen), JUDGE_RIDGE)[-1]
        for method, chosen in {"start": start, "alm": alm.indices, "swap": default.indices}.items()
    }
    return {
        "columns changed": len(set(alm.indices) - set(start)),
        "fall in the loss, %": 100 * (1 - alm.details["loss"] / reference.subset_loss(x, start)),
        **shares,
    }


def main():
    folder = arguments(__doc__).data
    sets = {name: np.ascontiguousarray(load(folder, name)[0], float) for name in SETS}
    print_table(
        f"To within {TOL} of the optimum",
        (beside_plain_irls(name, x) for name, x in sets.items() if len(x) < x.shape[1]),
    )
    print_table(f"alm at k = {K}", with_mean(what_alm_adds(*each) for each in sets.items()), ".2f")


if __name__ == "__main__":
    main()
