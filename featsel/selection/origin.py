"""What a selection records of the data that it was made from."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from featsel.data.checksums import chance_of_equal_rows, row_marks
from featsel.data.dataset import Dataset
from featsel.data.fingerprint import fingerprint, shares_rows
from featsel.data.matrix import Matrix, take_columns
from featsel.data.related import label_strata

_MARKS_KEPT = 32
_GUESSABLE = 2.0**-64  # likelier rows could be found from their checksums, by trying them all


@dataclass(frozen=True)
class Origin:
    samples: int
    features: int
    named: bool
    used_labels: bool = False
    row_marks: tuple[int, ...] = ()
    """Checksums of some rows, kept where labels were used. They find even a few exact rows again."""
    roles: dict[str, str] = field(default_factory=dict)
    """The names of its label and ID, so that `apply` carries them along without being told."""
    fingerprint: dict[str, list[float]] = field(default_factory=dict)
    """A summary of the chosen columns, which finds the rows again when they are rounded or rearranged."""

    def is_recognised(self, data: Dataset, chosen: np.ndarray) -> bool:
        """Whether `data`, with the chosen columns at `chosen`, is seen to hold training rows."""
        if self.row_marks and not set(self.row_marks).isdisjoint(row_marks(_numbers(data)).tolist()):
            return True
        return bool(self.fingerprint) and shares_rows(self.fingerprint, data, chosen, label_strata(data))


def origin_of(data: Dataset, chosen: np.ndarray, used_labels: bool) -> Origin:
    """`data` is as it was read, with its categories if they were features, and `chosen` indexes it."""
    marks: tuple[int, ...] = ()
    if used_labels and chance_of_equal_rows(x := _numbers(data), np.arange(data.n_samples)) < _GUESSABLE:
        marks = tuple(row_marks(x)[:_MARKS_KEPT].tolist())
    shape = data.n_samples, data.n_features
    return Origin(*shape, data.names is not None, used_labels, marks, data.roles(), fingerprint(data, chosen))


def _numbers(data: Dataset) -> Matrix:
    """The features but for categories, whose level numbers differ from file to file."""
    if not data.levels:
        return data.x
    return take_columns(data.x, np.delete(np.arange(data.n_features), list(data.levels)))
