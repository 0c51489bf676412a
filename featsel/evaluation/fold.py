"""One fold: fill, scale and select on the training rows, and measure on the test rows."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from featsel.data.dataset import Dataset
from featsel.data.gaps import settle_gaps
from featsel.data.matrix import in_memory
from featsel.data.prepare import usable_data
from featsel.evaluation.measures import Measured, classify, cluster
from featsel.evaluation.settings import EvaluateSettings
from featsel.fsae.settings import FsaeSettings
from featsel.linalg.prepared import compacted, scaled_matrix
from featsel.linalg.reconstruction import held_out_shares, safe_ridge
from featsel.rank.scores import rank
from featsel.rank.settings import RankSettings
from featsel.rsr.select import select
from featsel.rsr.settings import PRESERVE, RsrSettings


class Entry(NamedTuple):
    method: str
    k: int
    draw: int = 0
    """Tells apart the several draws of `random`."""


def measure_fold(
    data: Dataset,
    is_test: np.ndarray,
    entries: list[Entry],
    saved: np.ndarray | None,
    settings: EvaluateSettings,
) -> dict[Entry, Measured]:
    fold = Fold(compacted(replace(data, x=in_memory(data.x))), is_test, saved, settings)
    return {entry: fold.measure(entry) for entry in entries}


class Fold:
    def __init__(
        self, data: Dataset, is_test: np.ndarray, saved: np.ndarray | None, settings: EvaluateSettings
    ) -> None:
        cleaned = usable_data(data.keep_rows(~is_test), settings.missing)
        self.settings, self.first_test_row = settings, int(is_test.argmax())
        self.train, self.test = cleaned.data, settle_gaps(data.keep_rows(is_test), None, cleaned.fill)
        self.train_x = scaled_matrix(cleaned, settings.scale)
        self.test_x = scaled_matrix(replace(cleaned, data=self.test), settings.scale)
        self.codes = data.classes()[0][~is_test]
        self._orders = {} if saved is None else {"selection": saved}

    def measure(self, entry: Entry) -> Measured:
        chosen = None
        if entry.method == "all":
            train, test, share = self.train_x.points(), self.test_x.points(), 1.0
        else:
            if entry.method == "fsae":
                train, test = self._encode(entry.k)
            else:
                chosen = self._choose(entry)
                train, test = self.train_x.columns(chosen), self.test_x.columns(chosen)
            shares = held_out_shares(self.train_x, self.test_x, train, test, safe_ridge(self.train_x, train))
            share = float(np.clip(shares[-1], 0, 1))
        labelled = self.codes >= 0
        if not labelled.any():
            return Measured(share, chosen)
        train, codes = train if labelled.all() else train[labelled], self.codes[labelled]
        classified = classify(train, codes, test, self.settings.classifier)
        return Measured(share, chosen, classified, cluster(train, codes, test, self.settings.seed))

    def _choose(self, entry: Entry) -> np.ndarray:
        method, k, draw = entry
        scale, seed, d = self.settings.scale, self.settings.seed, self.train.n_features
        if method == "random":
            return np.random.default_rng([seed, self.first_test_row, draw]).permutation(d)[:k]
        if method.startswith("rsr"):
            preserve = method.partition("-")[2] or PRESERVE[0]
            return select(self.train, RsrSettings(k, preserve=preserve, scale=scale, seed=seed)).indices
        if method == "trace-ratio":
            return rank(self.train, RankSettings(method, k, scale=scale, seed=seed)).indices
        if method not in self._orders:  # these score each column alone, so one ranking serves every k
            own_scale = None if (method, scale) == ("variance", "standard") else scale
            scores = rank(self.train, RankSettings(method, 1, scale=own_scale, seed=seed)).scores
            assert scores is not None
            self._orders[method] = np.argsort(-scores, kind="stable")
        return self._orders[method][:k]

    def _encode(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        from featsel.fsae.train import train as train_fsae
        from featsel.fsae.transform import transform

        model = train_fsae(self.train, FsaeSettings(layers=(2 * k,), keep=0.5, seed=self.settings.seed))
        train, test = (transform(model, part).x.astype(np.float64) for part in (self.train, self.test))
        return train - train.mean(axis=0), test - train.mean(axis=0)
