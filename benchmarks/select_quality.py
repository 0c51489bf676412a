"""`select` beside six peers, on held-out rows. Run `python -m benchmarks.select_quality DATA_DIR`."""

import warnings

import numpy as np

from benchmarks.common import arguments, print_table, with_mean
from benchmarks.select_peers import PEERS, each_size
from benchmarks.select_sets import GROUPS, NUMERIC, judge, load_set, sizes, splits
from featsel import RSRSelector, Selector


def _label_type(is_numeric):
    return "numbers" if is_numeric else "classes"


def by_select(x, y, k, is_numeric):
    return Selector(k, label_type=_label_type(is_numeric)).fit(x, y).indices_


def by_linear_search(x, y, k, is_numeric):
    return RSRSelector(k, preserve="labels", label_type=_label_type(is_numeric)).fit(x, y).indices_


METHODS = {"select": each_size(by_select), "linear search": each_size(by_linear_search), **PEERS}


def measure(folder, name):
    (x, y), is_numeric, scores = load_set(folder, name), name in NUMERIC, {method: [] for method in METHODS}
    for split in splits(x, y, is_numeric):
        for method, choose in METHODS.items():
            choices = choose(split[0], split[2], sizes(x), is_numeric)
            scores[method] += [judge(split, chosen, is_numeric) for chosen in choices]
    means = {method: float(np.mean(each)) for method, each in scores.items()}
    return {"set": name, **means}


def main():
    warnings.simplefilter("ignore")  # the peers' own
    folder = arguments(__doc__).data
    for group, names in GROUPS.items():
        print_table(
            f"{group}: mean of three judges, %", with_mean(measure(folder, name) for name in names), ".1f"
        )


if __name__ == "__main__":
    main()
