"""scikit-learn estimators over the same code as the commands."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from featsel.data.dataset import Dataset
from featsel.data.settings import SEED
from featsel.fsae.settings import FsaeSettings
from featsel.fsae.train import train
from featsel.fsae.transform import transform
from featsel.rank.scores import rank
from featsel.rank.settings import RANK_METHODS, RankSettings
from featsel.rsr.select import select
from featsel.rsr.settings import RsrSettings
from featsel.selection.result import Selection

_HALF = 0.5


class _Estimator(BaseEstimator):
    def _dataset(self, X: Any, y: Any = None, reset: bool = True, **checks: Any) -> Dataset:
        x = validate_data(self, X, accept_sparse="csr", reset=reset, **checks)
        if sparse.issparse(x):
            x = sparse.csr_array(x, copy=True)
            x.sum_duplicates()
        names = getattr(self, "feature_names_in_", None)
        if y is None:
            if reset and self.__sklearn_tags__().target_tags.required:
                raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
            return Dataset(x, None if names is None else names.tolist(), source="X")
        labels = column_or_1d(y, warn=True)
        check_consistent_length(x, labels)
        if labels.dtype.kind not in "biuf":
            import pandas as pd

            labels = np.where(pd.isna(labels), "", labels.astype(str)).astype(object)
        return Dataset(
            x, None if names is None else names.tolist(), labels=labels, label_name="y", source="X"
        )

    def _settings(self, **instead: Any) -> dict[str, Any]:
        """The parameters by their names in the settings, as plain Python values."""
        params = self.get_params() | instead
        params["seed"] = SEED if (seed := params.pop("random_state")) is None else seed
        return {
            name: value.item() if isinstance(value, np.generic) else value for name, value in params.items()
        }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class _Selector(SelectorMixin, _Estimator):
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
        random_state: int | None = SEED,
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
        random_state: int | None = SEED,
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


class FSAE(TransformerMixin, _Estimator):
    """`featsel fsae train` and `transform`. The parameters are their options; `lam` is --lambda.

    `y` is optional, and NaN or None in it marks an unlabelled row. After `fit`, `model_` holds the
    model and `feature_importances_` how much each column feeds the output.
    """

    def __init__(
        self,
        layers: tuple[int, ...] | None = None,
        *,
        keep: float | None = FsaeSettings.keep,
        lam: float | None = None,
        criterion: str | None = None,
        graph: str | None = None,
        recipe: str = FsaeSettings.recipe,
        scale: str | None = None,
        output_scale: str | None = None,
        steps: int | None = None,
        batch_size: int = FsaeSettings.batch_size,
        random_state: int | None = SEED,
    ) -> None:
        self.layers, self.keep, self.lam, self.criterion, self.graph = layers, keep, lam, criterion, graph
        self.recipe, self.scale, self.output_scale = recipe, scale, output_scale
        self.steps, self.batch_size, self.random_state = steps, batch_size, random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        layers = None if self.layers is None else tuple(np.atleast_1d(self.layers).tolist())
        self.model_ = train(self._dataset(X, y), FsaeSettings(**self._settings(layers=layers)))
        self.feature_importances_ = self.model_.feature_scores
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return transform(self.model_, self._dataset(X, reset=False)).x

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return np.array(self.model_.output_names(), dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
