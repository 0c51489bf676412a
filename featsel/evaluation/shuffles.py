"""One line of an evaluation again, with the labels shuffled, which shows what luck alone can score."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from featsel.compute.runner import Progress, Runner, silent
from featsel.errors import FeatselError
from featsel.evaluation import rows
from featsel.evaluation.fold import Entry, Job, measure_fold, truth_of
from featsel.validation.scores import Estimates, estimates

_STRETCHES = 20  # of time, and of random lengths: one shift of them all could leave a cycle in step


def with_shuffled_labels(
    job: Job, entry: Entry, count: int, runner: Runner | None = None, progress: Progress = silent
) -> list[Estimates]:
    """The estimates of each shuffle that leaves rows which can be split. The method chooses afresh."""
    seed, tasks, lengths = job.settings.seed, [], []
    assert job.data.labels is not None
    for number in range(count):
        data = replace(job.data, labels=job.data.labels[donors(job, np.random.default_rng([seed, number]))])
        splitter = replace(job.splitter, strata=data.strata())
        with suppress(FeatselError):
            folds = rows.folds_of(data, splitter, job.settings.folds, seed)[0]
            truth = truth_of(data, np.concatenate([fold.test for fold in folds]), data)
            shuffled = replace(job, data=data, splitter=splitter, reference=truth, entries=[entry])
            tasks += [partial(measure_fold, shuffled, fold) for fold in folds]
            lengths.append(len(folds))
    measured = iter((runner or Runner()).collect(tasks, "shuffled labels", progress))
    return [estimates([[fold[entry].tallies for fold in islice(measured, n)]]) for n in lengths]


def donors(job: Job, rng: np.random.Generator) -> np.ndarray:
    """For each row, the row whose label it takes. Labels stay as alike among related rows as they were."""
    assert job.data.labels is not None
    found, labelled = np.arange(job.data.n_samples), np.flatnonzero(job.data.strata() >= 0)
    n, labels = len(labelled), job.data.labels[labelled]
    groups = labelled if job.splitter.groups is None else job.splitter.groups[labelled]
    _, first, groups = np.unique(groups, return_index=True, return_inverse=True)
    if job.splitter.ordered:
        stretches = np.split(np.arange(n), np.sort(rng.integers(n, size=_STRETCHES - 1)))
        order = np.concatenate([stretches[at] for at in rng.permutation(_STRETCHES)])
    elif (labels == labels[first[groups]]).all():  # subjects trade their one label
        order = rng.permutation(first)[groups]
    else:  # subjects trade their runs of labels, each in a new order
        order = np.empty(n, np.intp)
        order[np.argsort(groups, kind="stable")] = np.lexsort(
            (rng.random(n), rng.permutation(len(first))[groups])
        )
    found[labelled] = labelled[order]
    return found
