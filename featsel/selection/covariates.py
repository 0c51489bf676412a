"""--adjust: a batch, a site or an age, whose effect is taken out before anything is chosen."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from featsel.compute.memory import require_memory
from featsel.data.dataset import Dataset, Kind
from featsel.data.matrix import in_memory, take_columns, to_dense
from featsel.errors import FeatselError, some_of
from featsel.targets.numbers import holds_numbers

_DEPENDENT = 1e-10  # of the largest singular value


def without_covariates(data: Dataset, names: Sequence[str]) -> tuple[Dataset, np.ndarray]:
    """The dataset with these features carried instead, and the old index of each feature that stays."""
    indices = np.arange(data.n_features)
    if not names:
        return data, indices
    features = {data.name(index): index for index in indices.tolist()}
    if absent := [name for name in names if name not in features and name not in data.carried]:
        raise FeatselError(f"{data.source} has no column {some_of(absent)} for --adjust")
    moved = np.array([features[name] for name in names if name in features], dtype=np.intp)
    if not moved.size:
        return data, indices
    carried = dict(data.carried)
    for index, values in zip(moved.tolist(), to_dense(in_memory(take_columns(data.x, moved))).T, strict=True):
        carried[data.name(index)] = data.levels[index][values.astype(int)] if index in data.levels else values
    indices = np.delete(indices, moved)
    return replace(data.keep_features(indices), carried=carried), indices


def covariate_basis(data: Dataset, names: Sequence[str]) -> np.ndarray:
    """Centred orthonormal columns that span these carried columns. Text has a column for each level."""
    design = np.hstack([_columns(data, name) for name in names])
    design -= design.mean(axis=0)
    lengths = np.linalg.norm(design, axis=0)
    axes, values, _ = np.linalg.svd(design / np.where(lengths > 0, lengths, 1), full_matrices=False)
    basis = axes[:, values > _DEPENDENT * values.max()]
    if basis.shape[1] >= data.n_samples - 2:
        raise FeatselError(
            f"{data.source}: --adjust {','.join(names)} leaves nothing; it differs in every row"
        )
    return basis


def _columns(data: Dataset, name: str) -> np.ndarray:
    values = data.carried[name]
    if (numbers := _as_numbers(values, data.kinds.get(name, Kind.TEXT))) is not None:
        known = np.isfinite(numbers)
        return np.column_stack([np.where(known, numbers, 0), known])  # a gap gets a level of its own
    levels, codes = np.unique(values.astype(str), return_inverse=True)
    require_memory(32 * len(codes) * len(levels), f"adjusting for the {len(levels):,} levels of {name!r}")
    return (codes[:, None] == np.arange(len(levels))).astype(np.float64)


def _as_numbers(values: np.ndarray, kind: Kind) -> np.ndarray | None:
    """An annotation, such as an AnnData's `obs`, is carried as text even where it holds measurements."""
    if values.dtype.kind in "biuf":
        return values.astype(np.float64)
    if kind != Kind.TEXT:
        return None
    try:
        numbers = np.where(values == "", "nan", values).astype(np.float64)
    except ValueError:
        return None
    return numbers if holds_numbers(numbers) else None
