"""HDF5 files, of any layout in `layouts`, and MATLAB's v7.3, which is one too."""

from __future__ import annotations

from collections.abc import Callable

import h5py
import numpy as np

from featsel.data.dataset import Dataset
from featsel.io.formats.arrays.assemble import find_parts, label_columns
from featsel.io.formats.arrays.guards import Result, decoding, isolated
from featsel.io.formats.arrays.variables import Variables
from featsel.io.formats.hdf5.layouts import flat_variables, hdf5_variables
from featsel.io.formats.hdf5.nodes import Nodes
from featsel.io.formats.hdf5.writer import write, write_table
from featsel.io.formats.protocol import Codec
from featsel.io.settings import ReadSettings
from featsel.io.source import Source


def read(source: Source, settings: ReadSettings, stream: bool) -> Dataset:
    with source.on_disk() as source:
        return _consult(source, settings, find_parts).dataset(source, stream)


def read_labels(source: Source, settings: ReadSettings) -> list[np.ndarray]:
    with source.on_disk() as source:
        return _consult(source, settings, label_columns)


def _consult(
    source: Source, settings: ReadSettings, use: Callable[[Variables, ReadSettings, str], Result]
) -> Result:
    def run() -> Result:
        with h5py.File(source.path, "r") as file:
            if not is_matlab:
                return use(hdf5_variables(file, nodes), settings, source.name)
            from featsel.io.formats.matlab.v73 import matlab_variables

            return use(matlab_variables(file, nodes), settings, source.name)

    is_matlab, nodes = source.head.startswith(b"MATLAB"), Nodes(source)
    if not is_matlab:
        with decoding(source.name), h5py.File(source.path, "r") as file:
            if (variables := flat_variables(file, nodes)) is not None:
                return use(variables, settings, source.name)
    return isolated(run, source)


CODEC = Codec(read, read_labels=read_labels, write=write, write_table=write_table)
