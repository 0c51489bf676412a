"""`select --fdr`: as many features as can be had at a false discovery rate.

Beating chance shows that a feature predicts. Among correlated columns it may do so only by following
the true ones. So each must still beat chance beside the others and against the background, and it must
be likelier than all the columns outside its group that could take its place.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from featsel.compute.runner import Progress, Runner, silent
from featsel.errors import counted
from featsel.linalg.low_rank import leading_eigenvectors, sketch
from featsel.linalg.matrices import Adjusted, Scaled, adjusted, dot_columns, squared_rows
from featsel.linalg.regression import logistic_fit
from featsel.predict.dummies import Chance, Dummies, beat_chance
from featsel.predict.linear import LinearSearch
from featsel.predict.settings import SelectSettings
from featsel.rsr.solvers.exchange import exchange, strip_fits, with_ridge
from featsel.rsr.solvers.forward import DEPENDENT, LEVEL_CHARGE, SLIGHT_RIDGE, Forward
from featsel.rsr.solvers.response import ColumnProducts, Products, Response, weighted_products
from featsel.rsr.solvers.swap import rank_columns
from featsel.selection.groups import correlations_with, varying_numbers, with_groups
from featsel.selection.method import Method, Refit
from featsel.selection.problem import Needs, Problem
from featsel.selection.result import Selection
from featsel.selection.settings import STRONG_CORRELATION
from featsel.selection.solution import Rules, Solution
from featsel.validation.null import Design
from featsel.validation.size import FEW_ROWS

_ROUNDS = 3  # what is discovered leaves the background, which lets more be seen; a fourth round adds little
_RIDGE = 100 * DEPENDENT  # a category's indicators depend on each other

_RARE = 0.2  # of the rows. No model is sure to fit so few, so each feature must clear the first bar
_RIVALS = 5
_FACTORS = 50  # on gene data 20 let more false columns through, and 100 found fewer true ones
_STRENGTHS = np.append(0, np.logspace(-2, 5, 22))  # the background's variance on its first factor, in noises


class Discovery(Method[SelectSettings]):
    """The features that beat shuffled copies of the data, and are no mere proxies for others."""

    @property
    def needs(self) -> Needs:
        return Needs("--fdr", robust=True, centered=True)

    def fit(
        self, problem: Problem, k: int | None, progress: Progress = silent, runner: Runner | None = None
    ) -> Solution:
        q, seed, rules, splitter = self.settings.fdr, self.settings.seed, problem.rules, problem.splitter
        assert problem.y is not None and q is not None
        x, design = Design.of(problem.y, splitter, problem.covariates).independent(problem.x)
        x, y = adjusted(x, design.known) if x is not problem.x else x, design.y
        products = weighted_products(x, Response(y))
        chance = beat_chance(products, Dummies(x, rules, design, seed), design.known, q, progress)
        test = ProxyTest(x, y, rules, problem.x, varying_numbers(problem), chance, q)
        found = test.discoveries(seed, progress)
        if (
            problem.target
            and len(problem.target.classes) == 2
            and not (splitter.ordered or splitter.is_paired)
        ):
            found = test.needed_for_odds(found, design)

        notes = [_verdict(len(found), len(chance.passed), q, problem)]
        if splitter.groups is not None:
            notes.append(
                f"related rows count as one, which leaves {counted(splitter.units, 'independent sample')}"
            )
        if chance.is_cut_short:
            notes.append(f"the search ends at {counted(len(chance.passed), 'column')}, so there may be more")
        solution = _ranked(products, found, problem)
        return replace(
            solution,
            details={"discoveries": len(found), "beat_chance": len(chance.passed)},
            notes=tuple(notes),
            k=len({*problem.included, *solution.order.tolist()}),
            params={"method": None, "tolerance": None},
        )

    def select(
        self, problem: Problem, progress: Progress = silent, runner: Runner | None = None
    ) -> Selection:
        return with_groups(super().select(problem, progress), problem, STRONG_CORRELATION)

    def refitter(self, problem: Problem, k: int) -> Refit:
        """A linear search, since half of the rows would discover less, however sound the discoveries are."""
        return LinearSearch("linear", self.settings, SLIGHT_RIDGE).refitter(problem, k)


def _ranked(products: Products, found: np.ndarray, problem: Problem) -> Solution:
    rules = problem.rules
    if not len(columns := rules.columns_of([*rules.included, *found])):
        return Solution(found, np.maximum(Forward(products, 0, 0, rules).gains(), 0) / products.total)
    order, scores, unexplained = rank_columns(products, columns, SLIGHT_RIDGE, rules)
    return Solution(order, scores, history={"unexplained": unexplained.tolist()})


def _verdict(found: int, predictive: int, q: float, problem: Problem) -> str:
    rate, label = f"at a false discovery rate of {q:g}", repr(problem.data.label_name)
    besides = ", besides what --include names" if problem.included else ""
    if found:
        return f"discovered {counted(found, 'column')} {rate}{besides}"
    if predictive:
        reason = f"the columns do predict {label}, but none can be singled out from the others"
    else:
        reason = f"none predicts {label} clearly better than shuffled columns do"
    return f"no column is discovered {rate}{besides}: {reason}"


@dataclass(frozen=True)
class ProxyTest:
    """Tests the features that beat chance beside each other, and against the background."""

    x: Scaled
    y: np.ndarray
    rules: Rules
    whole: Scaled
    """`x` before related rows were joined, in which groups are found and shown."""
    numbers: np.ndarray
    """A mask of the columns that are numbers, and vary. Only these form groups."""
    chance: Chance
    q: float

    def discoveries(self, seed: int, progress: Progress) -> np.ndarray:
        """One feature for each group that is discovered."""
        suspects, found = self.chance.passed, self.chance.passed[:0]
        if not len(suspects):
            return found
        background, trusted = Background.of(self.x, self._weights(suspects), seed), found
        for round_ in range(_ROUNDS):
            progress("ruling out proxies", round_ / _ROUNDS, {})
            x, y = background.whiten(self.y, self._weights(suspects), self._columns(trusted))
            products = ColumnProducts(x, Response(y), None)
            suspects = self._pruned(products, self.chance.passed)
            before, (found, trusted) = len(found), self._likely(products, suspects)
            if len(found) <= before or len(trusted) == len(self.chance.passed):
                break
        return found

    def needed_for_odds(self, found: np.ndarray, design: Design) -> np.ndarray:
        """Those of the features whose groups a logistic regression needs too, by its likelihood ratio.

        A straight line fits a rare class badly, and a skewed column can gain by bending it. The line may
        also have missed a true column, so the best of the others join the regression first.
        """
        is_case, rules, x = design.splitter.strata == 1, self.rules, self.x
        columns, fixed = self._columns(found), design.known.shape[1]
        owners = [-1] * fixed + [at for at in (*rules.included, *found) for _ in rules.columns_of([at])]
        z, is_free = (
            np.hstack([design.known, x.columns(columns)]),
            rules.free(x.shape[1]) & (self._lengths > 0),
        )
        z /= np.sqrt(dot_columns(z, z) / len(z)) + _RIDGE
        is_rare = not _RARE < is_case.mean() < 1 - _RARE
        for _ in range(_RIVALS * bool(is_rare and len(found))):
            is_free[owners[fixed:]], fit = False, logistic_fit(z, is_case)
            spreads = np.abs(fit.residuals) * (1 - np.abs(fit.residuals))
            along = x.cross(z * spreads[:, None])
            left = x.column_squares(spreads) - dot_columns(along, fit.inverse @ along)
            scores = is_free * x.cross(fit.residuals[:, None])[0] ** 2 / np.maximum(left, _RIDGE)
            if scores.max() <= 2:  # Akaike's price of a column
                break
            owners.append(best := int(scores.argmax()))
            z = np.hstack([z, x.columns(np.array([best])) * np.sqrt(len(z)) / self._lengths[best]])
        places = np.array(owners)
        while len(found):
            bar = self.chance.bars[0 if is_rare else len(found) - 1] / self.chance.typical
            fit, is_rival = logistic_fit(z, is_case), ~np.isin(places, [-1, *rules.included, *found])
            groups = (places == found[:, None]) | (self._alike(found)[:, places] & is_rival)
            # Wald's statistic is seldom the larger, so it spares most features a fit of their own.
            gains = [
                bar
                if fit.walds[own].max() >= bar
                else logistic_fit(z[:, ~own], is_case).deviance - fit.deviance
                for own in groups
            ]
            if gains[weakest := int(np.argmin(gains))] >= bar:
                break
            kept = places != found[weakest]
            found, z, places = np.delete(found, weakest), z[:, kept], places[kept]
        return found

    def _columns(self, features: np.ndarray) -> np.ndarray:
        return self.rules.columns_of([*self.rules.included, *features])

    @cached_property
    def _lengths(self) -> np.ndarray:
        return np.sqrt(self.x.column_squares())

    def _alike(self, features: np.ndarray) -> np.ndarray:
        """features × columns: which are in each one's group."""
        return np.abs(correlations_with(self.whole, features, self._whole_lengths)) >= STRONG_CORRELATION

    @cached_property
    def _whole_lengths(self) -> np.ndarray:
        return np.where(self.numbers, np.sqrt(self.whole.column_squares()), np.inf)

    @cached_property
    def _reach(self) -> np.ndarray:
        return self.x.row_squares()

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
        spreads = _unequal_spreads(products.x.columns(columns), products.weighted_target, self._reach)
        spreads = np.where(np.isin(features, list(self.rules.groups)), 1, spreads[places])
        while len(kept):
            own = rules.columns_of([*rules.included, *places[kept]])
            shares = _own_shares(gram[np.ix_(own, own)], cross[own], products, rules.among(own))
            shares = shares[len(rules.included) :]
            shares /= shares + (1 - shares) * spreads[kept]
            order = np.argsort(-shares, kind="stable")
            kept, groups = kept[order], _leaders(alike[np.ix_(kept[order], kept[order])]).sum()
            if shares[order[-1]] > self.chance.bars[groups - 1]:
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
        spread = self.y.T @ self.y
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


