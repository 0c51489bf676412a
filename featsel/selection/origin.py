"""What a selection records of the data that it was made from."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from featsel.data.dataset import Dataset
from featsel.data.fingerprint import row_marks

_MARKS_KEPT = 32


@dataclass(frozen=True)
class Origin:
    samples: int
    features: int
    named: bool
    used_labels: bool = False
    row_marks: tuple[int, ...] = ()
    """Checksums of some rows, kept where labels were used: `evaluate` can then tell if it sees them."""
    roles: dict[str, str] = field(default_factory=dict)
    """The names of its label and ID, so that `apply` carries them along without being told."""
    fingerprint: dict[str, list[float]] = field(default_factory=dict)
    """Named series by which the training rows are known again."""


def origin_of(data: Dataset, chosen: np.ndarray, used_labels: bool) -> Origin:
    """`data` is as it was read, with its categories if they were features, and `chosen` indexes it."""
    marks = tuple(row_marks(data.x)[:_MARKS_KEPT].tolist()) if used_labels else ()
    return Origin(data.n_samples, data.n_features, data.names is not None, used_labels, marks, data.roles())
