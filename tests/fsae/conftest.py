import numpy as np
import pytest

from featsel.data.dataset import Dataset


@pytest.fixture(scope="session")
def planted():
    """Makes rows whose class shows only in the first four columns, beside louder noise."""

    def make(n=150, d=20, classes=3, seed=0, loudness=2.0):
        random = np.random.default_rng(seed)
        labels = np.arange(n) % classes
        x = loudness * random.standard_normal((n, d))
        angles = 2 * np.pi * labels[:, None] / classes + np.arange(4)
        x[:, :4] = 2 * np.cos(angles) + 0.6 * random.standard_normal((n, 4))
        return Dataset(x, names=[f"c{index}" for index in range(d)], labels=labels.astype(float))

    return make


@pytest.fixture(scope="session")
def accuracy():
    """Of 1-NN, from one Dataset to another."""

    def measure(known, new):
        distances = ((new.x[:, None].astype(float) - known.x) ** 2).sum(axis=2)
        return (known.labels[distances.argmin(axis=1)] == new.labels).mean()

    return measure
