"""LIBSVM and SVMlight text: on each line a label, and then index:value for each value that is not zero."""

from __future__ import annotations

import os
import re
from dataclasses import replace

import numpy as np
from sklearn.datasets import load_svmlight_file

from featsel.compute.memory import require_memory
from featsel.data.dataset import Dataset
from featsel.data.matrix import Matrix
from featsel.errors import FeatselError, UsageError
from featsel.io.formats.arrays.disk import open_matrix
from featsel.io.formats.arrays.guards import decoding
from featsel.io.formats.arrays.variables import with_heading
from featsel.io.formats.protocol import Codec
from featsel.io.settings import ReadSettings
from featsel.io.source import Source
from featsel.io.table import Table, assign_roles, refuse_key

_NAME = re.compile(r"f(\d{1,9})")
"""Features are named by their index in the file, so two files agree though one lacks the first or last."""
_BYTES_PER_CHARACTER = 4  # the shortest entry, "1:1 ", becomes 16 bytes


def read(source: Source, settings: ReadSettings, stream: bool) -> Dataset:
    refuse_key(settings, source.name)
    if settings.transpose:
        raise UsageError(f"each line of {source.name} is a sample, with its label; leave out --transpose")
    with source.on_disk() as source:
        x, labels = _load(source)
        known = list(map(_NAME.fullmatch, (settings.wanted and settings.wanted.names) or ()))
        wanted = [int(found[1]) for found in known if found]
        x.resize(x.shape[0], max(x.shape[1], 1 + max(wanted, default=0)))
        first = 0 if 0 in wanted or 0 in x.indices else 1
        x = open_matrix(x[:, first:], source, stream)
    # A selection from a file of another format is matched by position.
    names = [f"f{first + at}" for at in range(x.shape[1])] if all(known) else None
    is_own = settings.labels is None and (settings.label is None or settings.label.lower() == "label")
    rest = replace(settings, label="") if is_own else settings
    return assign_roles(Table(x, names), rest, False, source=source.name, labels=labels if is_own else None)


def read_labels(source: Source, settings: ReadSettings) -> list[np.ndarray]:
    with source.on_disk() as source:
        return [with_heading("label", _load(source)[1])]


def _load(source: Source) -> tuple[Matrix, np.ndarray]:
    require_memory(_BYTES_PER_CHARACTER * os.path.getsize(source.path), f"reading {source.name}")
    with decoding(source.name), open(source.path, "rb") as file:
        try:
            return load_svmlight_file(file, zero_based=True)
        except ValueError as error:
            if re.search(r"b'[-+.\d]+,[-+.,\d]+'", str(error)):
                raise FeatselError(
                    f"{source.name} gives a row several labels, and featsel takes one"
                ) from error
            raise


CODEC = Codec(read, read_labels=read_labels)
