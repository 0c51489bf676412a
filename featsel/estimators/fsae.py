"""The estimator that learns new features."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from featsel.data.settings import SEED
from featsel.estimators.base import Estimator
from featsel.fsae.settings import FsaeSettings
from featsel.fsae.train import train
from featsel.fsae.transform import transform


class FSAE(TransformerMixin, Estimator):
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
        random_state: int | np.random.RandomState | None = SEED,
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
        OneToOneFeatureMixin.get_feature_names_out(self, input_features)  # refuses names not seen by fit
        return np.array(self.model_.output_names(), dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
