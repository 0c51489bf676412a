"""The time of `rsr select`. Run `python -m benchmarks.rsr_speed DATA_DIR`."""

import warnings
from functools import partial

import numpy as np
from scipy.stats import gmean
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from skmatter.feature_selection import CUR

from benchmarks.common import ALL_SETS, arguments, load, print_table, timed, with_mean
from featsel import RSRSelector
from featsel.data.dataset import Dataset
from featsel.rsr.select import select
from featsel.rsr.settings import RsrSettings

K = 50
FACTORS = 20
SOLVERS = {"irls": {"solver": "irls"}, "irls, p = 0.5": {"p": 0.5}, "alm": {"solver": "alm"}}


def factors_under_noise(n, d):
    rng = np.random.default_rng(1)
    signal = rng.normal(size=(n, FACTORS)) @ rng.normal(size=(FACTORS, d)) / np.sqrt(FACTORS)
    return Dataset(signal + rng.normal(size=(n, d)))


def seconds(data, k, **settings):
    return timed(partial(select, data, RsrSettings(k, **settings)), 3)[1]


def beside_cur(folder):
    """Both start from the values as they are stored. CUR cannot pass the rank."""
    for name in (*ALL_SETS, "zeisel"):
        x = load(folder, name)[0]
        k = min(K, len(x) - 1)
        ours = seconds(Dataset(x), k)
        estimator = timed(partial(RSRSelector(k).fit, x), 3)[1]
        theirs = timed(partial(make_pipeline(StandardScaler(), CUR(n_to_select=k)).fit, x), 3)[1]
        yield {
            "set": name,
            "featsel": ours,
            "its estimator": estimator,
            "CUR": theirs,
            "ratio": theirs / ours,
        }


def beside_swap():
    for n, d in ((2000, 600), (20_000, 600), (200, 5000)):
        data = factors_under_noise(n, d)
        swap = seconds(data, K)
        ratios = {f"{name}, ratio": seconds(data, K, **settings) / swap for name, settings in SOLVERS.items()}
        yield {"data": f"{n:,} × {d:,}", "swap, s": swap, **ratios}


def past_the_rank():
    data = factors_under_noise(200, 50_000)
    for k in (25, 250, 1000):
        yield {"k": k, "default": seconds(data, k), "`--ridge 0`": seconds(data, k, ridge=0)}


def main():
    warnings.simplefilter("ignore")  # CUR's own
    print_table(f"Seconds at k = {K}", with_mean(beside_cur(arguments(__doc__).data), gmean))
    print_table(f"The other solvers at k = {K}, with λ chosen", beside_swap())
    print_table("Seconds on 200 × 50,000", past_the_rank())


if __name__ == "__main__":
    main()
