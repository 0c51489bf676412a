"""`select`: race the searches, and fit the winner. For the command and the estimator alike."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, cast

import numpy as np

from featsel.compute.runner import Progress, Runner, silent
from featsel.data.dataset import Dataset
from featsel.errors import UsageError, check_choice, some_of
from featsel.predict.search import Search
from featsel.predict.settings import LEAST_FDR, SELECT_METHODS, SelectSettings
from featsel.selection.method import NO_FEATURES, Method, Refit, method_named
from featsel.selection.problem import Needs, Problem
from featsel.selection.result import Selection
from featsel.selection.settings import methods_of, parse_k
from featsel.selection.solution import Solution
from featsel.validation.leaks import giveaways
from featsel.validation.size import SIZES, Entry, Race, race_sample, run_race, sizes_to_try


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
    if settings.fdr is None:
        return
    if settings.k is not None:
        raise UsageError("give -k or --fdr, not both")
    if not LEAST_FDR <= settings.fdr < 1:
        raise UsageError(f"--fdr must be a share from {LEAST_FDR} to below 1, such as 0.1")
    if settings.method == "kernel":
        raise UsageError("--fdr tests linear effects, so it cannot go with --method kernel")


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
            return method_named("rsr", settings.shared() | {"k": settings.k or "auto"}, labelled)
        if "search" not in params:
            return cls(name, settings)
        return cls(name, settings, replace(_search(params["search"], settings), ridge=params.get("ridge")))

    @property
    def needs(self) -> Needs:
        is_named = self.settings.method != SELECT_METHODS[0]
        return Needs(f"--method {self.settings.method}" if is_named else "select")

    def fit(
        self, problem: Problem, k: int | None, progress: Progress = silent, runner: Runner | None = None
    ) -> Solution:
        sample, notes = race_sample(problem, self.settings.seed)
        solution = self._fit_best(problem, sample, k, runner, progress)
        names = list(map(problem.prepared.data.name, giveaways(sample, solution.order[: solution.k or k])))
        cure = "if it is made from the label, or known only after it, leave it out with --exclude"
        leaks = [f"{some_of(names)} alone gives the label away; {cure}"] if names else []
        return replace(solution, notes=(*notes, *solution.notes, *leaks))

    def refitter(self, problem: Problem, k: int) -> Refit:
        return (self.winner or self._candidates(problem, k)[0]).refitter(problem, k)

    def _candidates(self, sample: Problem, k: int | None) -> list[Search]:
        if self.winner:
            return [self.winner]
        names = [name for name in methods_of("select") if self.settings.method in (SELECT_METHODS[0], name)]
        size, rows = sizes_to_try(sample, k)[0], sample.x.shape[0]
        return [each for name in names for each in _search(name, self.settings).variants(size, rows)]

    def _fit_best(
        self, problem: Problem, sample: Problem, k: int | None, runner: Runner | None, progress: Progress
    ) -> Solution:
        def fitted(search: Search, k: int, draft: Solution | None = None) -> Solution:
            is_sampled = sample.x.shape[0] < problem.x.shape[0]
            if draft is None or not draft.scores.size:
                draft = search.fit(problem if search.reads_every_row and is_sampled else sample, k, progress)
            return replace(draft, k=k, params={"search": search.name, "ridge": search.ridge})

        candidates = self._candidates(sample, k)
        if k and len(candidates) == 1:
            return fitted(candidates[0], k)
        if (race := run_race(candidates, sample, k, runner, progress)) is None:
            search = next((each for each in candidates if each.reads_every_row), candidates[0])
            solution = fitted(search, cast(int, k))
            return replace(
                solution, notes=(*solution.notes, f"no rows can be held out, so this is {search.title}")
            )

        limits = next((each.notes for fold in race.solutions for each in fold.values() if each.notes), ())
        if (winner := race.winner() if k else race.fewest(race.winner())) is None:
            label = problem.data.label_name
            note = f"no column predicts {label!r} on held-out rows better than chance does, so none is chosen"
            scores = np.zeros(problem.x.shape[1])
            return Solution(NO_FEATURES, scores, notes=(*limits, note), k=len(problem.included))
        search, size = cast(Search, winner.candidate), k or problem.with_idle_included(winner.k)
        solution = fitted(search, size, race.solutions[0][search] if k else None)
        share, chosen = race.share(winner), "" if k else f" and k = {winner.k}"
        outcome = f"on held-out rows it predicts {max(share, 0):.1%} of the label's variance"
        note = f"picked {search.title}{chosen}; {outcome}"
        if not k and winner.k == SIZES[-1]:
            note += "; more columns may do better still, so try a larger -k"
        details = solution.details | _shares(race, winner)
        return replace(solution, notes=(*(solution.notes or limits), note), details=details)


def _search(name: str, settings: SelectSettings) -> Search:
    return cast(Search, method_named(name, settings.shared(), labelled=True))


def _shares(race: Race, winner: Entry) -> dict[str, float]:
    """The share of the label that the winner predicts, and that each search does at its best, at that k."""
    shares = {"held_out_share": race.share(winner)}
    for entry in race.losses:
        if entry.k == winner.k:
            key = f"{entry.candidate.name}_share"
            shares[key] = max(shares.get(key, -np.inf), race.share(entry))
    return shares
