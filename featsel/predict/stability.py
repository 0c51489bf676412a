"""How often each chosen feature is chosen again, from complementary halves (Shah and Samworth, 2013)."""

from dataclasses import replace
from functools import partial

import numpy as np

from featsel.compute.runner import Progress, Runner, silent
from featsel.data.dataset import Dataset
from featsel.data.splits import Splitter
from featsel.errors import FeatselError, UsageError, counted
from featsel.selection.groups import with_groups
from featsel.selection.method import Method, Refit, method_named
from featsel.selection.problem import Problem
from featsel.selection.result import Selection
from featsel.selection.settings import GROUP_CORRELATION

_LEAST_UNITS = 4  # two subjects, or rows, for each half


def with_stability(
    selection: Selection,
    data: Dataset | Problem,
    resamples: int,
    progress: Progress = silent,
    runner: Runner | None = None,
) -> Selection:
    """The selection, with each feature's `frequency` and `group_frequency`.

    `data` is what it was made from, or that data's problem. A group is chosen when any member is. The
    groups are those in `stands_for`, or else those that --groups would list.
    """
    if resamples < 2:
        raise UsageError("--stability needs at least 2 resamples")
    if not selection.features:
        return selection
    if selection.method == "names":
        raise FeatselError("a list of names does not say how it was chosen, so the choice cannot be repeated")
    method = method_named(selection.method, selection.params, selection.origin.used_labels)
    problem = data if isinstance(data, Problem) else _problem_again(selection, method, data)
    refit = method.refitter(problem, len(selection.features))
    choices = resampled_choices(problem, refit, resamples, method.settings.seed, runner or Runner(), progress)
    has_groups = selection.features[0].stands_for is not None
    grouped = selection if has_groups else with_groups(selection, problem, GROUP_CORRELATION)

    def share(indices: list[int]) -> float:
        return sum(not chosen.isdisjoint(indices) for chosen in choices) / len(choices)

    features = tuple(
        replace(
            feature,
            frequency=share([feature.index]),
            group_frequency=share([feature.index, *(member.index for member in group.stands_for or ())]),
        )
        for feature, group in zip(selection.features, grouped.features, strict=True)
    )
    return replace(selection, features=features, params=selection.params | {"stability": len(choices)})


def resampled_choices(
    problem: Problem, refit: Refit, resamples: int, seed: int, runner: Runner, progress: Progress
) -> list[set[int]]:
    """What each resample chooses, as indices of the data."""
    splitter, seeds = problem.splitter, np.random.SeedSequence(seed).generate_state((resamples + 1) // 2)
    if splitter.units < _LEAST_UNITS:
        found = counted(splitter.units, "row" if splitter.groups is None else "subject")
        raise FeatselError(
            f"{problem.data.source} has {found}, and --stability needs {_LEAST_UNITS} to halve"
        )
    tasks = (partial(_on_both_halves, refit, splitter, each) for each in seeds.tolist())
    choices = [chosen for pair in runner.collect(tasks, "resamples", progress) for chosen in pair]
    kept = problem.prepared.kept
    return [set(kept[[*problem.included, *chosen]].tolist()) for chosen in choices[:resamples]]


def _on_both_halves(refit: Refit, splitter: Splitter, seed: int) -> list[np.ndarray]:
    return refit(splitter.halves(seed))


def _problem_again(selection: Selection, method: Method, data: Dataset) -> Problem:
    data = selection.candidates_in(data)
    if selection.origin.features != data.n_features or (selection.locate(data) != selection.indices).any():
        raise FeatselError(f"{data.source} has other columns than the selection was made from")
    return method.problem(data)
