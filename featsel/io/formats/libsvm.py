"""LIBSVM and SVMlight text: on each line a label, and then index:value for each value that is not zero."""

import os
import re
from dataclasses import replace

import numpy as np
from sklearn.datasets import load_svmlight_file

from featsel.compute.memory import require_memory
from featsel.data.dataset import Kind
from featsel.data.matrix import Matrix
from featsel.errors import FeatselError, UsageError
from featsel.io.cells import as_text
from featsel.io.formats import FileSettings
from featsel.io.formats.disk import opened
from featsel.io.formats.guards import decoding
from featsel.io.formats.protocol import Codec, Request
from featsel.io.source import Source
from featsel.io.table import SideColumns, Table

_NAME = re.compile(r"f(\d{1,9})")
"""Features are named by their index in the file, so two files agree though one lacks the first or last."""
_BYTES_PER_CHARACTER = 4  # the shortest entry, "1:1 ", becomes 16 bytes


def read(source: Source, settings: FileSettings, request: Request) -> Table:
    """The sparse matrix, wide enough for any features that are needed, and the first value of each line."""
    if settings.transpose:
        raise UsageError(f"each line of {source.name} is a sample, with its label; leave out --transpose")
    with source.on_disk() as source:
        x, labels, queries = _load(source)
        side = SideColumns(labels)
        if len(queries) == len(labels) and len(set(queries)) > 1:
            side = replace(side, carried={"qid": as_text(queries)}, kinds={"qid": Kind.SUBJECT})
        table = Table(x, source=source.name, is_matrix=True, side=side)
        if request.cells_only:
            return table
        known = list(map(_NAME.fullmatch, request.needed))
        needed = [int(found[1]) for found in known if found]
        x.resize(x.shape[0], max(x.shape[1], 1 + max(needed, default=0)))
        first = 0 if 0 in needed or 0 in x.indices else 1
        table = opened(replace(table, x=x[:, first:]), source, request)
    # A selection from a file of another format is matched by position.
    return replace(table, names=[f"f{first + at}" for at in range(table.width)] if all(known) else None)


def _load(source: Source) -> tuple[Matrix, np.ndarray, np.ndarray]:
    require_memory(_BYTES_PER_CHARACTER * os.path.getsize(source.path), f"reading {source.name}")
    with decoding(source.name), open(source.path, "rb") as file:
        try:
            return load_svmlight_file(file, zero_based=True, query_id=True)
        except ValueError as error:
            if re.search(r"b'[-+.\d]+,[-+.,\d]+'", str(error)):
                raise FeatselError(
                    f"{source.name} gives a row several labels, and featsel takes one"
                ) from error
            raise


CODEC = Codec(read)
