"""Labels and IDs in one form, whatever the file stored."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from featsel.data.dataset import Dataset
from featsel.errors import FeatselError, UsageError, some_of
from featsel.io.cells import is_gap, is_meant_as_number, to_numbers, why_not_a_number
from featsel.io.names import tidy
from featsel.io.settings import ReadSettings
from featsel.targets.numbers import holds_numbers

_NUMBER = re.compile(r"[-+]?((0|[1-9][0-9]{0,14})(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,3})?")
"""A label that is a number. 007, and more digits than a float holds, are codes, and stay text."""
_UNLABELLED = {"", "na", "nan", "n/a", "#n/a", "?"}
_CLASS_HEADING = re.compile(r"(?i)(.*[_ ./])?(class(es)?|gnd|cluster|category|type|code|id)")
"""Under such a heading, whole numbers that repeat are classes however they are spaced."""
_FEW_TEXTS = 10  # bands such as <5, 5 and >5 are classes


class ConventionalName(str):
    """A name such as Y, gnd or leiden. It marks labels only outside a table, so text calls it label."""


def text_array(texts: Sequence[object]) -> np.ndarray:
    return np.array(texts, dtype=object)


def as_text(values: np.ndarray) -> np.ndarray:
    """Each value as `spell` gives it."""
    items = values.ravel().tolist()
    if values.dtype == object and set(map(type, items)) == {str}:
        return values
    return text_array(list(map(spell, items))).reshape(values.shape)


def tidy_labels(values: np.ndarray) -> np.ndarray:
    """Numbers if all the labels are numbers, and else text, in which NA and None are classes."""
    if values.ndim > 1:
        return tidy_labels(values.ravel()).reshape(values.shape)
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
    numbers = asked == "numbers" or labels.ndim > 1 or (not asked and _is_measured(labels, data))
    if not numbers:
        notes = _near_spellings(labels) if labels.dtype == object else ()
        return replace(data, labels=labels, label_kind="classes", notes=data.notes + notes)
    if labels.dtype == object:
        columns = replace(data, labels=labels).label_columns()
        parsed = [_as_numbers(data, name, texts, len(columns) > 1) for name, texts in columns.items()]
        labels = np.column_stack(parsed).reshape(labels.shape)
    return replace(data, labels=labels, label_kind="numbers")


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
    return float(digits) if is_meant_as_number(text) and _NUMBER.fullmatch(digits) else math.nan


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


def spell(value: object) -> str:
    """One value as text: a whole number without a point, and a missing value as empty text."""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, float):
        return "" if math.isnan(value) else str(value).removesuffix(".0")
    return "" if value is None else str(value)
