"""Which rows of a dataset are related, and so the splitter that suits it."""

from __future__ import annotations

import numpy as np

from featsel.data.dataset import Dataset, Kind
from featsel.data.fingerprint import row_checksums
from featsel.data.splits import Splitter

_TARGET_RANGES = 10  # tenths of a numeric target, so that every fold gets some of its extremes


def splitter_for(data: Dataset, by_label: bool = True) -> Splitter:
    """Folds that share out the label, unless told not to, and keep related rows together."""
    strata = _strata(data) if by_label and data.labels is not None else np.zeros(data.n_samples, np.intp)
    return Splitter(strata, related_rows(data), data.ordered)


def related_rows(data: Dataset) -> np.ndarray | None:
    """A group number for each row, joining equal IDs, subjects and rows. None if all rows are apart."""
    named = [data.carried[name] for name in data.carried_of(Kind.SUBJECT)]
    keys = [_codes(values) for values in (*named, *([] if data.ids is None else [data.ids]))]
    keys.append(np.unique(row_checksums(data.x), return_inverse=True)[1])
    keys = [key for key in keys if len(np.unique(key)) < len(key)]
    groups, before = np.arange(data.n_samples), np.empty(0, np.intp)
    while not np.array_equal(groups, before):
        before = groups
        for key in keys:
            least = np.full(key.max() + 1, data.n_samples)
            np.minimum.at(least, key, groups)
            groups = least[key]
        groups = groups[groups]
    return np.unique(groups, return_inverse=True)[1] if keys else None


def _codes(values: np.ndarray) -> np.ndarray:
    """Equal texts get one number, and each blank its own."""
    texts, codes = np.unique(values.astype(str), return_inverse=True)
    return np.where(texts[codes] == "", len(texts) + np.arange(len(codes)), codes)


def _strata(data: Dataset) -> np.ndarray:
    if (targets := data.targets()) is None:
        return data.classes()[0]
    known, strata = data.is_labelled(), np.full(data.n_samples, -1)
    ranks = np.argsort(np.argsort(targets[known, 0], kind="stable"))
    strata[known] = ranks * _TARGET_RANGES // max(len(ranks), 1)
    return strata
