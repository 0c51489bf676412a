"""The estimators that choose columns."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from traceback import walk_stack
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.validation import check_is_fitted

from featsel.data.dataset import Dataset, Kind
from featsel.data.settings import MISSING, SEED
from featsel.errors import FeatselError, UsageError, some_of
from featsel.estimators.base import Estimator, as_texts, warn_of
from featsel.estimators.frames import category_places, take_frame_columns
from featsel.estimators.inverse import InverseMixin
from featsel.predict.select import method_for
from featsel.predict.settings import SelectSettings
from featsel.predict.stability import with_stability
from featsel.rank.scores import rank
from featsel.rank.settings import RANK_METHODS, RankSettings
from featsel.rsr.select import select as select_by_rsr
from featsel.rsr.settings import RsrSettings
from featsel.selection.result import Selection

type Names = Sequence[str | int] | str | int | None
type Seed = int | np.random.RandomState | None

_HALF = 0.5
_COLUMN_LISTS = ("include", "forbid", "adjust")


@dataclass(eq=False, repr=False, kw_only=True)
class BaseSelector(InverseMixin, SelectorMixin, Estimator):
    """The parameters, `fit` and `transform` that every selector shares."""

    include: Names = None
    forbid: Names = None
    adjust: Names = None
    keep_outliers: bool = False
    scale: str | None = None
    missing: str = MISSING[0]
    label_type: str | None = None
    random_state: Seed = SEED

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Rows with the same value in `groups`, such as a patient's, are only ever held out together."""
        data = self._dataset(X, y if self._reads_labels() else None, ensure_min_features=self._least_width(X))
        if groups is not None:
            check_consistent_length(data.x, groups)
            subject = {"subject ": as_texts(np.asarray(groups))}
            data = replace(
                data, carried=data.carried | subject, kinds=data.kinds | {"subject ": Kind.SUBJECT}
            )
        # The features are the numbers and then the categories, which the caller knows by their own places.
        categories = category_places(X)
        places = np.array(
            [*np.delete(np.arange(self.n_features_in_), categories), *categories], dtype=np.intp
        )
        in_order = [*map(data.name, range(data.n_features)), *data.carried_of(Kind.CATEGORY, Kind.DATE)]
        names = [in_order[at] for at in np.argsort(places).tolist()]
        self.selection_ = self._select(
            data, {key: _named(key, getattr(self, key), names) for key in _COLUMN_LISTS}
        )
        scores = self.selection_.scores
        assert scores is not None
        self.indices_, self.scores_ = places[self.selection_.indices], np.zeros(self.n_features_in_)
        self.scores_[places[: len(scores)]] = scores
        self._fit_inverse(data, self.selection_, places)
        warn_of(self.selection_.notes)
        return self

    def transform(self, X: Any) -> Any:
        """The chosen columns in their original order, as they are. A frame with text stays a frame."""
        check_is_fitted(self)
        if not self.indices_.size and _feeds_a_pipeline(self):
            raise FeatselError(
                "no column predicts y better than chance does, so none was chosen and the next step of the "
                "Pipeline has no input; give k to take the best columns regardless"
            )
        if not category_places(X):
            return super().transform(X)
        self._check_headings(X, reset=False)
        return take_frame_columns(X, np.sort(self.indices_))

    def _least_width(self, X: Any) -> int:
        return k if isinstance(k := self.get_params()["k"], int) and not category_places(X) else 1

    def _reads_labels(self) -> bool:
        return self.__sklearn_tags__().target_tags.required

    def _select(self, data: Dataset, lists: dict[str, tuple[str, ...]]) -> Selection:
        raise NotImplementedError

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.indices_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _feeds_a_pipeline(selector: BaseSelector) -> bool:
    """Alone or beside other transformers, a selector must give zero columns; scikit-learn checks that."""
    from sklearn.pipeline import Pipeline

    callers = (frame.f_locals.get("self") for frame, _ in walk_stack(None))
    others = (each for each in callers if isinstance(each, BaseEstimator) and each is not selector)
    return isinstance(next(others, None), Pipeline)


