"""What --preserve asks of the search: a target, and the ridge that suits it."""

from __future__ import annotations

from typing import NamedTuple

from featsel.data.gaps import Cleaned
from featsel.data.prepare import class_codes
from featsel.linalg.matrices import Scaled
from featsel.linalg.settings import NEIGHBORS
from featsel.rsr.settings import RsrSettings
from featsel.rsr.solvers.targets import Target, cluster_target, data_target, label_target

RIDGES = {"data": 0.0, "clusters": 0.3, "labels": 1.0}
"""As a share of each column's square. Distances treat all chosen columns alike, so these two goals want
columns that carry the signal themselves, not ones that only cancel another's noise."""


class Goal(NamedTuple):
    x: Scaled
    target: Target
    ridge: float
    thorough: bool = True
    """Not for labels: under so firm a ridge, a longer search finds nothing that classifies better."""


def make_goal(cleaned: Cleaned, x: Scaled, settings: RsrSettings, k: int) -> Goal:
    if settings.preserve == "labels":
        target = label_target(class_codes(cleaned.data, "--preserve labels"))
    elif settings.preserve == "clusters":
        target = cluster_target(x, NEIGHBORS, settings.seed)
    else:
        target = data_target(x, k, settings.seed)
    return Goal(x, target, RIDGES[settings.preserve], thorough=settings.preserve != "labels")
