"""Seconds for both sizes on one split, with equal threads.

Run `python -m benchmarks.select_speed DATA_DIR`.
"""

import warnings
from functools import partial

from scipy.stats import gmean

from benchmarks.common import arguments, print_table, timed, with_mean
from benchmarks.select_peers import PEERS, each_size
from benchmarks.select_sets import GROUPS, NUMERIC, load_set, sizes, splits
from featsel.data.dataset import Dataset
from featsel.predict.select import select
from featsel.predict.settings import SelectSettings
from featsel.rsr import select as rsr
from featsel.rsr.settings import RsrSettings

RATIOS = {"forest RFE": "select", "LightGBM": "select", "fastcan": "linear search"}


def _data(x, y, is_numeric):
    return Dataset(x, labels=y, label_kind="numbers" if is_numeric else "classes")


METHODS = {
    "select": each_size(lambda x, y, k, numeric: select(_data(x, y, numeric), SelectSettings(k))),
    "linear search": each_size(
        lambda x, y, k, numeric: rsr.select(_data(x, y, numeric), RsrSettings(k, preserve="labels"))
    ),
    **{name: PEERS[name] for name in RATIOS},
}


def measure(folder, name):
    x, y = load_set(folder, name)
    train, _, labels, _ = next(splits(x, y, name in NUMERIC))
    runs = {
        method: partial(choose, train, labels, sizes(x), name in NUMERIC)
        for method, choose in METHODS.items()
    }
    seconds = {
        method: timed(run, 1 if method in ("forest RFE", "LightGBM") else 2)[1]
        for method, run in runs.items()
    }
    return {
        "set": name,
        **seconds,
        **{f"{peer} ratio": seconds[peer] / seconds[ours] for peer, ours in RATIOS.items()},
    }


def main():
    warnings.simplefilter("ignore")  # the peers' own
    folder = arguments(__doc__).data
    names = (*GROUPS["classes"], *GROUPS["numbers"])
    print_table("Seconds", with_mean((measure(folder, name) for name in names), gmean))


if __name__ == "__main__":
    main()
