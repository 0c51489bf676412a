"""Classes or numbers, from a label's values and from how the features follow them."""

from functools import partial

import numpy as np
import pytest
from scipy import sparse

from featsel.io.roles.order import are_unordered
from featsel.targets.numbers import holds_numbers

CLASSES = {
    "0 and 1": lambda rng: rng.integers(0, 2, 50),
    "two halves": lambda rng: rng.choice([0.5, 1.5], 50),
    "digits": lambda rng: rng.integers(0, 10, 200).astype(float),
    "100 objects": lambda rng: np.repeat(np.arange(1, 101), 72),
    "40 faces": lambda rng: np.repeat(np.arange(1, 41), 10),
    "pairs of photographs": lambda rng: np.repeat(np.arange(200), 2),
    "26 letters at random": lambda rng: rng.integers(0, 26, 500),
    "1,000 classes at random": lambda rng: rng.integers(0, 1000, 5000),
    "subjects from 101": lambda rng: np.repeat(np.arange(101, 131), 8),
    "uneven classes": lambda rng: np.repeat(np.arange(30), rng.permutation(np.arange(1, 31) ** 2)),
    "clusters by size": lambda rng: np.repeat(np.arange(20), 500 // np.arange(1, 21)),
    "codes": lambda rng: rng.choice([101, 205, 310, 420, 515, 630], 120),
    "with gaps": lambda rng: rng.choice([1, 2, 3, np.nan], 60),
    "text": lambda rng: rng.random(60).astype(str),
}
NUMBERS = {
    "measurements with ties": lambda rng: rng.choice([11.2, 15.3, 12.5, 14.0], 24),
    "prices": lambda rng: rng.lognormal(12, 0.4, 1460).round(-3),
    "percentages": lambda rng: rng.integers(0, 101, 500),
    "four doses": lambda rng: np.repeat([0, 5, 20, 100], 30),
    "ages": lambda rng: rng.integers(18, 80, 1000),
    "rings": lambda rng: 1 + rng.poisson(8, 4000),
    "visits": lambda rng: rng.geometric(0.2, 2000) - 1,
    "doses in replicate": lambda rng: np.repeat(np.arange(0, 60, 5), 5),
    "a few whole numbers": lambda rng: np.array([120, 135, 180, 97, 210, 120]),
    "two targets": lambda rng: rng.integers(0, 2, (50, 2)),
}


@pytest.mark.parametrize("name", [*CLASSES, *NUMBERS])
def test_the_kind_of_a_label(name):
    make = (CLASSES | NUMBERS)[name]
    for rng in map(np.random.default_rng, range(10)):
        labels = make(rng)
        ranks = np.unique(labels, return_inverse=True)[1].reshape(len(labels), -1)[:, 0]
        centres = 3 * rng.normal(size=(ranks.max() + 1, 8))
        x = (centres if name in CLASSES else np.sort(centres, axis=0))[ranks] + rng.normal(
            size=(len(ranks), 8)
        )
        assert holds_numbers(labels, partial(are_unordered, labels, x)) == (name in NUMBERS)


@pytest.mark.parametrize("name", NUMBERS)
def test_rare_and_useless_features_make_no_classes(name):
    for rng in map(np.random.default_rng, range(3)):
        labels = NUMBERS[name](rng)
        x = sparse.random_array((len(labels), 300), density=0.01, rng=rng, format="csr")
        assert holds_numbers(labels, partial(are_unordered, labels, x))
