"""How each command's time grows with ten times the rows, the columns, the classes and k.

Run `python -m benchmarks.growth DATA_DIR`, or add `--only 'select*' 'rank*'` for some of the cases.
Times are processor seconds. Python's are those of the estimator's `fit` or, where there is no estimator,
of the command without its start-up. No ratio should pass 12. Fixed costs hide growth at the small
size, so a second table starts from a larger one.
"""

import argparse
import contextlib
import io
import resource
import tempfile
from fnmatch import fnmatch
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.common import FEATSEL, print_table, run
from featsel import FSAE, RSRSelector, ScoreSelector, Selector
from featsel.cli.main import featsel

LIMIT = 12


class Size(NamedTuple):
    rows: int = 600
    columns: int = 60
    classes: int = 3
    k: int = 4


BASES = {Size(): ("Python", "shell"), Size(3000, 200, 5, 8): ("Python",)}


class Case(NamedTuple):
    command: str
    """With {data} for the table, and {k}, {selection} and {model} where it takes them."""
    estimator: object = None
    """Made from k, if the command has one."""
    table: str = "classes"
    """Or unlabelled, numbers, categories, gaps or subjects."""


def selecting(command, estimator, options="", table="classes", **parameters):
    command += " {data}" + ("" if {"k", "fdr", "explain"} & parameters.keys() else " -k {k}")
    return Case(f"{command} {options}", lambda k: estimator(**({"k": k} | parameters)), table)


select = partial(selecting, "select", Selector)
rsr = partial(selecting, "rsr select", RSRSelector, table="unlabelled")
rank = partial(selecting, "rank", ScoreSelector, table="unlabelled")
RULES = {"include": "x1", "forbid": "x2", "adjust": "x3"}
CASES = {
    "select": select(),
    "select, automatic k": select(k=None),
    "select, linear": select("--method linear", method="linear"),
    "select, kernel": select("--method kernel", method="kernel"),
    "select, numeric label": select(table="numbers"),
    "select, categories": select(table="categories"),
    "select, fdr": select("--fdr 0.1", k=None, fdr=0.1),
    "select, stability": select("--stability 6", stability=6),
    "select, subjects": select("--subject subject", "subjects"),
    "select, include, forbid and adjust": select("--include x1 --forbid x2 --adjust x3", **RULES),
    "select, gaps": select("--missing median", "gaps", missing="median"),
    "rsr select": rsr(),
    "rsr select, clusters": rsr("--preserve clusters", preserve="clusters"),
    "rsr select, labels": rsr("--preserve labels", table="classes", preserve="labels"),
    "rsr select, automatic k": rsr("-k auto", k="auto"),
    "rsr select, explain": rsr("--explain 0.7", k=None, explain=0.7),
    "rsr select, irls": rsr("--solver irls", solver="irls"),
    "rsr select, alm": rsr("--solver alm", solver="alm"),
    "rank, fisher": rank("--method fisher", table="classes", method="fisher"),
    "rank, trace-ratio": rank("--method trace-ratio", table="classes", method="trace-ratio"),
    "rank, laplacian": rank("--method laplacian", method="laplacian"),
    "rank, variance": rank("--method variance", method="variance"),
    "apply": Case("apply {selection} {data} -o out.csv", table="unlabelled"),
    "reconstruct": Case("reconstruct {selection} {data} --from {data} -o out.csv", table="unlabelled"),
    "inspect": Case("inspect {data}"),
    "fsae train": Case("fsae train {data} -o out.h5", lambda _: FSAE()),
    "fsae transform": Case("fsae transform {model} {data} -o out.npy", table="unlabelled"),
    "evaluate": Case("evaluate {data} -k {k}"),
    "report": Case("report {data} -k {k} -o out.html"),
    "plot": Case("plot {selection} -o out.png", table="unlabelled"),
}


@cache
def table(kind, rows, columns, classes):
    """Columns that share ten factors, and a label that follows those. The frame, and its file."""
    rng, codes = np.random.default_rng(0), np.arange(rows) % classes
    factors = rng.normal(size=(rows, 10)) + rng.normal(size=(classes, 10))[codes]
    x = factors @ rng.normal(size=(10, columns)) + 2 * rng.normal(size=(rows, columns))
    if kind == "gaps":
        x[rng.random(x.shape) < 0.1] = np.nan
    frame = pd.DataFrame(x.round(3)).add_prefix("x").copy()
    if kind == "categories":
        for name in frame.columns[::6]:
            frame[name] = pd.qcut(frame[name], 5, labels=list("abcde"))
    if kind == "subjects":
        frame["subject"] = [f"s{row // (4 * classes)}-{code}" for row, code in enumerate(codes)]
    if kind != "unlabelled":
        labels = factors[:, :3].sum(axis=1) if kind == "numbers" else [f"c{each}" for each in codes]
        frame = pd.concat([frame, pd.Series(labels, name="label")], axis=1)
    frame.to_csv(path := f"{kind}-{rows}-{columns}-{classes}.csv", index=False)
    return frame, path


def in_process(words):
    with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO())):
        if featsel.main([*words, "-q"], standalone_mode=False):
            raise RuntimeError(f"{' '.join(words)} failed")


def processor_seconds(work):
    def used():
        return sum(
            sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
        )

    start = used()
    work()
    return used() - start


def jobs(case, size):
    """The work through Python, and through the shell."""
    frame, path = table(case.table, *size[:3])
    if "{selection}" in case.command:
        in_process(f"rsr select {path} -k {size.k} -o chosen.json".split())
    if "{model}" in case.command:
        in_process(f"fsae train {path} --steps 0 -o model.h5".split())
    words = case.command.format(data=path, k=size.k, selection="chosen.json", model="model.h5").split()
    python = partial(in_process, words)
    if case.estimator:
        x = frame.drop(columns=["label", "subject"], errors="ignore")
        groups = {"groups": frame["subject"]} if "subject" in frame else {}
        python = partial(case.estimator(size.k).fit, x, frame.get("label"), **groups)
    return {"Python": python, "shell": partial(run, *FEATSEL, *words)}


def measure(name, base, ways):
    case = CASES[name]
    applies = {
        "classes": case.table not in ("unlabelled", "numbers"),
        "k": "{k}" in case.command or "{selection}" in case.command,
    }
    sizes = {"base": base} | {
        axis: base._replace(**{axis: 10 * value})
        for axis, value in base._asdict().items()
        if applies.get(axis, True)
    }
    jobs(case, Size(rows=60))["Python"]()  # so that imports do not count
    seconds = {
        (axis, way): processor_seconds(work)
        for axis, size in sizes.items()
        for way, work in jobs(case, size).items()
        if way in ways
    }
    for way in ways:
        ratios = {axis: seconds.get((axis, way), 0) / seconds["base", way] for axis in Size._fields}
        cells = {f"10 × {axis}": _cell(ratio) for axis, ratio in ratios.items()}
        yield {"case": name, "through": way, "base, s": seconds["base", way], **cells}


def _cell(ratio):
    return f"**{ratio:.1f}**" if ratio > LIMIT else f"{ratio:.1f}" if ratio else ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, help="not read: the inputs are synthetic")
    parser.add_argument("--only", nargs="+", default=["*"], metavar="PATTERN", help="of the cases' names")
    given = parser.parse_args()
    names = [name for name in CASES if any(fnmatch(name, pattern) for pattern in given.only)]
    title = "Processor seconds at {} rows, {} columns, {} classes and k = {}, and their growth"
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for base, ways in BASES.items():
            print_table(title.format(*base), (row for name in names for row in measure(name, base, ways)))


if __name__ == "__main__":
    main()
