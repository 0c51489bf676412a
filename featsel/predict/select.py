"""`select`: race the searches, and fit the winner. For the command and the estimator alike."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple, cast

import numpy as np

from featsel.compute.runner import Progress, Runner, silent
from featsel.data.dataset import Dataset
from featsel.data.splits import Fold
from featsel.errors import Remark, UsageError, check_choice, some_of
from featsel.predict.additive import AdditiveSearch
from featsel.predict.search import Search
from featsel.predict.settings import LEAST_FDR, SELECT_METHODS, SelectSettings
from featsel.selection.method import NO_FEATURES, Method, Refit, method_named
from featsel.selection.problem import Needs, Problem
from featsel.selection.result import Selection
from featsel.selection.settings import TOLERANCE, methods_of, parse_k
from featsel.selection.solution import Solution
from featsel.validation.leaks import giveaways
from featsel.validation.size import (
    MOST_FEATURES,
    Entry,
    Race,
    judged_folds,
    race_folds,
    run_race,
    sampled_rows,
    score_of_all,
    sizes_to_try,
)

_PROMISE = 1, 2
"""The standard errors by which a judge must beat the additive model for its search to run, and on wide data,
where the other searches are slow and seldom better."""


def select(
    data: Dataset, settings: SelectSettings, progress: Progress = silent, runner: Runner | None = None
) -> Selection:
    """The features of `data` that best predict its label or, without one, that stand for the rest."""
    method = method_for(data, settings)
    return method.select(method.problem(data), progress, runner)


def method_for(data: Dataset, settings: SelectSettings) -> Method:
    """The method that `select` runs on this data, with these options."""
    check(settings)
    return Select.of("select", asdict(settings), data.labels is not None)


def check(settings: SelectSettings) -> None:
    """Refuse options that contradict each other."""
    check_choice("--method", settings.method, SELECT_METHODS)
    if settings.k is not None and settings.k != "auto":
        parse_k(settings.k)
    if settings.tolerance is not None and (settings.k not in (None, "auto") or settings.fdr is not None):
        raise UsageError("--tolerance is for the automatic k, so it cannot go with -k or --fdr")
    if settings.tolerance is not None and not 0 <= settings.tolerance < 1:
        raise UsageError("--tolerance must be a share from 0 to below 1, such as 0.01")
    if settings.fdr is None:
        return
    if settings.k is not None:
        raise UsageError("give -k or --fdr, not both")
    if not LEAST_FDR <= settings.fdr < 1:
        raise UsageError(f"--fdr must be a share from {LEAST_FDR} to below 1, such as 0.1")
    if settings.method not in ("auto", "linear"):
        raise UsageError(f"--fdr tests linear effects, so it cannot go with --method {settings.method}")


@dataclass(frozen=True)
class Select(Method[SelectSettings]):
    """The search, and the k, that do best on held-out rows."""

    winner: Search | None = None
    """The search that has won already, so that there is no race."""

    settings_type = SelectSettings

    @classmethod
    def of(cls, name: str, params: Mapping[str, Any], labelled: bool) -> Method:
        settings = cls.settings_from(params)
        if settings.fdr is not None:
            from featsel.predict.fdr import Discovery

            return Discovery(name, settings)
        if not labelled and settings.method == SELECT_METHODS[0]:
            if settings.tolerance is not None:
                raise UsageError("--tolerance needs a label; without one, use rsr select --explain")
            return method_named("rsr", settings.shared() | {"k": settings.k or "auto"}, labelled)
        if "search" not in params:
            return cls(name, settings)
        return cls(name, settings, replace(_search(params["search"], settings), ridge=params.get("ridge")))

    @property
    def needs(self) -> Needs:
        is_named = self.settings.method != SELECT_METHODS[0]
        return Needs(f"--method {self.settings.method}" if is_named else "select", robust=True)

    def fit(
        self, problem: Problem, k: int | None, progress: Progress = silent, runner: Runner | None = None
    ) -> Solution:
        if k and self.winner:
            return self._fitted(self.winner, problem, k, progress)
        candidates, folds = self._candidates(problem, k), race_folds(problem, k, self.settings.seed)
        if not folds:
            search = next((each for each in candidates if each.reads_every_row), candidates[0])
            solution = self._fitted(search, problem, cast(int, k), progress)
            return _with_notes(solution, problem, f"no rows can be held out, so this is {search.title}")

        contest = self._contest(candidates, problem, k, folds, runner, progress)
        if contest.entry is None:
            label, scores = problem.data.label_name, np.zeros(len(problem.idle))
            note = f"no column predicts {label!r} on held-out rows better than chance does, so none is chosen"
            return Solution(NO_FEATURES, scores, notes=(*contest.limits, note), k=len(problem.included))
        search, size = cast(Search, contest.entry.candidate), k or problem.with_idle_included(contest.entry.k)
        draft = contest.race.solutions[0][search] if k else None
        solution = self._fitted(search, problem, size, progress, draft, is_limit=k is None)
        solution = replace(
            solution, notes=solution.notes or contest.limits, details=solution.details | contest.details()
        )
        return _with_notes(solution, problem, Remark(contest.notice(solution, chose_k=k is None)))

    def refitter(self, problem: Problem, k: int) -> Refit:
        return self._candidates(problem, k)[0].refitter(problem, k)

    def _candidates(self, problem: Problem, k: int | None) -> list[Search]:
        if self.winner:
            return [self.winner]
        if self.settings.method == SELECT_METHODS[0]:
            searches = [
                each for name in methods_of("select") if (each := _search(name, self.settings)).suits(problem)
            ]
        else:
            searches = [_search(self.settings.method, self.settings)]
        size = sizes_to_try(problem, k)[0]
        return [each for search in searches for each in search.variants(size, problem.n_samples)]

    def _contest(
        self,
        candidates: list[Search],
        problem: Problem,
        k: int | None,
        folds: list[Fold],
        runner: Runner | None,
        progress: Progress,
    ) -> _Contest:
        """The additive search runs first. Another runs only if its kind of model does better with those
        features, or if they predict nothing."""
        seed, tolerance = (
            self.settings.seed,
            TOLERANCE if self.settings.tolerance is None else self.settings.tolerance,
        )
        additive, first = next((each for each in candidates if isinstance(each, AdditiveSearch)), None), None
        if additive is not None:
            own, of_all = additive.cross_validate(problem, k, folds, runner, progress)
            first, folds = _Contest(own, own.fewest(additive, tolerance), own.score(of_all)), own.folds
        folds, drafted = judged_folds(folds, k, seed), first.race.solutions if first else []
        if first and first.entry:
            judged = run_race(
                [first.entry.candidate], problem, [first.entry.k], folds, runner, progress, drafted
            )
            losses = judged.losses_of(first.race.predictions_for(first.entry, folds))
            margin = _PROMISE[problem.is_wide]
            leads = [judged.lead(each[None], losses, margin) for each in judged.losses(first.entry)]
            candidates = [each for each in candidates if each.judge is None or leads[each.judge] > 0]
            if problem.prepared.counts is not None:  # its own model has read each row's total as well
                first = first._replace(race=judged)
        if first and len(candidates) == 1:
            return first._replace(entry=first.entry or (first.race.winner() if k else None))

        race = run_race(candidates, problem, sizes_to_try(problem, k), folds, runner, progress, drafted)
        winner = race.winner()
        if first and first.entry and winner.candidate == additive:
            return first
        best_of_all = max(score_of_all(race, seed), first.all_columns if first else -np.inf)
        is_retry = first is not None and first.entry is None and winner.candidate != additive
        return _Contest(
            race, winner if k else race.fewest(winner.candidate, tolerance, is_retry), best_of_all
        )

    def _fitted(
        self,
        search: Search,
        problem: Problem,
        k: int,
        progress: Progress,
        draft: Solution | None = None,
        is_limit: bool = False,
    ) -> Solution:
        """The search's choice from every row that it reads. A `draft` with scores is as good, and is kept."""
        notes, n = [], problem.n_samples
        if not search.reads_every_row:
            rows, lacks_memory = sampled_rows(problem, self.settings.seed)
            if len(rows) < n:
                reason, problem = "to fit in memory, " * lacks_memory, problem.sample(rows)
                notes.append(f"{reason}a random {len(rows):,} of the {n:,} rows serve {search.title}")
        if draft is None or not draft.scores.size:
            draft = (search.fit_up_to if is_limit else search.fit)(problem, k, progress)
        params = {"search": search.name, "ridge": search.ridge}
        return replace(draft, k=draft.k or k, params=params, notes=(*notes, *draft.notes))


