"""The false share and the power of --fdr. Run `python -m benchmarks.false_discoveries DATA_DIR`."""

import time
import warnings
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.common import arguments, load, print_table
from featsel.data.dataset import Dataset, Kind
from featsel.predict.select import select
from featsel.predict.settings import SelectSettings

Q = 0.1
FIRST_SEED = 1000  # the method's constants were set on lower seeds
PEER_DRAWS = 40  # with 10, the difference in power is lost in the noise


def chain(rng, n, d, rho):
    """Neighbouring columns correlate as AR(1)."""
    x = rng.normal(size=(d, n))
    for j in range(1, d):
        x[j] = rho * x[j - 1] + np.sqrt(1 - rho**2) * x[j]
    return np.ascontiguousarray(x.T)


def planted(rng, x, count, size, classes=False):
    """Coefficients of random sign on standardised columns, and unit noise. Classes are the sum's sign."""
    true = rng.choice(x.shape[1], count, replace=False)
    columns = (x[:, true] - x[:, true].mean(axis=0)) / x[:, true].std(axis=0)
    y = columns @ rng.choice([-size, size], count) + rng.normal(size=len(x))
    return Dataset(x, labels=y > 0) if classes else Dataset(x, labels=y, label_kind="numbers"), true


def shuffled(rng, x, labels):
    return Dataset(x, labels=rng.permutation(labels)), []


def subjects(rng):
    """30 subjects with 2 to 15 rows that are alike, and a class that has nothing to do with them."""
    whose = np.repeat(np.arange(30), rng.integers(2, 16, 30))
    x = rng.normal(size=(30, 300))[whose] + rng.normal(size=(len(whose), 300))
    return Dataset(x, labels=whose % 2, carried={"s": whose}, kinds={"s": Kind.SUBJECT}), []


def rare(rng, x, share):
    """The cases are the highest `share` of a planted sum."""
    data, true = planted(rng, x, 5, 1)
    return Dataset(x, labels=data.labels > np.quantile(data.labels, 1 - share)), true


def wider_cases(rng):
    """20 cases with twice the spread of 80 controls, and 5 columns that are higher in them."""
    labels = np.arange(100) < 20
    x = rng.normal(size=(100, 500)) * (1 + labels[:, None])
    x[:, :5] += 2.5 * labels[:, None]
    return Dataset(x, labels=labels), range(5)


def first_design(rng):
    return planted(rng, chain(rng, 300, 500, 0.5), 20, 0.35)


def designs(folder):
    (tox, tox_classes), (cells, cell_types) = (load(folder, name) for name in ("TOX-171", "zeisel"))
    cells, cell_types = cells[::4], cell_types[::4]  # every fourth cell: quicker, and harder
    yield "300 × 500, ρ = 0.5: 20 at 0.35", first_design
    yield "100 × 2,000, ρ = 0.3: 5 at 1", lambda rng: planted(rng, chain(rng, 100, 2000, 0.3), 5, 1)
    yield "TOX-171: 5 at 1", partial(planted, x=tox, count=5, size=1)
    yield "TOX-171: 10 at 0.6", partial(planted, x=tox, count=10, size=0.6)
    yield "TOX-171: 3 at 1.5, two classes", partial(planted, x=tox, count=3, size=1.5, classes=True)
    yield "zeisel: 20 at 0.25", partial(planted, x=cells, count=20, size=0.25)
    crime = pd.read_csv(folder / "tables" / "crime.csv").drop(columns="log_violent").select_dtypes("number")
    for share in (0.1, 0.05):
        yield f"crime: {share:.0%} cases", partial(rare, x=crime.dropna(axis=1).to_numpy(), share=share)
    yield "cases with twice the spread", wider_cases
    yield "TOX-171, shuffled classes", partial(shuffled, x=tox, labels=tox_classes)
    yield "zeisel, shuffled classes", partial(shuffled, x=cells, labels=cell_types)
    yield "30 subjects, classes by chance", subjects


def ours(data):
    features = select(data, SelectSettings(fdr=Q)).features
    return [[feature.index, *(member.index for member in feature.stands_for)] for feature in features]


def knockoffs(data):
    from knockpy import KnockoffFilter

    with warnings.catch_warnings(action="ignore"):
        found = KnockoffFilter(ksampler="gaussian", fstat="lasso").forward(X=data.x, y=data.labels, fdr=Q)
    return [[index] for index in np.flatnonzero(found)]


def measure(draw, method, draws):
    """A group is true if it holds a planted column, and a planted column is found if a group holds it."""
    false, power, seconds = [], [], 0.0
    for seed in range(FIRST_SEED, FIRST_SEED + draws):
        data, true = draw(np.random.default_rng(seed))
        start = time.process_time()
        groups = method(data)
        seconds += time.process_time() - start
        false.append(sum(set(true).isdisjoint(group) for group in groups) / max(len(groups), 1))
        power.append(len(set(true) & set().union(*groups)) / max(len(true), 1))
    return {
        "false share": np.mean(false),
        "standard error": np.std(false) / np.sqrt(draws),
        "power": np.mean(power) if len(true) else "",
        "processor seconds": seconds / draws,
    }


if __name__ == "__main__":
    given = arguments(__doc__, splits=100)
    rows = ({"design": name, **measure(draw, ours, given.splits)} for name, draw in designs(given.data))
    print_table(f"q = {Q}, {given.splits} draws", rows, ".3f")
    for method in (ours, knockoffs):
        measure(first_design, method, 1)  # imports and compilation
    methods = {"featsel": ours, "knockpy": knockoffs}
    rows = ({"method": name, **measure(first_design, method, PEER_DRAWS)} for name, method in methods.items())
    print_table(f"The first design, {PEER_DRAWS} draws", rows, ".3f")
