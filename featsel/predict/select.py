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
from featsel.selection.solution import HeldOut, Solution
from featsel.validation.chance import ChanceTest, Verdict, shown_p, too_few
from featsel.validation.leaks import giveaways
from featsel.validation.scores import all_measures
from featsel.validation.size import (
    FOLDS,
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

_PROBE = 8  # features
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
        chance, folds = ChanceTest(problem, self.settings.seed, k), race_folds(problem, k, self.settings.seed)
        contest = self._contest(problem, k, folds, chance, runner, progress) if folds else None
        verdict = contest.verdict if contest else chance.verdict()
        if k is None and (not verdict.is_testable or (verdict.is_proven and not contest)):
            # So few rows cannot tell whether one column makes another needless, so all the best are given.
            size = min(len(chance.given) + max(chance.standouts, 1), sizes_to_try(problem, None)[-1])
            return self.fit(problem, problem.with_idle_included(size), progress, runner)

        doubt = _doubt(problem, verdict, chance, is_chosen=k is not None)
        if k is None and not verdict.is_proven:
            solution = Solution(NO_FEATURES, np.zeros(len(problem.idle)), k=len(problem.included))
            if contest is None:
                return replace(solution, notes=doubt)
            if chance.given:
                contest = contest.at(len(chance.given))
            return replace(solution, notes=(*contest.limits, *doubt), held_out=contest.held_out())
        if contest is None:
            candidates = self._candidates(problem, k)
            search = next((each for each in candidates if each.reads_every_row), candidates[0])
            solution = self._fitted(search, problem, cast(int, k), progress)
            note = f"no rows can be held out, so this is {search.title}"
        else:
            search, size = cast(Search, contest.entry.candidate), problem.with_idle_included(contest.entry.k)
            draft = contest.race.solutions[0][search] if k else None
            solution = self._fitted(search, problem, k or size, progress, draft, is_limit=k is None)
            solution = replace(
                solution,
                notes=solution.notes or contest.limits,
                details=solution.details | contest.details(),
                held_out=contest.held_out(),
            )
            note = _summary(solution, search, problem, chose_k=k is None)
        notes = (*solution.notes, note, *doubt, *_leaks(solution, problem))
        return replace(solution, notes=notes, unproven=not verdict.is_proven)

    def refitter(self, problem: Problem, k: int) -> Refit:
        return self._candidates(problem, k)[0].refitter(problem, k)

    def race(
        self, problem: Problem, sizes: list[int], folds: list[Fold], runner: Runner | None, progress: Progress
    ) -> Race:
        """What the search that has won, or else the additive one, predicts at each of these sizes."""
        candidates, given = self._candidates(problem, sizes[-1]), problem.rules.included
        search = next((each for each in candidates if isinstance(each, AdditiveSearch)), candidates[0])
        if isinstance(search, AdditiveSearch) and not search.reads_more(problem):
            return search.cross_validate(problem, sizes, folds, runner, progress)[0]
        folds = judged_folds(folds, sizes[-1], self.settings.seed)
        drafted = [{cast(Method, search): Solution(np.array(given), np.empty(0))}] * len(folds)
        return run_race(
            [search], problem, sizes, folds, runner, progress, drafted * (len(given) >= sizes[-1])
        )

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
        problem: Problem,
        k: int | None,
        folds: list[Fold],
        chance: ChanceTest,
        runner: Runner | None,
        progress: Progress,
    ) -> _Contest:
        """The additive search runs first. Another runs only if its kind of model does better with those
        features, or if they predict nothing."""
        seed, candidates, sizes = self.settings.seed, self._candidates(problem, k), sizes_to_try(problem, k)
        tolerance = TOLERANCE if self.settings.tolerance is None else self.settings.tolerance

        def settled(race: Race, all_columns: float) -> _Contest:
            predicted = race.nested(tolerance)
            verdict = chance.verdict(race.rows, predicted)
            return _Contest(race, race.standings.choice(tolerance), predicted, verdict, all_columns)

        additive = next((each for each in candidates if isinstance(each, AdditiveSearch)), None)
        if chance.given:  # a better model of the included features must not pass for a gain from others
            kinds = {isinstance(each, AdditiveSearch): each for each in candidates}.values()
            races = (
                replace(self, winner=each).race(problem, [len(chance.given)], folds, runner, progress)
                for each in kinds
            )
            chance = replace(
                chance, baselines=tuple((r.rows, np.hstack(*r.predictions.values())) for r in races)
            )
        if additive is None:
            race = run_race(candidates, problem, sizes, judged_folds(folds, k, seed), runner, progress)
            return settled(race, score_of_all(race, seed))

        own, of_all = additive.cross_validate(problem, sizes if k else None, folds, runner, progress)
        first, folds = settled(own, own.score(own.best_of(of_all)).value), judged_folds(own.folds, k, seed)
        if additive.reads_more(problem) or first.verdict.predicts:
            judged = run_race([additive], problem, [first.entry.k], folds, runner, progress, own.solutions)
            losses, standings = judged.losses_of(own.predictions_for(first.entry, folds)), judged.standings
            margin = _PROMISE[problem.is_wide]
            leads = [standings.lead(each[None], losses, margin) for each in standings.losses[first.entry]]
            if additive.reads_more(problem):
                first = first._replace(race=judged, predicted=judged.nested(tolerance))
            if problem.splitter.is_paired:  # no other search compares within subjects
                return first._replace(all_columns=score_of_all(judged, seed))
            if first.verdict.predicts:
                candidates = [each for each in candidates if each.judge is None or leads[each.judge] > 0]
        if len(candidates) == 1:
            return first

        verdict = first.verdict
        if k is None and not verdict.predicts:  # one size will show whether the others find anything
            size, once = [max(each for each in sizes if each <= max(_PROBE, sizes[0]))], folds[:FOLDS]
            probe = run_race(candidates, problem, size, once, runner, progress, own.solutions)
            if not (verdict := settled(probe, 0).verdict).predicts:
                return first
        race = run_race(candidates, problem, sizes, folds, runner, progress, own.solutions)
        if race.standings.winner() == additive and (k or first.verdict.is_proven):
            return first
        second = settled(race, max(score_of_all(race, seed), first.all_columns))
        return second._replace(verdict=min(verdict, second.verdict, key=lambda each: each.p_value))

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
    """The race that settled the choice, its winner, and what the choice is worth on held-out rows."""

    race: Race
    entry: Entry
    predicted: np.ndarray
    """The race's test rows, each by a choice that was made without it."""
    verdict: Verdict
    all_columns: float

    @property
    def limits(self) -> tuple[str, ...]:
        """The notices of a search that memory has narrowed."""
        return next((each.notes for fold in self.race.solutions for each in fold.values() if each.notes), ())

    def at(self, size: int) -> _Contest:
        """With the predictions of the winner at this size, or at the nearest that was tried."""
        entries = (each for each in self.race.predictions if each.candidate == self.entry.candidate)
        entry = min(entries, key=lambda each: abs(each.k - size))
        return self._replace(entry=entry, predicted=self.race.best_of(self.race.predictions[entry]))

    def held_out(self) -> HeldOut | None:
        """None where the test rows have no score, as with an AUC of one class."""
        score = self.race.score(self.predicted, self.entry)
        return (
            HeldOut(*score[:4], self.all_columns, self.verdict.p_value) if np.isfinite(score.value) else None
        )

    def details(self) -> dict[str, float]:
        """The share of the label that the winner predicts, and each search at the same size."""
        share = self.race.standings.share
        details = {"held_out_share": share(self.entry)}
        for other in self.race.predictions:
            if other.k == self.entry.k:
                key = f"{other.candidate.name}_share"
                details[key] = max(details.get(key, 0), share(other))
        return details


