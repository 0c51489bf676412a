"""MATLAB's MAT-files: every version is read, and v5 is written, which every MATLAB and Octave loads."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from featsel.compute.memory import require_memory
from featsel.data.dataset import Dataset
from featsel.data.matrix import is_sparse
from featsel.errors import FeatselError
from featsel.io.formats import FORMATS
from featsel.io.formats.arrays.assemble import find_parts, label_columns
from featsel.io.formats.arrays.export import Export, table_variables
from featsel.io.formats.arrays.guards import Result, isolated
from featsel.io.formats.arrays.variables import Variables
from featsel.io.formats.matlab.chars import text_variable
from featsel.io.formats.protocol import Codec
from featsel.io.output import atomic_path
from featsel.io.settings import ReadSettings
from featsel.io.source import Source

_BANNER = b"MATLAB 5.0 MAT-file, written by featsel".ljust(116)
"""The file's first bytes. The banner that scipy writes holds the time, so no two runs would agree."""
_LARGEST_VARIABLE = 2**31


def read(source: Source, settings: ReadSettings, stream: bool) -> Dataset:
    if _is_hdf5(source):
        return FORMATS["h5"].load().read(source, settings, stream)
    with source.on_disk() as source:
        return _consult(source, settings, find_parts).dataset(source, stream)


def read_labels(source: Source, settings: ReadSettings) -> list[np.ndarray]:
    if _is_hdf5(source):
        from featsel.io.formats.hdf5 import codec as hdf5

        return hdf5.read_labels(source, settings)
    with source.on_disk() as source:
        return _consult(source, settings, label_columns)


def write(chunks: Iterable[Dataset], path: str) -> None:
    """The format stores columns, so the whole matrix is gathered first."""
    from scipy import sparse

    export, parts, size = Export(chunks), [], 0
    for x in export.matrices():
        size += 12 * x.nnz if is_sparse(x) else x.nbytes
        if size >= _LARGEST_VARIABLE:
            raise FeatselError(f"cannot write {path}: a .mat file holds under 2 GiB a matrix; write .h5")
        require_memory(2 * size, f"writing {path}", ".h5, .npy and .csv are written in blocks")
        parts.append(x)
    # MATLAB's only sparse numbers are doubles.
    x = sparse.vstack(parts, "csc", np.float64) if is_sparse(parts[0]) else np.concatenate(parts)
    parts.clear()
    _save({"X": x, **_doubles(export.variables())}, path)


def write_table(columns: dict[str, Any], path: str) -> None:
    _save(_doubles(table_variables(columns)), path)


def _is_hdf5(source: Source) -> bool:
    return source.head[124:128] in (b"\x00\x02IM", b"\x02\x00MI")


def _consult(
    source: Source, settings: ReadSettings, find: Callable[[Variables, ReadSettings, str], Result]
) -> Result:
    """scipy trusts the tags in a file, and crashes on wrong ones, so it reads in a child process."""
    from featsel.io.formats.matlab.v5 import mat5_variables

    return isolated(lambda: find(mat5_variables(source), settings, source.name), source)


def _doubles(variables: dict[str, Any]) -> dict[str, Any]:
    """MATLAB's integers round and saturate in arithmetic, so its users expect doubles."""
    return {
        name: value.astype(np.float64) if isinstance(value, np.ndarray) and value.dtype != object else value
        for name, value in variables.items()
    }


def _save(variables: dict[str, Any], path: str) -> None:
    from scipy.io import savemat

    with atomic_path(path) as temporary, open(temporary, "wb") as file:
        savemat(file, {})  # the header; past it, savemat only adds variables
        for name, value in variables.items():
            if isinstance(value, str) or value.dtype == object:
                file.write(text_variable(name, value))
            else:
                savemat(file, {name: value}, oned_as="column")
        file.seek(0)
        file.write(_BANNER)


CODEC = Codec(read, read_labels=read_labels, write=write, write_table=write_table)
