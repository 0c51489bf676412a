"""From a study to one HTML page, which needs no other file, no network and no script."""

import re
from collections.abc import Sequence
from itertools import groupby
from pathlib import PurePath
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from featsel import __version__
from featsel.data.dataset import Kind
from featsel.errors import counted, one_line
from featsel.io.cells import as_text
from featsel.report import charts, pictures
from featsel.report.study import Study
from featsel.validation.chance import shown_p, too_few
from featsel.validation.scores import all_measures, kind_of
from featsel.validation.size import strays

_UNSHOWABLE = re.compile("[\0-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
"""Control codes, those that turn the direction of what follows, and bytes that were not text."""


def render(study: Study, command: str, excluded: Sequence[str] = ()) -> str:
    """The page. `excluded` is what --exclude was given, of which the data keeps no trace."""
    environment = Environment(
        loader=PackageLoader("featsel.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_showable,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"counted": counted, "figure": _figure, "number": _number, "runs": _runs}
    return environment.get_template("page.html").render(
        _context(study), command=command, excluded=excluded, version=__version__
    )


def _context(study: Study) -> dict[str, Any]:
    data, quality, features = study.data, study.quality, study.selection.features
    used, has_numbers = (
        study.problem.prepared.data,
        data.target is not None and data.target.measurements is not None,
    )
    codes, classes = used.classes()
    notes = (*data.notes, *study.problem.prepared.notes, *quality.notes)
    shown = [quality.measure, *(() if study.settings.adjust else quality.curve[0].figures)]
    return {
        "study": study,
        "data": data,
        "file": PurePath(data.source).name,
        "features": features,
        "quality": quality,
        "measure": quality.measure,
        "own": quality.own,
        "random": next((line for line in quality.random if line.k == len(features)), None),
        "titles": {key: all_measures()[kind_of(key)].title + key.removeprefix(kind_of(key)) for key in shown},
        "p": quality.verdict and shown_p(quality.verdict.p_value),
        "too_few": too_few(study.problem.splitter),
        "has_strays": study.problem.target is not None and strays(study.problem.target).any(),
        "effects": pictures.effects(study) if features and study.problem.target else None,
        "labels": list(data.label_columns()),
        "classes": list(zip(as_text(classes).tolist(), np.bincount(codes + 1)[1:].tolist(), strict=True)),
        "rows_used": used.n_samples,
        "candidates": int(study.problem.candidates.sum()),
        "carried": {kind.value: study.problem.data.carried_of(kind) for kind in Kind},
        "categories": list(map(used.name, used.levels)),
        "notes": list(dict.fromkeys(notes)),
        "remarks": [note for note in study.selection.notes if note not in notes],
        "curve": charts.curve(quality),
        "heat": pictures.heat_map(study) if features and not has_numbers else None,
        "panels": pictures.panels(study) if features and has_numbers else None,
        "shades": pictures.SHADES,
        "reach": pictures.REACH,
    }


def _showable(value: Any) -> Any:
    is_raw = isinstance(value, str) and not hasattr(value, "__html__")
    return _UNSHOWABLE.sub(lambda found: one_line(found[0]), value) if is_raw else value


def _figure(value: float | None, measure: str = "", digits: int = 0) -> str:
    """A measure as the page shows it. Only a share that is whole reads as 100%."""
    if value is None:
        return ""
    if kind_of(measure) == "rmse":
        return _number(value)
    if round(100 * value, digits) == 100 and value < 1:
        value, digits = min(value, 0.999), 1
    return f"{round(100 * value, digits) + 0.0:,.{digits}f}%".replace("-", "−")


def _number(value: float) -> str:
    return (f"{value:,.0f}" if 10_000 <= abs(value) < 1e9 else f"{value + 0.0:.4g}").replace("-", "−")


def _runs(shades: list[int]) -> list[tuple[int, int, int]]:
    """The start, length and shade of each run of equal cells."""
    runs = [(shade, [at for at, _ in run]) for shade, run in groupby(enumerate(shades), lambda cell: cell[1])]
    return [(places[0], len(places), shade) for shade, places in runs]
