"""The estimator that learns new features."""

from typing import Any, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from featsel.data.settings import SEED
from featsel.estimators.base import Estimator, warn_of
from featsel.fsae.settings import FsaeSettings
from featsel.fsae.train import train, training_features
from featsel.fsae.transform import check_scale, transform


class FSAE(TransformerMixin, Estimator):
    """`featsel fsae train` and `transform`. The parameters are their options; `lam` is --lambda.

    `y` holds classes or numbers and is optional; NaN or None in it marks an unlabelled row.
    After `fit`, `model_` holds the model and `feature_importances_` how much each column helps.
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
        batch_size: int | None = None,
        label_type: str | None = None,
        missing: str = FsaeSettings.missing,
        keep_outliers: bool = False,
        any_scale: bool = False,
        random_state: int | np.random.RandomState | None = SEED,
    ) -> None:
        self.layers, self.keep, self.lam, self.criterion, self.graph = layers, keep, lam, criterion, graph
        self.recipe, self.scale, self.output_scale = recipe, scale, output_scale
        self.steps, self.batch_size, self.random_state = steps, batch_size, random_state
        self.label_type, self.missing, self.any_scale = label_type, missing, any_scale
        self.keep_outliers = keep_outliers

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train on the rows of `X`, guided by `y` if it is given."""
        layers = None if self.layers is None else tuple(np.atleast_1d(self.layers).tolist())
        given = self._settings(layers=layers)
        del given["any_scale"]
        settings = FsaeSettings(**given)
        data = training_features(self._dataset(X, y), settings)
        self.model_ = train(data, settings)
        warn_of(self.model_.notes)
        self.feature_importances_ = np.zeros(self.n_features_in_)
        places = [data.column(at) - 1 for at in range(data.n_features)]
        self.feature_importances_[places] = self.model_.feature_scores
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The selected units for each row of `X`."""
        check_is_fitted(self)
        data = self._dataset(X, reset=False)
        if not self.any_scale:
            check_scale(self.model_, data, None, "set any_scale=True")
        return transform(self.model_, data).x

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the selected units, such as h2_17."""
        OneToOneFeatureMixin.get_feature_names_out(self, input_features)  # refuses names that fit did not get
        return np.array(self.model_.output_names(), dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
