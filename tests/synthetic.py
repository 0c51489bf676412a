"""Seeded data with a known right answer."""

import numpy as np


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
