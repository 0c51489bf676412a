"""Categories as features: from carried text to columns of level numbers, and back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from featsel.data.dataset import Dataset, Kind
from featsel.data.matrix import append_columns, in_memory, take_columns, to_dense


def with_categories(data: Dataset, names: Sequence[str] | None = None) -> Dataset:
    """Make features of these carried columns, or of every category, as a job with a label does.

    They come after the numbers, so a number's index is the same in every job. A gap is a level.
    """
    names = data.carried_of(Kind.CATEGORY) if names is None else names
    if not names:
        return data
    found = [np.unique(data.carried[name].astype(str), return_inverse=True) for name in names]
    d, places = data.n_features, [data.carried_columns.get(name, 0) for name in names]
    return replace(
        data,
        x=append_columns(data.x, np.column_stack([codes for _, codes in found]).astype(np.float32)),
        names=[*map(data.name, range(d)), *names],
        columns=np.array([*map(data.column, range(d)), *places]),
        lines=np.append(data.lines, places) if data.transposed and data.lines is not None else data.lines,
        levels=data.levels | {at: texts.astype(object) for at, (texts, _) in enumerate(found, d)},
        carried={name: values for name, values in data.carried.items() if name not in names},
    )


def level_codes(data: Dataset) -> dict[int, np.ndarray]:
    """For each feature that is a category, by its index, the level of every row."""
    if not data.levels:
        return {}
    codes = to_dense(in_memory(take_columns(data.x, np.array(list(data.levels))))).astype(np.intp)
    return dict(zip(data.levels, codes.T, strict=True))


def without_categories(data: Dataset) -> Dataset:
    """The inverse of `with_categories`: numbers alone are features, and categories are carried text."""
    if not data.levels:
        return data
    texts = {data.name(at): data.levels[at][codes] for at, codes in level_codes(data).items()}
    return replace(
        data.keep_features(np.delete(np.arange(data.n_features), list(data.levels))),
        carried=data.carried | texts,
        kinds=data.kinds | dict.fromkeys(texts, Kind.CATEGORY),
        carried_columns=data.carried_columns | {data.name(at): data.column(at) for at in data.levels},
    )
