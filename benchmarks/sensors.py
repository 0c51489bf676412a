"""Rebuilding spectra from a few channels, beside PySensors. Run `python -m benchmarks.sensors DATA_DIR`."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from pysensors import SSPOR
from pysensors.basis import SVD

from benchmarks.common import FEATSEL, arguments, print_table, run

K = 10
GIVEN = 5
DRAWS = 5


class Spectra:
    """The first 70% of the rows train, and the rest test."""

    def __init__(self, frame, folder):
        cut = int(0.7 * len(frame))
        self.train, self.test, self.folder = frame[:cut], frame[cut:], folder
        self.train.to_csv(folder / "train.csv", index=False)

    def choose(self, k, *options):
        command = "rsr", "select", "train.csv", "-k", k, "--print", "names"
        return run(*FEATSEL, *command, *options, cwd=self.folder).split()

    def rebuild(self, channels):
        (self.folder / "channels.txt").write_text("\n".join(channels))
        self.test[channels].to_csv(self.folder / "new.csv", index=False)
        command = "reconstruct", "channels.txt", "new.csv", "--from", "train.csv", "-o", "whole.npy"
        run(*FEATSEL, *command, cwd=self.folder)
        return self.error(np.load(self.folder / "whole.npy"))

    def error(self, rebuilt):
        return float(np.sqrt(np.mean((rebuilt - self.test.to_numpy()) ** 2)))


def layouts(spectra):
    yield {"channels": "featsel", "rebuilt by": "featsel", "RMSE": spectra.rebuild(spectra.choose(K))}
    mean = spectra.train.to_numpy().mean(axis=0)
    peer = SSPOR(SVD(K, random_state=0), n_sensors=K).fit(spectra.train.to_numpy() - mean, quiet=True)
    sensors = peer.get_selected_sensors()
    own = peer.predict((spectra.test.to_numpy() - mean)[:, sensors], method="unregularized") + mean
    yield {"channels": "PySensors", "rebuilt by": "PySensors", "RMSE": spectra.error(own)}
    error = spectra.rebuild(list(spectra.train.columns[sensors]))
    yield {"channels": "PySensors", "rebuilt by": "featsel", "RMSE": error}


def completions(spectra):
    names = spectra.train.columns
    drawn = {f"random, seed {seed}": np.random.default_rng(seed).permutation(names) for seed in range(DRAWS)}
    for title, order in ({"the loudest": names[np.argsort(-spectra.train.std())]} | drawn).items():
        given = list(order[:GIVEN])
        aware = spectra.choose(K, "--include", ",".join(given))
        blind = given + spectra.choose(K - GIVEN, "--forbid", ",".join(given))
        yield {"given": title, "`--include`": spectra.rebuild(aware), "blind": spectra.rebuild(blind)}


def main():
    frame = pd.read_csv(arguments(__doc__).data / "tables" / "fermentation.csv.gz")
    with tempfile.TemporaryDirectory() as folder:
        spectra = Spectra(frame, Path(folder))
        print_table(f"Fermentation spectra, {K} channels", layouts(spectra))
        print_table(f"RMSE where {GIVEN} of the channels are given", completions(spectra))


if __name__ == "__main__":
    main()
