"""The variables of a MAT-file up to v7, as scipy reads them. A plain matrix is loaded only if it is used."""

from __future__ import annotations

import math
import os
import warnings
from functools import cache, partial
from typing import Any

import numpy as np
from scipy.io import loadmat, whosmat

from featsel.compute.memory import require_memory
from featsel.errors import FeatselError
from featsel.io.formats.arrays.guards import allow_time_for, check_declared_size, damaged
from featsel.io.formats.matlab.values import flatten_all, load_with_objects
from featsel.io.formats.variables import Variable, Variables
from featsel.io.source import Source
from featsel.io.table import COMPLEX

_CLASSES = {name: np.dtype(name) for name in ("double", "single")}
_CLASSES |= {
    f"{sign}int{bits}": np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)
}
_CODECS = {b"IM": "utf-16-le", b"MI": "utf-16-be"}
"""By the mark of byte order that ends the header."""
_COPIES = 2  # one in the child process, and one in its parent
_USUAL_COMPRESSION = 20  # for the time to read structs and cells, whose sizes scipy does not list


def mat5_variables(source: Source) -> Variables:
    size = os.path.getsize(source.path)
    if _has_objects(source.head):
        require_memory(_COPIES * size, f"reading {source.name}")
        allow_time_for(_USUAL_COMPRESSION * size)
        return load_with_objects(source, None)
    with open(source.path, "rb") as file:
        listed = whosmat(file, chars_as_strings=False)
        if file.tell() > size:  # scipy steps over each variable, and does not mind stepping past the end
            raise damaged(source.name, "a variable is cut short")
    if len({name for name, *_ in listed}) < len(listed):
        raise damaged(source.name, "two variables have one name")
    others = [name for name, _, kind in listed if kind not in _CLASSES]
    loaded = _load_others(source, others) if others else {}
    variables: Variables = {}
    for name, shape, kind in listed:
        if name in others:
            variables |= {path: each for path, each in loaded.items() if _top(path) == name}
        else:
            variables[name] = Variable(
                "numbers", shape, cache(partial(_load_matrix, source, name, shape, kind))
            )
    return variables


def _has_objects(head: bytes) -> bool:
    """Whether the header points to the subsystem, where tables, strings and categoricals are kept."""
    return head[126:128] in _CODECS and bool(head[116:124].strip(b"\0 "))


def _top(path: str) -> str:
    return path.replace("{", ".").partition(".")[0]


def _load(source: Source, names: list[str], **options: Any) -> dict[str, Any]:
    # Without the codec, scipy reads the 16-bit characters of a v6 file as bytes of UTF-8. v4 has none.
    if codec := _CODECS.get(source.head[126:128]):
        options["uint16_codec"] = codec
    return loadmat(source.path, appendmat=False, variable_names=names, spmatrix=False, **options)


def _load_matrix(source: Source, name: str, shape: tuple[int, ...], kind: str) -> np.ndarray:
    """The matrix in its MATLAB class. A file may hold small whole doubles as bytes."""
    size = math.prod(shape) * _CLASSES[kind].itemsize
    what = f"{source.name}: the {' × '.join(f'{side:,}' for side in shape)} matrix {name!r}"
    check_declared_size(size, what, source.path, _CLASSES[kind].itemsize)
    require_memory(_COPIES * size, what, "saved with -v7.3 it could be read in blocks")
    allow_time_for(size)
    values = _load(source, [name])[name]
    if values.dtype.kind == "c":
        raise FeatselError(f"{source.name}: {name!r} {COMPLEX}")
    return values.astype(_CLASSES[kind], copy=False)


def _load_others(source: Source, names: list[str]) -> Variables:
    """Text, cells, structs, logicals and sparse matrices."""
    allow_time_for(_USUAL_COMPRESSION * os.path.getsize(source.path))
    try:
        try:
            with warnings.catch_warnings(action="error", category=np.exceptions.ComplexWarning):
                return flatten_all(_load(source, names, mat_dtype=True))
        except np.exceptions.ComplexWarning:  # with mat_dtype, scipy would drop the imaginary part
            return flatten_all(_load(source, names))
    except TypeError:  # scipy's, on a character that takes two UTF-16 units
        return load_with_objects(source, names)
