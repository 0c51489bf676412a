"""Exchange chosen columns for others while the weighted squared residual falls."""

from collections.abc import Iterator

import numpy as np

from featsel.linalg.matrices import Columns, dot_columns, settled_order
from featsel.rsr.solvers.forward import DEPENDENT, Ridge, are_copies, first_best, ridge_of
from featsel.rsr.solvers.response import ColumnProducts, Pool, Products, column_strips
from featsel.selection.solution import Rules

_POOL_SIZE = 300  # a step among so many costs about as much as its own bookkeeping
_ROUNDING = 1e-14  # a ridge that keeps a singular matrix invertible, and changes nothing else
_SLOT_TENURE, _COLUMN_TENURE = 5, 20  # steps for which a new column must stay, and an old one stay out
_PATIENCE = 30  # steps without a new best; with none, the loss is 1% higher on average
_LEAST_GAIN = 1e-7  # of what a chosen column explains on average
_MANY = 64  # chosen columns; fewer are priced quickly either way
_SWAPS_PER_COLUMN = 4  # then the updates are rebuilt, before rounding builds up


class SubsetFit:
    """The fit of the response and of some candidate columns by the chosen ones.

    Let zₛ be the dual basis of the chosen columns, x̃ⱼ the part of candidate j outside them, and
    K = T Tᵀ. Kept are `inverse` = zᵀz, `explained` = zᵀKz, `loadings` = zᵀx, `mixed` = zᵀKx̃,
    `outside` = ‖x̃‖² and `energy` = x̃ᵀKx̃. They price all k × candidates exchanges at once.
    """

    def __init__(self, products: Products | Pool, chosen: np.ndarray, ridge: Ridge) -> None:
        self.products, self.chosen, self.ridge = products, chosen.copy(), ridge
        gram, self._chosen_energy = products.rows(chosen, chosen)
        self.inverse = np.linalg.inv(with_ridge(gram, ridge_of(ridge, chosen)))
        self.explained = self.inverse @ self._chosen_energy @ self.inverse

    def consider(self, among: Columns) -> SubsetFit:
        """Make these columns the candidates."""
        gram, energy = self.products.rows(self.chosen, among)
        own_squares, self.squares = (self.products.gram_diagonal[each] for each in (self.chosen, among))
        copies = are_copies(gram, own_squares, self.squares, ridge_of(self.ridge, self.chosen))
        self.barred = np.any(copies, axis=0)
        self.loadings = self.inverse @ gram
        remainder = energy - self._chosen_energy @ self.loadings
        self.mixed = self.inverse @ remainder
        self.outside = self.squares * (1 + ridge_of(self.ridge, among)) - dot_columns(gram, self.loadings)
        self.energy = self.products.energy_diagonal[among] - dot_columns(self.loadings, energy + remainder)
        return self

    def addition_gains(self) -> np.ndarray:
        """How far the residual falls if each candidate joins the chosen columns."""
        usable = ~self.barred & (self.outside > DEPENDENT * self.squares)
        return np.divide(self.energy, self.outside, out=np.zeros_like(self.energy), where=usable)

    def exchange_gains(self) -> np.ndarray:
        """How far the residual falls if candidate j takes slot s."""
        inverse, explained = self.inverse.diagonal(), self.explained.diagonal()
        # With t = loadings / inverse, the gain is
        # (energy + 2 t mixed + t² explained) / (outside + t² inverse) − explained / inverse.
        gains = self.loadings * self.mixed
        gains += _outer_sum([inverse / 2, -explained / 2], [self.energy, self.outside])
        room = np.square(self.loadings)
        room += np.einsum("i,j->ij", inverse, self.outside)
        unusable = room <= np.einsum("i,j->ij", np.abs(inverse), DEPENDENT * self.squares)
        unusable[:, self.barred] = True
        room[unusable] = 1
        gains /= room
        gains *= 2
        gains[unusable] = -np.inf
        return gains

    def replace(self, slot: int, column: int) -> bool:
        """Give a slot to a candidate, unless rounding made it look useful. The candidates must be the whole
        of a pool. Emptying and filling are rank-one updates, which are applied together."""
        pool, chosen = self.products, self.chosen
        assert isinstance(pool, Pool)
        inverse, explained = self.inverse[slot, slot], self.explained[slot, slot]
        if not inverse > 0:
            return False
        own, own_mixed = self.loadings[slot], self.mixed[slot]
        share, freed = self.inverse[slot] / inverse, own / inverse
        pull = self.explained[slot] - share * explained
        outsides = self.outside + freed * own
        energies = self.energy + freed * (2 * own_mixed + freed * explained)
        outside, energy = outsides[column], energies[column]
        if outside <= DEPENDENT * self.squares[column]:
            return False

        loading = self.loadings[:, column] - share * own[column]
        mixed = self.mixed[:, column] - share * own_mixed[column] + pull * freed[column]
        rows = np.array([pool.gram[column], pool.energy[column] - loading @ pool.energy[chosen]])
        at_chosen = rows[:, chosen]
        along, overlap = rows - at_chosen @ self.loadings + (at_chosen @ share)[:, None] * own
        along /= outside
        loading[slot] = -1
        step, beyond = loading / outside, overlap - along * energy
        self.outside, self.energy = outsides - along**2 * outside, energies - along * (overlap + beyond)
        self.mixed -= _outer_sum([share, -pull, mixed, step], [own_mixed, freed, along, beyond])
        self.loadings -= _outer_sum([share, loading], [own, along])
        self.explained -= _outer_sum(
            [share, pull, step, mixed - step * energy], [self.explained[slot], share, mixed, step]
        )
        self.inverse -= _outer_sum([share, -step], [self.inverse[slot], loading])
        self.barred[chosen[slot]], self.barred[column], chosen[slot] = False, True, column
        return True


