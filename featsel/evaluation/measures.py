"""What is measured on one fold's test rows."""

from __future__ import annotations

import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier

from featsel.data.matrix import Matrix, is_sparse

_KMEANS_STARTS = 3


class Measured(NamedTuple):
    reconstruction: float
    chosen: np.ndarray | None = None
    """The columns, for a method that picks some."""
    classified: np.ndarray | None = None
    """The class that the classifier gives each test row."""
    clustered: np.ndarray | None = None
    """The class that k-means gives each test row."""


def classify(train: Matrix, codes: np.ndarray, test: Matrix, classifier: str) -> np.ndarray:
    if classifier == "linear":
        model: Any = RidgeClassifier()
    else:
        model = KNeighborsClassifier(min(int(classifier.removesuffix("nn")), len(codes)))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")  # small classes are no mistake
        return model.fit(train, codes).predict(test)


def cluster(train: Matrix, codes: np.ndarray, test: Matrix, seed: int) -> np.ndarray:
    """Find the clusters and pair them with the classes on the training rows, then place the test rows.

    Paired on the test rows themselves, even noise would score above chance.
    """
    classes = np.unique(codes)
    train, test = _for_kmeans(train), _for_kmeans(test)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # a few columns can have few distinct rows
        model = KMeans(len(classes), n_init=_KMEANS_STARTS, random_state=seed).fit(train)
    overlap = np.zeros((len(classes), len(classes)))
    np.add.at(overlap, (model.labels_, np.searchsorted(classes, codes)), 1)
    return classes[linear_sum_assignment(overlap, maximize=True)[1]][model.predict(test)]


def _for_kmeans(x: Matrix) -> Matrix:
    if not is_sparse(x):
        return x
    return type(x)((x.data, x.indices.astype(np.int32), x.indptr.astype(np.int32)), x.shape)
