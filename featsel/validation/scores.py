"""A score on held-out rows, with its spread over the folds and the test that compares two of them.

Each fold gives a tally, and a measure is taken over all folds' tallies. A fold alone may lack a rare
class, or hold only one. Pooled, every class still counts once.
"""

from collections.abc import Sequence
from itertools import combinations
from pkgutil import resolve_name
from typing import NamedTuple

import numpy as np

from featsel.data.splits import Fold
from featsel.targets import TARGETS
from featsel.targets.base import Measure, Tallies, Target, ratio

_CONFIDENCE = 0.95
_FARTHEST = 10  # of a logarithm, beyond which a bound says no more
_UNSEEN = 0.4  # over the root of the count, the least spread; that of a Poisson count is 0.5
_OF_ANY_TARGET = {
    "cluster_accuracy": Measure("k-means accuracy"),
    "nmi": Measure("NMI"),
    "reconstruction": Measure("share reconstructed"),
}


def all_measures() -> dict[str, Measure]:
    """Every measure by its name, in the order that results list them."""
    own = {name: each for path in TARGETS.values() for name, each in resolve_name(path).measures.items()}
    return own | _OF_ANY_TARGET


def kind_of(measure: str) -> str:
    """A measure's name without its target: rmse, for rmse[fat]."""
    return measure.partition("[")[0]


def cluster_tallies(codes: np.ndarray, clustered: np.ndarray, weights: np.ndarray) -> Tallies:
    """How well clusters match classes of these `weights`. The tally of NMI is the two lists themselves."""
    hits = ratio(weights[codes] @ (clustered == codes), weights[codes].sum())
    return {"cluster_accuracy": hits, "nmi": np.array([codes, clustered])}


class Estimate(NamedTuple):
    """One measure over all folds."""

    value: float
    by_fold: np.ndarray
    """The jackknife's pseudo-values. Where folds are alike in size and classes, each is its fold's own."""


Estimates = dict[str, list[Estimate]]
"""For each measure, its estimate in every draw."""


def estimate(measure: str, tallies: list[np.ndarray]) -> Estimate | None:
    """A measure from its folds' tallies. None where too few have it, as with an AUC of folds of one class."""
    if measure == "nmi":
        value = _nmi(np.hstack(tallies))
        without = np.array([_nmi(np.hstack(tallies[:at] + tallies[at + 1 :])) for at in range(len(tallies))])
    else:
        each = np.array(tallies)
        if np.count_nonzero(each[:, 1].any(axis=1)) < 2:
            return None
        total, power = each.sum(axis=0), all_measures()[kind_of(measure)].power
        value = mean_ratio(total) ** power
        without = np.array([mean_ratio(total - fold) for fold in each]) ** power
    return Estimate(value, value + (len(tallies) - 1) * (without.mean() - without))


def mean_ratio(tally: np.ndarray) -> float:
    """The value of a tally, over those of its parts that have a denominator."""
    top, bottom = tally[:, tally[1] > 0]
    return float(np.mean(top / bottom))


def _nmi(pairs: np.ndarray) -> float:
    """Mutual information over the mean of the two entropies."""

    def entropy(codes: np.ndarray) -> float:
        shares = np.unique(codes, return_counts=True)[1] / len(codes)
        return float(-shares @ np.log(shares))

    apart = entropy(pairs[0]) + entropy(pairs[1])
    return 2 - 2 * entropy(pairs[0] * (pairs.max() + 1) + pairs[1]) / apart if apart else 0.0


def estimates(draws: list[list[Tallies]]) -> Estimates:
    """Every measure that can be estimated, from the tallies of each fold in each draw."""
    found = {name: [estimate(name, [fold[name] for fold in draw]) for draw in draws] for name in draws[0][0]}
    return {name: list(filter(None, each)) for name, each in found.items() if None not in each}


def means_and_spreads(found: Estimates) -> dict[str, float | None]:
    """Each measure and its `_sd`, as a line of results shows them. One that was not measured is None."""
    line: dict[str, float | None] = {}
    measures = all_measures()
    for name in sorted(measures | found, key=lambda name: list(measures).index(kind_of(name))):
        line[name] = line[f"{name}_sd"] = None
        if name in found:
            _, low, high, _ = measures[kind_of(name)]
            mean = np.clip(np.mean([each.value for each in found[name]]), low, high)
            # A pseudo-value, unlike a fold's own figure, can leave the range.
            spread = np.clip([each.by_fold for each in found[name]], low, high).std(ddof=1)
            for key, value in ((name, mean), (f"{name}_sd", spread)):
                line[key] = float(f"{value:.7g}") if high > 1 else round(float(value), 6) + 0.0
    return line


