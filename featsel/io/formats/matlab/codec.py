"""MATLAB's MAT-files: every version is read, and v5 is written, which every MATLAB and Octave loads."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from featsel.compute.memory import require_memory
from featsel.data.matrix import is_sparse
from featsel.errors import FeatselError
from featsel.io.formats import FORMATS
from featsel.io.formats.arrays.disk import opened
from featsel.io.formats.arrays.export import Export, table_variables
from featsel.io.formats.arrays.guards import isolated
from featsel.io.formats.matlab.chars import text_variable
from featsel.io.formats.protocol import Codec, FileSettings, Request
from featsel.io.formats.variables import table_of_variables
from featsel.io.output import atomic_path
from featsel.io.source import Source
from featsel.io.table import Table

_BANNER = b"MATLAB 5.0 MAT-file, written by featsel".ljust(116)
"""The file's first bytes. The banner that scipy writes holds the time, so no two runs would agree."""
_LARGEST_VARIABLE = 2**31


def read(source: Source, settings: FileSettings, request: Request) -> Table:
    """The table in a MAT-file. scipy crashes on wrong tags, so it reads in a child process."""
    if source.head[124:128] in (b"\x00\x02IM", b"\x02\x00MI"):  # v7.3
        return FORMATS["h5"].load().read(source, settings, request)
    from featsel.io.formats.matlab.v5 import mat5_variables

    with source.on_disk() as source:
        table = isolated(
            lambda: table_of_variables(mat5_variables(source), settings, request, source.name), source
        )
        return opened(table, source, request)


def write(tables: Iterable[Table], path: str) -> None:
    """The format stores columns, so the whole matrix is gathered first."""
    from scipy import sparse

    export, parts, size = Export(tables), [], 0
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


CODEC = Codec(read, write=write, write_table=write_table)
