"""Forward selection of very many columns from wide data, where each single step costs a pass over X."""

from __future__ import annotations

import numpy as np

from featsel.compute.runner import Progress
from featsel.linalg.matrices import settled_order
from featsel.rsr.solvers.exchange import addition_gains
from featsel.rsr.solvers.forward import Path, Ridge, forward_select, ridge_of
from featsel.rsr.solvers.products import ColumnProducts, Products
from featsel.selection.solution import Rules

SINGLE_STEPS = 100  # by then no one direction dominates what is left, so the best candidates differ
_CANDIDATES = 4  # for each place in a later batch
_EARLY_CANDIDATES = 3000  # so many hold the next few directions, even where one dominates
_VERY_WIDE = 8 * _EARLY_CANDIDATES  # below it, early batches save nothing
_FIRST_STEPS = 4


def forward_in_batches(products: Products, k: int, ridge: Ridge, progress: Progress, rules: Rules) -> Path:
    """`forward_select`, but later steps look only at the columns that were best when their batch began."""
    width = len(products.gram_diagonal)
    if not isinstance(products, ColumnProducts) or rules.groups or width <= _CANDIDATES * k:
        return forward_select(products, k, ridge, progress, rules)
    singly = _FIRST_STEPS if width > _VERY_WIDE and products.cross is None else SINGLE_STEPS
    path = forward_select(products, min(k, max(singly, len(rules.included))), ridge, progress, rules)
    while (done := len(path.chosen)) < k and not path.exhausted:
        progress("forward", done / k, {"unexplained": 1 - path.gains.sum() / products.total})
        is_early, free = done < SINGLE_STEPS, rules.free(width)
        size = min(k, done + (done if is_early else done // 2))
        count = _EARLY_CANDIDATES if is_early else _CANDIDATES * (size - done)
        free[path.chosen] = False
        order = settled_order(-addition_gains(products, path.chosen, ridge))
        members = np.concatenate([path.chosen, np.sort(order[free[order]][:count])])
        taken = Rules(tuple(range(done)))
        path = forward_select(products.among(members), size, ridge_of(ridge, members), rules=taken)
        # A batch that ran out of candidates is followed by another, unless it found none.
        path = path._replace(chosen=members[path.chosen], exhausted=len(path.chosen) == done)
    return path
