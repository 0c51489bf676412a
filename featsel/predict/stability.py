"""--stability for a selection by any method."""

from __future__ import annotations

from featsel.compute.runner import Progress, Runner, silent
from featsel.data.dataset import Dataset
from featsel.errors import FeatselError, UsageError
from featsel.predict.resample import KernelRepeat, select_repeat
from featsel.rank.resample import RankRepeat
from featsel.rank.settings import RANK_METHODS
from featsel.rsr.resample import GramRepeat, RowRepeat, rsr_repeat
from featsel.selection.groups import with_groups
from featsel.selection.result import Selection
from featsel.selection.settings import GROUP_CORRELATION
from featsel.selection.stability import resampled_choices, with_frequencies


def with_stability(
    selection: Selection,
    data: Dataset,
    resamples: int,
    progress: Progress = silent,
    runner: Runner | None = None,
) -> Selection:
    """The selection, which was made from `data`, with each feature's `frequency` and `group_frequency`.

    The groups are those in `stands_for`, or else those that --groups would list.
    """
    if resamples < 2:
        raise UsageError("--stability needs at least 2 resamples")
    if not selection.features:
        return selection
    data = selection.candidates_in(data)
    repeat, seed = _repeat(selection, data), selection.shared_settings().seed
    choices = resampled_choices(repeat.halves.problem, repeat, resamples, seed, runner or Runner(), progress)
    has_groups = selection.features[0].stands_for is not None
    grouped = selection if has_groups else with_groups(selection, data, GROUP_CORRELATION)
    return with_frequencies(selection, grouped, choices)


def _repeat(selection: Selection, data: Dataset) -> RankRepeat | KernelRepeat | RowRepeat | GramRepeat:
    if selection.method == "names":
        raise FeatselError("a list of names does not say how it was chosen, so the choice cannot be repeated")
    if selection.origin.features != data.n_features or (selection.locate(data) != selection.indices).any():
        raise FeatselError(f"{data.source} has other columns than the selection was made from")
    if selection.method in RANK_METHODS:
        return RankRepeat.of(selection, data)
    return (select_repeat if selection.method == "select" else rsr_repeat)(selection, data)
