"""What the binary writers share: the matrix a chunk at a time, and then the columns that travel with it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from featsel.data.dataset import Kind
from featsel.data.matrix import Matrix, is_sparse, to_dense
from featsel.io.blocks import rows_per_block
from featsel.io.cells import as_text, text_array, tidy_labels
from featsel.io.table import SideColumns, Table


class Export:
    """Hands over the numbers of a table a run of rows at a time, and then every other column whole."""

    def __init__(self, tables: Iterable[Table]) -> None:
        first = next(rest := iter(tables))
        self._tables = chain(iter([first]), rest)  # an iterator lets go of its list once it is spent
        self._sides: list[SideColumns] = []
        self.outline = replace(first, x=np.empty((0, first.x.shape[1])), copy=None)
        """The table's headings and annotations."""
        self.names = self.outline.names or []
        self.number_names = [self.names[at] for at in self.outline.numeric().tolist()]

    def runs(self) -> Iterator[Table]:
        """Each run of rows."""
        for table in self._tables:
            categories = {self.names[at]: texts for at, texts in table.text.items()}
            kinds = dict.fromkeys(categories, Kind.CATEGORY) | table.side.kinds
            self._sides.append(replace(table.side, carried=table.side.carried | categories, kinds=kinds))
            yield table

    def side(self) -> SideColumns:
        """The labels, IDs and carried columns of all rows, once the runs are taken.

        The features that are categories are the last of the carried columns.
        """
        sides, first = self._sides, self._sides[0]
        return replace(
            first,
            labels=None
            if first.labels is None
            else tidy_labels(np.concatenate([each.labels for each in sides])),
            ids=None if first.ids is None else as_text(np.concatenate([each.ids for each in sides])),
            carried={name: np.concatenate([each.carried[name] for each in sides]) for name in first.carried},
        )

    def variables(self) -> dict[str, Any]:
        """`side` for a .mat or HDF5 file, as arrays of numbers, arrays of str objects, and single strs."""
        side = self.side()
        variables: dict[str, Any] = {"names": text_array(self.number_names)}
        if side.labels is not None:
            variables.update(Y=side.labels, label_name=str(side.label_name))
        if side.ids is not None:
            variables.update(ids=side.ids, id_name=side.id_name)
        if side.carried:
            variables.update(
                carried=np.stack(list(map(as_text, side.carried.values())), axis=1),
                carried_names=text_array(list(side.carried)),
                carried_kinds=text_array([str(side.kinds.get(name, Kind.TEXT)) for name in side.carried]),
            )
        return variables


def dense_parts(x: Matrix) -> Iterator[np.ndarray]:
    """A chunk as dense runs of rows. A sparse chunk may be far too large to make dense at once."""
    step = rows_per_block(8 * x.shape[1]) if is_sparse(x) else max(len(x), 1)
    return (to_dense(x[start : start + step]) for start in range(0, x.shape[0], step))


def table_variables(columns: dict[str, Any]) -> dict[str, np.ndarray]:
    """Named columns as arrays: of text where any value is text, and else of numbers."""
    return {
        name: text_array(list(map(str, values)))
        if any(isinstance(each, str) for each in values)
        else np.asarray(values)
        for name, values in columns.items()
    }
