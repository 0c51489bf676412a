"""A label of classes."""

from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from featsel.compute.memory import require_memory
from featsel.targets.base import Measure, Tallies, Target, ratio

_FEW_CLASSES = 16  # their indicators fit in a dense array, whose rows are far quicker to pick


class Classes(Target):
    """`values` holds each row's class number, or −1 for an unlabelled row."""

    measures: ClassVar = {
        "accuracy": Measure("accuracy"),
        "balanced_accuracy": Measure("balanced accuracy"),
        "auc": Measure("AUC"),
    }
    deciding = ("auc", "balanced_accuracy")  # never accuracy, which always naming the largest class can win
    judge = "1nn"
    baseline = "majority"

    @classmethod
    def of(cls, labels: np.ndarray, name: str, names: tuple[str, ...]) -> Self:
        labels, codes = (
            labels if labels.dtype.kind in "biuf" else labels.astype(str),
            np.full(len(labels), -1),
        )
        known = labels != "" if labels.dtype.kind == "U" else ~np.isnan(labels)
        classes, codes[known] = np.unique(labels[known], return_inverse=True)
        return cls(codes, name, names, classes)

    @property
    def known(self) -> np.ndarray:
        return self.values >= 0

    @property
    def codes(self) -> np.ndarray:
        return self.values

    strata = codes

    @property
    def sizes(self) -> np.ndarray:
        """The number of rows in each class."""
        return np.bincount(self.values[self.known], minlength=len(self.classes))

    def fault(self, purpose: str) -> str | None:
        if len(self.classes) < 2:
            found = "only one class" if len(self.classes) else "no labelled row"
            return f"{self.name!r} has {found}, and {purpose} needs 2 classes"
        if self.sizes.max() == 1:
            return (
                f"every label in {self.name!r} is distinct, and {purpose} needs classes; "
                "name a column of classes with --label"
            )
        return None

    def matrix(self) -> np.ndarray:
        """Indicators, each divided by the root of its size, so that all classes count alike."""
        n, count = len(self.values), len(self.classes)
        require_memory(24 * n * count, f"a target of {count:,} classes")
        shares = self.sizes / n
        indicators = (self.values[:, None] == np.arange(count)) - shares
        indicators /= np.sqrt(count * np.maximum(shares, 1 / n))
        return indicators

    @cached_property
    def outputs(self) -> Any:
        """Indicators. Many classes are a CSR array, so that they cost no more than two."""
        n, count = len(self.values), len(self.classes)
        if count <= _FEW_CLASSES:
            return np.eye(count)[self.values]
        from scipy import sparse

        return sparse.csr_array((np.ones(n), self.values, np.arange(n + 1)), (n, count))

    @cached_property
    def spread(self) -> np.ndarray:
        return np.ones(len(self.classes))

    def estimates(self, predicted: np.ndarray) -> np.ndarray:
        """Scores whose largest names the likeliest class, were all classes as common."""
        return predicted / np.sqrt(np.maximum(self.sizes, 1))

    @property
    def main_measure(self) -> str:
        return "auc" if len(self.classes) == 2 else "balanced_accuracy"

    def reference(self, population: Self | None) -> np.ndarray:
        """How many rows of the population each class's test rows stand for."""
        return self.spread if population is None else population.sizes / np.maximum(self.sizes, 1)

    def tallies(self, predicted: np.ndarray, reference: np.ndarray) -> Tallies:
        codes, sizes = self.values, self.sizes
        hits = np.bincount(codes, predicted.argmax(axis=1) == codes, len(sizes))
        return {
            "accuracy": ratio(hits @ reference, sizes @ reference),
            "balanced_accuracy": ratio(hits, sizes),
            "auc": ratio(_wins(predicted, codes, sizes), sizes * (len(codes) - sizes)),
        }

    def influences(self, predicted: np.ndarray) -> np.ndarray:
        codes, sizes = self.values, np.maximum(self.sizes, 1)
        if len(sizes) == 2:  # DeLong's: the share of the other class that a row is rightly ranked against
            scores, gains = predicted[:, 1] - predicted[:, 0], np.zeros(len(codes))
            for code, sign in enumerate((-1, 1)):
                own, others = sign * scores[codes == code], np.sort(sign * scores[codes != code])
                below = others.searchsorted(own) + others.searchsorted(own, "right")
                gains[codes == code] = below / (2 * sizes[1 - code])
        else:
            gains = (predicted.argmax(axis=1) == codes) / np.count_nonzero(self.sizes)
        return (gains - (np.bincount(codes, gains, len(sizes)) / sizes)[codes]) / sizes[codes]


def _wins(scores: np.ndarray, codes: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """For each class, the pairs in which a row of its own has the higher score for it. A tie is a half."""
    ranked, order = scores.T.copy(), np.argsort(codes)
    ranked.sort()
    own, ends = scores[order, codes[order]], np.cumsum(sizes).tolist()
    below = np.zeros(len(codes))
    for row, start, end in zip(ranked, [0, *ends], ends, strict=False):
        if start < end:
            below[start:end] = row.searchsorted(own[start:end]) + row.searchsorted(own[start:end], "right")
    wins = np.bincount(codes[order], below, len(sizes))
    return (wins - sizes**2) / 2
