"""Each command beside a lower bound on its time. Run `python -m benchmarks.floors`.

A floor is a script that imports only what the job cannot do without, reads the file in the fastest way that
we know and with no checks, and does in float32 only arithmetic that the job cannot avoid. It computes no
useful result, so a command cannot reach it. If a command beats its floor, the floor is wrong.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import FEATSEL, print_table, run, timed
from featsel.io.saved.model import load_model

INPUTS = {"small.csv": (150, 12), "wide.csv": (300, 4000), "tall.npy": (10_000, 400)}
CLASSES = 5

PARSE = """import simdjson
file, parser = open(PATH, 'rb'), simdjson.Parser(); file.readline()
texts = (b'[' + b','.join(lines) + b']' for lines in iter(lambda: file.readlines(2**18), []))
x = np.concatenate([np.frombuffer(parser.parse(text).as_buffer(of_type='d')) for text in texts])
x = x.reshape(N, -1)[:, :-1]"""
# A job that copies a few columns need only find the others' delimiters.
SCAN = "open(PATH, 'rb').read().count(b','); x = np.zeros((N, K))"
MAP = "x = np.load(PATH, mmap_mode='r')"

MOMENTS = "z = x.astype('f4'); np.ones(N, 'f4') @ z, np.einsum('ij,ij->j', z, z)"
WITH_LABEL = f"{MOMENTS}; np.ones(({CLASSES - 1}, N), 'f4') @ z"
WITH_CHOSEN = "z[:, :K].T @ z"  # what each column shares with each chosen one
GRAM = "z.T @ z if N >= z.shape[1] else z @ z.T"
# Each row against five others, as though its neighbours were known.
EDGES = "for step in range(1, 6): np.einsum('ij,ij->j', z[step:], z[:-step])"
# Two products a step, the units and their weights' gradient, for the fewest inputs that a layer may read.
STEPS = """width = min(INPUTS, 100)
rows, weights = np.ones((min(N, 256), width), 'f4'), np.ones((width, UNITS), 'f4')
for _ in range(STEPS): rows.T @ (rows @ weights)"""
JOBS = {
    "inspect {}": "x.min(axis=0), x.max(axis=0)",
    "select {} -k K": f"{WITH_LABEL}; {WITH_CHOSEN}",
    "select {} --fdr 0.1": f"{WITH_LABEL}; np.ones((20 * {CLASSES - 1}, N), 'f4') @ z",  # 2 / q shuffles
    "rsr select {} -k K": f"{MOMENTS}; {GRAM}",
    "rank {} -k K --method fisher": WITH_LABEL,
    "rank {} -k K --method laplacian": f"{MOMENTS}\n{EDGES}",
    "apply chosen.json {} -o out.npy": "np.save('floor.npy', x[:, :K])",
    "reconstruct chosen.json {} --from {} -o out.npy": (
        f"{MOMENTS}; np.save('floor.npy', z[:, :K] @ ({WITH_CHOSEN}))"
    ),
    "fsae train {} -o model.h5": f"import h5py; {MOMENTS}; z = z[:5000]; {GRAM}\n{STEPS}",
    "fsae transform model.h5 {} -o out.npy": (
        "import h5py; np.save('floor.npy', x.astype('f4') @ np.ones((x.shape[1], INPUTS), 'f4'))"
    ),
    "evaluate {} -k K": f"{MOMENTS}; {GRAM}; {WITH_CHOSEN}",  # the folds can share these
    "report {} -k K -o out.html": f"{WITH_LABEL}; {WITH_CHOSEN}",
}
WITHOUT_DATA = {
    "--help": "pass",
    "plot chosen.json -o out.png": """from matplotlib.figure import Figure
figure = Figure(); figure.subplots().plot([1, 2]); figure.savefig('floor.png')""",
}


def write_input(path, n, d):
    """The words that name it to a command."""
    rng, y = np.random.default_rng(n), np.arange(n) % CLASSES
    hidden = rng.normal(size=(n, 30)) + rng.normal(size=(CLASSES, 30))[y]
    x = (hidden @ rng.normal(size=(30, d)) + 2 * rng.normal(size=(n, d))).round(4)
    if path.suffix == ".csv":
        pd.DataFrame(np.column_stack([x, y]), columns=[*(f"f{j}" for j in range(d)), "label"]).to_csv(
            path, index=False
        )
        return path.name
    np.save(path, x)
    np.save(path.with_name("y.npy"), y)
    return f"{path.name} --labels y.npy"


def model_sizes(path):
    model = load_model(str(path))
    (inputs, units), linear = model.network.layers[0].weights.shape, model.network.layers[0].linear
    return {"INPUTS": inputs, "UNITS": units - linear, "STEPS": model.params["steps"]}


def row(name, command, words, make_floor, folder):
    taken = timed(partial(run, *FEATSEL, *words.split(), cwd=folder), 1)[1]
    floor = timed(partial(run, sys.executable, "-c", make_floor(), cwd=folder), 2)[1]
    ratio = f"{taken / floor:.1f}" + " (the floor is wrong)" * (taken < floor)
    return {"input": name, "command": command, "seconds": taken, "floor": floor, "ratio": ratio}


def measure(name, folder):
    n, d = INPUTS[name]
    data, k = write_input(folder / name, n, d), min(50, d // 3)
    run(*FEATSEL, *f"rsr select {data} -k {k} -o chosen.json".split(), cwd=folder)

    def floor(command):
        given = {"PATH": name, "N": n, "K": k} | (
            model_sizes(folder / "model.h5") if "fsae" in command else {}
        )
        reading = MAP if name.endswith(".npy") else SCAN if command.startswith("apply") else PARSE
        constants = (f"{key} = {value!r}" for key, value in given.items())
        return "\n".join(["import numpy as np", *constants, reading, JOBS[command]])

    for command in JOBS:
        words = command.replace("-k K", f"-k {k}").replace("{}", data)
        yield row(
            f"{name}, {n:,} × {d:,}", command.replace("{}", "DATA"), words, partial(floor, command), folder
        )


def rows(folder):
    for name in INPUTS:
        yield from measure(name, folder)
    for command in WITHOUT_DATA:
        yield row("", command, command, partial(WITHOUT_DATA.get, command), folder)


def main():
    with tempfile.TemporaryDirectory() as folder:
        print_table("Each command's time over its floor", rows(Path(folder)))


if __name__ == "__main__":
    main()
