"""From the features that beat chance to those that are no mere proxies for others.

Beating chance shows that a feature predicts. Among correlated columns it may do so only by following
the true ones. So each must still beat chance beside the others and against the background, and it must
be likelier than all the columns outside its group that could take its place.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from featsel.compute.runner import Progress
from featsel.linalg.matrices import Scaled, squared_rows
from featsel.predict.background import Background
from featsel.predict.chance import Chance
from featsel.rsr.solvers.exchange import exchange, strip_fits, with_ridge
from featsel.rsr.solvers.forward import DEPENDENT, LEVEL_CHARGE
from featsel.rsr.solvers.response import ColumnProducts, Response
from featsel.selection.groups import correlations_with
from featsel.selection.rules import Rules
from featsel.selection.settings import STRONG_CORRELATION

_ROUNDS = 3  # what is discovered leaves the background, which lets more be seen; a fourth round adds little
_RIDGE = 100 * DEPENDENT  # a category's indicators depend on each other


@dataclass(frozen=True)
class Scrutiny:
    x: Scaled
    target: np.ndarray
    rules: Rules
    numbers: np.ndarray
    """A mask of the columns that are numbers, and vary. Only these form groups."""
    chance: Chance
    q: float

    def discoveries(self, seed: int, progress: Progress) -> np.ndarray:
        """One feature for each group that is discovered."""
        suspects, found = self.chance.passed, self.chance.passed[:0]
        if not len(suspects):
            return found
        background, trusted = Background.of(self.x, seed), found
        for round_ in range(_ROUNDS):
            progress("ruling out proxies", round_ / _ROUNDS, {})
            x, target = background.whiten(self.target, self._weights(suspects), self._columns(trusted))
            products = ColumnProducts(x, Response(target), None)
            suspects = self._pruned(products, self.chance.passed)
            before, (found, trusted) = len(found), self._likely(products, suspects)
            if len(found) <= before or len(trusted) == len(self.chance.passed):
                break
        return found

    def _columns(self, features: np.ndarray) -> np.ndarray:
        return self.rules.columns_of([*self.rules.included, *features])

    @cached_property
    def _lengths(self) -> np.ndarray:
        return np.sqrt(self.x.column_squares())

    def _alike(self, features: np.ndarray) -> np.ndarray:
        """features × columns: which are in each one's group."""
        lengths = np.where(self.numbers, self._lengths, np.inf)
        return np.abs(correlations_with(self.x, features, lengths)) >= STRONG_CORRELATION

    def _weights(self, suspects: np.ndarray) -> np.ndarray:
        """The background is every other candidate, standardised. A group must not explain itself away."""
        others = (self._lengths > 0) & ~self._alike(suspects).any(axis=0)
        others[self._columns(np.append(suspects, self.rules.forbidden))] = False
        return np.divide(1, self._lengths, out=np.zeros(len(others)), where=others)

    def _pruned(self, products: ColumnProducts, features: np.ndarray) -> np.ndarray:
        """Exchange features for better ones, and drop the weakest, until all clear the bar. Best first."""
        while len(features):
            columns, gain = exchange(products, np.sort(self._columns(features)), _RIDGE, self.rules, False)
            features = np.setdiff1d(self.rules.features_of(columns), self.rules.included)
            count, features = len(features), self._over_the_bar(products, features)
            if len(features) == count and gain <= _RIDGE * products.total:
                break
        return features

    def _over_the_bar(self, products: ColumnProducts, features: np.ndarray) -> np.ndarray:
        columns = self._columns(features)
        gram, cross = products.normal_equations(columns)
        alike, rules = self._alike(features)[:, features], self.rules.among(columns)
        places, kept = np.flatnonzero(np.isin(columns, features)), np.arange(len(features))
        while len(kept):
            own = rules.columns_of([*rules.included, *places[kept]])
            shares = _own_shares(gram[np.ix_(own, own)], cross[own], products, rules.among(own))
            order = np.argsort(-shares[len(rules.included) :], kind="stable")
            kept, groups = kept[order], _leaders(alike[np.ix_(kept[order], kept[order])]).sum()
            if shares[len(rules.included) + order[-1]] > self.chance.bars[groups - 1]:
                break
            kept = kept[:-1]
        return features[kept]

    def _likely(self, products: ColumnProducts, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The most groups whose mean doubt is at most q: their leaders, and all their features."""
        if not len(features):
            return features, features
        alike = self._alike(features)
        doubts, pairs = self._doubts(products, features, alike), alike[:, features]
        leaders = np.flatnonzero(_leaders(pairs))
        leaders = leaders[np.argsort(doubts[leaders], kind="stable")]
        leaders = leaders[np.cumsum(doubts[leaders]) <= self.q * np.arange(1, len(leaders) + 1)]
        return features[leaders], np.union1d(features[leaders], features[pairs[leaders].any(axis=0)])

    def _doubts(self, products: ColumnProducts, features: np.ndarray, alike: np.ndarray) -> np.ndarray:
        """For each feature, the chance that its place belongs to a column outside its group.

        Every column is as likely beforehand, and afterwards in proportion to the likelihood of the fit.
        """
        columns = self._columns(features)
        slots = np.flatnonzero(np.isin(columns, features))
        gains = np.hstack([fit.exchange_gains()[slots] for fit in strip_fits(products, columns, _RIDGE)])
        gains[:, ~self.rules.free(gains.shape[1])] = -np.inf
        gains[np.isin(features, list(self.rules.groups))] = -np.inf  # no one column replaces a category
        gram, cross = products.normal_equations(columns)
        left = products.total - np.vdot(cross, np.linalg.solve(with_ridge(gram, _RIDGE), cross))
        spread = self.target.T @ self.target
        observations = np.trace(spread) ** 2 / np.vdot(spread, spread) / self.chance.typical
        logs = -observations / 2 * np.log(np.maximum(1 - gains / max(left, _RIDGE * products.total), _RIDGE))
        top = np.maximum(logs.max(axis=1), 0)
        likelihoods = np.exp(logs - top[:, None])
        return (likelihoods * ~alike).sum(axis=1) / (likelihoods.sum(axis=1) + np.exp(-top))


def _own_shares(gram: np.ndarray, cross: np.ndarray, products: ColumnProducts, rules: Rules) -> np.ndarray:
    """For each feature, the share of the others' residual that it removes, less a category's charge."""
    inverse = np.linalg.inv(with_ridge(gram, _RIDGE))
    coefficients = inverse @ cross
    left = max(products.total - float(np.vdot(cross, coefficients)), _RIDGE * products.total)
    gains, charges = squared_rows(coefficients) / inverse.diagonal(), np.zeros(len(gram))
    for feature, own in rules.groups.items():
        block = np.linalg.solve(inverse[np.ix_(own, own)], coefficients[own])
        gains[feature] = np.vdot(coefficients[own], block)
        charges[feature] = LEVEL_CHARGE * (len(own) - 2) / products.samples
    return (gains / (gains + left) - charges)[rules.features_of(np.arange(len(gram)))]


def _leaders(alike: np.ndarray) -> np.ndarray:
    """A mask of the features, given best first, that are not in the group of a better one."""
    leads = np.ones(len(alike), dtype=bool)
    for place in np.flatnonzero(np.tril(alike, -1).any(axis=1)):
        leads[place] = not (alike[place, :place] & leads[:place]).any()
    return leads
