"""The label in one form, whatever the file stored, and which kind of target it is."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import Counter
from dataclasses import replace

import numpy as np

from featsel.data.dataset import Dataset
from featsel.errors import FeatselError, UsageError, some_of
from featsel.io.cells import (
    PLAIN_NUMBER,
    is_gap,
    is_meant_as_number,
    tidy_labels,
    to_numbers,
    why_not_a_number,
)
from featsel.io.settings import ReadSettings
from featsel.targets.numbers import holds_numbers

_CLASS_HEADING = re.compile(r"(?i)(.*[_ ./])?(class(es)?|gnd|cluster|category|type|code|id)")
"""Under such a heading, whole numbers that repeat are classes however they are spaced."""
_FEW_TEXTS = 10  # bands such as <5, 5 and >5 are classes


def settle_label(data: Dataset, settings: ReadSettings) -> Dataset:
    """Put the label in its one form, and decide whether it is classes or numbers."""
    if data.labels is None:
        if settings.label_type and not settings.wanted:
            raise FeatselError(f"{data.source} has no label for --label-type; name one with --label")
        return data
    labels, asked = tidy_labels(data.labels), settings.label_type
    if labels.ndim > 1 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim > 1 and asked == "classes":
        raise UsageError("several targets must be numbers; give one --label, or leave out --label-type")
    kind = asked or ("numbers" if labels.ndim > 1 or _is_measured(labels, data) else "classes")
    if kind == "classes":
        notes = _near_spellings(labels) if labels.dtype == object else ()
        return replace(data, labels=labels, label_kind=kind, notes=data.notes + notes)
    if labels.dtype == object:
        columns = replace(data, labels=labels).label_columns()
        parsed = [_as_numbers(data, name, texts, len(columns) > 1) for name, texts in columns.items()]
        labels = np.column_stack(parsed).reshape(labels.shape)
    return replace(data, labels=labels, label_kind=kind)


def _is_measured(labels: np.ndarray, data: Dataset) -> bool:
    """Whether the label is numbers. Prices with a $, or with one bad cell, are still not classes."""
    if labels.dtype == object:
        sizes = {text: size for text, size in Counter(labels.tolist()).items() if not is_gap(text)}
        if len(sizes) <= _FEW_TEXTS:
            return False
        labels = np.repeat(list(map(_figure, sizes)), list(sizes.values()))
        if 2 * np.isnan(labels).sum() >= len(labels):
            return False
    if _CLASS_HEADING.fullmatch(data.label_name) and 2 * len(np.unique(labels)) <= len(labels):
        return bool((labels % 1 > 0).any()) and holds_numbers(labels)
    return holds_numbers(labels)


def _figure(text: str) -> float:
    """The number in a cell such as 12 or $1,200, roughly. NaN for a word, or a code such as 007."""
    digits = re.sub(r"[^0-9.]", "", text)
    return float(digits) if is_meant_as_number(text) and PLAIN_NUMBER.fullmatch(digits) else math.nan


def _as_numbers(data: Dataset, name: str, texts: np.ndarray, several: bool) -> np.ndarray:
    numbers = to_numbers(texts.tolist(), "")
    if None in numbers:
        row = numbers.index(None)
        cure = (
            "several targets must all be numbers" if several else "correct it, or give --label-type classes"
        )
        raise FeatselError(
            f"{data.source}, {data.row_place(row)}: the label {name!r} is {texts[row]!r}, which "
            f"{why_not_a_number(texts[row], '')}; {cure}"
        )
    return np.array(numbers)


def _near_spellings(labels: np.ndarray) -> tuple[str, ...]:
    spellings: dict[str, list[str]] = {}
    for label in sorted(set(labels.tolist())):
        spellings.setdefault(unicodedata.normalize("NFKC", label).casefold().rstrip("."), []).append(label)
    alike = [label for group in spellings.values() if len(group) > 1 for label in group]
    note = f"the labels {some_of(alike, 4)} differ only by case or form, and are separate classes"
    return (note,) if alike else ()
