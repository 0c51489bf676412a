"""`select`, for the command and the estimator alike."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from featsel.compute.runner import Progress, Runner, ThreadRunner, silent
from featsel.data.dataset import Dataset
from featsel.data.splits import Splitter, sample_rows, splitter_for
from featsel.errors import FeatselError, UsageError, check_choice, some_of
from featsel.linalg.matrices import Scaled
from featsel.linalg.subsets import loaded, sample_centered
from featsel.predict.candidates import Candidate, candidates_for, run_candidates
from featsel.predict.fdr import discover
from featsel.predict.inputs import fold_bytes, sampled_rows
from featsel.predict.leaks import gives_away
from featsel.predict.race import AMPLE_ROWS, FOLDS, Entry, Race, enough_folds, run_race
from featsel.predict.settings import LEAST_FDR, SELECT_METHODS, SelectSettings
from featsel.rsr import select as rsr
from featsel.rsr.settings import RsrSettings
from featsel.selection.count import parse_k
from featsel.selection.problem import Problem, pose
from featsel.selection.result import Selection
from featsel.selection.solution import Solution
from featsel.selection.wrap import to_selection

SIZES = (1, 2, 3, 4, 5, 6, 8, 10, 14, 20, 30, 45, 70, 100)
"""Those that are tried where k is not given."""
_LEAST_ROWS = 8  # to hold some out
_TEST_ROWS, _TEST_ROWS_FOR_K = 250, 1400  # two searches that differ by less than 250 rows show are alike
_SMALL_TASK = 2**24  # bytes; on less, threads mostly wait for Python's lock, and lose a tenth


def select(
    data: Dataset, settings: SelectSettings, progress: Progress = silent, runner: Runner | None = None
) -> Selection:
    check(settings)
    if settings.fdr is not None:
        return discover(data, settings, settings.fdr, progress)
    if data.labels is None and settings.method == SELECT_METHODS[0]:
        return rsr.select(data, RsrSettings(settings.k or "auto", **settings.shared()), progress)
    problem = pose(data, settings, f"--method {settings.method}" if data.labels is None else "select")
    sample = Sample.of(problem, settings.seed)
    k, candidate, solution = _search(problem, sample, settings, runner, progress)
    solution = replace(
        solution, notes=(*sample.notes, *solution.notes, *_leak_notes(problem, sample, solution, k))
    )
    used = {"search": candidate and candidate.method, "ridge": candidate and candidate.ridge}
    return to_selection("select", settings, used, solution, k, problem)


def check(settings: SelectSettings) -> None:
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
class Sample:
    """The rows on which the searches are compared and the kernel search runs: all, unless they are many."""

    x: Scaled
    target: np.ndarray
    splitter: Splitter
    notes: tuple[str, ...]

    @classmethod
    def of(cls, problem: Problem, seed: int) -> Sample:
        assert problem.target is not None
        (n, d), splitter = problem.x.shape, splitter_for(problem.prepared.data)
        most, lacks_memory = sampled_rows(n, d)
        if most == n:
            return cls(loaded(problem.x), problem.target, splitter, ())
        rows = np.flatnonzero(sample_rows(splitter.strata, most, seed))
        target = problem.target[rows] - problem.target[rows].mean(axis=0)
        note = f"a random {len(rows):,} of the {n:,} rows chose the search, and serve the kernel search"
        note = "to fit in memory, " * lacks_memory + note
        return cls(sample_centered(problem.x, rows), target, splitter.keep_rows(rows), (note,))


def _search(
    problem: Problem, sample: Sample, settings: SelectSettings, runner: Runner | None, progress: Progress
) -> tuple[int, Candidate | None, Solution]:
    asked = None if settings.k is None or settings.k == "auto" else problem.count(settings.k)
    sizes, (n, d) = _sizes(problem) if asked is None else [max(problem.searched(asked), 1)], sample.x.shape
    candidates = candidates_for(settings.method, sizes[0], n)
    folds = sample.splitter.folds(FOLDS, settings.seed) if n >= _LEAST_ROWS else []
    folds = enough_folds(folds, _TEST_ROWS if asked else _TEST_ROWS_FOR_K, settings.seed)
    if asked and len(candidates) == 1:
        solution = _refit(problem, sample, Entry(candidates[0], sizes[0]), settings.seed, progress)
        return asked, candidates[0], solution
    if not folds:
        if asked is None:
            raise FeatselError(f"{n} samples are too few, or too closely related, to hold some out; give -k")
        fallback = next((each for each in candidates if each.method == "linear"), candidates[0])
        solution = _refit(problem, sample, Entry(fallback, sizes[0]), settings.seed, progress)
        note = f"no rows can be held out, so this is {fallback.name}"
        return asked, fallback, replace(solution, notes=(*solution.notes, note))

    task_bytes = fold_bytes(n, d)
    runner = runner or (ThreadRunner(task_bytes=task_bytes) if task_bytes > _SMALL_TASK else Runner())
    arguments = sample.x, sample.target, problem.rules, sizes, folds, sample.splitter.groups, settings.seed
    race = run_race(candidates, *arguments, runner, progress)
    winner = race.winner() if asked else race.fewest(race.winner())
    limits = next((each.notes for fold in race.solutions for each in fold.values() if each.notes), ())
    if winner is None:
        label = problem.prepared.data.label_name
        note = f"no column predicts {label!r} on held-out rows better than chance does, so none is chosen"
        return (
            len(problem.included),
            None,
            Solution(np.array([], np.intp), np.zeros(d), notes=(*limits, note)),
        )
    if asked and winner.candidate.method == "kernel" and len(folds[0].train) >= AMPLE_ROWS:
        solution = race.solutions[0][winner.candidate]
    else:
        solution = _refit(problem, sample, winner, settings.seed, progress)
    solution = replace(solution, notes=solution.notes or limits)
    k = asked or winner.k + len(problem.included) - len(problem.rules.included)
    return k, winner.candidate, _with_outcome(solution, race, winner, asked is None)


def _sizes(problem: Problem) -> list[int]:
    least = max(len(problem.rules.included), 1)
    most = max(
        least, min(problem.searched(SIZES[-1] + len(problem.included)), SIZES[-1], problem.x.shape[0] // 3)
    )
    return sorted({least, most, *(size for size in SIZES if least < size < most)})


def _refit(problem: Problem, sample: Sample, entry: Entry, seed: int, progress: Progress) -> Solution:
    """The linear search reads every row, wherever they lie."""
    assert problem.target is not None
    on_all = entry.candidate.method == "linear" and len(sample.target) < len(problem.target)
    x, target = (problem.x, problem.target) if on_all else (sample.x, sample.target)
    return run_candidates([entry.candidate], x, target, problem.rules, entry.k, seed, progress)[0]


def _with_outcome(solution: Solution, race: Race, winner: Entry, chose_k: bool) -> Solution:
    shares: dict[str, float] = {}
    for entry in race.losses:
        if entry.k == winner.k:
            key = f"{entry.candidate.method}_share"
            shares[key] = max(shares.get(key, -np.inf), race.share(entry))
    share, size = race.share(winner), f" and k = {winner.k}" if chose_k else ""
    outcome = f"on held-out rows it predicts {max(share, 0):.1%} of the label's variance"
    note = f"picked {winner.candidate.name}{size}; {outcome}"
    if chose_k and winner.k == SIZES[-1]:
        note += "; more columns may do better still, so try a larger -k"
    details = solution.details | {"held_out_share": share} | shares
    return replace(solution, notes=(*solution.notes, note), details=details)


def _leak_notes(problem: Problem, sample: Sample, solution: Solution, k: int) -> list[str]:
    features = solution.order[:k].tolist()
    found = [
        problem.prepared.data.name(feature)
        for feature in features
        if gives_away(sample.x.columns(problem.rules.columns_of([feature])), sample.target, 0)
    ]
    cure = "if it is made from the label, or known only after it, leave it out with --exclude"
    return [f"{some_of(found)} alone gives the label away; {cure}"] if found else []