def with_ridge(gram: np.ndarray, ridge: Ridge) -> np.ndarray:
    """The Gram matrix with the ridge on its diagonal, and invertible even without one."""
    return gram + np.diag(np.maximum(ridge, _ROUNDING) * gram.diagonal() + (gram.diagonal() == 0))


def strip_fits(products: Products, chosen: np.ndarray, ridge: Ridge) -> Iterator[SubsetFit]:
    """The fit of every column, a strip at a time."""
    fit = SubsetFit(products, chosen, ridge)
    strips = column_strips(len(products.gram_diagonal), 4 * len(chosen))
    return (fit.consider(strip) for strip in strips)


def addition_gains(products: Products, chosen: np.ndarray, ridge: Ridge) -> np.ndarray:
    """How far the residual would fall if each column joined the chosen ones."""
    if not isinstance(products, ColumnProducts) or len(chosen) <= max(products.samples / 2, _MANY):
        return np.concatenate([fit.addition_gains() for fit in strip_fits(products, chosen, ridge)])
    # With so many, the n × n matrix that takes a column to its residual is the cheaper form.
    x, columns, squares = products.x, products.x.columns(chosen), products.gram_diagonal
    gram = with_ridge(columns.T @ columns, ridge_of(ridge, chosen))
    remover = np.eye(len(columns)) - columns @ np.linalg.solve(gram, columns.T)
    outside, energy, left = squares * ridge, np.empty_like(squares), remover @ products.weighted_target
    for strip in column_strips(len(squares), len(columns)):
        outside[strip] += dot_columns(x.cross(remover, strip), x.columns(strip))
        energy[strip] = dot_columns(part := x.cross(left, strip), part)
    outside[chosen] = 0
    return np.divide(energy, outside, out=np.zeros_like(energy), where=outside > DEPENDENT * squares)


def exchange(
    products: Products,
    chosen: np.ndarray,
    ridge: Ridge,
    rules: Rules,
    walks_uphill: bool,
    guide: Products | None = None,
) -> tuple[np.ndarray, float]:
    """Price every exchange once, then make the best ones among the most promising columns.

    Within that pool an exchange costs O(k × pool), whatever the size of X. Included features and
    categories stay where they are. A `guide` stands in for `products` in finding the pool.
    Returns the columns, and how far the residual fell.
    """
    guide = guide or products
    free = rules.free(len(guide.gram_diagonal))
    movable = free[chosen]
    if not movable.any():
        return chosen, 0.0
    if not movable.all():  # a category's indicators, or included columns, may depend on each other
        ridge = np.maximum(ridge, np.where(free, 0, DEPENDENT * 10))
    gains = np.hstack([fit.exchange_gains()[movable].max(axis=0) for fit in strip_fits(guide, chosen, ridge)])
    gains[~free] = -np.inf
    best = settled_order(-gains)[: max(_POOL_SIZE if walks_uphill else _POOL_SIZE // 3, len(chosen))]
    members = np.concatenate([chosen, np.sort(best[np.isfinite(gains[best])])])
    pool, ridge = Pool(products, members), ridge_of(ridge, members)
    repeated = np.triu(are_copies(pool.gram, pool.gram_diagonal, pool.gram_diagonal, ridge), 1).any(axis=0)
    pool.gram_diagonal *= 1 + ridge
    np.fill_diagonal(pool.gram, pool.gram_diagonal)
    fit = SubsetFit(pool, np.arange(len(chosen)), 0).consider(slice(None))
    patience = _PATIENCE if walks_uphill else 0
    places, gain = _tabu_search(fit, np.flatnonzero(~movable), np.flatnonzero(repeated), patience)
    return np.sort(members[places]), gain


def _tabu_search(
    fit: SubsetFit, fixed: np.ndarray, repeated: np.ndarray, patience: int
) -> tuple[np.ndarray, float]:
    """Make the best exchange again and again, and return the best set found with its gain.

    The `fixed` slots keep their columns, and the `repeated` candidates are never taken.

    At a local optimum it walks on uphill for `patience` steps, with its recent moves tabu so that it cannot
    step straight back. That finds the gains which take two or three exchanges together.
    """
    k, width = fit.loadings.shape
    least_gain = _LEAST_GAIN * np.mean(fit.explained.diagonal() / fit.inverse.diagonal())
    slot_free_at, column_free_at = np.zeros(k), np.zeros(width)
    slot_tabu, column_tabu = min(_SLOT_TENURE, k // 2), min(_COLUMN_TENURE, (width - k) // 2)
    best, gained, lead, last_gain = fit.chosen.copy(), 0.0, 0.0, 0
    for step in range(_SWAPS_PER_COLUMN * k + patience):
        gains = fit.exchange_gains()
        gains[fixed], gains[:, repeated] = -np.inf, -np.inf
        if gains.max() <= least_gain - lead:  # a move to a new best is never tabu
            gains[slot_free_at > step], gains[:, column_free_at > step] = -np.inf, -np.inf
        slot, column = divmod(first_best(gains.ravel()), width)
        is_stalled = step > last_gain + max(patience, 1)
        if is_stalled or gains[slot, column] <= (-np.inf if patience else least_gain):
            break
        slot_free_at[slot], column_free_at[fit.chosen[slot]] = step + 1 + slot_tabu, step + 1 + column_tabu
        if not fit.replace(slot, column):
            break
        lead += gains[slot, column]
        if lead > least_gain:
            best, gained, lead, last_gain = fit.chosen.copy(), gained + lead, 0.0, step
    return best, gained


def _outer_sum(lefts: list[np.ndarray], rights: list[np.ndarray]) -> np.ndarray:
    return np.array(lefts).T @ np.array(rights)
