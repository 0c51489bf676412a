"""The chosen features, best first, with how they were chosen."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from featsel.data.dataset import Dataset
from featsel.data.gaps import settle_gaps
from featsel.selection.origin import Origin


@dataclass(frozen=True)
class Member:
    """A dropped feature that a chosen one stands for."""

    index: int
    column: int
    name: str
    correlation: float


@dataclass(frozen=True)
class Feature:
    rank: int
    index: int
    column: int
    name: str
    score: float
    fill: float | None = None
    """What a gap becomes, if the selection was made with --missing mean or median."""
    stands_for: tuple[Member, ...] | None = None


@dataclass(frozen=True)
class Selection:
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
    scores: np.ndarray | None = field(default=None, compare=False)
    """For every feature. Not saved."""

    @property
    def indices(self) -> np.ndarray:
        return np.array([feature.index for feature in self.features], dtype=np.intp)

    def summary(self) -> dict[str, Any]:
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
            "notes": list(self.notes),
        }

    def locate(self, data: Dataset) -> np.ndarray:
        """The index in `data` of each chosen feature."""
        names = [feature.name for feature in self.features] if self.origin.named else None
        return data.match(names, self.indices, self.origin.features, "the selection")

    def apply(self, data: Dataset, missing: str | None = None) -> Dataset:
        """The chosen columns of `data`, unscaled and in rank order."""
        reduced = data.with_roles(self.origin.roles).keep_features(self.locate(data))
        if data.names is None:
            reduced = replace(reduced, names=[feature.name for feature in self.features])
        ranking = {key: [getattr(feature, key) for feature in self.features] for key in ("rank", "score")}
        reduced = replace(reduced, annotations=reduced.annotations | ranking)
        stored = [feature.fill for feature in self.features]
        return settle_gaps(reduced, missing, None if None in stored else np.array(stored))
