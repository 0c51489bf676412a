"""Writing Parquet, one row group for each chunk."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from featsel.data.dataset import Kind
from featsel.io.formats.arrays.export import Export, dense_parts, table_variables
from featsel.io.names import distinct
from featsel.io.output import atomic_path
from featsel.io.table import ROLES_KEY, DeclaredRoles, Table


def write(tables: Iterable[Table], path: str) -> None:
    """The ID and the carried columns, then the features, then the label.

    The types come first in the file, and only the last chunk settles them, so the numbers wait on disk.
    """
    export, dtypes = Export(tables), []
    with atomic_path(path) as temporary, tempfile.TemporaryFile(dir=os.path.dirname(temporary)) as waiting:
        for x in chain.from_iterable(map(dense_parts, export.matrices())):
            np.save(waiting, x)
            dtypes.append(x.dtype)
        waiting.seek(0)
        dtype, start = np.result_type(*set(dtypes)), 0
        others, order, roles = _layout(export)
        types = {name: _array(values[:0]).type for name, values in others.items()}
        fields = [(name, types.get(name, pa.from_numpy_dtype(dtype))) for name in order]
        schema = pa.schema(fields, {ROLES_KEY: roles.to_json()})
        with pq.ParquetWriter(temporary, schema) as writer:
            for _ in dtypes:
                x = np.load(waiting).astype(dtype, order="F", copy=False)
                columns = dict(zip(export.number_names, map(pa.array, x.T), strict=True))
                columns |= {name: _array(values[start : start + len(x)]) for name, values in others.items()}
                writer.write_table(pa.table([columns[name] for name in order], schema=schema))
                start += len(x)


def write_table(columns: dict[str, Any], path: str) -> None:
    with atomic_path(path) as temporary:
        pq.write_table(
            pa.table({name: _array(values) for name, values in table_variables(columns).items()}), temporary
        )


def _layout(export: Export) -> tuple[dict[str, np.ndarray], list[str], DeclaredRoles]:
    """The columns that are not in the matrix, the order of all columns, and their roles."""
    side, features, carried = export.side(), export.names, export.outline.side.carried
    categories = {features[at]: side.carried[features[at]] for at in export.outline.text}
    side = replace(side, carried={name: side.carried[name] for name in carried if name not in categories})
    leading, labels = side.before_features(), side.after_features()
    # Features have the first claim to a name, since they are matched by it.
    names = distinct([*features, *(name for name, _ in leading + labels)])[len(features) :]
    before, after = names[: len(leading)], names[len(leading) :]
    # Where an option names another label or ID, the former one is still no feature.
    kinds = dict.fromkeys(names, Kind.TEXT) | dict.fromkeys(categories, Kind.CATEGORY)
    for key, name in zip(before[side.ids is not None :], side.carried, strict=True):
        kinds[key] = side.kinds.get(name, Kind.TEXT)
    roles = DeclaredRoles(after, "" if side.ids is None else before[0], kinds, len(features) + len(names))
    others = dict(zip(names, (values for _, values in leading + labels), strict=True))
    return others | categories, [*before, *features, *after], roles


def _array(values: np.ndarray) -> pa.Array:
    """Empty text is a gap."""
    return pa.array(values, pa.string(), mask=values == "") if values.dtype == object else pa.array(values)