def versus(found: list[Estimate], others: list[Estimate]) -> str:
    """Whether a measure differs from that of other draws by more than the folds' noise.

    A one-sided paired t-test, widened as Nadeau and Bengio's is, because the folds share training rows.
    """
    from scipy.special import stdtrit

    leads = found[0].by_fold - np.mean([each.by_fold for each in others], axis=0)
    folds = len(leads)
    margin = stdtrit(folds - 1, _CONFIDENCE) * leads.std(ddof=1) * np.sqrt(1 / folds + 1 / (folds - 1))
    if abs(leads.mean()) <= max(margin, 1e-6):
        return "unclear"
    return "better" if leads.mean() > 0 else "worse"


def interval(
    score: float, tested: Target, predicted: np.ndarray, blocks: np.ndarray, folds: list[Fold], overlap: float
) -> tuple[float, float]:
    """The 95% interval for the score on new rows, from the `predicted` outputs of the folds' test rows.

    The variance is the sum over independent `blocks`, widened as Nadeau and Bengio's is because folds share
    training rows. It is widened more the less the folds' features `overlap`, as the final choice then differs
    from theirs too. It is applied where it depends little on the score: to the root of a share of errors, or
    to the logarithm of their squares.
    """
    rows, freedom = np.concatenate([fold.test for fold in folds]), max(int(blocks.max()), 1)
    variance = np.square(np.bincount(blocks, tested.influences(predicted))).sum() * (freedom + 1) / freedom
    variance *= 1 + (4 - 3 * overlap) * len(np.unique(rows)) / np.mean([len(fold.train) for fold in folds])
    error, least = max(1 - score, 0), tested.measures[tested.main_measure].low
    if not tested.classes.size:
        factor = np.exp(min(_student(freedom) * np.sqrt(variance) / (error or 1), _FARTHEST))
        return float(max(1 - error * factor, least)), float(1 - error / factor)
    counts = np.bincount(np.unique(tested.codes * len(blocks) + blocks) // len(blocks))
    counts, root = counts[counts > 0], np.sqrt(error)  # the blocks of each class
    freedom = max(min(freedom, int(len(counts) ** 2 / np.sum(1 / np.maximum(counts - 1, 1)))), 1)
    # A class in which no block has erred may still do so, as in Wilson's interval.
    spread = max(
        np.sqrt(variance) / (2 * root or np.inf), _UNSEEN * np.sqrt(np.mean(1 / counts) / len(counts))
    )
    reach = _student(freedom) * spread
    return float(max(1 - (root + reach) ** 2, least)), float(1 - max(root - reach, 0) ** 2)


def fold_interval(found: list[Estimate]) -> list[float]:
    """The 95% interval of a share that only whole folds have, widened as in `interval`."""
    by_fold = np.mean([each.by_fold for each in found], axis=0)
    reach = _student(folds := len(by_fold) - 1) * by_fold.std(ddof=1) * np.sqrt(1 / (folds + 1) + 1 / folds)
    return (
        np.clip(np.mean([each.value for each in found]) + np.array([-reach, reach]), 0, 1).round(6).tolist()
    )


def _student(freedom: int) -> float:
    """Nearly Student's 97.5th percentile, without the time that it takes to load scipy."""
    return 1.96 + 2.4 / freedom + 2.8 / freedom**2 + 4 / freedom**3


def overlap_of(choices: Sequence[np.ndarray]) -> float:
    """The share that two of these choices of features have in common, on average."""
    sets = [set(each.tolist()) for each in choices]
    shares = [len(one & other) / max(len(one), len(other), 1) for one, other in combinations(sets, 2)]
    return float(np.mean(shares or 1))


def kuncheva_index(choices: list[np.ndarray], width: int) -> float:
    """The overlap of choices among `width` features, with chance at 0."""
    chance = len(choices[0]) / width
    return round((overlap_of(choices) - chance) / (1 - chance), 6) if chance < 1 else 1.0
