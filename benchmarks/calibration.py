"""Whether the claims of `select` hold, in designs that are built from real columns with planted signal.

Run `python -m benchmarks.calibration DATA_DIR`.
"""

from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter
from sklearn.linear_model import RidgeClassifierCV, RidgeCV
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from benchmarks.common import arguments, load, print_table, with_mean
from featsel.data.dataset import Dataset, Kind
from featsel.predict.select import select
from featsel.predict.settings import SelectSettings

Q = 0.1
FIRST_SEED = 1000  # the constants were set on lower seeds
COLUMNS, PLANTED, NEW_ROWS = 100, 3, 3000
GENE_SETS = ("golub", "gravier", "khan", "pomeroy", "shipp", "sorlie", "su", "west")
_RIDGES = np.logspace(-1, 4, 11)


def classes(*shares):
    """Cuts the hidden score into classes, at these quantiles."""
    return lambda score, _: np.digitize(score, np.quantile(score, shares))


def numbers(score, _):
    return score


def class_of_subject(score, subjects):
    return classes(0.5)(np.bincount(subjects, score), None)[subjects]


def higher_of_pair(score, subjects):
    return (2 * score > np.bincount(subjects, score)[subjects]).astype(int)


class Design(NamedTuple):
    rows: int
    label: Callable
    repeats: int = 1
    """The rows of each subject."""
    memory: float = 0
    """The autocorrelation of a series."""
    batches: int = 0


DESIGNS = {
    "two classes, 60 rows": Design(60, classes(0.5)),
    "two classes, 400 rows": Design(400, classes(0.5)),
    "5 cases in 100": Design(100, classes(0.95)),
    "30 cases in 300": Design(300, classes(0.9)),
    "six classes, 90 rows": Design(90, classes(*np.arange(1, 6) / 6)),
    "a number, 80 rows": Design(80, numbers),
    "6 subjects × 5, a class each": Design(30, class_of_subject, 5),
    "12 subjects × 5, a class each": Design(60, class_of_subject, 5),
    "40 subjects × 3, a class each": Design(120, class_of_subject, 3),
    "6 subjects × 20, a number": Design(120, numbers, 20),
    "20 subjects × 6, a number": Design(120, numbers, 6),
    "15 pairs": Design(30, higher_of_pair, 2),
    "AR(0.9) series, 200 rows": Design(200, numbers, memory=0.9),
    "random walks, 200 rows": Design(200, numbers, memory=1),
    "a confounded batch, 120 rows": Design(120, classes(0.5), batches=3),
}


def draw(design, pool, n, effects, shifts, rng):
    """Rows from the `pool`, their labels, and each one's subject and batch. Noise is related as rows are."""

    def sample(count):
        return np.column_stack([pool[rng.integers(len(pool), size=count)], rng.normal(size=count)])

    both, subjects, batches = sample(n), np.arange(n) // design.repeats, np.arange(n) % (design.batches or 1)
    if design.repeats > 1:
        both = 0.8 * sample(subjects[-1] + 1)[subjects] + 0.6 * both
    if design.memory:
        both = lfilter([np.sqrt(max(1 - design.memory**2, 0.01))], [1, -design.memory], both, axis=0)
    both += np.outer(batches - batches.mean(), shifts)
    return both[:, :-1], design.label(both[:, :-1] @ effects + both[:, -1], subjects), subjects, batches


def run(design, x, y, subjects, batches, **options):
    carried, kinds = {"batch": batches.astype(str)}, {"batch": Kind.TEXT}
    if design.repeats > 1:
        carried["subject"], kinds["subject"] = subjects, Kind.SUBJECT
    kind = "numbers" if design.label is numbers else "classes"
    data = Dataset(x, labels=y, label_kind=kind, carried=carried, kinds=kinds, ordered=bool(design.memory))
    return select(data, SelectSettings(adjust=("batch",) * bool(design.batches), **options))


