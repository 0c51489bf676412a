"""The chosen features, best first, with how they were chosen."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from featsel.data.categories import with_categories
from featsel.data.dataset import Dataset
from featsel.errors import FeatselError
from featsel.selection.origin import Origin
from featsel.selection.settings import SelectionSettings
from featsel.selection.solution import HeldOut


@dataclass(frozen=True)
class Member:
    """A dropped feature that a chosen one stands for."""

    index: int
    column: int
    name: str
    correlation: float


@dataclass(frozen=True)
class Mark:
    """The class that a feature sets apart most from the other rows."""

    class_name: str
    direction: str
    """The feature is "high" or "low" in that class. For a category, that is the share of `level`."""
    level: str | None = None

    def __str__(self) -> str:
        words = f"{self.direction} in {self.class_name}"
        return words if self.level is None else f"{self.level or '(blank)'}: {words}"


@dataclass(frozen=True)
class Feature:
    """One chosen feature. `index` counts features from 0, and `column` the file's columns from 1."""

    rank: int
    index: int
    column: int
    name: str
    score: float
    fill: float | None = None
    """What a gap becomes, if the selection was made with --missing mean or median."""
    stands_for: tuple[Member, ...] | None = None
    is_category: bool = False
    marks: Mark | None = None
    frequency: float | None = None
    """The share of the resamples that chose it again."""
    group_frequency: float | None = None
    """The share of the resamples that chose it, or a feature that it stands for."""


@dataclass(frozen=True)
class Selection:
    """The result of any method that chooses features."""

    method: str
    params: dict[str, Any]
    objective: float | None
    converged: bool
    iterations: int
    features: tuple[Feature, ...]
    origin: Origin
    history: dict[str, list[float]] = field(default_factory=dict)
    """Series by iteration (`objective`, `gap`), and `unexplained`, the share left by each prefix."""
    details: dict[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    """The categories that were candidates. Those that were not chosen are dropped, like any feature."""
    held_out: HeldOut | None = None
    unproven: bool = False
    """The features are the best there are, but were not shown to beat chance."""
    scores: np.ndarray | None = field(default=None, compare=False)
    """A score for every feature. Not saved."""
    order: np.ndarray | None = field(default=None, compare=False)
    """The indices of all features, best first. Not saved."""

    @property
    def indices(self) -> np.ndarray:
        """The index of each chosen feature in the data that it was chosen from, best first."""
        return np.array([feature.index for feature in self.features], dtype=np.intp)

    def shared_settings(self) -> SelectionSettings:
        """The options of preparation that it was made with."""
        known = {name: self.params.get(name, usual) for name, usual in SelectionSettings().shared().items()}
        return SelectionSettings(**known)

    def summary(self) -> dict[str, Any]:
        """The facts that `inspect` shows."""
        return {
            "method": self.method,
            "samples": self.origin.samples,
            "features": self.origin.features,
            "chosen": [feature.name for feature in self.features],
            "params": self.params,
            "used_labels": self.origin.used_labels,
            "objective": self.objective,
            "converged": self.converged,
            "iterations": self.iterations,
            **self.details,
            **({"held_out": asdict(self.held_out)} if self.held_out else {}),
            "notes": list(self.notes),
        }

    def locate(self, data: Dataset) -> np.ndarray:
        """The index in `data` of each chosen feature."""
        names = [feature.name for feature in self.features]
        if data.names is None and not self.origin.features:  # a list of names has no positions to go by
            data = replace(data, names=list(map(data.name, range(data.n_features))))
        if data.names is None and data.n_features == len(names) < self.origin.features:
            raise FeatselError(
                f"{data.source} has as many columns as were chosen and no names, so it may be cut already; "
                f"give the file with all {self.origin.features:,}, or cut it to a format that keeps names"
            )
        by_name = self.origin.named or set(names) == set(data.names or ())  # its own cut has x0, x1 and so on
        return data.match(names if by_name else None, self.indices, self.origin.features, "the selection")

    def candidates_in(self, data: Dataset) -> Dataset:
        """`data` with the selection's categories among its features."""
        wanted = {name.casefold() for name in (*self.categories, *(each.name for each in self.features))}
        taken = {name.casefold() for name in data.names or ()}
        return with_categories(data, [name for name in data.carried if name.casefold() in wanted - taken])
