"""The options of `evaluate`. No numpy here: --help reads this file."""

from dataclasses import dataclass

from featsel.data.settings import MISSING, SEED
from featsel.rank.settings import RANK_METHODS

EVALUATE_METHODS = ("rsr", "select", "rsr-clusters", "rsr-labels", "fsae", *RANK_METHODS, "random", "all")
CLASSIFIERS = ("1nn", "5nn", "linear", "trees")
JUDGE_OF_CLASSES = "1nn"
JUDGE_OF_NUMBERS = "linear"  # one neighbour doubles a number's noise, so its R² is often below 0


@dataclass(frozen=True)
class EvaluateSettings:
    methods: tuple[str, ...] = ()
    ks: tuple[int | float | str, ...] = ()
    folds: int = 5
    classifier: str | None = None
    """The judge. By default it follows the kind of label."""
    scale: str | None = None
    """By default the one that the data calls for, or else standard."""
    missing: str = MISSING[0]
    seed: int = SEED
    clusters: bool = False
    """Measure how well k-means finds the classes, too."""
    keep_outliers: bool = False
