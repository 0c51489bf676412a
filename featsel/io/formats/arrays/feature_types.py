"""Cell Ranger counts antibodies and guides in the same matrix as genes, though they are on other scales."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

import numpy as np

from featsel.data.matrix import Matrix
from featsel.errors import some_of
from featsel.io.formats.protocol import FileSettings, Request
from featsel.io.names import matching, unknown_name
from featsel.io.table import Annotations, Table

_GENES, _ALL = "Gene Expression", "all"


def of_one_type(counts: Table, key: str | None, request: Request) -> Table:
    """The type of feature that `key` names, or else the genes. A saved selection may need any of them.

    Cell Ranger counts antibodies and guides in the same matrix as genes, though they are on other scales.
    """
    types = counts.var.columns.get("feature_types")
    sizes = Counter([] if types is None else types.tolist())
    choices = [*sizes, _ALL]
    if key and not matching(key, choices):
        raise unknown_name(counts.source, "--key", key, choices, "type of feature")
    usual = _GENES if _GENES in sizes and not request.needed else _ALL
    wanted = choices[matching(key, choices)[0]] if key else usual
    if wanted == _ALL or len(sizes) == 1:
        return counts
    others = [name for name in sizes if name != wanted]
    note = (
        f"took the {wanted!r} features, and left out {sizes.total() - sizes[wanted]:,} of type "
        f"{some_of(others)} (--key names another type, or all)"
    )
    return replace(counts, shown=np.asarray(types) == wanted, notes=(*counts.notes, note))


def genes_in_rows(
    x: Matrix, obs: Annotations, var: Annotations, settings: FileSettings, source: str
) -> Table:
    """The table of a format that stores genes × samples, and is turned whatever --transpose says."""
    notes = ("its genes are the features, with or without --transpose",) if settings.transpose else ()
    return Table(x, source=source, notes=notes, obs=var, var=obs).turned()
