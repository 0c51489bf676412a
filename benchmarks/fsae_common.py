"""What the FSAE benchmarks share: the splits, a run through the commands, the baselines and the tables."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.io import loadmat, savemat

from benchmarks.common import FEATSEL, load, print_table, run, with_mean
from featsel.data.scaling import to_unit_rows


class Split(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    is_training: np.ndarray


def coil_splits(folder: Path, objects: int, count: int) -> Iterator[Split]:
    """The authors' splits from the sixth, cut to `objects` objects. The defaults were tuned on the others."""
    x, y = (each[: 72 * objects] for each in load(folder, "COIL100"))
    for rows in loadmat(folder / "COIL100_fsae_splits.mat")["trainIdx"][5 : 5 + count]:
        yield Split(x, y, np.isin(np.arange(1, len(y) + 1), rows[: 10 * objects]))


def random_splits(
    x: np.ndarray, y: np.ndarray, per_class: Callable[[int], int], count: int
) -> Iterator[Split]:
    """`per_class(size of the class)` rows of each class are for training."""
    for seed in range(count):
        order, is_training = np.random.default_rng(seed).permutation(len(y)), np.zeros(len(y), dtype=bool)
        for label in np.unique(y):
            members = order[y[order] == label]
            is_training[members[: per_class(len(members))]] = True
        yield Split(x, y, is_training)


def seventy_thirty(x: np.ndarray, y: np.ndarray) -> Iterator[Split]:
    """Stratified: once above 2,500 rows, and otherwise twice."""
    from sklearn.model_selection import train_test_split

    for seed in range(1 if len(y) > 2500 else 2):
        rows = train_test_split(np.arange(len(y)), test_size=0.3, stratify=y, random_state=seed)[0]
        yield Split(x, y, np.isin(np.arange(len(y)), rows))


def featsel(*words: object) -> None:
    run(*FEATSEL, *words)


def save_training_rows(split: Split, folder: Path, labelled: bool = True) -> Path:
    if not isinstance(split.x, np.ndarray):  # a table, with categories
        split.x.assign(label=split.y)[split.is_training].to_csv(folder / "train.csv", index=False)
        return folder / "train.csv"
    labels = {"gnd": split.y[split.is_training, None]} if labelled else {}
    savemat(folder / "train.mat", {"fea": split.x[split.is_training], **labels})
    return folder / "train.mat"


def encode_with(model: Path, x: np.ndarray) -> np.ndarray:
    rows, encoded = model.with_name("rows.npy"), model.with_name("encoded.npy")
    if isinstance(x, np.ndarray):
        np.save(rows, x)
    else:
        x.to_csv(rows := rows.with_suffix(".csv"), index=False)
    featsel("fsae", "transform", model, rows, "-o", encoded)
    return np.load(encoded)


def fsae(split: Split, *options: object, labelled: bool = True) -> np.ndarray:
    """Every row, encoded by a model that saw the training rows alone."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        featsel(
            "fsae", "train", save_training_rows(split, folder, labelled), "-o", folder / "model.h5", *options
        )
        return encode_with(folder / "model.h5", split.x)


def shrinkage_lda(split: Split) -> np.ndarray:
    """Every row in the discriminant space, from standardised columns with Ledoit and Wolf's shrinkage."""
    from scipy.linalg import eigh
    from sklearn.covariance import ledoit_wolf
    from sklearn.preprocessing import StandardScaler

    x = StandardScaler().fit(split.x[split.is_training]).transform(split.x.astype(np.float64))
    if x.shape[1] > split.is_training.sum():  # the span of the training rows holds all that LDA can use
        x = x @ np.linalg.qr(x[split.is_training].T)[0]
    known = x[split.is_training]
    labels, codes = np.unique(split.y[split.is_training], return_inverse=True)
    means = np.stack([known[codes == code].mean(axis=0) for code in range(len(labels))])[codes]
    within = ledoit_wolf(known - means, assume_centered=True)[0]
    return x @ eigh(means.T @ means, within)[1][:, 1 - len(labels) :]


def accuracy(features: np.ndarray, split: Split) -> float:
    """Of Euclidean 1-NN on the test rows, in percent."""
    from sklearn.neighbors import KNeighborsClassifier

    features, known = features.astype(np.float64), split.is_training
    classifier = KNeighborsClassifier(1, algorithm="brute").fit(features[known], split.y[known])
    return 100 * classifier.score(features[~known], split.y[~known])


def compare(splits: Iterable[Split], *options: object) -> dict[str, list[float]]:
    """The accuracy of FSAE and of each baseline, on every split."""
    results: dict[str, list[float]] = {}
    for split in splits:
        discriminants = shrinkage_lda(split)
        features = {
            "FSAE": fsae(split, *options),
            "raw 1-NN": split.x,
            "shrinkage LDA": discriminants,
            "LDA, unit length": to_unit_rows(discriminants.copy()),
        }
        for method, values in features.items():
            results.setdefault(method, []).append(accuracy(values, split))
    return results


def print_results(
    title: str, heading: str, rows: Iterable[tuple[object, Mapping[str, Sequence[float]]]]
) -> None:
    """A row for each case and a column for each method, with the mean over splits or runs."""
    means = (
        {heading: case, **{key: np.mean(each) for key, each in results.items()}} for case, results in rows
    )
    print_table(title, with_mean(means), ".2f")
