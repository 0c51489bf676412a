"""Slow, literal forms of the mathematics. The tests check against them, and the benchmarks race them."""

import numpy as np


def standardise(x):
    spread = x.std(axis=0)
    return (x - x.mean(axis=0)) / np.where(spread > 0, spread, 1)


def row_norms(x):
    return np.linalg.norm(x, axis=1)


def residual(x, chosen, target=None):
    target = x if target is None else target
    return target - x[:, chosen] @ np.linalg.lstsq(x[:, chosen], target)[0]


def subset_loss(x, chosen):
    """‖X − X_S W‖₂,₁ with W by least squares."""
    return row_norms(residual(x, list(chosen))).sum()


def ridge_loss(x, chosen, target, ridge, weights=None):
    """The least Σ weight ‖residual‖² + ridge Σ ‖xⱼ‖² ‖wⱼ‖², as one stacked least-squares problem."""
    root = np.ones((len(x), 1)) if weights is None else np.sqrt(weights)[:, None]
    columns = root * x[:, list(chosen)]
    own = ridge[list(chosen)] if np.ndim(ridge) else ridge
    stacked = np.vstack([columns, np.diag(np.sqrt(own) * np.linalg.norm(columns, axis=0))])
    padded = np.vstack([root * target, np.zeros((len(chosen), target.shape[1]))])
    return np.sum(residual(stacked, slice(None), padded) ** 2)


def forward(x, k, target=None, ridge=0):
    """Refit for every candidate at every step."""
    chosen, target = [], x if target is None else target
    for _ in range(k):
        others = [j for j in range(x.shape[1]) if j not in chosen]
        chosen.append(min(others, key=lambda j: ridge_loss(x, [*chosen, j], target, ridge)))
    return chosen


def published_irls(x, lam, p=1, iterations=50):
    """W = (XᵀGX + λD⁻¹)⁻¹ XᵀGX with d × d matrices, from D = G = I. Gives the scores and objective."""
    g, d = np.ones(len(x)), np.ones(x.shape[1])
    for _ in range(iterations):
        gram = x.T @ (g[:, None] * x)
        w = np.linalg.solve(gram + np.diag(lam / d), gram)
        errors, norms = row_norms(x - x @ w), row_norms(w)
        g, d = 1 / np.maximum(errors, 1e-12), np.maximum(norms, 1e-100) ** (2 - p) / p
    return norms, errors.sum() + lam * np.sum(norms**p)


def plain_irls(x, target, lam):
    """Plain IRLS for p = 1 in the n × n form. Yields the objective after each iteration."""
    d, e = np.ones(x.shape[1]), np.ones(len(x))
    while True:
        scaled = x * np.sqrt(d)
        a = np.linalg.solve(scaled @ scaled.T + np.diag(lam * e), target)
        d, e = d * row_norms(x.T @ a), np.maximum(lam * e * row_norms(a), 1e-12)
        yield e.sum() + lam * d.sum()


def published_alm(x, lam, w, mu, iterations=50, first=0, second=0):
    """The four steps with d × d matrices, from W = V = `w` and these multipliers. Gives W and V."""
    v = w
    for _ in range(iterations):
        e = x @ w - x + first / mu
        e *= np.maximum(1 - 1 / (mu * np.maximum(row_norms(e), 1e-300)), 0)[:, None]
        right = x.T @ (x + e - first / mu) + lam * (v - second / mu)
        w = np.linalg.solve(x.T @ x + lam * np.eye(len(w)), right)
        v = w + second / mu
        v[row_norms(v) ** 2 < 2 / mu] = 0
        first, second = first + mu * (x @ w - x - e), second + mu * (w - v)
        mu *= 1.01
    return w, v
