"""The cost and the faithfulness of --stability. Run `python -m benchmarks.stability DATA_DIR`."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.common import FEATSEL, arguments, load, print_table, run, timed
from featsel.compute.runner import Runner, silent
from featsel.data.dataset import Dataset
from featsel.predict.select import select
from featsel.predict.settings import SelectSettings
from featsel.predict.stability import resampled_choices, with_stability
from featsel.rank.scores import rank
from featsel.rank.settings import RankSettings
from featsel.rsr import select as rsr
from featsel.rsr.settings import RsrSettings
from featsel.selection.problem import Needs, Problem

K, RESAMPLES = 20, 100
METHODS = {
    "select": partial(select, settings=SelectSettings(K)),
    "rsr select": partial(rsr.select, settings=RsrSettings(K)),
    "rsr select --preserve labels": partial(rsr.select, settings=RsrSettings(K, preserve="labels")),
    "rank --method fisher": partial(rank, settings=RankSettings("fisher", K)),
    "rank --method variance": partial(rank, settings=RankSettings("variance", K)),
}


def table(n, d):
    rng = np.random.default_rng(0)
    x = 0.3 * rng.normal(size=(n, 10)) @ rng.normal(size=(10, d)) + rng.normal(size=(n, d))
    return x, (x[:, :5].sum(axis=1) + rng.normal(size=n) > 0).astype(int)


def costs(folder):
    for n, d in ((100, 5000), (20_000, 100)):
        x, y = table(n, d)
        data, path = Dataset(x, labels=y), folder / "data.csv"
        header = ",".join([*(f"f{j}" for j in range(d)), "label"])
        np.savetxt(path, np.column_stack([x, y]), "%.6g", ",", header=header, comments="")
        for name, choose in METHODS.items():
            selection, single = timed(partial(choose, data))
            resampling = timed(partial(with_stability, selection, data, RESAMPLES), 2)[1]
            command = partial(run, *FEATSEL, *name.split(), path, "-k", K)
            plain, stable = timed(command, 2)[1], timed(partial(command, "--stability", RESAMPLES), 1)[1]
            yield {
                "table": f"{n:,} × {d:,}",
                "method": name,
                "Python, one (s)": single,
                "Python, ratio": 1 + resampling / single,
                "command, one (s)": plain,
                "command, ratio": stable / plain,
            }


def whole_searches(data, settings, both):
    masks = (np.isin(np.arange(data.n_samples), rows) for rows in both)
    return [rsr.select(data.keep_rows(mask), settings).indices for mask in masks]


def agreement(folder, resamples=20):
    for name, step in (("TOX-171", 1), ("warpAR10P", 1), ("spam", 1), ("Fashion", 5)):
        x, y = load(folder, name)
        data = Dataset(x[:, ::step].astype(float), labels=y)
        for preserve in ("data", "labels"):
            settings = RsrSettings(K, preserve=preserve, keep_outliers=True)
            selection = with_stability(rsr.select(data, settings), data, resamples)
            problem = Problem.of(data, settings, Needs("labels" if preserve == "labels" else None))
            repeat = partial(whole_searches, data, settings)
            choices = resampled_choices(problem, repeat, resamples, settings.seed, Runner(), silent)
            slow = np.array([np.mean([index in each for each in choices]) for index in selection.indices])
            quick = np.array([feature.frequency for feature in selection.features])
            yield {
                "data": name,
                "preserve": preserve,
                "mean frequency": quick.mean(),
                "by whole searches": slow.mean(),
                "mean difference": np.abs(quick - slow).mean(),
            }


if __name__ == "__main__":
    folder = arguments(__doc__).data
    with tempfile.TemporaryDirectory() as scratch:
        print_table(f"--stability {RESAMPLES} at k = {K}, over one selection", costs(Path(scratch)))
    print_table("Frequencies, beside those of whole runs on the same halves", agreement(folder), ".2f")
