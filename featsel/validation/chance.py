"""The one test of chance: whether the features tell anything about the label, beyond what is known already.

It looks at held-out predictions, which see effects of any shape, and at the columns one by one, which
need no rows to be held out. Both are compared with the same under the rearrangements of a `Design`.
"""

from dataclasses import dataclass
from functools import cached_property
from math import erfc, sqrt
from typing import NamedTuple

import numpy as np

from featsel.compute.memory import how_many_fit, strip_length
from featsel.data.categories import level_days
from featsel.data.encoding import encode
from featsel.data.splits import Splitter, autocorrelation, sample_rows
from featsel.errors import counted
from featsel.linalg.low_rank import leading_eigenvectors
from featsel.linalg.matrices import Dense, spans
from featsel.selection.problem import ROUNDING, Problem
from featsel.validation.null import Design

LEVEL = 0.05
"""The p-value up to which something is claimed."""
LEAST_P = 0.001
_PARTS = 0.1, 0.8  # of that level: for each of two looks at predictions, and for the columns
_DRAWS = 39, 199, 999  # each is tried only if those before leave the verdict in doubt
_DOUBT = 2.5  # standard errors of a p-value
_PLAIN = 10  # standard deviations, which few draws are enough to show
_MOST_CELLS = 2**22  # of one batch of rearranged labels, or of their products
_MOST_ROWS = 5000  # for the columns. Predictions from more have the power to speak alone
_MOST_OUTPUTS = 8
_TIE = 1e-6  # a rearrangement can give the very same label again
_ALIKE = 0.8  # the share of the label that a rearrangement repeats, if it is much the same
_MOST_ALIKE = 0.015  # of the rearrangements. With more, even a perfect predictor would hardly pass


class Verdict(NamedTuple):
    """The outcome of the test."""

    p_value: float
    is_testable: bool
    """False if the samples are too few for any predictor to be told from luck."""
    predicts: bool = False
    """The held-out predictions pass by themselves."""

    @property
    def is_proven(self) -> bool:
        return self.is_testable and self.p_value <= LEVEL


def shown_p(p_value: float) -> str:
    if p_value <= LEAST_P:
        return f"p ≤ {LEAST_P}"
    return f"p = {p_value:.2g}" if p_value >= 0.01 else f"p = {p_value:.3f}"


def too_few(splitter: Splitter) -> str:
    """Why nothing can be tested."""
    if splitter.ordered and not splitter.has_replicates:
        return "the label changes too seldom to tell a predictor from luck"
    found = counted(splitter.units, "subject" if splitter.has_replicates else "sample")
    return f"{found} with these labels are too few to tell a predictor from luck"


