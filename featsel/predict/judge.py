"""How well some features predict held-out rows, by a linear and by a kernel regression."""

from __future__ import annotations

import numpy as np

from featsel.linalg.matrices import squared_rows
from featsel.linalg.regression import best_ridges
from featsel.predict.kernel import KernelFit

_KERNEL_ROWS = 1000
_KERNEL_RIDGE = 0.3
_CLIP = 6  # standard deviations; one far test row must not decide between two searches


def held_out_losses(
    train: np.ndarray, test: np.ndarray, target: np.ndarray, test_target: np.ndarray, seed: int
) -> np.ndarray:
    """The squared error of each test row, under each of the two regressions. All four are centred."""
    if not train.size:
        return np.tile(squared_rows(test_target), (2, 1))
    test = np.clip(test, np.minimum(train.min(axis=0), -_CLIP), np.maximum(train.max(axis=0), _CLIP))
    predictions = _linear(train, test, target), _kernel(train, test, target, seed)
    return np.stack([squared_rows(each - test_target) for each in predictions])


def _linear(train: np.ndarray, test: np.ndarray, target: np.ndarray) -> np.ndarray:
    """With the ridge that generalised cross-validation picks."""
    n = len(train)
    values, axes = np.linalg.eigh(train.T @ train)
    values, along = np.maximum(values, n * 1e-12), axes.T @ (train.T @ target)
    ridge = n * best_ridges(values / n, squared_rows(along) / values, float(np.sum(target**2)), n)
    return test @ (axes @ (along / (values + ridge)[:, None]))


def _kernel(train: np.ndarray, test: np.ndarray, target: np.ndarray, seed: int) -> np.ndarray:
    rows = np.random.default_rng(seed).permutation(len(train))[:_KERNEL_ROWS]
    spread = np.sqrt(train.var(axis=0).sum()) or 1
    train, test = ((each / spread).astype(np.float32) for each in (train[rows], test))
    return KernelFit(train, target[rows].astype(np.float32), _KERNEL_RIDGE).predict(test)
