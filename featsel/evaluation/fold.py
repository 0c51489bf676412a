"""One fold: its training rows are prepared once, every method chooses from them, and test rows judge."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from featsel.compute.memory import hold, how_many_fit
from featsel.data.categories import Indicators, number_count
from featsel.data.checksums import row_checksums
from featsel.data.dataset import Dataset
from featsel.data.gaps import fill_gaps
from featsel.data.matrix import Matrix, append_columns, in_memory, is_sparse, take_columns, to_dense
from featsel.data.moments import column_moments
from featsel.data.prepare import Prepared, prepare
from featsel.data.scaling import log_counts, typical_total
from featsel.data.splits import Fold, Splitter
from featsel.evaluation.plan import Contender, Plan
from featsel.linalg.matrices import Dense, Scaled, gram_factor
from featsel.linalg.prepared import scaled_matrix
from featsel.linalg.regression import RidgeRegression
from featsel.selection.method import Method, ranking
from featsel.selection.problem import CENTERED_SCALES, Problem
from featsel.targets.base import Tallies, Target, ratio
from featsel.targets.numbers import Numbers
from featsel.validation import judges
from featsel.validation.scores import cluster_tallies

_INNER_FOLDS, _INNER_TEST_ROWS = 3, 500  # to fit the one weight of `blend`
_GAP_BYTES = 40  # for each cell of an indicator of gaps, with a judge's copies
_FORBIDDEN_TARGETS = 100  # forbidden columns, which then speak for any others


class Measured(NamedTuple):
    """What one fold found."""

    tallies: dict[Contender, Tallies]
    choices: dict[Contender, np.ndarray]
    """The features, of the contenders that pick some."""
    predictions: dict[Contender, np.ndarray]
    """The judge's outputs for the test rows, of the contenders that make a claim."""


