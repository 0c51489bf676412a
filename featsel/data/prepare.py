"""The checks and scaling that every method starts with."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from featsel.data.dataset import Dataset
from featsel.data.gaps import Cleaned, clean
from featsel.data.settings import MISSING
from featsel.errors import FeatselError, check_choice, counted


def usable_data(data: Dataset, missing: str) -> Cleaned:
    """Settle the gaps, and refuse data that nothing can be learnt from."""
    check_choice("--missing", missing, MISSING)
    _need_rows(data)
    cleaned = clean(data, missing)
    _need_rows(cleaned.data)
    if not np.isfinite(cleaned.moments.scatter).all():
        name = cleaned.data.name(int(np.isfinite(cleaned.moments.scatter).argmin()))
        raise FeatselError(f"{data.source}: the values of {name!r} are too large to square; rescale them")
    if cleaned.moments.constant.all():
        raise FeatselError(f"{data.source}: every column is constant, so none is better than another")
    return cleaned


def _need_rows(data: Dataset) -> None:
    if data.n_samples < 2:
        raise FeatselError(
            f"{data.source} has {counted(data.n_samples, 'sample')}, and at least 2 are needed; "
            "if features are in rows, use --transpose"
        )


def class_codes(data: Dataset, purpose: str) -> np.ndarray:
    """Each row's class, with -1 for an unlabelled row. Refuses labels that `purpose` cannot use."""
    if data.labels is None:
        raise FeatselError(f"{purpose} needs labels, and {data.source} has none; give --label or --labels")
    if not data.has_classes:
        raise FeatselError(
            f"{data.source}: {data.label_name!r} holds numbers, and {purpose} needs classes; "
            "if each value is a class, give --label-type classes"
        )
    codes, values = data.classes()
    if len(values) < 2:
        found = "only one class" if len(values) else "no labelled row"
        raise FeatselError(f"{data.source}: {data.label_name!r} has {found}, and {purpose} needs 2 classes")
    if len(values) == np.count_nonzero(codes >= 0):
        raise FeatselError(
            f"{data.source}: every label in {data.label_name!r} is distinct, and {purpose} needs classes; "
            "name a column of classes with --label"
        )
    return codes


def labelled_rows(cleaned: Cleaned, purpose: str) -> Cleaned:
    labelled = class_codes(cleaned.data, purpose) >= 0
    if labelled.all():
        return cleaned
    return _some_rows(cleaned, labelled, f"left out {counted(int((~labelled).sum()), 'row')} with no label")


def _some_rows(cleaned: Cleaned, wanted: np.ndarray, note: str) -> Cleaned:
    part = usable_data(cleaned.data.keep_rows(wanted), "error")
    return replace(cleaned, data=part.data, moments=part.moments, notes=(*cleaned.notes, note))
