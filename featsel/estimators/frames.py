"""The categories in a pandas or polars frame. Neither library is imported: both answer the same calls."""

from __future__ import annotations

from typing import Any

import numpy as np

_TEXT_TYPES = ("category", "categorical", "enum", "str", "object", "large_string", "dictionary")


def category_places(frame: Any) -> list[int]:
    """The positions of the columns of text or of a categorical type. An array has none."""
    if not hasattr(frame, "columns") or not hasattr(frame, "dtypes"):
        return []
    typed = [at for at, dtype in enumerate(frame.dtypes) if str(dtype).lower().startswith(_TEXT_TYPES)]
    return [at for at in typed if str(_column(frame, at).dtype) != "object" or _holds_text(frame, at)]


def with_names(frame: Any) -> Any:
    """A polars frame as a pandas one, since scikit-learn before 1.9 overlooks the names in polars 2."""
    return frame.to_pandas() if type(frame).__module__.startswith("polars") else frame


def take_frame_columns(frame: Any, places: Any) -> Any:
    """The frame's columns at these positions."""
    return getattr(frame, "iloc", frame)[:, np.asarray(places).tolist()]


def column_texts(frame: Any, place: int) -> np.ndarray:
    """A column's values as text, with a gap as empty text."""
    column = _column(frame, place)
    is_gap = np.asarray(column.isna() if hasattr(column, "isna") else column.is_null())
    return np.where(is_gap, "", np.array(list(map(str, column.to_list())), dtype=object))


def _column(frame: Any, place: int) -> Any:
    return getattr(frame, "iloc", frame)[:, place]


def _holds_text(frame: Any, place: int) -> bool:
    return any(isinstance(value, str) for value in _column(frame, place).to_list())
