"""How well the chosen columns do on held-out rows, beside other numbers of them, random columns and all."""

from dataclasses import asdict, dataclass, replace
from typing import NamedTuple, cast

import numpy as np

from featsel.compute.runner import Progress, Runner
from featsel.data.dataset import Dataset
from featsel.errors import FeatselError
from featsel.evaluation.run import evaluate
from featsel.evaluation.settings import EvaluateSettings
from featsel.linalg.low_rank import leading_eigenvectors
from featsel.predict.select import Select, method_for
from featsel.predict.settings import SelectSettings
from featsel.selection.problem import Problem
from featsel.selection.result import Selection
from featsel.validation.chance import ChanceTest, Verdict
from featsel.validation.size import Entry, Race, judged_folds, race_folds, run_race, sampled_rows

_SIZES = (1, 2, 3, 5, 10, 20, 50, 100, 200, 500, 1000)
_MOST_SIZES = 6
_LEAST_REACH = 20  # the curve goes on to twice the chosen k, and at least so far
_RANDOM_DRAWS = 4
_LONG, _LEAST_BOOSTED = 20, 1000  # rows for each column and output, and in all


class Line(NamedTuple):
    """The held-out score of k columns, its 95% interval, and any further measures."""

    k: int
    score: float
    low: float
    high: float
    figures: dict[str, float]


@dataclass(frozen=True)
class Quality:
    """The held-out figures of a report."""

    measure: str
    own: Line | None
    """None for an empty selection."""
    curve: list[Line]
    random: list[Line]
    """At the sizes of `curve`."""
    all_columns: float = 1
    guess: float | None = None
    """The score with no column. It is None without a label, as the `verdict` is."""
    verdict: Verdict | None = None
    boosted: float | None = None
    """What boosted trees score with all columns, where that is more than `all_columns`."""
    notes: tuple[str, ...] = ()

    def versus(self, score: float) -> str:
        """Whether the chosen columns are better or worse than this score, or their interval holds it."""
        assert self.own is not None
        return "better" if self.own.low > score else "worse" if self.own.high < score else "unclear"


def prediction_quality(
    problem: Problem,
    selection: Selection,
    saved: np.ndarray | None,
    settings: SelectSettings,
    runner: Runner | None,
    progress: Progress,
) -> Quality:
    """The figures of `select`, with its search run again at other sizes. `saved` features are not chosen."""
    k, seed, found, params = len(selection.features), settings.seed, selection.held_out, selection.params
    plain = replace(settings, fdr=None, k=None)
    if found is None:
        problem = problem if saved is None else problem.with_included(saved.tolist())
        solution = Select("select", plain).fit(problem, k or None, progress, runner)
        found, params = solution.held_out, solution.params
    if found is None or not (folds := race_folds(problem, k or 1, seed)):
        raise FeatselError(
            f"{problem.data.source} has too few independent rows to hold some out for a report"
        )
    method = cast(Select, Select.of("select", asdict(plain) | params, labelled=True))
    sizes = _sizes(k, problem, saved)
    searched = sorted({problem.searched(each) for each in sizes})

    def lines(rows: Problem) -> list[Line]:
        race = method.race(rows, searched, folds, runner, progress)
        by_size = {entry.k: entry for entry in race.predictions}
        return [_line(each, race, by_size[problem.searched(each)]) for each in sizes]

    given = [] if saved is not None else list(problem.rules.included)
    free, rng = (
        np.setdiff1d(np.flatnonzero(problem.candidates & ~problem.idle), given),
        np.random.default_rng(seed),
    )
    orders = ([*given, *rng.permutation(free).tolist()][: searched[-1]] for _ in range(_RANDOM_DRAWS))
    draws = zip(*(lines(problem.with_included(order)) for order in orders), strict=True)
    curve, own = lines(problem), Line(k, found.score, found.low, found.high, {}) if k else None
    if settings.fdr is not None and k:
        discovery, most = method_for(problem.data, settings), [len(problem.idle)]
        race = run_race([discovery], problem, most, judged_folds(folds, k, seed), runner, progress)
        own = _line(k, race, *race.predictions)
    race = Race(problem, folds, {}, [])
    guess = race.score(np.zeros_like(race.y)).value
    verdict = ChanceTest(problem, seed, k or None).verdict_at(found.p_value)
    random, trees = list(map(_mean, draws)), _boosted_score(race, seed)
    boosted = trees if trees > found.all_columns + 0.01 else None
    return Quality(found.measure, own, curve, random, found.all_columns, guess, verdict, boosted)


