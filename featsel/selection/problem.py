"""From a dataset and the options to the matrix and the rules that a solver gets."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from featsel.compute.memory import hold
from featsel.data.categories import Indicators, with_categories
from featsel.data.dataset import Dataset
from featsel.data.matrix import for_copying
from featsel.data.prepare import Prepared, prepare, required_target
from featsel.data.settings import SCALES
from featsel.errors import FeatselError, UsageError, counted, some_of
from featsel.linalg.matrices import Scaled, adjusted
from featsel.linalg.prepared import compacted, graph_rows, scaled_matrix
from featsel.selection.count import count_of
from featsel.selection.covariates import covariate_basis, without_covariates
from featsel.selection.rules import Rules
from featsel.selection.settings import SelectionSettings

_EXPLAINED_AWAY = 1e-9  # of a column's square; what --adjust leaves of it is then rounding


@dataclass(frozen=True)
class Problem:
    data: Dataset
    """As it was read, with its categories where they are features. A selection's indices are of this."""
    prepared: Prepared
    """The rows and features that take part. Column j of `x` is its feature j."""
    x: Scaled
    """Scaled and adjusted. Beyond the features lie the further indicators of the categories."""
    scale: str
    rules: Rules
    included: tuple[int, ...]
    """As --include gave them. `rules` leaves out those that are constant."""
    candidates: np.ndarray
    """A mask of the features that are not forbidden."""
    idle: np.ndarray
    """A mask of the features that are constant, or that the covariates explain entirely."""
    target: np.ndarray | None
    """The label as centred columns, if the job is to predict it."""
    covariates: np.ndarray | None
    """Orthonormal columns that span what --adjust took out."""

    def count(self, k: int | float | str) -> int:
        """-k as a number of features. A share is of those that may be chosen."""
        source = self.data.source + ("" if self.candidates.all() else ", without what --forbid names,")
        count = count_of(k, int(self.candidates.sum()), source)
        if count < len(self.included):
            raise FeatselError(f"k is {count}, but --include alone names {len(self.included)} features")
        return count

    def searched(self, k: int) -> int:
        """How many of k features a search has to supply. The rest can only be idle ones."""
        idle_included = len(self.included) - len(self.rules.included)
        return min(k - idle_included, int(np.count_nonzero(self.candidates & ~self.idle)))


def pose(
    data: Dataset,
    settings: SelectionSettings,
    purpose: str | None = None,
    *,
    default_scale: str = SCALES[0],
    for_graph: bool = False,
) -> Problem:
    """`purpose` names the job if it is to predict the label. `for_graph` samples very many rows."""
    _refuse_contradictions(settings)
    data = with_categories(data) if purpose else data
    rest, places = without_covariates(data, settings.adjust)
    rest = compacted(rest)
    hold(data.x, data.labels, rest.x)
    rest = replace(rest, x=for_copying(rest.x))
    prepared = prepare(rest, settings.missing, settings.scale, settings.keep_outliers)
    prepared = replace(prepared, kept=places[prepared.kept])
    if purpose:
        labelled = required_target(prepared.data, purpose).known
        if not labelled.all():
            prepared = prepared.keep_rows(
                labelled, f"left out {counted(int((~labelled).sum()), 'row')} with no label"
            )
    elif for_graph:
        prepared = graph_rows(prepared, settings.seed)

    scale, d = prepared.scale or default_scale, prepared.data.n_features
    indicators = Indicators.fit(prepared.data) if prepared.data.levels else None
    x, idle = scaled_matrix(prepared, scale, indicators), prepared.moments.constant
    target, covariates = _target(prepared.data) if purpose else None, None
    if settings.adjust:
        covariates, before = covariate_basis(prepared.data, settings.adjust), x.column_squares()
        x = adjusted(x, covariates)
        spent = x.column_squares() <= _EXPLAINED_AWAY * before
        for index, own in (indicators.groups() if indicators else {}).items():
            spent[index] = spent[own].all()
        idle = idle | spent[:d]
        target = None if target is None else _adjusted_target(target, covariates, prepared.data)

    hold(target, covariates)
    included, forbidden = _places(data, prepared, settings)
    candidates = ~np.isin(np.arange(d), forbidden)
    if not (candidates & ~idle).any():
        raise FeatselError(f"{data.source}: --forbid and --adjust leave no column that varies")
    rules = Rules(
        tuple(index for index in included if not idle[index]),
        tuple(np.flatnonzero(~candidates | (idle & bool(settings.adjust))).tolist()),
        indicators.groups() if indicators else {},
    )
    return Problem(data, prepared, x, scale, rules, included, candidates, idle, target, covariates)


def _refuse_contradictions(settings: SelectionSettings) -> None:
    for option, names in (("--forbid", settings.forbid), ("--adjust", settings.adjust)):
        if both := sorted(set(settings.include) & set(names)):
            raise UsageError(f"--include and {option} both name {some_of(both)}")


def _target(data: Dataset) -> np.ndarray:
    assert data.target is not None
    return data.target.matrix()


def _adjusted_target(target: np.ndarray, covariates: np.ndarray, data: Dataset) -> np.ndarray:
    left = target - covariates @ (covariates.T @ target)
    if np.sum(left**2) <= _EXPLAINED_AWAY * np.sum(target**2):
        raise FeatselError(f"{data.source}: --adjust explains all of {data.label_name!r}, so nothing is left")
    return left


def _places(
    data: Dataset, prepared: Prepared, settings: SelectionSettings
) -> tuple[tuple[int, ...], list[int]]:
    """Where the included and the forbidden features are among the prepared ones."""
    if not settings.include and not settings.forbid:
        return (), []
    place = {data.name(index): number for number, index in enumerate(prepared.kept.tolist())}
    if absent := [name for name in settings.include if name not in place]:
        raise FeatselError(
            f"--include names {counted(len(absent), 'column')} that {data.source} lacks, or that "
            f"--missing left out: {some_of(absent)}"
        )
    included = tuple(place[name] for name in dict.fromkeys(settings.include))
    return included, [place[name] for name in settings.forbid if name in place]
