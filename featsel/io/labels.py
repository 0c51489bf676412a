"""Labels and IDs in one form, whatever the file stored."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from featsel.data.dataset import Dataset
from featsel.errors import some_of
from featsel.io.names import tidy

_NUMBER = re.compile(r"[-+]?(0|[1-9][0-9]{0,14})(\.[0-9]*)?([eE][-+]?[0-9]{1,2})?")
"""Not 007, nor more digits than a float holds: those are codes, and stay text."""
_UNLABELLED = {"", "na", "nan", "n/a", "#n/a", "?"}


class ConventionalName(str):
    """A variable such as Y or gnd. Only as a variable does that name mark labels, so text calls it label."""


def text_array(texts: Sequence[object]) -> np.ndarray:
    return np.array(texts, dtype=object)


def as_text(values: np.ndarray) -> np.ndarray:
    """Each value as a str: whole numbers without a point, and a missing value as empty text."""
    items = values.tolist()
    if values.dtype == object and set(map(type, items)) == {str}:
        return values
    return text_array(list(map(_spell, items)))


def tidy_labels(values: np.ndarray) -> np.ndarray:
    """Numbers if all the labels are numbers, and else text, in which NA and None are classes."""
    if values.dtype.kind not in "biuf":
        texts = as_text(values).tolist()
        spelled = {text: tidy(text) for text in set(texts)}
        known = {text for text in spelled.values() if text.lower() not in _UNLABELLED}
        if not known or not all(map(_NUMBER.fullmatch, known)):
            return text_array(list(map(spelled.__getitem__, texts)))
        numbers = {text: float(clean) if clean in known else math.nan for text, clean in spelled.items()}
        values = np.array([numbers[text] for text in texts])
    whole = values.dtype.kind != "f" or ((np.abs(values) < 2.0**53) & (np.rint(values) == values)).all()
    return values.astype(np.int64 if whole else np.float64, copy=False)


def with_tidy_labels(data: Dataset) -> Dataset:
    if data.labels is None:
        return data
    labels, notes = tidy_labels(data.labels), data.notes
    if labels.dtype == object:
        spellings: dict[str, list[str]] = {}
        for label in sorted(set(labels.tolist())):
            spellings.setdefault(unicodedata.normalize("NFKC", label).casefold().rstrip("."), []).append(
                label
            )
        if alike := [label for group in spellings.values() if len(group) > 1 for label in group]:
            notes += (
                f"the labels {some_of(alike, 4)} differ only by case or form, and are separate classes",
            )
    return replace(data, labels=labels, notes=notes)


def _spell(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, float):
        return "" if math.isnan(value) else str(value).removesuffix(".0")
    return "" if value is None else str(value)