def _unequal_spreads(z: np.ndarray, y: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """How many times more each column's fit to `y`, beside the others, varies than shuffling assumes.

    It does where the column spreads most in the rows that are hardest to predict, such as a rare class's.
    This is a sandwich variance, with each row's error as if it were left out. Few rows show it poorly, so
    it is at least what all the columns have, whose squares sum to `reach` in each row.
    """
    inverse = np.linalg.inv(with_ridge(z.T @ z, _RIDGE))
    alone = z @ inverse / inverse.diagonal()
    weights = inverse @ (z.T @ y)
    sizes = np.sqrt(squared_rows(weights)) + _RIDGE
    left = (y - z @ weights) @ (weights.T / sizes) + alone * sizes  # what the others leave of the label
    left /= np.sqrt(dot_columns(left, left)) + _RIDGE
    errors, leverages = np.square(alone - left * dot_columns(alone, left)), np.square(left)
    own = dot_columns(errors, leverages / (1 - leverages.clip(max=0.9)) ** 2) / (errors.mean(axis=0) + _RIDGE)
    return np.maximum(own, reach @ leverages / reach.mean()).clip(1)


def _leaders(alike: np.ndarray) -> np.ndarray:
    """A mask of the features, given best first, that are not in the group of a better one."""
    leads = np.ones(len(alike), dtype=bool)
    for place in np.flatnonzero(np.tril(alike, -1).any(axis=1)):
        leads[place] = not (alike[place, :place] & leads[:place]).any()
    return leads


@dataclass(frozen=True)
class Background:
    """What many columns that were not discovered add to the label together.

    Where columns share factors, many small effects add up along those factors, and a column that merely
    follows a factor predicts better than any true one. As in a linear mixed model, the other columns get
    random effects of one variance, and the rows are whitened against what those would add.
    """

    x: Scaled
    factors: np.ndarray
    """Orthonormal columns that span the leading principal components."""
    loadings: np.ndarray
    """factorsᵀ X"""

    @classmethod
    def of(cls, x: Scaled, weights: np.ndarray, seed: int) -> Background:
        """The background along the leading factors of those columns of `x` that have `weights`."""
        count = min(_FACTORS, x.shape[0] // 2)
        if x.shape[0] <= FEW_ROWS:  # exactly, or the seed would decide
            factors = leading_eigenvectors(x.row_gram(), count)[0]
        else:
            factors = sketch(x, count, seed, power_steps=1)
        # A last power step leaves out the suspects, or a strong one would be a factor that hides itself.
        factors = np.linalg.qr(x.dot((x.cross(factors) * weights**2).T))[0]
        return cls(x, factors, x.cross(factors))

    def whiten(self, y: np.ndarray, weights: np.ndarray, fixed: np.ndarray) -> tuple[Scaled, np.ndarray]:
        """X and the target, with the background shrunk to the size of the noise.

        `weights` scales each column's random effect, and the columns `fixed` are fitted freely.
        """
        weighted = self.loadings * weights
        energies, turn = np.linalg.eigh(weighted @ weighted.T)
        if energies[-1] <= 0:
            return self.x, y
        axes, both = self.factors @ turn, np.hstack([self.x.columns(fixed), y])
        gram, along = both.T @ both, axes.T @ both
        variances = min(
            1 + np.outer(_STRENGTHS, np.maximum(energies, 0) / energies[-1]),
            key=lambda each: _deviance(each, gram, along, len(fixed), len(y)),
        )
        removed = axes * (1 - variances**-0.5)
        return Adjusted(self.x, removed, turn.T @ self.loadings), y - removed @ along[:, len(fixed) :]


def _deviance(variances: np.ndarray, gram: np.ndarray, along: np.ndarray, fixed: int, rows: int) -> float:
    """−2 × the restricted log-likelihood. `gram` is of the fixed columns and then the target."""
    gram = gram - along.T @ (along * (1 - 1 / variances)[:, None])
    own, cross = with_ridge(gram[:fixed, :fixed], DEPENDENT), gram[:fixed, fixed:]
    total = np.trace(gram[fixed:, fixed:])
    left = max(total - np.vdot(cross, np.linalg.solve(own, cross)), DEPENDENT * total)
    return float(np.log(variances).sum() + np.linalg.slogdet(own)[1] + (rows - 1 - fixed) * np.log(left))
