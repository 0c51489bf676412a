"""New rows, which hold the chosen columns, as rows with every column of the training data."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from featsel.compute.memory import strip_length
from featsel.data.categories import with_categories
from featsel.data.dataset import Dataset
from featsel.data.gaps import settle_gaps
from featsel.data.matrix import Block, Matrix, RowBlocks, to_dense
from featsel.linalg.matrices import spans
from featsel.selection.reconstruction.model import Reconstruction


@dataclass(frozen=True)
class Rebuilder:
    model: Reconstruction
    columns: Dataset
    """The training data, for its names and annotations. It needs no rows."""
    missing: str | None
    fill: np.ndarray | None
    """What a gap becomes in each chosen column."""

    def measured(self, data: Dataset) -> Dataset:
        """The chosen columns of `data`. With no names to go by, as many as were chosen are in rank order."""
        chosen, width = self.model.chosen, self.columns.n_features
        names = list(map(self.columns.name, chosen.tolist()))
        categories = {names[at] for at in self.model.inputs.levels}
        data = with_categories(data, [name for name in data.carried if name in categories])
        is_named = data.names is not None and (self.columns.names is not None or {*names} <= {*data.names})
        if not is_named and data.n_features == len(chosen) < width:
            return data
        return data.keep_features(data.match(names if is_named else None, chosen, width, "the selection"))

    def rebuild(self, data: Dataset) -> Dataset:
        """The wide rows are made a block at a time, as they are written."""
        data, columns = settle_gaps(self.measured(data), self.missing, self.fill), self.columns
        runs = spans(data.n_samples, strip_length(16 * len(self.model.outputs.offset)))
        blocks = (Block(at.stop - at.start, partial(self._rows, data.x[at], data.levels)) for at in runs)
        taken = set(columns.names or ())
        return replace(
            data,
            x=RowBlocks(tuple(blocks), columns.n_features),
            names=columns.names,
            columns=None,
            carried={name: values for name, values in data.carried.items() if name not in taken},
            annotations=columns.annotations,
            schema=replace(data.schema, var=columns.schema.var, var_index=columns.schema.var_index),
            levels=columns.levels | {int(self.model.chosen[at]): own for at, own in data.levels.items()},
            lines=None,
            transposed=False,
        )

    def _rows(self, x: Matrix, levels: dict[int, np.ndarray]) -> np.ndarray:
        """A chosen category is read by the training rows' levels, and keeps its own."""
        measured = to_dense(x)
        recoded = measured.astype(np.float64)
        for at, texts in levels.items():
            recoded[:, at] = self.model.inputs.codes_of(at, texts)[measured[:, at].astype(np.intp)]
        rows = self.model.rebuild(recoded)
        rows[:, self.model.chosen] = measured
        return rows
