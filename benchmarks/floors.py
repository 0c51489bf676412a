"""Each command beside the least that its job could take. Run `python -m benchmarks.floors`.

A floor is a script that imports only what the job needs, reads the file with one library call, does
the job's arithmetic as plain matrix products, and writes the result with one library call.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from scipy.io import savemat

import featsel
from benchmarks.common import FEATSEL, print_table, run, timed
from featsel.io.saved.model import load_model

SHAPES = {"tiny": (150, 12), "typical": (300, 4000), "large": (10_000, 400)}
CLASSES = 5
FORMATS = {
    "csv": "import pandas as pd; x = pd.read_csv(PATH).to_numpy()[:, :-1]",
    "mat": "from scipy.io import loadmat; x = loadmat(PATH)['X']",
    "h5": "import h5py; x = h5py.File(PATH)['X'][:]",
    "npy": "x = np.load(PATH)",
}
SCALE = "z = (x - x.mean(0)) / x.std(0); n, d = z.shape"
# Three Gram matrices with their residuals; for wide data, also a pass over X for each forward step.
SELECT = f"""{SCALE}
for _ in range(3):
    z.T @ z if n >= d else (z[:, :n] @ z[:, :n].T) @ z
    z[:, :K] @ z[:K]
for j in range(K * (n < d)):
    z[:, j] @ z, z[:, j] @ z
"""
GRAPH = f"""{SCALE}; import scipy.sparse
z = z.astype('f4')
for start in range(0, n, 1000):
    np.argpartition(z[start : start + 1000] @ z.T, 5)
