"""The chosen columns' own values: as a heat map, or each against a numeric target."""

from dataclasses import dataclass

import numpy as np

from featsel.data.categories import level_days
from featsel.data.dataset import Dataset
from featsel.data.matrix import in_memory, take_columns, to_dense
from featsel.io.cells import as_text
from featsel.report.charts import Point, spread
from featsel.report.study import Study

SHADES = 4
"""On each side of the mean, up to `REACH` standard deviations."""
REACH = 2
_MOST_STRIPS, _MOST_CLASSES, _CELLS = 40, 30, 120
_MOST_PANELS, _MOST_DOTS, _MOST_LEVELS = 12, 300, 6


@dataclass(frozen=True)
class Strip:
    """One feature's row of a heat map."""

    name: str
    level: str | None
    """For a category, the level whose presence is drawn."""
    blocks: list[list[int]]
    """For each class, the shade of each cell, from -SHADES to SHADES."""


@dataclass(frozen=True)
class HeatMap:
    """The chosen features' values, a strip for each and a block for each class."""

    classes: list[str]
    """Empty without a label, where all rows make one block."""
    strips: list[Strip]
    is_averaged: bool


def heat_map(study: Study) -> HeatMap:
    """The heat map. Rows run across, by class and then along the columns' leading component."""
    data, features = study.problem.prepared.data, study.selection.features[:_MOST_STRIPS]
    places = study.places[:_MOST_STRIPS]
    values, levels = study.problem.x.columns(places), {}
    for at, place in enumerate(places.tolist()):
        if _is_category(data, place):
            codes, mark = _values(study, place).astype(np.intp), features[at].marks
            levels[at] = mark.level if mark else data.levels[place][np.bincount(codes).argmax()]
            values[:, at] = data.levels[place][codes] == levels[at]
    values = _standardised(values)
    leading = np.linalg.eigh(values.T @ values)[1][:, -1]
    order = np.argsort(values @ (leading if leading[0] >= 0 else -leading), kind="stable")

    codes, classes = data.classes()
    largest = np.sort(np.argsort(-np.bincount(codes + 1)[1:], kind="stable")[:_MOST_CLASSES])
    members = [order[codes[order] == code] for code in largest] or [order]
    cells, blocks = _CELLS // len(members), []
    for rows in members:
        means = np.array([values[part].mean(axis=0) for part in np.array_split(rows, min(cells, len(rows)))])
        blocks.append(np.rint(np.clip(means / REACH, -1, 1) * SHADES).astype(int))
    strips = [
        Strip(feature.name, levels.get(at), [block[:, at].tolist() for block in blocks])
        for at, feature in enumerate(features)
    ]
    return HeatMap(as_text(classes[largest]).tolist(), strips, max(map(len, members)) > cells)


@dataclass(frozen=True)
class Effect:
    """How a number, or one level of a category, goes with the class or target that it follows most."""

    target: int
    level: str | None
    alone: float
    beside: float
    """The correlation that is left when the other chosen columns are held fixed."""


def effects(study: Study) -> list[Effect]:
    """The effect of each chosen feature."""
    problem, found = study.problem, []
    assert problem.y is not None
    data, targets, rules = problem.prepared.data, _standardised(problem.y), problem.rules
    columns = rules.columns_of(study.places)
    x, n = _standardised(problem.x.columns(columns)), len(targets)
    inverse = np.linalg.inv(x.T @ x + len(columns) * np.eye(len(columns)))  # many columns need the ridge
    weights = inverse @ (x.T @ targets)
    residual = targets - x @ weights
    for place in study.places.tolist():
        own = np.flatnonzero(np.isin(columns, rules.columns_of([place])))
        values, levels = x[:, own[:1]], [None]
        if _is_category(data, place):
            codes = _values(study, place).astype(np.intp)
            common = np.argsort(-np.bincount(codes), kind="stable")[:_MOST_LEVELS]
            values, levels = _standardised(codes[:, None] == common), data.levels[place][common].tolist()
        correlations = targets.T @ values / n
        # Of two classes or levels, the one that is high.
        target, at = np.unravel_index(
            (np.abs(correlations) + 1e-6 * correlations).argmax(), correlations.shape
        )
        apart = x @ inverse[:, own] @ np.linalg.inv(inverse[np.ix_(own, own)])  # from the other features
        left = residual[:, target] + apart @ weights[own, target]
        pair = _standardised(np.column_stack([apart @ np.linalg.lstsq(x[:, own], values[:, at])[0], left]))
        found.append(
            Effect(
                int(target), levels[at], float(correlations[target, at]), float(pair[:, 0] @ pair[:, 1] / n)
            )
        )
    return found


@dataclass(frozen=True)
class ScatterPlot:
    """One feature against the target that it goes with most."""

    name: str
    target: str
    dots: list[Point]
    x_ends: tuple[float, float]
    y_ends: tuple[float, float]
    levels: list[str]
    """For a category, its commonest levels from left to right."""


def panels(study: Study) -> list[ScatterPlot]:
    """The plots of the first chosen features, on a sample of the rows."""
    data, rng = study.problem.prepared.data, np.random.default_rng(study.settings.seed)
    targets, names = None if data.target is None else data.target.measurements, list(data.label_columns())
    assert targets is not None
    rows, found = rng.permutation(data.n_samples)[:_MOST_DOTS], []
    for place, trend in zip(study.places[:_MOST_PANELS].tolist(), effects(study), strict=False):
        x, y, levels = _values(study, place)[rows], targets[rows, trend.target], []
        if _is_category(data, place):
            codes, sizes = np.unique(x, return_counts=True)
            codes = codes[np.argsort(-sizes, kind="stable")[:_MOST_LEVELS]]
            codes = codes[np.argsort([y[x == code].mean() for code in codes], kind="stable")]
            kept, slots = np.nonzero(x[:, None] == codes)
            y, levels = y[kept], [data.levels[place][int(code)] for code in codes]
            across = np.round((slots + rng.uniform(0.2, 0.8, len(slots))) * 100 / len(codes), 1)
        else:
            across = spread(x, x.min(), x.max())
        dots = list(zip(across.tolist(), spread(-y, -y.max(), -y.min()).tolist(), strict=True))
        found.append(
            ScatterPlot(
                data.name(place), names[trend.target], dots, (x.min(), x.max()), (y.min(), y.max()), levels
            )
        )
    return found


def _is_category(data: Dataset, place: int) -> bool:
    return place in data.levels and data.name(place) not in data.dates


def _values(study: Study, place: int) -> np.ndarray:
    """A feature's numbers or level numbers. Dates are in years, with a gap at their median."""
    data = study.problem.prepared.data
    values = to_dense(in_memory(take_columns(data.x, np.array([place])))).ravel().astype(np.float64)
    if (days := level_days(data).get(place)) is None:
        return values
    years = 1970 + days[values.astype(np.intp)] / 365.2425
    return np.where(np.isfinite(years), years, np.nanmedian(years))


def _standardised(values: np.ndarray) -> np.ndarray:
    spreads = values.std(axis=0)
    return (values - values.mean(axis=0)) / np.where(spreads > 0, spreads, 1)
