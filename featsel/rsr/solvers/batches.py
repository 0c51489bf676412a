"""Forward selection of very many columns from wide data, where each single step costs a pass over X."""

from __future__ import annotations

import numpy as np

from featsel.compute.memory import require_memory
from featsel.compute.progress import Progress
from featsel.linalg.matrices import settled_order
from featsel.rsr.solvers.exchange import addition_gains
from featsel.rsr.solvers.forward import Path, Ridge, forward_select, ridge_of
from featsel.rsr.solvers.products import ColumnProducts, Pool, Products
from featsel.selection.rules import Rules

SINGLE_STEPS = 100  # by then no one direction dominates what is left, so the best candidates differ
_GROWTH = 1.5
_CANDIDATES = 4  # for each place in a batch


def forward_in_batches(products: Products, k: int, ridge: Ridge, progress: Progress, rules: Rules) -> Path:
    """`forward_select`, but later steps look only at the columns that were best when their batch began."""
    width = len(products.gram_diagonal)
    if not isinstance(products, ColumnProducts) or rules.groups or width <= _CANDIDATES * k:
        return forward_select(products, k, ridge, progress, rules)
    path = forward_select(products, min(k, max(SINGLE_STEPS, len(rules.included))), ridge, progress, rules)
    while (done := len(path.chosen)) < k and not path.exhausted:
        progress("forward", done / k, {"unexplained": 1 - path.gains.sum() / products.total})
        size, free = min(k, int(_GROWTH * done) + 1), rules.free(width)
        free[path.chosen] = False
        order = settled_order(-addition_gains(products, path.chosen, ridge))
        members = np.concatenate([path.chosen, np.sort(order[free[order]][: _CANDIDATES * (size - done)])])
        require_memory(16 * len(members) ** 2, f"choosing {k:,} of {width:,} features")
        pool, taken = Pool(products, members), Rules(tuple(range(done)))
        path = forward_select(pool, size, ridge_of(ridge, members), rules=taken)
        # A batch that ran out of candidates is followed by another, unless it found none.
        path = path._replace(chosen=members[path.chosen], exhausted=len(path.chosen) == done)
    return path
