"""The estimators that choose columns."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from featsel.data.dataset import Dataset
from featsel.data.settings import SEED
from featsel.estimators.base import Estimator
from featsel.rank.scores import rank
from featsel.rank.settings import RANK_METHODS, RankSettings
from featsel.rsr.select import select
from featsel.rsr.settings import RsrSettings
from featsel.selection.result import Selection

_HALF = 0.5


class _Selector(SelectorMixin, Estimator):
    k: int | float | str | None

    def fit(self, X: Any, y: Any = None) -> Self:
        data = self._dataset(
            X,
            y if self._reads_labels() else None,
            ensure_min_features=self.k if isinstance(self.k, int) else 1,
        )
        self.selection_ = self._select(data)
        self.indices_, self.scores_ = self.selection_.indices, self.selection_.scores
        return self

    def _reads_labels(self) -> bool:
        return self.__sklearn_tags__().target_tags.required

    def _select(self, data: Dataset) -> Selection:
        raise NotImplementedError

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.indices_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class RSRSelector(_Selector):
    """`featsel rsr select`. The parameters are its options; `lam` is --lambda.

    `k` is a count, a share or "auto", and by default half of the features. After `fit`, `indices_`
    holds the chosen columns best first, `scores_` a score for every column, and `selection_` the
    whole result. As in all of scikit-learn, `transform` keeps the columns in their original order.
    """

    def __init__(
        self,
        k: int | float | str | None = None,
        *,
        explain: float | None = None,
        preserve: str = RsrSettings.preserve,
        solver: str | None = None,
        p: float | None = None,
        lam: float | None = None,
        lambda_ratio: float | None = None,
        tol: float | None = None,
        max_iter: int | None = None,
        keep_outliers: bool = False,
        scale: str = RsrSettings.scale,
        random_state: int | np.random.RandomState | None = SEED,
    ) -> None:
        self.k, self.explain, self.preserve, self.solver, self.p = k, explain, preserve, solver, p
        self.lam, self.lambda_ratio, self.tol, self.max_iter = lam, lambda_ratio, tol, max_iter
        self.keep_outliers, self.scale, self.random_state = keep_outliers, scale, random_state

    def _select(self, data: Dataset) -> Selection:
        k = _HALF if self.k is None and self.explain is None else self.k
        selection = select(data, RsrSettings(**self._settings(k=k)))
        self.n_iter_ = selection.iterations
        return selection

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.preserve == "labels"
        return tags


class ScoreSelector(_Selector):
    """`featsel rank`. `method` is fisher, laplacian, trace-ratio or variance; the rest is as RSRSelector."""

    def __init__(
        self,
        method: str = RANK_METHODS[0],
        k: int | float | str = _HALF,
        *,
        neighbors: int = RankSettings.neighbors,
        scale: str | None = None,
        random_state: int | np.random.RandomState | None = SEED,
    ) -> None:
        self.method, self.k, self.neighbors = method, k, neighbors
        self.scale, self.random_state = scale, random_state

    def _reads_labels(self) -> bool:
        return self.method in ("fisher", "trace-ratio")

    def _select(self, data: Dataset) -> Selection:
        return rank(data, RankSettings(**self._settings()))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.method == "fisher"
        return tags
