"""`inverse_transform` for the selectors: the columns that were left out, predicted from the chosen ones."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from featsel.data.categories import with_categories
from featsel.data.dataset import Dataset
from featsel.data.matrix import to_dense
from featsel.data.splits import sample_rows
from featsel.estimators.frames import column_texts, take_frame_columns
from featsel.linalg.prepared import compacted
from featsel.selection.reconstruction import Reconstruction, Training
from featsel.selection.result import Selection
from featsel.selection.settings import SelectionSettings

# Every saved estimator holds the regression, though few callers use it, so its size is bounded.
_MOST_WEIGHTS = 2**20
_FEWEST_PREDICTORS = 64
_FEWEST_ROWS = 2000
_ROWS_PER_PREDICTOR = 20  # more rows could lower the squared error by a twentieth at most


class _Inverse:
    """The regression, fitted when it is first used or saved. A saved estimator holds no training row."""

    def __init__(self, sample: Dataset, chosen: np.ndarray, settings: SelectionSettings) -> None:
        self._pending = sample, chosen, settings

    @cached_property
    def model(self) -> Reconstruction:
        sample, chosen, settings = self._pending
        model = Training.of(compacted(with_categories(sample)), chosen, settings).fit()
        del self._pending
        return model

    def __getstate__(self) -> dict[str, Any]:
        return {"model": self.model}


class InverseMixin:
    indices_: np.ndarray

    def _fit_inverse(self, data: Dataset, selection: Selection, places: np.ndarray) -> None:
        """`places` holds the position in X of each number of `data`, and then of each category."""
        settings = selection.shared_settings()
        chosen = selection.indices[: max(_FEWEST_PREDICTORS, _MOST_WEIGHTS // len(places))]
        if (count := max(_FEWEST_ROWS, _ROWS_PER_PREDICTOR * len(chosen))) < data.n_samples:
            data = data.keep_rows(sample_rows(data.classes()[0], count, settings.seed))
        else:
            data = replace(data, x=data.x.copy())  # the caller may write to its own
        self._inverse = _Inverse(data, chosen, settings) if chosen.size else None
        self._places = places

    def inverse_transform(self, X: Any) -> np.ndarray:
        """Every column in its own units, from the output of `transform`, as `featsel reconstruct` gives.

        The chosen columns keep their values. The result is dense, and holds objects if `fit` saw text.
        """
        check_is_fitted(self)
        if self._inverse is None:
            raise ValueError("no column was chosen, so there is nothing to rebuild the others from")
        model, kept = self._inverse.model, np.sort(self.indices_)
        features = np.argsort(self._places)[kept]
        is_category = np.isin(features, list(model.outputs.levels))
        if not is_category.any():
            X = to_dense(_numbers(X))
        elif not hasattr(X, "columns"):
            X = np.asarray(X, dtype=object)
        if X.shape[1:] != kept.shape:
            raise ValueError(f"X has the shape {X.shape}, but {len(kept)} columns were chosen")

        measured, texts = np.empty(X.shape), {}
        if (numbers := np.flatnonzero(~is_category)).size:
            measured[:, numbers] = _numbers(take_frame_columns(X, numbers))
        for at in np.flatnonzero(is_category).tolist():
            texts[kept[at]] = column_texts(X, at) if hasattr(X, "columns") else X[:, at].astype(str)
            measured[:, at] = model.outputs.codes_of(features[at], texts[kept[at]])
        rebuilt = model.rebuild(measured[:, np.searchsorted(kept, self._places[model.chosen])])
        rebuilt[:, features] = np.where(np.isfinite(measured), measured, rebuilt[:, features])
        if not model.outputs.levels:
            return rebuilt.astype(X.dtype, copy=False)
        whole = rebuilt[:, np.argsort(self._places)].astype(object)
        for index, levels in model.outputs.levels.items():
            place = self._places[index]
            whole[:, place] = texts[place] if place in texts else levels[rebuilt[:, index].astype(np.intp)]
        return whole


def _numbers(X: Any) -> Any:
    checks = {"accept_sparse": "csr", "ensure_all_finite": False, "ensure_min_features": 0}
    return check_array(X, dtype=[np.float64, np.float32], **checks)
