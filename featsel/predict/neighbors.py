"""The last step for a small k: exchange features while each row's neighbours predict its label better.

The searches before it weigh and combine the features as they like. Most models that follow a selection
take the chosen columns as they are, and this step judges them so.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from featsel.linalg.neighbors import nearest_neighbors

LARGEST_K = 20
"""Among more features, one exchange hardly moves a row's neighbours."""
_ROWS = 1500
_LISTED = 40  # neighbours of a row; after one exchange its nearest are still among them
_VOTERS = 6  # the neighbour whose distance sets a row's bandwidth
_ROUNDS = 8
_SHORTLIST = 12  # newcomers that are priced again after the first round
_PATIENCE = 3  # rounds in a row without an exchange
_CLEARLY = 1.0  # standard errors, by which an exchange must gain
_CLIP = 4


@dataclass(frozen=True)
class Neighborhood:
    neighbors: np.ndarray
    distances: np.ndarray
    """Squared, and infinite between rows of one subject."""
    errors: np.ndarray
    """The squared distance between the labels of a row and of each neighbour."""
    bandwidths: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, target: np.ndarray, groups: np.ndarray | None) -> Neighborhood:
        neighbors, distances = nearest_neighbors(points, _LISTED)
        squares = np.einsum("ij,ij->i", target, target)
        errors = (
            squares[:, None] + squares[neighbors] - 2 * np.einsum("ilc,ic->il", target[neighbors], target)
        )
        distances = distances.astype(np.float32)
        if groups is not None:
            distances[groups[neighbors] == groups[:, None]] += 1e6
        nearest = np.sort(distances, axis=1)
        reach = np.minimum(nearest[:, min(_VOTERS, nearest.shape[1] - 1)] - nearest[:, 0], np.median(nearest))
        # Some of the mean reach, so that a row among exact ties still looks beyond them.
        return cls(neighbors, distances, errors, (0.77 * reach + 0.23 * reach.mean() + 1e-4)[:, None])

    def losses(self, column: np.ndarray | None = None, sign: float = 0) -> np.ndarray:
        """Each row's squared mean error over its soft neighbours, with a column added or taken away."""
        distances, bandwidths = self.distances, self.bandwidths
        if column is not None:
            distances = distances + np.float32(sign) * np.square(column[self.neighbors] - column[:, None])
            bandwidths = bandwidths * np.float32(1.3 if sign > 0 else 1)
        weights = np.exp((distances.min(axis=1, keepdims=True) - distances) / bandwidths)
        return np.square(np.einsum("il,il->i", weights, self.errors) / weights.sum(axis=1))

    def adding(self, column: np.ndarray) -> Neighborhood:
        further = np.square(column[self.neighbors] - column[:, None])
        return Neighborhood(self.neighbors, self.distances + further, self.errors, self.bandwidths)


def exchange_by_neighbors(
    x: np.ndarray,
    target: np.ndarray,
    groups: np.ndarray | None,
    chosen: list[int],
    free: np.ndarray,
    random: np.random.Generator,
) -> list[int]:
    """Improve the `chosen` columns of the standardised `x`. Only `free` ones leave or enter, at the end."""
    rows = random.permutation(len(x))[:_ROWS]
    columns, target = np.clip(x[rows].T, -_CLIP, _CLIP, order="C"), target[rows].astype(np.float32)
    groups = None if groups is None else groups[rows]
    here = Neighborhood.of(columns[chosen].T.copy(), target, groups)
    losses, failures = here.losses(), 0
    waiting = [column for column in np.flatnonzero(free).tolist() if column not in chosen]
    for _ in range(_ROUNDS if free[chosen].any() else 0):
        if not waiting or failures == _PATIENCE:
            break
        if not failures:
            waiting = sorted(waiting, key=lambda j: here.losses(columns[j], 1).sum())[:_SHORTLIST]
        newcomer = waiting.pop(0)
        wider = here.adding(columns[newcomer])
        leaver = min((j for j in chosen if free[j]), key=lambda j: wider.losses(columns[j], -1).sum())
        trial = [*(j for j in chosen if j != leaver), newcomer]
        there = Neighborhood.of(columns[trial].T.copy(), target, groups)
        gains = losses - there.losses()
        if gains.mean() > _CLEARLY * gains.std() / np.sqrt(len(gains)):
            chosen, here, losses, failures = trial, there, losses - gains, 0
        else:
            failures += 1
    return chosen
