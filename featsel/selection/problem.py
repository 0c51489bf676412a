"""The problem that every method gets: scaled features, the target, the rules and the splitter."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from featsel.compute.memory import hold, require_memory
from featsel.data.categories import Indicators, number_count, with_categories
from featsel.data.dataset import Dataset, Kind
from featsel.data.matrix import for_copying, in_memory, take_columns, to_dense
from featsel.data.moments import column_moments
from featsel.data.outliers import clipped
from featsel.data.prepare import Prepared, prepare, required_target
from featsel.data.settings import SCALES
from featsel.data.splits import Splitter, splitter_for
from featsel.errors import FeatselError, UsageError, counted, some_of
from featsel.linalg.matrices import Scaled, adjusted, orthonormal_span
from featsel.linalg.prepared import compacted, graph_rows, scaled_matrix
from featsel.linalg.subsets import keep_rows, sample_centered
from featsel.selection.settings import SelectionSettings, count_of
from featsel.selection.solution import Rules
from featsel.targets.base import Target
from featsel.targets.numbers import holds_numbers

CENTERED_SCALES = ("standard", "center", "log-counts")
ROUNDING = 1e-9
"""What is left of a sum of squares, by --adjust or in some of the rows, is nothing below this share."""
_WIDE = 2  # features for each row


@dataclass(frozen=True)
class Needs:
    """What a method asks of its problem."""

    purpose: str | None = None
    """How messages name the job, if it predicts the label. It then gets categories and labelled rows."""
    graph: bool = False
    """Its rows are joined in a neighbour graph, so very many are sampled."""
    robust: bool = False
    """It reads gaps and far values for itself, so no cell is replaced, and `x` has far values clipped."""
    centered: bool = False
    """Its columns must be centred, under any --scale."""
    scales: Mapping[str | None, str] = field(default_factory=dict)
    """The scale that it takes in place of another. None stands for data that calls for no scale."""


@dataclass(frozen=True)
class _Scaler:
    """How prepared rows become a problem's matrix."""

    scale: str
    indicators: Indicators | None
    clips: bool
    centers: bool
    recenters: bool = False
    """The rows are a sample, whose mean is not that of their moments."""

    def __call__(self, prepared: Prepared) -> Scaled:
        data, n = compacted(prepared.data), prepared.data.n_samples
        if self.clips and prepared.counts is None:
            data = replace(data, x=clipped(for_copying(data.x), number_count(data)))
            prepared = replace(prepared, moments=column_moments(data.x))
        x = scaled_matrix(replace(prepared, data=data), self.scale, self.indicators)
        if self.recenters:
            return sample_centered(x, np.arange(n))
        return (
            adjusted(x, np.full((n, 1), n**-0.5)) if self.centers and self.scale not in CENTERED_SCALES else x
        )


