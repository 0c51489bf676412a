"""A matplotlib figure as PNG, SVG or PDF."""

from __future__ import annotations

import warnings
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from featsel.errors import UsageError
from featsel.io.output import atomic_path

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# With no date in them, two runs give the same bytes.
_METADATA: dict[str, dict[str, Any]] = {".png": {}, ".svg": {"Date": None}, ".pdf": {"CreationDate": None}}


def check_picture_path(path: str) -> None:
    if PurePath(path).suffix.lower() not in _METADATA:
        raise UsageError(
            f"cannot tell what to draw from the name {path!r}; end it with {', '.join(_METADATA)}"
        )


def save_picture(figure: Figure, path: str) -> None:
    from matplotlib import rc_context

    suffix = PurePath(path).suffix.lower()
    style = rc_context({"svg.fonttype": "none", "svg.hashsalt": "featsel"})
    with atomic_path(path) as temporary, style, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(temporary, format=suffix[1:], dpi=130, metadata=_METADATA[suffix])
