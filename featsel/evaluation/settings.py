"""The options of `evaluate`. No numpy here: --help reads this file."""

from dataclasses import dataclass

from featsel.data.settings import MISSING, SCALES, SEED
from featsel.rank.settings import RANK_METHODS

EVALUATE_METHODS = ("rsr", "rsr-clusters", "rsr-labels", "fsae", *RANK_METHODS, "random", "all")
CLASSIFIERS = ("1nn", "5nn", "linear")


@dataclass(frozen=True)
class EvaluateSettings:
    methods: tuple[str, ...] = ()
    ks: tuple[int | float | str, ...] = ()
    folds: int = 5
    classifier: str = CLASSIFIERS[0]
    scale: str = SCALES[0]
    missing: str = MISSING[0]
    seed: int = SEED