@dataclass(frozen=True)
class Problem:
    """Some rows, ready for any method. In a subset, `data` and `prepared` describe the columns alone."""

    data: Dataset
    """As it was read, with its categories where they are features. A selection's indices are of this."""
    prepared: Prepared
    """The rows and features that take part. Column j of `x` is its feature j."""
    scaler: _Scaler
    rules: Rules
    included: tuple[int, ...]
    """As --include gave them. `rules` leaves out those that are constant."""
    candidates: np.ndarray
    """A mask of the features that are not forbidden."""
    idle: np.ndarray
    """A mask of the features that are constant, or that the covariates explain entirely."""
    covariates: np.ndarray | None
    """Orthonormal columns that span what --adjust took out."""
    made: dict[str, Any]
    """The forms of these rows that have been made so far, which its copies share."""
    target: Target | None = None
    """The label, if the job is to predict it."""
    y: np.ndarray | None = None
    """The target's regression matrix, less what the covariates explain."""
    _splitter: Splitter | None = None

    @classmethod
    def of(
        cls, data: Dataset, settings: SelectionSettings, needs: Needs, prepared: Prepared | None = None
    ) -> Problem:
        """The problem of `data`. `prepared` spares the preparation, where that is done already."""
        _refuse_contradictions(settings)
        if prepared is None:
            data = with_categories(data) if needs.purpose else data
            prepared = _prepared(data, settings, needs)
        if needs.purpose and not (known := required_target(prepared.data, needs.purpose).known).all():
            prepared = prepared.keep_rows(
                known, f"left out {counted(int((~known).sum()), 'row')} with no label"
            )
        elif needs.graph:
            prepared = graph_rows(prepared, settings.seed)

        scale = needs.scales.get(prepared.scale, prepared.scale or SCALES[0])
        indicators = Indicators.fit(prepared.data) if prepared.data.levels else None
        groups, idle = indicators.groups() if indicators else {}, prepared.moments.constant
        scaler = _Scaler(scale, indicators, needs.robust and not settings.keep_outliers, needs.centered)
        covariates, made = None, {}
        if settings.adjust:
            covariates, x = covariate_basis(prepared.data, settings.adjust), scaler(prepared)
            before, made["x"] = x.column_squares(), adjusted(x, covariates)
            idle = idle | ~_varying(made["x"].column_squares(), before, groups)[: len(idle)]
            hold(covariates)

        included, forbidden = _places(data, prepared, settings)
        candidates = ~np.isin(np.arange(len(idle)), forbidden)
        barred = np.flatnonzero(~candidates | (idle & bool(settings.adjust)))
        rules = Rules(tuple(at for at in included if not idle[at]), tuple(barred.tolist()), groups)
        problem = cls(data, prepared, scaler, rules, included, candidates, idle, covariates, made)
        if needs.purpose:
            problem = problem._with_target(required_target(prepared.data, needs.purpose))
        if not (candidates & ~idle).any():
            raise FeatselError(f"{data.source}: --forbid and --adjust leave no column that varies")
        return problem

    @property
    def x(self) -> Scaled:
        """The features, scaled and adjusted, then the categories' further indicators. Made on first use."""
        if "x" not in self.made:
            self.made["x"] = self.scaler(self.prepared)
        return self.made["x"]

    @property
    def n_samples(self) -> int:
        return len(self.y) if self.y is not None else self.x.shape[0]

    @property
    def is_wide(self) -> bool:
        """Whether the features so outnumber the rows that curves and products would mostly fit noise."""
        return len(self.idle) > _WIDE * self.n_samples

    @property
    def scale(self) -> str:
        return self.scaler.scale

    @property
    def is_centered(self) -> bool:
        return self.scaler.centers or self.scale in CENTERED_SCALES

    @cached_property
    def splitter(self) -> Splitter:
        """Which rows are held out together. Finding copies takes a pass, so it waits until asked."""
        return self._splitter or splitter_for(self.prepared.data, by_label=self.target is not None)

    def with_included(self, features: Sequence[int]) -> Problem:
        """The same problem, in which these features are taken first."""
        rules = replace(self.rules, included=tuple(at for at in features if not self.idle[at]))
        return replace(self, included=tuple(features), rules=rules, _splitter=self.splitter)

    def _with_target(self, target: Target) -> Problem:
        y = target.matrix()
        if self.covariates is not None:
            whole, y = np.sum(y**2), y - self.covariates @ (self.covariates.T @ y)
            if np.sum(y**2) <= ROUNDING * whole:
                raise FeatselError(
                    f"{self.data.source}: --adjust explains all of {target.name!r}, so nothing is left"
                )
        hold(y)
        return replace(self, target=target, y=y)

    def subset(self, rows: np.ndarray) -> Problem:
        """The rows with these rising numbers, scaled as the whole was, and centred if it was centred."""
        return self._on_rows(rows, (sample_centered if self.is_centered else keep_rows)(self.x, rows))

    def sample(self, rows: np.ndarray) -> Problem:
        """These rows, centred and with their prepared values. Their matrix is made only if it is used."""
        wanted = np.zeros(self.n_samples, bool)
        wanted[rows] = True
        prepared = self.prepared.rows(wanted)
        x = sample_centered(self.x, rows) if "x" in self.made else None
        scaler = replace(self.scaler, recenters=True)
        return replace(self._on_rows(rows, x), data=self.data, prepared=prepared, scaler=scaler)

    def detached(self) -> Problem:
        """The same problem with its matrix alone, and not the rows as they were read, for a task to carry."""
        return self._with({"x": self.x}, _splitter=self.splitter)

    def _with(self, made: dict[str, Any], **changes: Any) -> Problem:
        columns = Dataset(
            np.empty((0, len(self.idle))), levels=self.prepared.data.levels, source=self.data.source
        )
        prepared = replace(self.prepared, data=columns, holed=None, counts=None)
        return replace(self, data=columns, prepared=prepared, made=made, **changes)

    def _on_rows(self, rows: np.ndarray, x: Scaled | None) -> Problem:
        return self._with(
            {} if x is None else {"x": x},
            covariates=None if self.covariates is None else self.covariates[rows],
            target=self.target and self.target.subset(rows),
            y=None if self.y is None else self.y[rows] - self.y[rows].mean(axis=0),
            _splitter=self.splitter.keep_rows(rows),
        )

    @cached_property
    def column_squares(self) -> np.ndarray:
        """The sum of squares of each column of `x`."""
        return self.x.column_squares()

    def without_constants(self, squares: np.ndarray, whole: np.ndarray) -> Problem | None:
        """With the columns forbidden whose `squares` are but the rounding of those of the `whole`.

        None if no candidate is left.
        """
        idle = self.idle | ~_varying(squares, whole, self.rules.groups)[: len(self.idle)]
        if not (self.candidates & ~idle).any():
            return None
        barred = np.setdiff1d(np.flatnonzero(idle & ~self.idle), self.rules.included).tolist()
        return replace(self, idle=idle, rules=replace(self.rules, forbidden=(*self.rules.forbidden, *barred)))

    def count(self, k: int | float | str) -> int:
        """-k as a number of features. A share is of those that may be chosen."""
        return count_allowed(k, self.candidates, len(self.included), self.data.source)

    def searched(self, k: int) -> int:
        """How many of k features a search has to supply, from 1 up. The rest can only be idle ones."""
        return max(
            min(k - self.with_idle_included(0), int(np.count_nonzero(self.candidates & ~self.idle))), 1
        )

    def with_idle_included(self, searched: int) -> int:
        """The k that so many `searched` features make, with the included ones that a search does not see."""
        return searched + len(self.included) - len(self.rules.included)


