"""How often each chosen feature, and each group, is chosen again from half of the rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from featsel.compute.runner import Progress, Runner
from featsel.selection.halves import Halver
from featsel.selection.problem import Problem
from featsel.selection.result import Selection

Repeat = Callable[[np.ndarray, np.ndarray], Sequence[np.ndarray]]
"""From the row numbers of two complementary halves to the features that a search takes in each."""


def resampled_choices(
    problem: Problem, repeat: Repeat, resamples: int, seed: int, runner: Runner, progress: Progress
) -> list[set[int]]:
    """What each resample chooses, as indices of the data."""
    halver, seeds = Halver.of(problem), np.random.SeedSequence(seed).generate_state((resamples + 1) // 2)
    tasks = (partial(_choose_twice, repeat, halver, each) for each in seeds.tolist())
    choices = [chosen for pair in runner.collect(tasks, "resamples", progress) for chosen in pair]
    kept = problem.prepared.kept
    return [set(kept[[*problem.included, *chosen]].tolist()) for chosen in choices[:resamples]]


def _choose_twice(repeat: Repeat, halver: Halver, seed: int) -> Sequence[np.ndarray]:
    return repeat(*halver.halves(seed))


def with_frequencies(selection: Selection, grouped: Selection, choices: list[set[int]]) -> Selection:
    """`grouped` is the same selection with its groups. A group is chosen when any member is."""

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
