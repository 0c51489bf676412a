"""`select`, for the command and the estimator alike."""

from __future__ import annotations

from featsel.compute.progress import Progress, silent
from featsel.compute.runner import Runner
from featsel.data.dataset import Dataset
from featsel.predict.settings import SelectSettings
from featsel.rsr import select as rsr
from featsel.rsr.settings import RsrSettings
from featsel.selection.result import Selection


def select(
    data: Dataset, settings: SelectSettings, progress: Progress = silent, runner: Runner | None = None
) -> Selection:
    preserve = "data" if data.labels is None else "labels"
    return rsr.select(
        data, RsrSettings(settings.k or "auto", preserve=preserve, **settings.shared()), progress
    )
