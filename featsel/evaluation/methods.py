"""The methods that can be evaluated, and how each is run on a fold's training rows."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from featsel.data.dataset import Dataset
from featsel.evaluation.settings import EvaluateSettings
from featsel.predict.candidates import Candidate, run_candidates
from featsel.predict.select import Sample, select
from featsel.predict.settings import SelectSettings
from featsel.rank.scores import rank
from featsel.rank.settings import RankSettings
from featsel.rsr.select import select as rsr_select
from featsel.rsr.settings import PRESERVE, RsrSettings
from featsel.selection.problem import pose

NEED_LABELS = ("rsr-labels", "fisher")
RANKINGS = ("fisher", "laplacian", "variance")
"""These score each column alone, so the choice for any k is the start of that for a larger one."""


def takes_categories(method: str, data: Dataset) -> bool:
    """Whether it chooses among all the features, as random columns and whatever predicts the label do."""
    return method in (*NEED_LABELS, "random", "fdr") or (
        method in ("select", "trace-ratio") and data.labels is not None
    )


def choose(method: str, train: Dataset, k: int, settings: EvaluateSettings) -> np.ndarray:
    """The indices of the k features that the method's own command would choose, best first."""
    shared = settings.shared()
    if method == "fdr":
        return select(train, SelectSettings(fdr=settings.fdr, **shared)).indices
    if method == "select" and settings.search:
        return _search_alone(Candidate(*settings.search), train, k, settings)
    if method == "select":
        return select(train, SelectSettings(k=k, **shared)).indices
    if method.startswith("rsr"):
        return rsr_select(
            train, RsrSettings(k, preserve=method.partition("-")[2] or PRESERVE[0], **shared)
        ).indices
    if (method, settings.scale) == ("variance", "standard"):
        shared["scale"] = "center"
    return rank(train, RankSettings(method, k, **shared)).indices


def _search_alone(candidate: Candidate, train: Dataset, k: int, settings: EvaluateSettings) -> np.ndarray:
    problem = pose(train, replace(settings, keep_outliers=True), "select")  # the wild ones are gone by now
    sample, count = Sample.of(problem, settings.seed), max(problem.searched(k), 1)
    (found,) = run_candidates([candidate], sample.x, sample.target, problem.rules, count, settings.seed)
    return problem.prepared.kept[list(dict.fromkeys([*problem.included, *found.order[:count].tolist()]))]


def encode(
    train: Dataset, test: Dataset, k: int, settings: EvaluateSettings
) -> tuple[np.ndarray, np.ndarray]:
    """FSAE's k selected units of 2k, for the training rows and the test rows."""
    from featsel.fsae.settings import FsaeSettings
    from featsel.fsae.train import train as train_fsae
    from featsel.fsae.transform import transform

    scale = settings.scale if settings.scale == "log-counts" else None  # FSAE chooses among the others
    asked = FsaeSettings(layers=(2 * k,), keep=0.5, scale=scale, missing=settings.missing, seed=settings.seed)
    model = train_fsae(train, asked)
    seen, unseen = (transform(model, part).x.astype(np.float64) for part in (train, test))
    return seen - seen.mean(axis=0), unseen - seen.mean(axis=0)
