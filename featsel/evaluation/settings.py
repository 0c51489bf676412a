"""The options of `evaluate`. No numpy here: --help reads this file."""

from dataclasses import dataclass

from featsel.rank.settings import RANK_METHODS
from featsel.selection.settings import SelectionSettings

EVALUATE_METHODS = ("rsr", "select", "rsr-clusters", "rsr-labels", "fsae", *RANK_METHODS, "random", "all")
CLASSIFIERS = ("1nn", "5nn", "linear", "blend", "trees")
JUDGE_OF_CLASSES = "1nn"
JUDGE_OF_NUMBERS = "linear"  # one neighbour doubles a number's noise, so its R² is often below 0


@dataclass(frozen=True)
class EvaluateSettings(SelectionSettings):
    """`include`, `forbid` and `adjust` bind the random columns and all columns as they do the methods."""

    methods: tuple[str, ...] = ()
    ks: tuple[int | float | str, ...] = ()
    folds: int = 5
    classifier: str | None = None
    """The judge. By default it follows the kind of label."""
    clusters: bool = False
    """Measure how well k-means finds the classes, too."""
    search: tuple[str, float | None] | None = None
    """One search and its ridge, which `select` then runs with no race."""
    main_k: int | None = None
    """With it a method searches only at this k and at the largest, and other sizes take first columns."""
    fdr: float | None = None
    """Adds a line, listed under `main_k`, for whatever each fold discovers at this rate."""