def _summary(solution: Solution, search: Search, problem: Problem, chose_k: bool) -> str:
    """Which search won, and its held-out score."""
    note = f"picked {search.title}" + f" and k = {solution.k}" * chose_k
    note += ", comparing rows within subjects" * (problem.splitter.is_paired and search.name == "additive")
    if found := solution.held_out:
        title = all_measures()[found.measure].title + " of what --adjust leaves" * (
            problem.covariates is not None
        )
        note += f"; on held-out rows the {title} is {found.score:z.1%} (95% interval {found.low:z.1%} to "
        note += f"{found.high:z.1%}, {shown_p(found.p_value)}), and {found.all_columns:z.1%} with all columns"
    is_capped = chose_k and len(solution.order) == MOST_FEATURES
    return Remark(note + "; more columns may do better still, so try a larger -k" * is_capped)


def _doubt(problem: Problem, verdict: Verdict, chance: ChanceTest, is_chosen: bool) -> tuple[str, ...]:
    """The notice of a verdict that proves nothing."""
    if verdict.is_proven:
        return ()
    if not verdict.is_testable:
        return (f"{too_few(problem.splitter)}, so these are the best columns but are unproven",)
    known = [
        option
        for option, is_given in (("--adjust", problem.covariates is not None), ("--include", chance.given))
        if is_given
    ]
    note = f"no column predicts {problem.data.label_name!r} better than chance does"
    note += f", beyond what {' and '.join(known)} {'give' if known[1:] else 'gives'}" if known else ""
    outcome = (
        "these are unproven" if is_chosen else "no other is chosen" if problem.included else "none is chosen"
    )
    return (f"{note} ({shown_p(verdict.p_value)}), so {outcome}",)


def _leaks(solution: Solution, problem: Problem) -> list[str]:
    """A notice of any chosen feature that gives the label away."""
    names = list(map(problem.prepared.data.name, giveaways(problem, solution.order[: solution.k])))
    cure = "if it is made from the label, or known only after it, leave it out with --exclude"
    return [f"{some_of(names)} alone gives the label away; {cure}"] if names else []