def held_out_p_value(design: Design, rows: np.ndarray, predicted: np.ndarray, seed: int) -> float:
    """How often chance would agree as well with these predictions of these rows, which may be repeated.

    One fold's labels train another's model, so each pair of rows counts twice and doubles the variance.
    """
    predicted = _by_row(rows, predicted, len(design.y))[rows := np.unique(rows)]
    predicted -= predicted.mean(axis=0)
    memory = autocorrelation(predicted)  # a series that is white cannot follow another by chance
    x, design = design.keep_rows(rows).independent(Dense(predicted), memory)
    predicted = x.points() - design.known @ (design.known.T @ x.points())
    reach = 4 * predicted.std()  # the tail is taken as normal, which one far prediction would spoil
    predicted, rng, z = predicted.clip(-reach, reach).ravel(), np.random.default_rng(seed), 0.0
    for count in (_DRAWS[0] // 2, _DRAWS[1]):
        batches = spans(count, strip_length(32 * design.y.size, 32 * _MOST_CELLS))
        draws = (design.rearranged(design.y, batch.stop - batch.start, rng) for batch in batches)
        luck = np.concatenate([each.reshape(len(each), -1) @ predicted for each in draws])
        if luck.var() <= ROUNDING * np.vdot(design.y, design.y) * predicted.var():
            return 1.0
        if (z := (design.y.ravel() @ predicted - luck.mean()) / sqrt(2 * luck.var())) > _PLAIN:
            break
    return erfc(z / sqrt(2)) / 2


def _by_row(rows: np.ndarray, predicted: np.ndarray, count: int) -> np.ndarray:
    """The mean prediction of each of so many rows, or 0."""
    repeats = np.bincount(rows, minlength=count).clip(1)
    return np.column_stack([np.bincount(rows, column, count) / repeats for column in predicted.T])


def is_testable(design: Design) -> bool:
    """Whether nearly all rearrangements differ from the label. No seed may change the answer."""
    design = design.independent(Dense(design.y))[1]
    y, count = design.y, int(np.clip(_MOST_CELLS // 16 // design.y.size, 1, _DRAWS[-1]))
    repeated = np.square(y.T @ design.rearranged(y, count, np.random.default_rng(0))).sum(axis=(1, 2))
    return bool(np.mean(repeated >= _ALIKE * np.square(y.T @ y).sum()) <= _MOST_ALIKE)


@dataclass(frozen=True)
class ChanceTest:
    """Tests what the other features add to the included ones or, if there is no room for others, those."""

    problem: Problem
    seed: int
    k: int | None = None
    baselines: tuple[tuple[np.ndarray, np.ndarray], ...] = ()
    """For each kind of model, some rows and what it predicts of them from the included features alone."""

    def verdict(self, rows: np.ndarray | None = None, predicted: np.ndarray | None = None) -> Verdict:
        """From the columns, and from any held-out predictions of these rows."""
        p_value = 1.0
        if rows is not None and predicted is not None:
            p_value = held_out_p_value(self._design, rows, predicted, self.seed) / _PARTS[0]
        predicts = p_value <= LEVEL
        if p_value > LEVEL / 10:
            p_value = min(p_value, self._columns[0] / _PARTS[1], 1)
        return self.verdict_at(round(max(p_value, LEAST_P), 6))._replace(predicts=predicts)

    def verdict_at(self, p_value: float) -> Verdict:
        """A p-value so small shows by itself that the samples were enough."""
        return Verdict(p_value, p_value <= LEVEL / 5 or is_testable(self._design))

    @property
    def standouts(self) -> int:
        """How many columns beat the best of most rearrangements."""
        return self._columns[1]

    @cached_property
    def given(self) -> list[int]:
        """The included features that the others must add to."""
        included = list(self.problem.rules.included)
        return included if self.problem.searched(self.k or len(self.problem.idle)) > len(included) else []

    @cached_property
    def _design(self) -> Design:
        problem, given = self.problem, None
        assert problem.y is not None
        if self.given:
            data, places = problem.prepared.data, np.arange(len(self.given))
            values, categories = (
                problem.prepared.alone(np.array(self.given)),
                np.isin(self.given, [*data.levels]),
            )
            days = {self.given.index(at): each for at, each in level_days(data).items() if at in self.given}
            given = encode(values, places, set(places[categories]), 0, not problem.is_wide, days).columns.T
            given = np.hstack([given, *(_by_row(*each, len(given)) for each in self.baselines)])
        return Design.of(problem.y, problem.splitter, problem.covariates, given)

    @cached_property
    def _columns(self) -> tuple[float, int]:
        """The p-value of the best column, and the number of those that stand out."""
        problem, design, rules = self.problem, self._design, self.problem.rules
        features = np.setdiff1d(np.flatnonzero(problem.candidates & ~problem.idle), self.given)
        columns = rules.columns_of(features if self.given or not rules.included else rules.included)
        cells = len(problem.idle) + _DRAWS[1] * min(design.y.shape[1], _MOST_OUTPUTS)
        most = how_many_fit(min(problem.n_samples, _MOST_ROWS), 32 * cells, least=_MOST_ROWS // 10)
        if problem.n_samples > most:
            rows = np.flatnonzero(sample_rows(problem.splitter.strata, most, self.seed))
            problem, design = problem.sample(rows), design.keep_rows(rows)
        x, design = design.independent(problem.x)
        squares = x.column_squares()[columns]
        squares[squares <= ROUNDING * squares.max()] = np.inf
        y = design.y @ leading_eigenvectors(design.y.T @ design.y, _MOST_OUTPUTS)[0]
        for count in (min(each, max(_DRAWS[1], _MOST_CELLS // y.size)) for each in _DRAWS):
            labels = np.concatenate([y[None], design.rearranged(y, count, np.random.default_rng(self.seed))])
            labels -= design.known @ (design.known.T @ labels)
            labels /= np.sqrt(np.square(labels).sum(axis=(1, 2), keepdims=True)) + ROUNDING
            labels, best, own = np.hstack(labels), np.zeros(count + 1), []
            for strip in spans(len(columns), strip_length(16 * labels.shape[1], _MOST_CELLS)):
                fits = (
                    np.square(x.cross(labels, columns[strip])).reshape(count + 1, y.shape[1], -1).sum(axis=1)
                )
                fits /= squares[strip]
                best = np.maximum(best, fits.max(axis=1))
                own.append(fits[0].copy())
            p_value = float(np.mean(best >= best[0] * (1 - _TIE)))
            if abs(p_value - LEVEL) > _DOUBT * sqrt(LEVEL * (1 - LEVEL) / count):
                break
        others = np.append(best[best < best[0] * (1 - _TIE)], 0)
        return p_value, int(np.count_nonzero(np.concatenate(own) > np.quantile(others, 1 - LEVEL)))
