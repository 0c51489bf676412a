"""A saved selection cannot be made again in each fold, so its lines say what it has already seen."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from featsel.data.dataset import Dataset
from featsel.errors import counted
from featsel.selection.result import Selection

_CURE = "score it on new rows, or use --method, which selects again in each fold"


class Leak(NamedTuple):
    remark: str | None = None
    """For the selection's lines."""
    spoils_verdict: bool = False
    notes: tuple[str, ...] = ()
    is_certain: bool = False
    """The rows were recognised."""


def leak_of(selection: Selection, data: Dataset, chosen: np.ndarray) -> Leak:
    origin, has_labels = selection.origin, data.labels is not None
    saw_labels = origin.used_labels and has_labels
    flattered = "its scores are" if saw_labels else "its reconstruction is"
    made = f"the selection was made {'with labels ' if saw_labels else ''}"
    spoils = saw_labels or not has_labels
    remark = "optimistic" if spoils else "reconstruction is optimistic"
    if origin.is_recognised(data, chosen):
        source = "with the labels of" if saw_labels else "from"
        note = f"{made}from these same rows, or many of them, so {flattered} optimistic; {_CURE}"
        return Leak(f"{remark}: made {source} these rows", spoils, (note,), is_certain=True)
    # Without a fingerprint, rows that were rounded or rearranged cannot be told from new ones.
    is_rearranged = (
        data.n_features - len(data.levels) != origin.features or (chosen != selection.indices).any()
    )
    note = f"{made}from rows that were not recognised here; if they are here even so, {flattered} too high"
    if not origin.fingerprint and (is_rearranged or data.n_samples == origin.samples):
        return Leak(f"{remark} if made from these rows", spoils, (note,))
    return Leak(notes=(note,))


def unseen_columns_notice(selection: Selection, width: int, source: str) -> list[str]:
    """A selection does not record --exclude, and an excluded column often gives the label away."""
    known = selection.origin.features - len(selection.categories)
    if not selection.origin.features or width <= known:
        return []
    return [
        f"{source} has {counted(width - known, 'column')} more than the selection was chosen from, which "
        "count among all and random columns; if they were left out with --exclude, give that again"
    ]