def measure_fold(plan: Plan, fold: Fold) -> Measured:
    """Run every contender on the training rows, and judge it on the test rows."""
    settings, scale, (train, test) = (
        plan.settings,
        str(plan.settings.scale),
        (_part(plan.data, rows) for rows in fold),
    )
    if plan.missing != "error" and (empty := column_moments(train.x).count == 0).any():
        # A column whose values all lie in other rows is constant here, and no cause for refusal.
        train = replace(train, x=fill_gaps(train.x, np.where(empty, 0, np.nan)))
    units = {each: _encoded(plan, train, test, each.k) for each in plan.contenders if each.method == "fsae"}
    prepared = prepare(train, plan.missing, scale, keep_outliers=True)  # the plan has left those out
    hold(plan.data.x, train.x, test.x, prepared.data.x)
    del train
    choices, train_x = _choices(plan, fold, prepared)

    indicators, owners = Indicators.fit(prepared.data) if test.levels else None, np.arange(test.n_features)
    if indicators is not None:
        owners = np.concatenate([owners[: indicators.features[0]], indicators.features])
    train_x, new_rows = train_x or scaled_matrix(prepared, scale, indicators), prepared.new_rows(test)
    test_x, raw = scaled_matrix(new_rows, scale, indicators), _RawRows(prepared, new_rows, train_x)
    del prepared, new_rows, test

    def columns_of(features: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """What one who has only these features knows, and its places if it is just columns of `train_x`."""
        columns = np.flatnonzero(np.isin(owners, features))
        x, new = raw.without_totals(train_x.columns(columns), test_x.columns(columns), features)
        x, new = raw.with_gaps(x, new, features)
        return x, new, columns if x.shape[1] == len(columns) and not raw.are_counts else None

    rebuilder = HeldOutReconstruction(train_x, test_x, sum(map(len, choices.values())))
    judge, tallies, allowed = _Judge(plan, fold, plan.data.target), {}, plan.pools["random"][owners]
    predictions = {}
    for each in plan.contenders:
        if each.method != "all":
            x, new, columns = (
                (*units[each], None) if each in units else columns_of(choices.get(each, owners[:0]))
            )
            share = rebuilder.share(x, new, columns) if x.shape[1] else 0.0
        elif not allowed.all():
            x, new = (take_columns(part.points(), np.flatnonzero(allowed)) for part in (train_x, test_x))
            x, new = raw.with_own_totals(x, new, np.flatnonzero(plan.pools["random"]))
            share = 1 - _unexplained(x, new, train_x, test_x, ~allowed) / (rebuilder.totals[1] or 1)
        elif settings.classifier == "trees":  # the other judges need only the products of rows
            share, x, new = 1.0, train_x.points(), test_x.points()
        else:
            share, x, new = 1.0, rebuilder.train.points(), rebuilder.test.points()
        if each.method == "all" and judge.has_target:
            x, new = raw.with_gaps(x, new, np.flatnonzero(plan.pools["random"]))
        tallies[each] = {"reconstruction": ratio(share * len(fold.test), len(fold.test))}
        if judge.has_target:
            tallies[each] |= judge.tallies(x, new, predicted := judge.predict(x, new))
            if each.k and each.method != "random":
                predictions[each] = predicted
    return Measured(tallies, choices, predictions)


class _RawRows:
    """What the scaled matrices of a fold hide: the gaps, and counts before each row's total scaled them."""

    def __init__(self, train: Prepared, test: Prepared, x: Scaled) -> None:
        self.are_counts, self.numbers = train.counts is not None, number_count(train.data)
        columns = replace(train.data, x=np.empty((0, train.data.n_features)))  # the filled rows can be freed
        self.sides = [replace(each, data=columns) for each in (train, test)]
        self.holed, self.unit = np.empty(0, np.intp), 1.0
        if train.holed is not None:
            gaps = x.shape[0] - column_moments(train.holed).count
            most = how_many_fit(int(np.count_nonzero(gaps)), _GAP_BYTES * x.shape[0], least=0)
            self.holed = np.argsort(-gaps, kind="stable")[:most]
            # A gap is as far from a value as a typical value is from its mean.
            self.unit = float(np.sqrt(x.column_squares().mean() / x.shape[0])) or 1

    def without_totals(self, x: Matrix, new: Matrix, features: np.ndarray) -> tuple[Matrix, Matrix]:
        """The columns of these features, with counts that owe nothing to the others."""
        counts = np.sort(features[features < self.numbers])
        if not self.are_counts or not counts.size:
            return x, new
        logs = [side.alone(counts) for side in self.sides]
        mean = column_moments(logs[0]).mean
        x, new = (
            np.hstack([fill_gaps(own, mean) - mean, old[:, len(counts) :]])
            for own, old in zip(logs, (x, new), strict=True)
        )
        return x, new

    def with_own_totals(self, x: Matrix, new: Matrix, features: np.ndarray) -> tuple[Matrix, Matrix]:
        """As `without_totals`, for nearly all the features: those have totals, and may be sparse."""
        counts = features[features < self.numbers]
        if not self.are_counts or not counts.size:
            return x, new
        parts = [take_columns(side.counts, counts) for side in self.sides]
        total = typical_total(parts[0])
        x, new = (
            append_columns(log_counts(own, total), to_dense(old[:, len(counts) :]))
            for own, old in zip(parts, (x, new), strict=True)
        )
        return x, new

    def with_gaps(self, x: Matrix, new: Matrix, features: np.ndarray) -> tuple[Matrix, Matrix]:
        """With an indicator for each of these features that has gaps in the training rows."""
        if not (holed := np.intersect1d(features, self.holed)).size:
            return x, new
        is_gap = [~np.isfinite(side.alone(holed)) for side in self.sides]
        shares = 0 if is_sparse(x) else is_gap[0].mean(axis=0)
        x, new = (
            append_columns(old, self.unit * (own - shares)) for own, old in zip(is_gap, (x, new), strict=True)
        )
        return x, new


def _choices(plan: Plan, fold: Fold, prepared: Prepared) -> tuple[dict[Contender, np.ndarray], Scaled | None]:
    """The features of each contender, and a method's matrix if judges can use it."""
    found, problem = {}, None
    free = np.setdiff1d(np.flatnonzero(plan.pools["random"]), plan.included, assume_unique=True)
    for each in plan.contenders:
        if each.method == "random":
            rng = np.random.default_rng([plan.settings.seed, int(fold.test[0]), each.draw])
            found[each] = np.concatenate([plan.included, rng.permutation(free)[: each.k]])[: each.k]
        elif each.method == "selection" and plan.saved is not None:
            found[each] = plan.saved[: each.k]
    for name, method in plan.methods.items():
        problem = None  # so that two are never in memory at once
        rows = prepared if method.needs.purpose else prepared.first_features(plan.plain_width)
        problem = method.problem(rows.data, rows)
        own = {each: k for each, k in plan.searched.items() if each.method == name}
        searches = {k: _chosen(method, problem, k) for k in set(own.values())}
        found |= {each: searches[k][: each.k if each.k < k else None] for each, k in own.items()}
    if problem is None or problem.prepared is not prepared or problem.covariates is not None:
        return found, None
    if problem.scaler.clips:  # the test rows would be on another scale
        return found, None
    is_plain = (problem.scale, problem.is_centered) == (prepared.scale, prepared.scale in CENTERED_SCALES)
    return found, problem.x if is_plain else None


def _chosen(method: Method, problem: Problem, k: int) -> np.ndarray:
    solution = method.fit(problem, k)
    return ranking(solution, problem)[: k if solution.k is None else solution.k]


def _encoded(plan: Plan, train: Dataset, test: Dataset, k: int) -> tuple[np.ndarray, np.ndarray]:
    """FSAE's k selected units of 2k, for the training rows and the test rows."""
    from featsel.fsae.settings import FsaeSettings
    from featsel.fsae.train import train as train_fsae
    from featsel.fsae.transform import transform

    settings = plan.settings
    if plan.plain_width < train.n_features:
        train, test = (part.keep_features(np.arange(plan.plain_width)) for part in (train, test))
    scale = settings.scale if settings.scale == "log-counts" else None  # FSAE chooses among the others
    asked = FsaeSettings(layers=(2 * k,), keep=0.5, scale=scale, missing=plan.missing, seed=settings.seed)
    model = train_fsae(train, asked)
    x, new = (transform(model, part).x.astype(np.float64) for part in (train, test))
    return x - x.mean(axis=0), new - x.mean(axis=0)


def _unexplained(x: Matrix, new: Matrix, train: Scaled, test: Scaled, forbidden: np.ndarray) -> float:
    """What the other columns leave of the test rows' sum of squares in the mask `forbidden`."""
    some = np.flatnonzero(forbidden)[:: 1 + np.count_nonzero(forbidden) // _FORBIDDEN_TARGETS]
    wanted = test.columns(some)
    errors = wanted - judges.predict("linear", x, Numbers(train.columns(some)), new, 0)
    return min(np.sum(errors**2) / (np.sum(wanted**2) or 1), 1) * test.column_squares()[forbidden].sum()


def _part(data: Dataset, rows: np.ndarray) -> Dataset:
    part = data.keep_rows(np.isin(np.arange(data.n_samples), rows))
    return replace(part, x=in_memory(part.x), source=f"a fold of {data.source}")


def _inner_fold(splitter: Splitter, rows: np.ndarray, seed: int) -> Fold | None:
    """A split of these training rows, by their places in `rows`."""
    places = np.argsort(rows)  # the splitter needs the file's order
    folds = splitter.keep_rows(rows[places]).folds(_INNER_FOLDS, seed)
    if not folds or len(folds[-1].train) < 2:
        return None
    tested = np.random.default_rng(seed).permutation(folds[-1].test)[:_INNER_TEST_ROWS]
    return Fold(np.sort(places[folds[-1].train]), places[tested])


class _Judge:
    """Predicts the labels of one fold's test rows from any columns."""

    def __init__(self, plan: Plan, fold: Fold, target: Target | None) -> None:
        self.settings, self.reference, self.has_target = plan.settings, plan.reference, target is not None
        if target is None:
            return
        known = np.flatnonzero(target.known[fold.train])
        self.rows = known[np.argsort(target.codes[fold.train[known]], kind="stable")]
        self.train, self.test = target.subset(fold.train[self.rows]), target.subset(fold.test)
        self.inner, splitter = None, replace(plan.splitter, strata=target.strata)
        if self.settings.classifier == "blend":
            self.inner = _inner_fold(splitter, fold.train[self.rows], self.settings.seed)

    def predict(self, train: Matrix, test: Matrix) -> np.ndarray:
        """The outputs of the test rows. With no column, they are those of the baseline."""
        if not train.shape[1]:
            return np.tile(self.train.mean, (test.shape[0], 1))
        if self.settings.classifier == "blend":
            return judges.blend(train[self.rows], self.train, test, self.inner)
        return judges.predict(
            str(self.settings.classifier), train[self.rows], self.train, test, self.settings.seed
        )

    def tallies(self, train: Matrix, test: Matrix, predicted: np.ndarray) -> Tallies:
        """The measures of the label."""
        found = self.test.tallies(predicted, self.reference)
        if self.settings.clusters and self.train.classes.size and train.shape[1]:
            clustered = judges.cluster(train[self.rows], self.train.codes, test, self.settings.seed)
            found |= cluster_tallies(self.test.codes, clustered, self.reference)
        return found


def condensed(train: Dense, test: Dense) -> tuple[Dense, Dense]:
    """Wide rows in as many columns as there are rows, with the same products and so the same distances."""
    between, n = train.dot(test.x.T), train.shape[0]
    factor = gram_factor(np.block([[train.row_gram(), between], [between.T, test.row_gram()]]))
    _, first, patterns = np.unique(row_checksums(train.x), return_index=True, return_inverse=True)
    return Dense(factor[first[patterns]]), Dense(factor[n:])  # equal rows stay exactly equal


class HeldOutReconstruction:
    """How much of the test rows some columns rebuild. Every set of columns shares its products."""

    def __init__(self, train: Scaled, test: Scaled, asked: int) -> None:
        """`asked` is the number of columns in all the sets, which tells whether a Gram matrix pays."""
        (n, d), m = train.shape, test.shape[0]
        self.train, self.test, self.gram = train, test, None
        if isinstance(train, Dense) and isinstance(test, Dense) and min(d, n + m) <= 2 * asked:
            if d <= n + m:
                self.gram = train.gram()
            else:
                self.train, self.test = condensed(train, test)
        self.totals = float(self.train.row_squares().sum()), float(self.test.row_squares().sum())

    def share(self, x: np.ndarray, new: np.ndarray, columns: np.ndarray | None) -> float:
        """The share of the test rows' squares that `new` rebuilds, by a fit on `x`, which is at `columns`."""
        if self.gram is None or columns is None:
            gram, cross = x.T @ x, self.train.cross(x)
        else:
            gram, cross = self.gram[np.ix_(columns, columns)], self.gram[columns]
        fit = RidgeRegression(gram, len(x)).weights(cross, self.totals[0])
        gain = np.sum(fit * (2 * self.test.cross(new) - new.T @ new @ fit))
        return float(np.clip(gain / (self.totals[1] or 1), 0, 1))