def score_on(new, old, chosen, design):
    """What a ridge regression on the chosen columns scores on new rows, beside their batches."""

    def part(x, y, _, batches):
        both = np.column_stack([x[:, chosen], y])
        if design.batches:
            both -= np.array([both[batches == each].mean(axis=0) for each in range(design.batches)])[batches]
        return both[:, :-1], both[:, -1]

    (x, y), (new_x, new_y) = part(*old), part(*new)
    if design.label is numbers or design.batches:
        return RidgeCV(_RIDGES).fit(x, y).score(new_x, new_y)
    model = RidgeClassifierCV(_RIDGES, class_weight="balanced").fit(x, y)
    if y.max() > 1:
        return balanced_accuracy_score(new_y, model.predict(new_x))
    return roc_auc_score(new_y, model.decision_function(new_x))


def is_claim(selection):
    return bool(selection.features) and not selection.unproven


def trials(design, real, seed):
    """The figures of one draw, each as a function, so that some can be run alone."""
    rng = np.random.default_rng(seed)
    pool = rng.permutation(real[:, rng.choice(real.shape[1], COLUMNS, replace=False)])
    old_pool, new_pool = np.array_split(pool, 2)
    planted, effects = rng.choice(COLUMNS, PLANTED, replace=False), np.zeros(COLUMNS)
    effects[planted], shifts = rng.choice([-1, 1], PLANTED), np.append(rng.normal(size=COLUMNS), 1.5)
    noise = draw(design, old_pool, design.rows, 0 * effects, shifts, rng)
    old = draw(design, old_pool, design.rows, effects, shifts, rng)
    new = draw(design, new_pool, NEW_ROWS, effects, shifts, rng)
    if design.memory == 1:  # a walk has no usual range, so its new rows are those that come next
        whole = draw(design, pool, 2 * design.rows, effects, shifts, rng)
        old, new = zip(*(np.split(each, 2) for each in whole), strict=True)

    def found():
        x, y, *rest = noise
        x = x.copy()
        x[:, planted[0]] += 5 * x[:, planted[0]].std() * (y / y.std() if design.label is numbers else y)
        return planted[0] in run(design, x, y, *rest).indices

    def covered(**options):
        selection = run(design, *old, **options)
        if not selection.features or not (held_out := selection.held_out):
            return np.nan
        return held_out.low <= score_on(new, old, selection.indices, design) <= held_out.high

    def false_share():
        features = run(design, *old, fdr=Q).features
        groups = [{each.index, *(member.index for member in each.stands_for)} for each in features]
        return sum(group.isdisjoint(planted) for group in groups) / max(len(groups), 1)

    return {
        "claims on noise": lambda: is_claim(run(design, *noise)),
        "overwhelming signal found": found,
        "covered": covered,
        "covered, k = 5": lambda: covered(k=5),
        "false share": false_share,
    }


def real_columns(folder):
    """The logarithms of single cells' counts, which are skewed, correlated and often 0."""
    logs = np.log1p(load(folder, "zeisel")[0].astype(float))
    return (logs - logs.mean(axis=0)) / logs.std(axis=0)


def measure(design, real, draws):
    seeds = range(FIRST_SEED, FIRST_SEED + draws)
    found = [{name: each() for name, each in trials(design, real, seed).items()} for seed in seeds]
    return {name: float(np.nanmean([each[name] for each in found])) for name in found[0]}


def overlap(folder, name, seeds=5):
    """The mean Jaccard index of the choices under different seeds and orders of the rows."""
    x, y = load(folder, f"omics/{name}")
    orders = (np.random.default_rng(seed).permutation(len(x)) for seed in range(seeds))
    chosen = [
        set(select(Dataset(x[rows], labels=y[rows]), SelectSettings(seed=seed)).indices)
        for seed, rows in enumerate(orders)
    ]
    pairs = [len(a & b) / len(a | b) if a | b else 1 for a, b in combinations(chosen, 2)]
    return {"set": name, "Jaccard": float(np.mean(pairs)), "median k": float(np.median([*map(len, chosen)]))}


if __name__ == "__main__":
    given = arguments(__doc__, splits=100)
    real = real_columns(given.data)
    rows = ({"design": name, **measure(design, real, given.splits)} for name, design in DESIGNS.items())
    print_table(f"Shares of {given.splits} draws, with Q = {Q}", with_mean(rows), ".3f")
    print_table("Overlap between seeds", with_mean(overlap(given.data, name) for name in GENE_SETS), ".2f")
