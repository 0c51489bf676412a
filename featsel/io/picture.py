"""A matplotlib figure as PNG, SVG or PDF."""

import io
import warnings
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from featsel.errors import UsageError
from featsel.io.output import open_output

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# With no date in them, two runs give the same bytes.
_METADATA: dict[str, dict[str, Any]] = {".png": {}, ".svg": {"Date": None}, ".pdf": {"CreationDate": None}}


def check_picture_path(path: str) -> None:
    """Refuse a name whose extension is not that of a picture."""
    if PurePath(path).suffix.lower() not in _METADATA:
        raise UsageError(
            f"cannot tell what to draw from the name {path!r}; end it with {', '.join(_METADATA)}"
        )


def keeps_text(path: str) -> bool:
    """Whether the picture holds its words as text, which a viewer draws with its own fonts."""
    return PurePath(path).suffix.lower() == ".svg"


def save_picture(figure: Figure, path: str) -> None:
    """Write a figure. Call it from the main thread: matplotlib's settings are shared by the process."""
    from matplotlib import rc_context

    suffix = PurePath(path).suffix.lower()
    drawn = io.BytesIO()  # the PDF writer hides a full disk behind an error of its own
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "featsel"}), warnings.catch_warnings():
        if keeps_text(path):
            warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure.savefig(drawn, format=suffix[1:], dpi=130, metadata=_METADATA[suffix])
    with open_output(path) as stream:
        stream.write(drawn.getbuffer())