"""
MEASURE = """
KNeighborsClassifier(1).fit(f[n // 5 :], y[n // 5 :]).predict(f[: n // 5])
KMeans(5, n_init=3, random_state=0).fit(f[n // 5 :])
"""
EVALUATE = f"""{SCALE}
from sklearn.cluster import KMeans
from sklearn.neighbors import KNeighborsClassifier
y = np.arange(n) % 5
for fold in range(5):
    exec({SELECT!r})
    for f in (z[:, :K], z[:, 1 : K + 1], z[:, 2 : K + 2], z[:, 3 : K + 3], z):
        exec({MEASURE!r})
"""
# The principal axes, then five products for each step of each layer.
TRAIN = f"""{SCALE}; import h5py, scipy.sparse
z = z[:5000].astype('f4'); np.linalg.eigh(z.T @ z if len(z) >= d else z @ z.T)
for inputs, units in LAYERS:
    batch, w = np.ones((min(n, 2000), inputs), 'f4'), np.ones((inputs, units), 'f4')
    for _ in range(STEPS):
        h = np.tanh(batch @ w); r = h @ w.T - batch; g = (r @ w) * (1 - h * h); r.T @ h + batch.T @ g
"""
# For each held-out fifth, until 800 rows are out: a graph, and 12 starts under 10 weightings each.
SEARCH = f"""{TRAIN}
r, units = LAYERS[0]; rows = np.random.rand(min(n, 5000), r).astype('f4'); held = len(rows) // 5
for _ in range(min(5, -(-800 // held))):
    np.argmin(rows @ rows.T, axis=1)
    for _ in range(12):
        h = np.tanh(rows @ np.linalg.eigh(rows[:r].T @ rows[:r])[1])[:, : units // 2]
        for _ in range(10):
            (h[:held] @ h[held:].T).min(axis=1)
"""
TRANSFORM = f"""import h5py; {SCALE}
inputs, units = LAYERS[0]
h = z.astype('f4') @ np.ones((d, inputs), 'f4') @ np.ones((inputs, units // 2), 'f4')
np.save('floor.npy', np.tanh(h))
"""
PLOT = """from matplotlib.figure import Figure
figure = Figure((14, 4)); [axes.plot([1, 2]) for axes in figure.subplots(1, 3)]; figure.savefig('floor.png')
"""


def write_inputs(folder, n, d):
    rng, y = np.random.default_rng(n), np.arange(n) % CLASSES
    hidden = rng.normal(size=(n, 30)) + rng.normal(size=(CLASSES, 30))[y]
    x = (hidden @ rng.normal(size=(30, d)) + 2 * rng.normal(size=(n, d))).round(4)
    pd.DataFrame(x).add_prefix("f").assign(label=y).to_csv(folder / "x.csv", index=False)
    savemat(folder / "x.mat", {"X": x, "Y": y[:, None]})
    with h5py.File(folder / "x.h5", "w") as file:
        file["X"], file["Y"] = x, y
    np.save(folder / "x.npy", x)
    np.save(folder / "y.npy", y)
    return x, y


def jobs(k):
    """The name, the command with {} for the data, and the floor's work after reading."""
    yield "rsr select", f"rsr select {{}} -k {k}", SELECT
    yield "rank fisher", f"rank {{}} -k {k} --method fisher", f"{SCALE}; np.ones((5, n)) @ z"
    yield "rank laplacian", f"rank {{}} -k {k} --method laplacian", GRAPH
    yield "apply", "apply chosen.json {} -o out.npy", "np.save('floor.npy', x[:, :K])"
    yield "inspect", "inspect {}", "x.min(0), x.max(0), x.std(0)"
    yield "fsae train", "fsae train {} -o out.h5 --lambda 1", SEARCH
    yield "fsae transform", "fsae transform model.h5 {} -o out.npy", TRANSFORM
    yield "evaluate", f"evaluate {{}} -k {k}", EVALUATE


def measure(size, folder):
    x, y = write_inputs(folder, *SHAPES[size])
    k = min(50, x.shape[1] // 3)
    run(*FEATSEL, "rsr", "select", "x.h5", "-k", k, "-o", "chosen.json", cwd=folder)
    run(*FEATSEL, "fsae", "train", "x.h5", "--lambda", 1, "-o", "model.h5", cwd=folder)
    model = load_model(str(folder / "model.h5"))
    given = {
        "K": k,
        "STEPS": model.params["steps"],
        "LAYERS": [each.weights.shape for each in model.network.layers],
    }
    setup = "import numpy as np\n" + "".join(f"{name} = {value!r}\n" for name, value in given.items())
    estimators = {
        "rsr select": featsel.RSRSelector(k).fit,
        "rank fisher": featsel.ScoreSelector("fisher", k).fit,
        "rank laplacian": featsel.ScoreSelector("laplacian", k).fit,
        "fsae train": featsel.FSAE(lam=1).fit,
    }

    def ratio(ours, floor):
        taken = timed(ours, 2)[1]
        return f"{taken / timed(floor, 2)[1]:.1f} ({taken:.2g} s)"

    def as_processes(words, script):
        return ratio(
            lambda: run(*FEATSEL, *words, cwd=folder), lambda: run(sys.executable, "-c", script, cwd=folder)
        )

    for name, command, work in jobs(k):
        row = {"size": size, "command": name}
        for suffix, reading in FORMATS.items():
            words = command.format(f"x.{suffix}" + " --labels y.npy" * (suffix == "npy")).split()
            row[suffix] = as_processes(words, f"{setup}PATH = 'x.{suffix}'\n{reading}\n{work}")
        fit, code = estimators.get(name), compile(setup + work, "floor", "exec")
        row["Python"] = ratio(lambda f=fit: f(x, y), lambda c=code: exec(c, {"x": x})) if fit else ""
        yield row
    drawn = as_processes(["plot", "chosen.json", "-o", "out.png"], PLOT)
    yield {"size": size, "command": "plot", **dict.fromkeys([*FORMATS, "Python"], ""), "csv": drawn}


def start_up_and_parallel(folder):
    def pair(name, ours, theirs, repeats):
        first, second = timed(ours, repeats)[1], timed(theirs, repeats)[1]
        return {"": name, "first, s": first, "second, s": second, "ratio": first / second}

    yield pair(
        "--help, and import numpy",
        lambda: run(*FEATSEL, "--help"),
        lambda: run(sys.executable, "-c", "import numpy"),
        15,
    )
    for command in ("rsr select x.h5 -k 50", "fsae train x.h5 -o $@.h5 --lambda 1"):
        (folder / "Makefile").write_text(
            f"all: a b c d\na b c d:\n\t{subprocess.list2cmdline(FEATSEL)} {command}\n"
        )
        four, one = (lambda jobs=jobs: run("make", f"-j{jobs}", cwd=folder) for jobs in (4, 1))
        yield pair(f"four of {command.partition(' x.')[0]}: make -j4, and in turn", four, one, 3)


def main():
    with tempfile.TemporaryDirectory() as name:
        rows = (row for size in SHAPES for row in measure(size, Path(name)))
        print_table("Time over the floor's time", rows)
        print_table("Start-up and parallel runs", start_up_and_parallel(Path(name)))


if __name__ == "__main__":
    main()
