"""What every estimator shares: arrays become a dataset, and parameters become settings."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.validation import column_or_1d, validate_data

from featsel.data.dataset import Dataset
from featsel.data.settings import SEED


def _seed(random_state: int | np.random.RandomState | None) -> int:
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(np.iinfo(np.int32).max))
    return SEED if random_state is None else random_state


class Estimator(BaseEstimator):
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
        params["seed"] = _seed(params.pop("random_state"))
        return {
            name: value.item() if isinstance(value, np.generic) else value for name, value in params.items()
        }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
