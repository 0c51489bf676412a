"""How an annotated matrix, such as an AnnData, stored its annotations, so that they can be written alike."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class ColumnType:
    dtype: np.dtype
    """The type of the values, or of the categories. Text is `object`."""
    categories: tuple[str, ...] | None = None
    ordered: bool = False
    nullable: bool = False


@dataclass(frozen=True)
class Schema:
    obs: dict[str, ColumnType] = field(default_factory=dict)
    """The columns that annotate the samples, in the file's order."""
    var: dict[str, ColumnType] = field(default_factory=dict)
    """The columns that annotate the features."""
    obs_index: str = ""
    """The heading of the sample names, if they had one."""
    var_index: str = ""