def _named(parameter: str, given: Names, names: list[str]) -> tuple[str, ...]:
    """Columns are given by name, by position or as a mask."""
    if given is None:
        return ()
    listed: list[Any] = [given] if isinstance(given, str | int | np.integer) else list(given)
    if listed and all(isinstance(each, bool | np.bool_) for each in listed):
        if len(listed) != len(names):
            raise UsageError(f"{parameter} is a mask of {len(listed)} columns, but X has {len(names)}")
        listed = np.flatnonzero(listed).tolist()
    known = {*names, *range(-len(names), len(names))}
    if absent := [each for each in listed if each not in known]:
        raise UsageError(f"{parameter} names columns that X lacks: {some_of(absent)}")
    return tuple(each if isinstance(each, str) else names[each] for each in listed)


@dataclass(eq=False, repr=False)
class Selector(BaseSelector):
    """`featsel select`: the columns that best predict y. The parameters are its options.

    y may be classes, numbers or several columns of numbers, and a pandas or polars frame may hold text,
    categories and dates. By default `k` comes from the data, and is 0 if nothing predicts y. After `fit`,
    `indices_` holds the chosen columns best first, `scores_` a score for every column, and `selection_`
    the whole result, whose `features` hold the marks, the groups of `fdr` and the frequencies of
    `stability`. As in all of scikit-learn, `transform` keeps the columns in their original order.
    """

    k: int | float | str | None = None
    _: KW_ONLY
    method: str = SelectSettings.method
    tolerance: float | None = None
    fdr: float | None = None
    stability: int | None = None

    def _reads_labels(self) -> bool:
        return True

    def _select(self, data: Dataset, lists: dict[str, tuple[str, ...]]) -> Selection:
        settings = self._settings(**lists)
        resamples = settings.pop("stability")
        method = method_for(data, SelectSettings(**settings))
        selection = method.select(problem := method.problem(data))
        return selection if resamples is None else with_stability(selection, problem, resamples)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.method != SelectSettings.method or self.fdr is not None
        tags.target_tags.multi_output = True
        return tags


@dataclass(eq=False, repr=False)
class RSRSelector(BaseSelector):
    """`featsel rsr select`. The parameters are its options; `lam` is --lambda.

    `k` is a count, a share or "auto", and by default half of the features. After `fit`, `indices_`
    holds the chosen columns best first, `scores_` a score for every column, and `selection_` the
    whole result. As in all of scikit-learn, `transform` keeps the columns in their original order.
    """

    k: int | float | str | None = None
    _: KW_ONLY
    explain: float | None = None
    preserve: str = RsrSettings.preserve
    solver: str | None = None
    p: float | None = None
    lam: float | None = None
    lambda_ratio: float | None = None
    ridge: float | None = None
    tol: float | None = None
    max_iter: int | None = None

    def _select(self, data: Dataset, lists: dict[str, tuple[str, ...]]) -> Selection:
        k = _HALF if self.k is None and self.explain is None else self.k
        selection = select_by_rsr(data, RsrSettings(**self._settings(k=k, **lists)))
        self.n_iter_ = selection.iterations
        return selection

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.preserve == "labels"
        return tags


@dataclass(eq=False, repr=False)
class ScoreSelector(BaseSelector):
    """`featsel rank`. `method` is fisher, laplacian, trace-ratio or variance; the rest is as RSRSelector."""

    method: str = RANK_METHODS[0]
    k: int | float | str = _HALF
    _: KW_ONLY
    neighbors: int | None = None

    def _reads_labels(self) -> bool:
        return self.method in ("fisher", "trace-ratio")

    def _select(self, data: Dataset, lists: dict[str, tuple[str, ...]]) -> Selection:
        return rank(data, RankSettings(**self._settings(**lists)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.method == "fisher"
        return tags
