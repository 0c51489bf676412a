"""Forward selection of blocks and their products by Bayesian evidence, and then backward elimination.

The model is a ridge regression, and the evidence is twice the logarithm of the ratio of its marginal
likelihoods with and without a block. With A the block's Gram matrix and b its product with the residual,
both given the columns so far, that is bᵀ(A + λI)⁻¹b / σ² − log det(I + A / λ). The second term charges a
block for its size.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise

import numpy as np

from featsel.data.encoding import Encoding
from featsel.linalg.matrices import squared_rows

Term = tuple[int, ...]
"""One feature for its trend, the same twice for its curves, and several for their product."""

MODEL_COLUMNS = 400
"""The columns that a model seldom outgrows."""
_RIDGE = 100  # rows' worth, or all of them where there are fewer
_LEAST_RIDGE = 1e-4  # for each row, which outweighs the rounding of a Gram matrix in float32
_FREE = 1e-6  # of their squares: the ridge on the intercept and the covariates
_PAIRS_A_STEP = 3
_MOST_PAIRED_OUTPUTS = 8  # the price of a product grows with them
_SCAN_WORK = 1e9  # multiply-adds, for pricing all products of the features that are not yet chosen
_SCAN_ROWS = 500, 8000  # the fewest that can show a product, and the most that are read
_ROUNDING = 1e-6  # of a sum of squares in float32


def term_columns(encoding: Encoding, term: Term) -> np.ndarray:
    """The columns of a term, as rows."""
    if len(set(term)) == 1:
        return encoding.columns[encoding.parts == 2 * term[0] + len(term) - 1]
    assert encoding.summaries is not None
    factors = (encoding.summaries[each, : encoding.summary_widths[each]] for each in term)
    return reduce(lambda a, b: (a[:, None] * b).reshape(-1, b.shape[1]), factors)


class Regression:
    """A ridge regression that grows by a few columns at a time, and keeps every other column's gain."""

    def __init__(self, encoding: Encoding, y: np.ndarray, fixed: np.ndarray) -> None:
        """`y` is samples × outputs, and `fixed` holds the intercept and the covariates as rows."""
        self.encoding, self.y = encoding, np.ascontiguousarray(y.T, np.float32)
        x, (self.outputs, self.n) = encoding.columns, self.y.shape
        self.ridge = max(min(self.n, _RIDGE), _LEAST_RIDGE * self.n)
        self.terms: list[Term] = []
        """The term of each column of the model. The fixed columns have the empty one."""
        self.gram, self.cross = np.empty((0, 0)), np.empty((0, self.outputs))
        """Of the model's columns, with the ridge. `gram` has room for more."""
        self._design, self._loadings = np.empty((0, self.n), np.float32), np.empty((0, len(x)), np.float32)
        self._whiten, self._fitted = np.empty((0, 0)), np.empty((0, self.outputs))
        self._pulls, self._squares = (
            thin_product(x, self.y).astype(np.float64),
            squared_rows(x).astype(np.float64),
        )
        self.left = float(np.square(self.y).sum(dtype=np.float64))
        self.add({(): fixed})
        self.total = self.left or 1
        """The sum of squares that the fixed columns leave."""

    def noise(self, left: float | None = None) -> float:
        """σ², the variance in each output, where the model leaves so much."""
        return max(self.left if left is None else left, _ROUNDING * self.total) / self.n / self.outputs

    def residual(self) -> np.ndarray:
        """Outputs × samples."""
        size = len(self.terms)
        return self.y - (self._fitted.T @ self._whiten[:size, :size]).astype(np.float32) @ self._design[:size]

    def prices(self, features: int) -> tuple[np.ndarray, np.ndarray]:
        """What each trend and its curves would remove of the residual, and their charges, as features × 2.

        A is taken as diagonal, which it is before anything is chosen.
        """
        squares, parts = np.maximum(self._squares, 0), self.encoding.parts
        gains = np.bincount(parts, squared_rows(self._pulls) / (squares + self.ridge), 2 * features)
        charges = np.bincount(parts, self.outputs * np.log1p(squares / self.ridge), 2 * features)
        return gains.reshape(-1, 2), charges.reshape(-1, 2)

    def add(self, terms: dict[Term, np.ndarray]) -> None:
        """Extend the Cholesky factor by the columns of these terms. That takes one pass over the encoding."""
        old, new = len(self.terms), len(self.terms) + sum(map(len, terms.values()))
        if new > len(self._design):
            self._design, self._loadings = (_grown(each, old, new) for each in (self._design, self._loadings))
        if new > len(self.gram):
            self.gram, self._whiten = (np.pad(each, (0, max(new, 64))) for each in (self.gram, self._whiten))
        columns = np.concatenate(list(terms.values()), out=self._design[old:new])
        self.terms += [term for term, block in terms.items() for _ in block]
        gram = thin_product(self._design[:new], columns).astype(np.float64)
        gram[old:] += np.eye(new - old) * (self.ridge if old else _FREE * self.n)
        self.gram[:new, old:new], self.gram[old:new, :new] = gram, gram.T
        cross, along = columns @ self.y.T, (self._whiten[:old, :old] @ gram[:old]).T
        whiten = np.linalg.inv(np.linalg.cholesky(gram[old:] - along @ along.T))
        self._whiten[old:new, :new] = np.hstack([-whiten @ along @ self._whiten[:old, :old], whiten])
        fitted = whiten @ (cross - along @ self._fitted)
        products = (
            thin_product(self.encoding.columns, columns).T - along.astype(np.float32) @ self._loadings[:old]
        )
        self._loadings[old:new] = loadings = whiten @ products
        self._pulls -= loadings.T @ fitted
        self._squares -= squared_rows(loadings.T)
        self.cross, self._fitted = np.vstack([self.cross, cross]), np.vstack([self._fitted, fitted])
        self.left -= float(np.vdot(fitted, fitted))


