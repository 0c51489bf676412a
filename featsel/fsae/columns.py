"""A dataset's columns as FSAE reads them: numbers, then an indicator for each level of each category."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from featsel.data.categories import Indicators, level_codes
from featsel.data.dataset import Dataset
from featsel.data.matrix import Matrix

Levels = Mapping[int, Sequence[str]]
"""For each feature that is a category, by its index, the levels that have an indicator."""

_MOST_LEVELS = 100  # of one category. Rarer ones are too rare to learn from, and are read as unseen


def common_levels(data: Dataset) -> dict[int, list[str]]:
    levels = {}
    for at, codes in level_codes(data).items():
        sizes = np.bincount(codes)
        common = np.argsort(-sizes, kind="stable")[: min(_MOST_LEVELS, np.count_nonzero(sizes))]
        levels[at] = [str(text) for text in data.levels[at][np.sort(common)]]
    return levels


def indicator_count(levels: Levels) -> int:
    return sum(map(len, levels.values()))


def with_indicators(data: Dataset, levels: Levels) -> Matrix:
    """The numbers, and the indicators of `levels`. A level that is not among them lights none."""
    if not levels:
        return data.x
    features, codes = [], []
    for at, texts in levels.items():
        present = {str(text): code for code, text in enumerate(data.levels[at])}
        features += [at] * len(texts)
        codes += [present.get(text, -1) for text in texts]
    return Indicators(np.array(features), np.array(codes), shares=np.empty(0)).apply(data.x)


def by_feature(scores: np.ndarray, levels: Levels) -> np.ndarray:
    """The scores of the numbers, and for each category the sum over its levels."""
    sizes = np.array([1] * (len(scores) - indicator_count(levels)) + [*map(len, levels.values())])
    return np.add.reduceat(scores, np.cumsum(sizes) - sizes)