def _search(name: str, settings: SelectSettings) -> Search:
    return cast(Search, method_named(name, settings.shared(), labelled=True))


class _Contest(NamedTuple):
    """The race that settled the choice, its winner unless nothing predicts, and the score of all columns."""

    race: Race
    entry: Entry | None
    all_columns: float

    @property
    def limits(self) -> tuple[str, ...]:
        """The notices of a search that memory has narrowed."""
        return next((each.notes for fold in self.race.solutions for each in fold.values() if each.notes), ())

    def details(self) -> dict[str, float]:
        """The held-out figures of the winner, and the share that each search predicts at its size."""
        race, entry = self.race, cast(Entry, self.entry)
        details = {"held_out_share": race.share(entry)}
        if np.isfinite(score := race.score(race.predictions[entry])):
            details |= {"held_out_score": score, "all_columns_score": self.all_columns}
        for other in race.predictions:
            if other.k == entry.k:
                key = f"{other.candidate.name}_share"
                details[key] = max(details.get(key, 0), race.share(other))
        return details

    def notice(self, solution: Solution, chose_k: bool) -> str:
        """Which search won, and the scores in the `details` of its solution."""
        entry, problem = cast(Entry, self.entry), self.race.problem
        note = f"picked {cast(Search, entry.candidate).title}" + f" and k = {solution.k}" * chose_k
        if problem.target is not None and (score := solution.details.get("held_out_score")) is not None:
            title = problem.target.measures[problem.target.main_measure].title
            title = title if problem.covariates is None else "R² of what --adjust leaves"
            note += f"; on held-out rows the {title} is {score:z.1%}"
            note += f", and {self.all_columns:z.1%} with all columns"
        is_capped = chose_k and len(solution.order) == MOST_FEATURES
        return note + "; more columns may do better still, so try a larger -k" * is_capped


def _with_notes(solution: Solution, problem: Problem, note: str) -> Solution:
    """The solution with this note, and one on any of its features that gives the label away."""
    names = list(map(problem.prepared.data.name, giveaways(problem, solution.order[: solution.k])))
    cure = "if it is made from the label, or known only after it, leave it out with --exclude"
    leaks = [f"{some_of(names)} alone gives the label away; {cure}"] if names else []
    return replace(solution, notes=(*solution.notes, note, *leaks))
