"""Text variables for a v5 MAT-file.

scipy takes 70 µs a cell, and writes UTF-8 in a way that Octave cuts short. This is UTF-16, as MATLAB's is.
"""

from __future__ import annotations

import struct
import sys

import numpy as np

_INT8, _INT32, _UINT32, _MATRIX, _UTF16, _UTF32 = 1, 5, 6, 14, 17, 18
_CELL_CLASS, _CHAR_CLASS = 1, 4
_ORDER = "le" if sys.byteorder == "little" else "be"  # scipy, which writes the rest, uses the machine's


def text_variable(name: str, value: str | np.ndarray) -> bytes:
    """A char array from a str, or a cell array from an array of them."""
    if isinstance(value, str):
        return _chars(value, name)
    cells = b"".join(map(_chars, value.ravel(order="F").tolist()))
    return _array(_CELL_CLASS, (len(value), value.size // max(len(value), 1)), name, cells)


def _chars(text: str, name: str = "") -> bytes:
    kind, encoded = _UTF16, text.encode(f"utf-16-{_ORDER}", "replace")
    if len(encoded) > 2 * len(text):  # scipy cannot load a character that takes two units
        kind, encoded = _UTF32, text.encode(f"utf-32-{_ORDER}", "replace")
    return _array(_CHAR_CLASS, (int(bool(text)), len(text)), name, _element(kind, encoded))


def _array(matlab_class: int, shape: tuple[int, int], name: str, content: bytes) -> bytes:
    flags_and_shape = struct.pack("=8I", _UINT32, 8, matlab_class, 0, _INT32, 8, *shape)
    return _element(_MATRIX, flags_and_shape + _element(_INT8, name.encode()) + content)


def _element(kind: int, content: bytes) -> bytes:
    return struct.pack("=II", kind, len(content)) + content + bytes(-len(content) % 8)
