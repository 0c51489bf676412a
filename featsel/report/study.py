"""Everything that a report says, worked out: the selection, what is known of each column, and its quality."""

from dataclasses import dataclass, replace

import numpy as np

from featsel.compute.runner import Progress, Runner, silent
from featsel.data.dataset import Dataset
from featsel.errors import FeatselError
from featsel.evaluation.plan import features_for
from featsel.predict.select import method_for
from featsel.predict.settings import SelectSettings
from featsel.predict.stability import with_stability
from featsel.report.quality import Quality, prediction_quality, reconstruction_quality
from featsel.selection.groups import with_groups
from featsel.selection.marks import marks_of
from featsel.selection.problem import Needs, Problem
from featsel.selection.result import Selection
from featsel.selection.settings import GROUP_CORRELATION
from featsel.validation.leaks import Leak, giveaways, leak_of, twins_notice

_RESAMPLES = 20  # enough to tell most from few, at ±11 points


@dataclass(frozen=True)
class Study:
    """A selection, the rows that it is studied on, and all that was found out about it."""

    data: Dataset
    """As it was read."""
    settings: SelectSettings
    selection: Selection
    is_saved: bool
    problem: Problem
    places: np.ndarray
    """Where each chosen feature is among those of `problem`."""
    quality: Quality
    leak: Leak
    warnings: list[str]
    """Reasons why every figure may be optimistic."""
    giveaways: list[str]
    """The chosen features that alone give the label away."""
    no_frequency: str | None
    """Why the features have no `frequency`."""


def study(
    data: Dataset,
    settings: SelectSettings,
    saved: Selection | None = None,
    runner: Runner | None = None,
    progress: Progress = silent,
) -> Study:
    """Select as `select` does, unless a selection is `saved`, and find out how far it holds."""
    if saved is None:
        problem = (method := method_for(data, settings)).problem(data)
        selection, indices = method.select(problem, progress, runner), None
    else:
        selection = replace(saved, held_out=None)  # that was of other rows
        whole, indices = features_for(data, saved if saved.features else None)
        problem = Problem.of(
            whole, settings, Needs(None if data.labels is None else "report", robust=data.labels is not None)
        )
    indices = selection.indices if indices is None else indices
    places = np.searchsorted(problem.prepared.kept, indices)
    fixed = places if saved and saved.features else None
    leak = Leak() if fixed is None else leak_of(selection, problem.data, indices)
    if problem.target is None:
        quality = reconstruction_quality(data, problem, selection, fixed, settings, runner, progress)
    else:
        quality = prediction_quality(problem, selection, fixed, settings, runner, progress)
    no_frequency = None
    if selection.features and selection.features[0].frequency is None:
        selection = replace(selection, params=selection.params | {"missing": settings.missing})
        try:
            selection = with_stability(selection, data if saved else problem, _RESAMPLES, progress, runner)
        except FeatselError as error:
            no_frequency = str(error)
    selection = _described(selection, indices, places, problem)
    names = list(map(problem.prepared.data.name, giveaways(problem, places)))
    doubts = leak, twins_notice(problem.prepared, problem.scale), names, no_frequency
    return Study(data, settings, selection, saved is not None, problem, places, quality, *doubts)


def _described(selection: Selection, indices: np.ndarray, places: np.ndarray, problem: Problem) -> Selection:
    """With the marks that these rows show, and with groups."""
    found = zip(selection.features, indices.tolist(), marks_of(problem, places), strict=True)
    selection = replace(
        selection, features=tuple(replace(f, index=at, marks=marks) for f, at, marks in found)
    )
    if all(feature.stands_for is not None for feature in selection.features):
        return selection
    return with_groups(selection, problem, GROUP_CORRELATION)
