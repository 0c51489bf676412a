"""How well the chosen columns do on held-out rows, beside random columns, all columns and luck."""

from dataclasses import dataclass, replace

import numpy as np

from featsel.compute.runner import Progress, Runner
from featsel.data.dataset import Dataset
from featsel.errors import counted
from featsel.evaluation.plan import Contender, Plan, plan_evaluation
from featsel.evaluation.run import BASELINES, Evaluation, carry_out
from featsel.evaluation.settings import EvaluateSettings
from featsel.selection.problem import Problem
from featsel.selection.result import Selection
from featsel.selection.settings import SelectionSettings
from featsel.validation.scores import means_and_spreads, versus

_SHUFFLED_ROWS = 200  # or subjects, over all shuffles: they tell luck to 3.5 points
_FEWEST_SHUFFLES, _MOST_SHUFFLES = 2, 4
_SIZES = (1, 2, 3, 5, 10, 20, 50, 100, 200, 500, 1000)
_MOST_SIZES = 6
_LEAST_REACH = 20  # the curve goes on to twice the chosen k, and at least so far
_USUAL_SEARCH = {"search": "additive", "ridge": None}  # for the curve, where no search has won
_MOST_STRAY = 0.1  # of the rows. With more, small classes are what the data is about

Line = dict
"""One of `Evaluation.results`."""


@dataclass(frozen=True)
class Quality:
    """The evaluation behind a report, and the lines of it that the page speaks of."""

    plan: Plan
    evaluation: Evaluation
    measure: str
    """The one that the answer is given in."""
    own: Line | None
    """None for an empty selection."""
    shuffled: list[Line]
    curve: list[Line]

    def line(self, *methods: str, k: int | None = None) -> Line | None:
        """The first line of any of these methods, at this k if one is given."""
        lines = self.evaluation.results
        return next((each for each in lines if each["method"] in methods and k in (None, each["k"])), None)

    @property
    def baseline(self) -> Line | None:
        """The line that uses no column. There is none without a label."""
        return self.line(*BASELINES)

    def versus(self, line: Line, other: Line) -> str:
        """better, worse or unclear, in the measure that the page shows."""
        found = self.evaluation.estimates
        return versus(*(found[each["method"], each["k"]][self.measure] for each in (line, other)))

    def beats_luck(self, line: Line) -> bool:
        """Whether a line is clearly above guessing, and above every shuffle of the labels."""
        assert self.baseline is not None
        is_ahead = all(line[self.measure] > each[self.measure] for each in self.shuffled)
        return is_ahead and self.versus(line, self.baseline) == "better"


def measure_quality(
    data: Dataset,
    selection: Selection,
    is_saved: bool,
    problem: Problem,
    settings: SelectionSettings,
    runner: Runner | None,
    progress: Progress,
) -> Quality:
    """Score a saved selection as it is, and any other as it is made again from each fold's training rows."""
    k, saved = len(selection.features), selection if is_saved and selection.features else None
    sizes = _sizes(k, problem, saved is not None)
    asked = EvaluateSettings(ks=sizes, main_k=k or sizes[-1], **settings.shared())
    method = "selection" if saved else "rsr" if data.labels is None else "select"
    if data.labels is not None:
        asked = replace(asked, classifier="blend")
    if not saved:
        params = {} if is_saved else selection.params
        settled = {key: params.get(key) for key in _USUAL_SEARCH} if "search" in params else _USUAL_SEARCH
        settled = {} if data.labels is None else settled
        asked = replace(asked, methods=(method,), settled=settled, fdr=params.get("fdr") if k else None)
    data, notes = _without_stray_classes(data, asked.folds)
    plan = plan_evaluation(data, asked, saved, runner is not None)
    main = Contender(method if asked.fdr is None else "fdr", k or max(each.k for each in plan.searched))
    shuffles = int(np.clip(np.ceil(_SHUFFLED_ROWS / plan.splitter.units), _FEWEST_SHUFFLES, _MOST_SHUFFLES))
    draws = tuple(main._replace(draw=draw) for draw in range(0 if data.labels is None else shuffles))
    plan = replace(plan, notes=(*notes, *plan.notes), shuffled=draws)
    evaluation = carry_out(plan, runner, progress)

    curve = [line for line in evaluation.results if line["method"] == method]
    own = next(line for line in evaluation.results if (line["method"], line["k"]) == main[:2]) if k else None
    measure = "reconstruction" if data.target is None else data.target.headline(evaluation.measures)
    shuffled = [means_and_spreads(each) | {"k": main.k} for each in evaluation.shuffled if measure in each]
    return Quality(plan, evaluation, measure, own, shuffled, curve)


def _without_stray_classes(data: Dataset, folds: int) -> tuple[Dataset, list[str]]:
    """Every class counts equally, so one that most folds lack would drown a verdict in its noise."""
    codes = data.classes()[0]
    sizes = np.bincount(codes + 1)[1:]
    strays = np.flatnonzero(sizes < folds)
    if not len(strays) or len(sizes) - len(strays) < 2 or sizes[strays].sum() >= _MOST_STRAY * sizes.sum():
        return data, []
    note = f"the scores leave out {counted(len(strays), 'class')} with under {folds} rows, too few to test"
    return data.keep_rows(~np.isin(codes, strays)), [note]


def _sizes(k: int, problem: Problem, is_saved: bool) -> tuple[int, ...]:
    least = max(len(problem.included), 1)
    most = k if is_saved else min(max(2 * k, _LEAST_REACH), int(problem.candidates.sum()))
    between = [size for size in _SIZES if least < size < most and not 0.8 < size / (k or most) < 1.25]
    return tuple(sorted({least, *between[-_MOST_SIZES:], k or most, most}))
