"""Seeded data with a known right answer."""

from functools import partial

import numpy as np
import pandas as pd

from featsel.data.matrix import Block, RowBlocks


def correlated(n, d, seed=0, rank=6, noise=0.5):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, rank)) @ rng.normal(size=(rank, d)) + noise * rng.normal(size=(n, d))


def planted(n, d, k, seed=0, noise=0.3):
    """k clean columns at random places. Each of the others is a noisy mixture of them."""
    rng = np.random.default_rng(seed)
    sources, places = rng.normal(size=(n, k)), np.sort(rng.choice(d, k, replace=False))
    x = sources @ rng.normal(size=(k, d)) / np.sqrt(k) + noise * rng.normal(size=(n, d))
    x[:, places] = sources
    return x, set(places.tolist())


def blobs(n, d, classes=3, informative=4, seed=0, apart=3.0):
    """The first few columns tell the classes apart, and the rest are noise."""
    rng = np.random.default_rng(seed)
    labels, x = np.arange(n) % classes, rng.normal(size=(n, d))
    centres = np.array([rng.permutation(classes) for _ in range(informative)]).T
    x[:, :informative] += apart * centres[labels]
    return x, labels


def save_csv(path, x, labels=None, names=None):
    names = list(names or (f"f{j}" for j in range(x.shape[1])))
    rows = [[repr(float(value)) for value in row] for row in x]
    if labels is not None:
        names, rows = [*names, "label"], [[*row, str(label)] for row, label in zip(rows, labels, strict=True)]
    path.write_text("".join(",".join(row) + "\n" for row in [names, *rows]), encoding="utf-8")
    return path


def in_blocks(x, form=np.asarray):
    parts = np.array_split(x, 4)
    return RowBlocks(tuple(Block(len(part), partial(form, part)) for part in parts), x.shape[1])


def counts(n, d, classes=4, markers=2, rate=1.0, seed=0):
    """Reads or words: rows of uneven depth, columns of very uneven rate, and a few markers of each class."""
    rng, labels = np.random.default_rng(seed), np.arange(n) % classes
    rates = np.tile(rate * rng.lognormal(-0.5, 1, d), (n, 1))
    places = rng.choice(d, (classes, markers), replace=False)
    for label, own in enumerate(places):
        rates[np.ix_(labels == label, own)] += 3 * max(rate, 0.5)
    return (
        rng.poisson(rates * rng.lognormal(0, 0.3, (n, 1))).astype(float),
        labels,
        set(places.ravel().tolist()),
    )


def mixed_table(n, seed=0):
    """A price, and whether a house sold, from two categories and a number among meaningless ones."""
    rng = np.random.default_rng(seed)
    district, garden, area = rng.integers(0, 6, n), rng.integers(0, 2, n), rng.normal(size=n)
    worth = np.array([0, 3, -1, 2, -2, 1])[district] + 1.6 * area + 1.6 * garden + rng.normal(size=n)
    return pd.DataFrame(
        {
            "street": [f"street {each}" for each in rng.integers(0, min(150, n // 4), n)],
            "noise": rng.normal(size=n).round(3),
            "district": [f"d{each}" for each in district],
            "area": area.round(3),
            "colour": rng.choice(["red", "green", "blue"], n),
            "garden": np.array(["no", "yes"])[garden],
            "age": rng.normal(size=n).round(3),
            "price": np.exp(12 + 0.15 * worth).round(2),
            "sold": np.where(worth > 1, "yes", "no"),
        }
    )