def count_allowed(k: int | float | str, candidates: np.ndarray, included: int, source: str) -> int:
    """-k as a number of the features in the mask `candidates`, of which so many are `included`."""
    source += "" if candidates.all() else ", without what --forbid names,"
    count = count_of(k, int(candidates.sum()), source)
    if count < included:
        raise FeatselError(f"k is {count}, but --include alone names {included} features")
    return count


def _prepared(data: Dataset, settings: SelectionSettings, needs: Needs) -> Prepared:
    spared = ("rows", "cells") if needs.robust else ("rows",) if needs.purpose else ()
    rest, places = without_covariates(data, settings.adjust)
    rest = rest if needs.robust else compacted(rest)
    hold(data.x, data.labels, rest.x)
    rest = replace(rest, x=for_copying(rest.x))
    prepared = prepare(rest, settings.missing, settings.scale, settings.keep_outliers, spared)
    return replace(prepared, kept=places[prepared.kept])


def _varying(squares: np.ndarray, whole: np.ndarray, groups: dict[int, np.ndarray]) -> np.ndarray:
    """A mask of the columns that keep more than rounding. A category does if any of its indicators does."""
    varies = squares > ROUNDING * whole
    for feature, own in groups.items():
        varies[feature] = varies[own].any()
    return varies


def _refuse_contradictions(settings: SelectionSettings) -> None:
    for option, names in (("--forbid", settings.forbid), ("--adjust", settings.adjust)):
        if both := sorted(set(settings.include) & set(names)):
            raise UsageError(f"--include and {option} both name {some_of(both)}")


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


def without_covariates(data: Dataset, names: Sequence[str]) -> tuple[Dataset, np.ndarray]:
    """The dataset with these features carried instead, and the old index of each feature that stays."""
    indices = np.arange(data.n_features)
    if not names:
        return data, indices
    features = {data.name(index): index for index in indices.tolist()}
    if absent := [name for name in names if name not in features and name not in data.carried]:
        raise FeatselError(f"{data.source} has no column {some_of(absent)} for --adjust")
    moved = np.array([features[name] for name in names if name in features], dtype=np.intp)
    if not moved.size:
        return data, indices
    carried = dict(data.carried)
    for index, values in zip(moved.tolist(), to_dense(in_memory(take_columns(data.x, moved))).T, strict=True):
        carried[data.name(index)] = data.levels[index][values.astype(int)] if index in data.levels else values
    indices = np.delete(indices, moved)
    return replace(data.keep_features(indices), carried=carried), indices


def covariate_basis(data: Dataset, names: Sequence[str]) -> np.ndarray:
    """Centred orthonormal columns that span these carried columns. Text has a column for each level."""
    design = np.hstack([_design_columns(data, name) for name in names])
    design -= design.mean(axis=0)
    lengths = np.linalg.norm(design, axis=0)
    basis = orthonormal_span(design / np.where(lengths > 0, lengths, 1))
    if basis.shape[1] >= data.n_samples - 2:
        raise FeatselError(
            f"{data.source}: --adjust {','.join(names)} leaves nothing; it differs in every row"
        )
    return basis


def _design_columns(data: Dataset, name: str) -> np.ndarray:
    values = data.carried[name]
    if name in data.dates and 2 * len(set(values)) > len(values):  # dates that repeat are batches
        values = data.dates[name].days(values)
    numbers = _as_numbers(values, data.kinds.get(name, Kind.TEXT))
    if numbers is not None and len(np.unique(numbers)) ** 2 > len(numbers):  # a few may number the batches
        known = np.isfinite(numbers)
        return np.column_stack([np.where(known, numbers, 0), known])  # a gap gets a level of its own
    levels, codes = np.unique(values.astype(str), return_inverse=True)
    require_memory(32 * len(codes) * len(levels), f"adjusting for the {len(levels):,} levels of {name!r}")
    return (codes[:, None] == np.arange(len(levels))).astype(np.float64)


def _as_numbers(values: np.ndarray, kind: Kind) -> np.ndarray | None:
    """An annotation, such as an AnnData's `obs`, is carried as text even where it holds measurements."""
    if values.dtype.kind in "biuf":
        return values.astype(np.float64)
    if kind != Kind.TEXT:
        return None
    try:
        numbers = np.where(values == "", "nan", values).astype(np.float64)
    except ValueError:
        return None
    return numbers if holds_numbers(numbers) else None
