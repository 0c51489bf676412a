"""`irls` and `alm` beside their published forms. Run `python -m benchmarks.rsr_solvers DATA_DIR`."""

import time
from itertools import islice

import numpy as np

from benchmarks.common import arguments, load, print_table, timed
from featsel.linalg.matrices import Dense
from featsel.rsr.solvers.alm import FIRST_MU, solve_alm
from featsel.rsr.solvers.irls import lambda_max, solve_irls
from featsel.rsr.solvers.targets import data_target
from tests import reference

ITERATIONS = 50
LAMBDA = 15
NEAR = 1e-3


def target_of(x):
    return data_target(Dense(x), 0, 0)


def fifty_iterations(x):
    (_, objective), slow = timed(lambda: reference.published_irls(x, LAMBDA, iterations=ITERATIONS))
    ours, fast = timed(lambda: solve_irls(Dense(x), target_of(x), LAMBDA, tol=0, max_iter=ITERATIONS))
    yield row("irls", slow, fast, objective, ours.objective)

    start, w = np.arange(0, x.shape[1], x.shape[1] // 50), np.zeros((x.shape[1], x.shape[1]))
    w[start] = np.linalg.lstsq(x[:, start], x)[0]
    (_, v), slow = timed(lambda: reference.published_alm(x, LAMBDA, w, FIRST_MU, ITERATIONS))
    ours, fast = timed(lambda: solve_alm(x, target_of(x).matrix, LAMBDA, start, tol=0, max_iter=ITERATIONS))
    yield row(
        "alm", slow, fast, reference.row_norms(x - x @ v).sum() + LAMBDA * v.any(axis=1).sum(), ours.objective
    )


def row(solver, slow, fast, their_objective, our_objective):
    objectives = {"d × d objective": f"{their_objective:.4f}", "featsel objective": f"{our_objective:.4f}"}
    return {"solver": solver, "d × d form, s": slow, "featsel, s": fast, "ratio": slow / fast, **objectives}


def time_to_optimum(name, x):
    lam = 0.3 * lambda_max(Dense(x), target_of(x))
    optimum = solve_irls(Dense(x), target_of(x), lam, tol=1e-4, max_iter=2000).objective
    default, certified = timed(lambda: solve_irls(Dense(x), target_of(x), lam))
    steps = 1 + int(np.argmax(np.array(default.history["objective"]) <= optimum * (1 + NEAR)))
    _, ours = timed(lambda: solve_irls(Dense(x), target_of(x), lam, max_iter=steps))

    start, factor = time.perf_counter(), target_of(x).matrix
    plain = islice(reference.plain_irls(x, x if factor is None else factor, lam), 5000)
    plain_steps = next(step for step, objective in enumerate(plain, 1) if objective <= optimum * (1 + NEAR))
    theirs = time.perf_counter() - start
    return {
        "set": name,
        "plain steps": plain_steps,
        "plain, s": theirs,
        "featsel steps": steps,
        "featsel, s": ours,
        "ratio": theirs / ours,
        "to certify, s": certified,
        "final excess": f"{default.objective / optimum - 1:.0e}",
    }


def main():
    folder = arguments(__doc__).data
    names = ("warpAR10P", "pixraw10P", "TOX-171", "GLIOMA", "ORL", "Isolet", "COIL20")
    sets = {name: reference.standardise(np.ascontiguousarray(load(folder, name)[0], float)) for name in names}
    print_table(f"{ITERATIONS} iterations on warpAR10P at λ = {LAMBDA}", fifty_iterations(sets["warpAR10P"]))
    print_table(
        f"To within {NEAR} of the optimum, p = 1, ratio 0.3",
        (time_to_optimum(*each) for each in sets.items()),
    )


if __name__ == "__main__":
    main()
