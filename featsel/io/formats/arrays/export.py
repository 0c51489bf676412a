"""What the binary writers share: the matrix a chunk at a time, and then the columns that travel with it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from featsel.data.categories import without_categories
from featsel.data.dataset import Dataset, Kind
from featsel.data.matrix import Matrix, is_sparse, to_dense
from featsel.io.cells import as_text, text_array, tidy_labels
from featsel.io.sizes import rows_per_block


class Export:
    """Hands over the numbers a chunk at a time, and then everything else. Categories become text again."""

    def __init__(self, chunks: Iterable[Dataset]) -> None:
        self._chunks = chunks
        self._seen: list[Dataset] = []
        self.order: list[str] = []
        """The names of the features as they came, categories included."""

    def matrices(self) -> Iterator[Matrix]:
        for chunk in self._chunks:
            data = without_categories(chunk)
            if self._seen:
                self._seen.append(
                    Dataset(np.empty((0, 0)), labels=data.labels, ids=data.ids, carried=data.carried)
                )
            else:
                self.order = list(map(chunk.name, range(chunk.n_features)))
                names = list(map(data.name, range(data.n_features)))
                self._seen.append(replace(data, x=np.empty((0, data.n_features)), names=names))
            yield data.x

    def rest(self) -> Dataset:
        """The names, labels, IDs and carried columns of all rows, once the matrices are taken."""
        seen, first = self._seen, self._seen[0]
        return replace(
            first,
            labels=None
            if first.labels is None
            else tidy_labels(np.concatenate([each.labels for each in seen])),
            ids=None if first.ids is None else as_text(np.concatenate([each.ids for each in seen])),
            carried={name: np.concatenate([each.carried[name] for each in seen]) for name in first.carried},
        )

    def variables(self) -> dict[str, Any]:
        """`rest` for a .mat or HDF5 file, as arrays of numbers, arrays of str objects, and single strs."""
        data = self.rest()
        variables: dict[str, Any] = {"names": text_array(data.names or [])}
        if data.labels is not None:
            variables.update(Y=data.labels, label_name=str(data.label_name))
        if data.ids is not None:
            variables.update(ids=data.ids, id_name=data.id_name)
        if data.carried:
            variables.update(
                carried=np.stack(list(map(as_text, data.carried.values())), axis=1),
                carried_names=text_array(list(data.carried)),
                carried_kinds=text_array([str(data.kinds.get(name, Kind.TEXT)) for name in data.carried]),
            )
        return variables


def dense_parts(x: Matrix) -> Iterator[np.ndarray]:
    """A chunk as dense runs of rows. A sparse chunk may be far too large to make dense at once."""
    step = rows_per_block(8 * x.shape[1]) if is_sparse(x) else max(len(x), 1)
    return (to_dense(x[start : start + step]) for start in range(0, x.shape[0], step))


def table_variables(columns: dict[str, Any]) -> dict[str, np.ndarray]:
    return {
        name: text_array(list(map(str, values)))
        if any(isinstance(each, str) for each in values)
        else np.asarray(values)
        for name, values in columns.items()
    }
