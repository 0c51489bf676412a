"""The categories and dates in a pandas or polars frame. Neither is imported: both answer the same calls."""

from datetime import date, time
from typing import Any

import numpy as np

_TEXT_TYPES = ("category", "categorical", "enum", "str", "object", "large_string", "dictionary")
_TIME_TYPES = ("date", "time32", "time64", "timestamp", "period")


def category_places(frame: Any) -> list[int]:
    """The positions of the columns of text, of dates or of a categorical type. An array has none."""
    if not hasattr(frame, "columns") or not hasattr(frame, "dtypes"):
        return []
    typed = {
        at: name
        for at, dtype in enumerate(frame.dtypes)
        if (name := _type_name(dtype)).startswith(_TEXT_TYPES + _TIME_TYPES) or name == "time"
    }
    return [at for at, name in typed.items() if name != "object" or _holds_text(frame, at)]


def is_categorical(values: Any) -> bool:
    """Whether a series has a categorical type."""
    return _type_name(getattr(values, "dtype", None)).startswith(("categor", "enum", "dictionary"))


def take_frame_columns(frame: Any, places: Any) -> Any:
    """The frame's columns at these positions."""
    return getattr(frame, "iloc", frame)[:, np.asarray(places).tolist()]


def column_texts(frame: Any, place: int) -> np.ndarray:
    """A column's values as text, with a gap as empty text."""
    column = _column(frame, place)
    codes, levels = (column.to_pandas() if hasattr(column, "to_pandas") else column).factorize()
    return np.array([*map(str, levels.tolist()), ""], object)[codes]


def _type_name(dtype: Any) -> str:
    return "" if getattr(dtype, "kind", "O") in "biuf" and isinstance(dtype, np.dtype) else str(dtype).lower()


def _column(frame: Any, place: int) -> Any:
    return getattr(frame, "iloc", frame)[:, place]


def _holds_text(frame: Any, place: int) -> bool:
    return any(isinstance(value, str | date | time) for value in _column(frame, place).to_list())