def thin_product(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """rows @ othersᵀ. With so few others, a matrix product would spend its time repacking the rows."""
    return np.array([rows @ each for each in others]).T if 0 < len(others) <= 2 else rows @ others.T


def _grown(rows: np.ndarray, used: int, needed: int) -> np.ndarray:
    """Room is given freely: rows cost no memory until they are written, and copying them is slow."""
    grown = np.empty((max(2 * needed, MODEL_COLUMNS), rows.shape[1]), rows.dtype)
    grown[:used] = rows[:used]
    return grown


class _Products:
    """The prices of products of summaries: of each feature with each chosen one, and of new pairs."""

    def __init__(self, model: Regression, summaries: np.ndarray, candidates: np.ndarray) -> None:
        self.model, self.summaries, self.residual = model, summaries, model.residual()
        self.penalty = 2 * float(np.log(max(candidates.sum(), 2)))
        """For each free factor of a product, the evidence that the best of so many would have by luck."""
        self.gains, self.charges = np.zeros((2, len(summaries), 0))
        self.taken: set[frozenset[int]] = set()

    def update(self, chosen: list[int]) -> None:
        """Price the products with the newly chosen features, and all afresh when their number has doubled."""
        model, (d, _, n), widths = self.model, self.summaries.shape, self.model.encoding.summary_widths
        self.residual, old = model.residual(), 0 if len(chosen).bit_count() == 1 else self.gains.shape[1]
        pulled = (self.summaries[chosen[old:], :, None] * self.residual).reshape(-1, n)
        sums = thin_product(self.summaries.reshape(-1, n), pulled).reshape(d, 2, len(chosen) - old, -1)
        charges = np.outer(widths, widths[chosen[old:]]) * model.outputs * np.log1p(n / model.ridge)
        self.gains = np.hstack([self.gains[:, :old], np.square(sums).sum(axis=(1, 3)) / (n + model.ridge)])
        self.charges = np.hstack([self.charges[:, :old], charges + self.penalty])
        self.gains[chosen, np.arange(len(chosen))] = 0

    def evidence(self) -> np.ndarray:
        """Features × chosen features, as last priced, and from 0 up."""
        return np.maximum(self.gains / self.model.noise() - self.charges, 0)

    def price(self, term: Term) -> float:
        """The evidence for a product as things stand."""
        if frozenset(term) in self.taken:
            return -np.inf
        model, columns = self.model, term_columns(self.model.encoding, term)
        squares = squared_rows(columns)
        gain = squared_rows(columns @ self.residual.T) @ (1 / (squares + model.ridge))
        charge = model.outputs * np.log1p(squares / model.ridge).sum() + self.penalty * (len(term) - 1)
        return float(gain / model.noise() - charge)

    def best_feature(self, evidence: np.ndarray, chosen: list[int]) -> tuple[int, float, list[Term]]:
        """The feature with the most evidence, its best products with the chosen counted in, and those."""
        pairs, confirmed = self.evidence(), dict[int, list[Term]]()
        totals = evidence + np.sort(pairs, axis=1)[:, -_PAIRS_A_STEP:].sum(axis=1)
        while (best := int(totals.argmax())) not in confirmed:  # an old price is mostly too high
            confirmed[best], totals[best] = [], evidence[best]
            for at in _largest(pairs[best]):
                price = max(self.price(term := (best, chosen[at])), 0)
                self.gains[best, at] = (price + self.charges[best, at]) * self.model.noise()
                confirmed[best] += [term] if price else []
                totals[best] += price
        return best, float(totals[best]), confirmed[best]

    def best_among(self, chosen: list[int]) -> list[Term]:
        """The best products of two chosen features, of those that still have evidence."""
        pairs, terms = self.evidence()[chosen], []
        for one, other in (divmod(at, len(chosen)) for at in _largest(np.triu(np.maximum(pairs, pairs.T)))):
            self.gains[chosen[one], other] = self.gains[chosen[other], one] = 0
            terms.append((chosen[one], chosen[other]))
        return [term for term in terms if self.price(term) > 0]

    def best_new(self, free: np.ndarray, beside: Sequence[int]) -> Term:
        """The best product of two `free` features, alone or times one of `beside`. None may have a trend."""
        work = len(free) ** 2 * self.model.outputs * (1 + 2 * len(beside))
        rows = int(min(self.model.n, _SCAN_ROWS[1], _SCAN_WORK / max(work, 1)))
        if len(free) < 2 or rows < min(_SCAN_ROWS[0], self.model.n):
            return self.best_new(free, ()) if beside else ()
        parts, taken = 2 if 16 * work * rows <= _SCAN_WORK else 1, slice(None, None, self.model.n // rows)
        factors, residual = (
            self.summaries[free, :parts, taken].reshape(len(free) * parts, -1),
            self.residual[:, taken],
        )
        terms = []
        for third in [(), *((feature,) for feature in beside)]:
            weights = self.summaries[third[0], :, None, taken] * residual if third else residual[None]
            gains = np.sum([np.square(factors @ (factors * w).T) for each in weights for w in each], axis=0)
            gains = np.triu(gains.reshape(len(free), parts, len(free), parts).sum(axis=(1, 3)) + 1, 1)
            terms.append((*free[list(divmod(int(gains.argmax()), len(free)))].tolist(), *third))
        return max(terms, key=self.price)


def _largest(evidence: np.ndarray) -> list[int]:
    """The flat places of the few largest entries above 0."""
    count = min(_PAIRS_A_STEP, int(np.count_nonzero(evidence)))
    return np.argsort(-evidence, axis=None)[:count].tolist() if count else []


@dataclass(frozen=True)
class Ranking:
    """Features, best first, with the model of every prefix."""

    order: np.ndarray
    shares: np.ndarray
    """The share of the label that each prefix fits."""
    gains: np.ndarray
    """For every feature, the share that it would add to them all."""
    residual: np.ndarray
    """What they all leave, as outputs × samples."""
    terms: list[Term]
    whiten: np.ndarray
    """The inverse Cholesky factor of the terms' columns, in the order in which prefixes take them."""
    fitted: np.ndarray
    ends: np.ndarray
    """How many of those columns the prefixes of 0, 1, 2, ... features have."""

    def predictions(self, encoding: Encoding, fixed: np.ndarray) -> Iterator[np.ndarray]:
        """For these rows, samples × outputs from 0, 1, 2, ... features."""
        design = np.vstack([fixed, *(term_columns(encoding, term) for term in self.terms[1:])])
        parts, predicted = self.whiten.astype(np.float32) @ design, np.zeros(())
        for start, stop in pairwise([0, *self.ends]):
            yield (predicted := predicted + parts[start:stop].T @ self.fitted[start:stop])


def rank_by_evidence(
    model: Regression, candidates: np.ndarray, included: Sequence[int], least: int, most: int, sparing: bool
) -> Ranking:
    """Take at least `least` features of the mask `candidates`, and up to `most` while the evidence lasts.

    If it is `sparing`, the evidence must also pass the log odds against any one of so many candidates.
    """
    chosen, proven = _forward(model, candidates, included, least, most, sparing)
    if model.encoding.summaries is None:  # among so many, a later step has mostly fitted noise
        proven = len(included)
    order = [*included, *_backward(model, chosen[len(included) : proven], chosen[proven:]), *chosen[proven:]]

    rank = {feature: at for at, feature in enumerate(order)}
    entered = {term: max(map(rank.__getitem__, term), default=-1) for term in model.terms}
    entries = np.array([entered[term] for term in model.terms])
    columns = np.argsort(entries, kind="stable")
    gram, residual = model.gram[np.ix_(columns, columns)], model.residual()
    if model.encoding.summaries is not None:  # the less noise is left, the less there is to shrink
        ridge = max(model.ridge * squared_rows(residual).sum() / model.total, _LEAST_RIDGE * model.n)
        gram -= np.diag((entries[columns] >= 0) * (model.ridge - ridge))
    whiten = np.linalg.inv(np.linalg.cholesky(gram))
    fitted, ends = whiten @ model.cross[columns], np.searchsorted(entries[columns], np.arange(len(order) + 1))
    sums, gains = np.cumsum(squared_rows(fitted))[ends - 1], model.prices(len(candidates))[0].sum(axis=1)
    shares, terms = (sums[1:] - sums[0]) / model.total, sorted(entered, key=entered.__getitem__)
    return Ranking(
        np.array(order, np.intp), shares, gains / model.total, residual, terms, whiten, fitted, ends
    )


def _forward(
    model: Regression, candidates: np.ndarray, included: Sequence[int], least: int, most: int, sparing: bool
) -> tuple[list[int], int]:
    """The features in the order taken, and how many of the first were taken for their evidence."""
    summaries, chosen, proven = model.encoding.summaries, list[int](), len(included)
    is_paired = model.outputs <= _MOST_PAIRED_OUTPUTS
    products = _Products(model, summaries, candidates) if summaries is not None and is_paired else None
    is_open, is_straight, has_scanned = candidates.copy(), np.ones(len(candidates), bool), False
    new_pair: Term = ()
    while len(chosen) < most:
        gains, charges = model.prices(len(candidates))
        trends, curves = (gains / model.noise() - charges).T
        is_open &= charges.sum(axis=1) > _ROUNDING
        evidence = np.where(is_open, trends + np.maximum(curves, 0), -np.inf)
        best, terms = int(evidence.argmax()), list[Term]()
        features, strength = [best], evidence[best]
        odds = np.count_nonzero(is_open) / (len(chosen) + 1) if sparing and summaries is not None else 1
        bar = np.log(max(odds, 1))
        if len(chosen) < len(included):
            features, strength = [included[len(chosen)]], np.inf
        elif not is_open.any():
            break
        elif products is not None:
            features[0], strength, terms = products.best_feature(evidence, chosen)
            # Two features that matter only together are sought at the start, and when all else has failed.
            if len(chosen) == len(included) or (strength <= bar and not has_scanned):
                has_scanned = strength <= bar
                new_pair = products.best_new(np.flatnonzero(is_open), chosen[: 2 * has_scanned])
            if new_pair and is_open[pair := list(new_pair[:2])].all():
                joint = products.price(new_pair) - products.penalty + evidence[pair].sum()
                if joint > 2 * max(strength, 0):
                    features, strength, terms, has_scanned = pair, joint / 2, [new_pair], False
                new_pair = new_pair if joint > 0 else ()
        if strength <= bar and len(chosen) >= least:
            break

        terms += [] if products is None else products.best_among(chosen)
        chosen += features
        proven, is_open[features] = len(chosen) if strength > 0 else proven, False
        curved = [each for each in chosen if is_straight[each] and curves[each] > 0]
        is_straight[curved] = False
        own = [*((each,) for each in features), *((each, each) for each in curved)]
        model.add({term: term_columns(model.encoding, term) for term in (*own, *terms)})
        if products is not None:
            products.taken.update(map(frozenset, terms))
            products.update(chosen)
    return chosen, proven


def _backward(model: Regression, features: list[int], later: list[int]) -> list[int]:
    """The features, best first, by dropping in turn the one whose terms have the least evidence.

    The terms of those that came `later` are left out beforehand.
    """
    if len(features) < 2:
        return features
    kept = np.flatnonzero([set(later).isdisjoint(term) for term in model.terms])
    terms, inverse = [set(model.terms[at]) for at in kept], np.linalg.inv(model.gram[np.ix_(kept, kept)])
    weights, left = inverse @ model.cross[kept], model.left
    own = {feature: [at for at, term in enumerate(terms) if feature in term] for feature in features}

    def price(feature: int) -> tuple[float, float]:
        block, its = inverse[own[feature]][:, own[feature]], weights[own[feature]]
        gain = float(np.vdot(its, np.linalg.solve(block, its)))
        return gain, -model.outputs * np.linalg.slogdet(block * model.ridge)[1]

    prices, dropped, fresh = {feature: price(feature) for feature in features}, [], set(features)
    while prices:
        noise = model.noise(left)
        worst = min(prices, key=lambda feature: prices[feature][0] / noise - prices[feature][1])
        if worst not in fresh:  # a feature is mostly worth more once others have gone
            prices[worst] = price(worst)
            fresh.add(worst)
            continue
        places, left = own[worst], left + prices.pop(worst)[0]
        turn = np.linalg.solve(inverse[places][:, places], inverse[places])
        weights -= turn.T @ weights[places]
        inverse -= inverse[places].T @ turn
        dropped.append(worst)
        fresh = {feature for at in places for feature in terms[at] if feature in prices}
        for feature in fresh:
            own[feature] = [at for at in own[feature] if at not in places]
            prices[feature] = price(feature)
    return dropped[::-1]
