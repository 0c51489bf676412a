"""The methods that can be evaluated, and how each is run on a fold's training rows."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from featsel.data.dataset import Dataset
from featsel.evaluation.settings import EvaluateSettings
from featsel.rank.scores import rank
from featsel.rank.settings import RankSettings
from featsel.rsr.select import select as rsr_select
from featsel.rsr.settings import PRESERVE, RsrSettings

NEED_LABELS = ("rsr-labels", "fisher")
"""These also choose among the categories."""
RANKINGS = ("fisher", "laplacian", "variance")
"""These score each column alone, so the choice for any k is the start of that for a larger one."""


def choose(method: str, train: Dataset, k: int, settings: EvaluateSettings) -> np.ndarray:
    """The indices of the k features that the method's own command would choose, best first."""
    scale, missing, seed = settings.scale, settings.missing, settings.seed
    if method.startswith("rsr"):
        preserve = method.partition("-")[2] or PRESERVE[0]
        asked = RsrSettings(k, preserve=preserve, scale=str(scale), missing=missing, seed=seed)
        return rsr_select(train, asked).indices
    if (method, scale) == ("variance", "standard"):
        scale = "center"
    if method == "trace-ratio" and not train.has_classes:
        train = replace(train, labels=None)
    return rank(train, RankSettings(method, k, scale=scale, missing=missing, seed=seed)).indices


def encode(
    train: Dataset, test: Dataset, k: int, settings: EvaluateSettings
) -> tuple[np.ndarray, np.ndarray]:
    """FSAE's k selected units of 2k, for the training rows and the test rows."""
    from featsel.fsae.settings import FsaeSettings
    from featsel.fsae.train import train as train_fsae
    from featsel.fsae.transform import transform

    scale = settings.scale if settings.scale == "log-counts" else None  # FSAE chooses among the others
    asked = FsaeSettings(layers=(2 * k,), keep=0.5, scale=scale, missing=settings.missing, seed=settings.seed)
    model = train_fsae(train if train.has_classes else replace(train, labels=None), asked)
    seen, unseen = (transform(model, part).x.astype(np.float64) for part in (train, test))
    return seen - seen.mean(axis=0), unseen - seen.mean(axis=0)
