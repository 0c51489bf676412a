"""The variables that a .mat or HDF5 file is written with, so that it reads back with no options."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from featsel.data.dataset import Dataset
from featsel.data.matrix import Matrix
from featsel.io.labels import as_text, text_array, tidy_labels


class Export:
    """Hands over the matrix a chunk at a time, and then everything else."""

    def __init__(self, chunks: Iterable[Dataset]) -> None:
        self._chunks = chunks
        self._seen: list[Dataset] = []

    def matrices(self) -> Iterator[Matrix]:
        for data in self._chunks:
            self._seen.append(replace(data, x=np.empty((0, data.n_features))))
            yield data.x

    def others(self) -> dict[str, Any]:
        """Arrays of numbers, arrays of str objects, and single strs."""
        seen, first = self._seen, self._seen[0]
        variables: dict[str, Any] = {"names": text_array(list(map(first.name, range(first.n_features))))}
        if first.labels is not None:
            labels = np.concatenate([data.labels for data in seen])
            variables.update(Y=tidy_labels(labels), label_name=str(first.label_name))
        if first.ids is not None:
            variables.update(ids=as_text(np.concatenate([data.ids for data in seen])), id_name=first.id_name)
        if first.carried:
            columns = [
                as_text(np.concatenate([data.carried[name] for data in seen])) for name in first.carried
            ]
            variables.update(carried=np.stack(columns, axis=1), carried_names=text_array(list(first.carried)))
        return variables


def table_variables(columns: dict[str, Any]) -> dict[str, np.ndarray]:
    return {
        name: text_array(list(map(str, values)))
        if any(isinstance(each, str) for each in values)
        else np.asarray(values)
        for name, values in columns.items()
    }
