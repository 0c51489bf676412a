"""The `inspect` command."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from featsel.cli import options
from featsel.cli.console import print_lines
from featsel.cli.files import open_any
from featsel.cli.reading import reading_options
from featsel.cli.running import running_options
from featsel.io.settings import ReadSettings

if TYPE_CHECKING:
    from featsel.data.dataset import Dataset

_LISTED = 10
_LISTED_COLUMNS = 20


@click.command()
@click.argument("file", type=options.FILE)
@click.option("--print", "form", type=click.Choice(("text", "json")), default="text", show_default=True)
@reading_options
@options.missing_option(None)
@running_options
def inspect(file: str, form: str, reading: ReadSettings, missing: str | None) -> None:
    """Show what is read from a data file, a selection or a model.

    For data it counts gaps and does not refuse them. With --missing it shows what that would leave.

    \b
    Example:
      featsel inspect sample_data/breast_cancer.csv
    """
    from featsel.data.dataset import Dataset
    from featsel.selection.result import Selection

    content = open_any(file, reading)
    if isinstance(content, Dataset):
        facts = {"kind": "data", **_data_facts(content, missing)}
    else:
        facts = {"kind": "selection" if isinstance(content, Selection) else "model", **content.summary()}
    if form == "json":
        import json

        click.echo(json.dumps(facts, indent=2))
    else:
        lines = list(_lines(facts))
        width = max(len(key) for key, _ in lines)
        print_lines(f"{key:{width}}  {value}" for key, value in lines)


def _data_facts(data: Dataset, missing: str | None) -> dict[str, Any]:
    import numpy as np

    from featsel.data.gaps import clean
    from featsel.data.matrix import RowBlocks, is_sparse
    from featsel.data.moments import column_moments

    if missing:
        cleaned = clean(data, missing)
        data = cleaned.data if cleaned.holed is None else replace(cleaned.data, x=cleaned.holed)
    moments, (codes, classes) = column_moments(data.x), data.classes()
    sizes = np.bincount(codes[codes >= 0]).tolist()
    targets = None if data.target is None else data.target.measurements
    held = "sparse" if is_sparse(data.x) else "dense"
    known = np.empty(0) if targets is None else targets[~np.isnan(targets)]
    return {
        "samples": data.n_samples,
        "features": data.n_features,
        "storage": "streamed" if isinstance(data.x, RowBlocks) else held,
        "names": data.names,
        "range": [float(moments.low.min()), float(moments.high.max())] if moments.count.any() else None,
        "missing_values": int((data.n_samples - moments.count).sum()),
        "constant_columns": int(moments.constant.sum()),
        "label": None if data.labels is None else data.label_name,
        "label_type": None if data.labels is None else str(data.label_kind),
        "label_range": [float(known.min()), float(known.max())] if known.size else None,
        "classes": {_text(name): size for name, size in zip(classes.tolist(), sizes, strict=True)},
        "unlabelled": None if data.target is None else int(np.count_nonzero(~data.target.known)),
        "id": None if data.ids is None else data.id_name,
        "first_ids": None if data.ids is None else [str(each) for each in data.ids[:_LISTED].tolist()],
        "text_columns": list(data.carried),
        "kinds": _kinds(data),
        "notes": list(data.notes),
    }


def _kinds(data: Dataset) -> dict[str, str]:
    """Each column's kind, by its name."""
    from featsel.data.dataset import Kind

    kinds = {} if data.ids is None else {data.id_name: Kind.ID}
    kinds |= {
        data.name(at): Kind.CATEGORY if at in data.levels else Kind.NUMBER for at in range(data.n_features)
    }
    kinds |= {name: data.kinds.get(name, Kind.TEXT) for name in data.carried}
    kinds |= dict.fromkeys(data.dates.keys() & kinds.keys(), Kind.DATE)
    kinds |= dict.fromkeys(data.label_columns(), Kind.LABEL)
    return {str(name): str(kind) for name, kind in kinds.items()}


def _lines(facts: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in facts.items():
        if key in ("notes", "layers"):
            yield from ((f"{key[:-1]} {number}", _text(each)) for number, each in enumerate(value, 1))
        elif key == "kinds":
            # Any column that is no plain number is listed, however many there are.
            for kind in ("number", "category", "date", "subject", "id", "text"):
                if names := [name for name, its in value.items() if its == kind]:
                    yield f"{kind} columns", _text(names, _LISTED_COLUMNS if kind == "number" else None)
        elif key in ("names", "text_columns") and "kinds" in facts:
            continue
        elif value not in (None, [], {}):
            yield key.replace("_", " "), _text(value, limit=None if key == "params" else _LISTED)


def _text(value: Any, limit: int | None = None) -> str:
    if isinstance(value, dict):
        value = [f"{key}: {_text(each)}" for key, each in value.items()]
    if isinstance(value, list):
        more = f", ... ({len(value):,} in all)" if limit and len(value) > limit else ""
        return ", ".join(_text(each) for each in value[:limit]) + more
    return f"{value:.10g}" if isinstance(value, float) else str(value)