def reconstruction_quality(
    data: Dataset,
    problem: Problem,
    selection: Selection,
    saved: np.ndarray | None,
    settings: SelectSettings,
    runner: Runner | None,
    progress: Progress,
) -> Quality:
    """Without a label, the figures of `evaluate` for the `saved` features, or for those of each fold."""
    k = len(selection.features)
    sizes, methods = _sizes(k, problem, saved), ("rsr",) if saved is None else ()
    asked = EvaluateSettings(methods, tuple(sizes), main_k=k or sizes[-1], **settings.shared())
    evaluation = evaluate(data, asked, None if saved is None else selection, runner, progress)

    def lines(method: str) -> list[Line]:
        found = [line for line in evaluation.results if line["method"] == method]
        return [Line(line["k"], line["reconstruction"], line["low"], line["high"], {}) for line in found]

    curve = lines("rsr" if saved is None else "selection")
    own = next((line for line in curve if line.k == k), None)
    random = [line for line in lines("random") if line.k in [each.k for each in curve]]
    return Quality("reconstruction", own, curve, random, notes=evaluation.notes)


def _boosted_score(race: Race, seed: int) -> float:
    """The score of boosted trees on all columns. They can pass the regressions only on long tables."""
    problem, y = race.problem, race.problem.y
    assert y is not None
    axes, features = (
        leading_eigenvectors(y.T @ y, y.shape[1])[0],
        np.flatnonzero(problem.candidates & ~problem.idle),
    )
    if problem.n_samples < max(_LONG * len(features) * axes.shape[1], _LEAST_BOOSTED):
        return -np.inf
    from sklearn.ensemble import HistGradientBoostingRegressor

    levels, sampled, parts = problem.prepared.data.levels, sampled_rows(problem, seed)[0], []
    is_category = [0 < len(levels.get(at, ())) < 255 for at in features.tolist()]
    model = HistGradientBoostingRegressor(categorical_features=is_category, random_state=seed)
    for train, test in race.folds:
        train = np.intersect1d(train, sampled)
        x, new = (problem.prepared.alone(features, rows) for rows in (train, test))
        outputs = (y[train] - y[train].mean(axis=0)) @ axes
        parts.append(np.column_stack([model.fit(x, each).predict(new) for each in outputs.T]) @ axes.T)
    return race.score(race.best_of(np.vstack(parts)[None])).value


def _line(k: int, race: Race, entry: Entry) -> Line:
    return Line(k, *race.score(race.best_of(race.predictions[entry]), entry)[1:])


def _mean(lines: tuple[Line, ...]) -> Line:
    figures = {key: float(np.mean([line.figures[key] for line in lines])) for key in lines[0].figures}
    score, low, high = np.mean([line[1:4] for line in lines], axis=0).tolist()
    return Line(lines[0].k, score, low, high, figures)


def _sizes(k: int, problem: Problem, saved: np.ndarray | None) -> list[int]:
    least = max(len(problem.included), 1) if saved is None else 1
    most = min(max(2 * k, _LEAST_REACH), int(problem.candidates.sum())) if saved is None else k
    between = [size for size in _SIZES if least < size < most and not 0.8 < size / (k or most) < 1.25]
    return sorted({least, *between[-_MOST_SIZES:], k or most, most})
