"""One fold: select, fill and scale on the training rows, and measure on the test rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from featsel.data.categories import Indicators
from featsel.data.dataset import Dataset
from featsel.data.gaps import fill_gaps
from featsel.data.matrix import Matrix, in_memory, take_columns
from featsel.data.moments import column_moments
from featsel.data.prepare import prepare
from featsel.data.splits import Fold, Splitter
from featsel.evaluation import methods
from featsel.evaluation.ridge import Reconstruction
from featsel.evaluation.settings import EvaluateSettings
from featsel.evaluation.summary import BASELINES
from featsel.linalg.matrices import Scaled
from featsel.linalg.prepared import scaled_matrix
from featsel.targets.base import Tallies, ratio
from featsel.targets.numbers import Numbers
from featsel.validation import judges
from featsel.validation.scores import cluster_tallies

_INNER_FOLDS, _INNER_TEST_ROWS = 3, 500  # to fit the one weight of `blend`
_FORBIDDEN_TARGETS = 100  # forbidden columns, which then speak for any others


class Entry(NamedTuple):
    method: str
    k: int
    draw: int = 0
    """Tells apart the several draws of `random`."""


class Measured(NamedTuple):
    tallies: Tallies
    chosen: np.ndarray | None
    """The features, for a method that picks some."""


@dataclass(frozen=True)
class Job:
    """What all the folds of one evaluation share."""

    data: Dataset
    plain_width: int
    """The features after so many are categories, which methods that ignore labels do not choose."""
    allowed: np.ndarray
    """A mask of the features that --forbid leaves."""
    included: np.ndarray
    """The features that --include names."""
    splitter: Splitter
    reference: Any
    entries: list[Entry]
    searched: dict[Entry, int]
    """For each entry of a method, the k of the search whose first columns it takes."""
    saved: np.ndarray | None
    settings: EvaluateSettings
    """With the scale and the judge decided."""


def measure_fold(job: Job, fold: Fold) -> dict[Entry, Measured]:
    settings, (train, test) = job.settings, (_part(job.data, rows) for rows in fold)
    if settings.missing != "error" and (empty := column_moments(train.x).count == 0).any():
        # A column whose values all lie in other rows is constant here, and no cause for refusal.
        train = replace(train, x=fill_gaps(train.x, np.where(empty, 0, np.nan)))
    # Methods run first, so that their copies of the rows are gone before the judges' are made.
    choices = _choices(job, train, int(fold.test[0]))
    units = {
        entry: methods.encode(_plain(job, train), _plain(job, test), entry.k, settings)
        for entry in job.entries
        if entry.method == "fsae"
    }
    train_x, test_x, owners = _scaled(train, test, settings)
    del train, test
    reconstruction = Reconstruction(train_x, test_x, sum(map(len, choices.values())))
    judge, found = _Judge(job, fold), {}
    for entry in job.entries:
        if entry.method in BASELINES or (entry.method == "fdr" and not len(choices[entry])):
            share, tallies = 0.0, judge.baseline()
        elif entry.method == "all":
            if not job.allowed.all():
                allowed = job.allowed[owners]
                seen, unseen = (take_columns(x.points(), np.flatnonzero(allowed)) for x in (train_x, test_x))
                share = 1 - _unexplained(seen, unseen, train_x, test_x, ~allowed) / (
                    reconstruction.totals[1] or 1
                )
            elif settings.classifier == "trees":  # the other judges need only the products of rows
                share, seen, unseen = 1.0, train_x.points(), test_x.points()
            else:
                share, seen, unseen = 1.0, reconstruction.train.points(), reconstruction.test.points()
            tallies = judge.tallies(seen, unseen)
        else:
            if entry in units:
                columns, (seen, unseen) = None, units[entry]
            else:
                columns = np.flatnonzero(np.isin(owners, choices[entry]))
                seen, unseen = train_x.columns(columns), test_x.columns(columns)
            share, tallies = reconstruction.share(seen, unseen, columns), judge.tallies(seen, unseen)
        tallies["reconstruction"] = ratio(share * len(fold.test), len(fold.test))
        found[entry] = Measured(tallies, choices.get(entry))
    return found


def _unexplained(seen: Matrix, unseen: Matrix, train: Scaled, test: Scaled, forbidden: np.ndarray) -> float:
    """What the other columns leave of the test rows' sum of squares in the mask `forbidden`."""
    some = np.flatnonzero(forbidden)[:: 1 + np.count_nonzero(forbidden) // _FORBIDDEN_TARGETS]
    wanted = test.columns(some)
    errors = wanted - judges.predict("linear", seen, Numbers(train.columns(some)), unseen, 0)
    return min(np.sum(errors**2) / (np.sum(wanted**2) or 1), 1) * test.column_squares()[forbidden].sum()


def _part(data: Dataset, rows: np.ndarray) -> Dataset:
    part = data.keep_rows(np.isin(np.arange(data.n_samples), rows))
    return replace(part, x=in_memory(part.x), source=f"a fold of {data.source}")


def _scaled(train: Dataset, test: Dataset, settings: EvaluateSettings) -> tuple[Scaled, Scaled, np.ndarray]:
    """The rows as the judges see them, and the feature that each of their columns comes from."""
    scale = str(settings.scale)
    prepared = prepare(train, settings.missing, scale, keep_outliers=True)  # the wild ones are gone by now
    indicators, owners = Indicators.fit(train) if train.levels else None, np.arange(train.n_features)
    if indicators is not None:
        owners = np.concatenate([owners[: indicators.features[0]], indicators.features])
    train_x, test_x = (scaled_matrix(part, scale, indicators) for part in (prepared, prepared.new_rows(test)))
    return train_x, test_x, owners


def _choices(job: Job, train: Dataset, fold_seed: int) -> dict[Entry, np.ndarray]:
    found, searches, plain = {}, {}, _plain(job, train)
    free = np.setdiff1d(np.flatnonzero(job.allowed), job.included, assume_unique=True)
    for entry in job.entries:
        if entry.method == "random":
            rng = np.random.default_rng([job.settings.seed, fold_seed, entry.draw])
            found[entry] = np.concatenate([job.included, rng.permutation(free)[: entry.k]])[: entry.k]
        elif entry.method == "fdr":
            found[entry] = methods.choose(entry.method, train, entry.k, job.settings)
        elif entry.method == "selection" and job.saved is not None:
            found[entry] = job.saved[: entry.k]
        elif entry in job.searched:
            if (search := (entry.method, job.searched[entry])) not in searches:
                pool = train if methods.takes_categories(entry.method, train) else plain
                searches[search] = methods.choose(entry.method, pool, search[1], job.settings)
            found[entry] = searches[search][: entry.k]
    return found


def _plain(job: Job, data: Dataset) -> Dataset:
    return data if job.plain_width == data.n_features else data.keep_features(np.arange(job.plain_width))


def _inner_fold(splitter: Splitter, rows: np.ndarray, seed: int) -> Fold | None:
    """A split of these training rows, by their places in `rows`."""
    places = np.argsort(rows)  # the splitter needs the file's order
    folds = splitter.keep_rows(rows[places]).folds(_INNER_FOLDS, seed)
    if not folds or len(folds[-1].train) < 2:
        return None
    tested = np.random.default_rng(seed).permutation(folds[-1].test)[:_INNER_TEST_ROWS]
    return Fold(np.sort(places[folds[-1].train]), places[tested])


class _Judge:
    """Predicts one fold's test labels from any columns."""

    def __init__(self, job: Job, fold: Fold) -> None:
        self.target, self.settings, self.reference, self.inner = (
            job.data.target,
            job.settings,
            job.reference,
            None,
        )
        if self.target is None:
            return
        known = np.flatnonzero(self.target.known[fold.train])
        self.rows = known[np.argsort(self.target.codes[fold.train[known]], kind="stable")]
        self.train, self.test = self.target.subset(fold.train[self.rows]), self.target.subset(fold.test)
        if self.settings.classifier == "blend":
            self.inner = _inner_fold(job.splitter, fold.train[self.rows], self.settings.seed)

    def baseline(self) -> Tallies:
        return self.test.tallies(np.tile(self.train.mean, (len(self.test.values), 1)), self.reference)

    def tallies(self, train: Matrix, test: Matrix) -> Tallies:
        if self.target is None:
            return {}
        train, seed = train[self.rows], self.settings.seed
        if self.settings.classifier == "blend":
            predicted = judges.blend(train, self.train, test, self.inner)
        else:
            predicted = judges.predict(str(self.settings.classifier), train, self.train, test, seed)
        found = self.test.tallies(predicted, self.reference)
        if self.settings.clusters and self.target.classes.size:
            clustered = judges.cluster(train, self.train.codes, test, seed)
            found |= cluster_tallies(self.test.codes, clustered, self.reference)
        return found


def truth_of(data: Dataset, tested: np.ndarray, whole: Dataset) -> Any:
    return data.target and data.target.subset(tested).reference(None if data.ordered else whole.target)
