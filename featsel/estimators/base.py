"""What every estimator shares: arrays become a dataset, and parameters become settings."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_array, check_consistent_length
from sklearn.utils.validation import column_or_1d, validate_data

from featsel.data.dataset import Dataset, Kind
from featsel.data.settings import MISSING, SEED
from featsel.errors import FeatselWarning, Remark, check_choice
from featsel.estimators.frames import (
    category_places,
    column_texts,
    is_categorical,
    take_frame_columns,
)
from featsel.io.roles.assign import assign_roles
from featsel.io.roles.kinds import are_dates, label_kind
from featsel.io.settings import ReadSettings
from featsel.io.table import DeclaredRoles, Table
from featsel.targets import TARGETS


def _seed(random_state: int | np.random.RandomState | None) -> int:
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(np.iinfo(np.int32).max))
    return SEED if random_state is None else random_state


def as_texts(values: np.ndarray) -> np.ndarray:
    """A gap becomes empty text, which names no class and no subject."""
    import pandas as pd

    return np.where(pd.isna(values), "", values.astype(str)).astype(object)


def warn_of(notes: Iterable[str]) -> None:
    """Give the caller of `fit` each notice that needs checking."""
    for note in notes:
        if not isinstance(note, Remark):
            warnings.warn(note, FeatselWarning, stacklevel=3)


class Estimator(BaseEstimator):
    """The base of featsel's estimators, which turns X and y into a Dataset."""

    def _dataset(self, X: Any, y: Any = None, reset: bool = True, **checks: Any) -> Dataset:
        tags = self.__sklearn_tags__()
        checks |= {"accept_sparse": "csr", "ensure_all_finite": not tags.input_tags.allow_nan}
        if places := category_places(X):
            data = self._frame_dataset(X, places, reset, checks)
        else:
            x = validate_data(self, X, reset=reset, **checks)
            if sparse.issparse(x):
                x = sparse.csr_array(x, copy=True)
                x.sum_duplicates()
            names = getattr(self, "feature_names_in_", None)
            data = Dataset(x, None if names is None else names.tolist(), source="X")
        if y is not None:
            return self._labelled(data, y)
        if reset and tags.target_tags.required:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        return data

    def _frame_dataset(self, X: Any, places: list[int], reset: bool, checks: dict[str, Any]) -> Dataset:
        """A frame's numbers are the matrix, and its columns of text are categories or dates."""
        self._check_headings(X, reset)
        names, numbers = list(map(str, X.columns)), np.delete(np.arange(X.shape[1]), places)
        x = check_array(take_frame_columns(X, numbers), **checks) if numbers.size else np.empty((len(X), 0))
        text = {at: column_texts(X, at) for at in places}
        dates = [at for at in places if not is_categorical(take_frame_columns(X, at)) and are_dates(text[at])]
        declared = DeclaredRoles(
            kinds={names[at]: Kind.DATE if at in dates else Kind.CATEGORY for at in places}
        )
        table = Table(x, names, text, "X", is_matrix=True, exact_names=True, declared=declared)
        return assign_roles(table, ReadSettings())

    def _check_headings(self, frame: Any, reset: bool) -> None:
        """No row is needed for this, so none is converted."""
        validate_data(self, frame.head(0), reset=reset, skip_check_array=True)

    def _labelled(self, data: Dataset, y: Any) -> Dataset:
        labels, label_type = np.asarray(y), getattr(self, "label_type", None)
        if label_type is not None:
            check_choice("label_type", label_type, list(TARGETS))
        if labels.ndim != 2 or labels.shape[1] == 1:
            labels = column_or_1d(y, warn=True)
        check_consistent_length(data.x, labels)
        if labels.dtype == object and all(isinstance(each, float | None) for each in labels.flat):
            labels = labels.astype(np.float64)
        label_type = label_type or ("classes" if is_categorical(y) else None)
        if labels.ndim == 2 or label_type == "numbers":
            labels, label_type = labels.astype(np.float64), "numbers"
        elif labels.dtype.kind not in "biuf":
            labels, label_type = as_texts(labels), "classes"
        data = replace(data, labels=labels, label_name="y")
        return replace(data, label_kind=label_type or label_kind(labels, data))

    def _settings(self, **instead: Any) -> dict[str, Any]:
        """The parameters by their names in the settings, as plain Python values."""
        params = self.get_params() | instead
        params.pop("label_type", None)
        params["seed"] = _seed(params.pop("random_state"))
        return {
            name: value.item() if isinstance(value, np.generic) else value for name, value in params.items()
        }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = getattr(self, "missing", MISSING[0]) != "error"
        return tags
