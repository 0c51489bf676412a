"""Gene panels beside scanpy's and scGeneFit's. Run `python -m benchmarks.panels DATA_DIR`."""

import tempfile
import time
import warnings
from collections import defaultdict
from functools import partial
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import scanpy as sc
from scGeneFit.functions import get_markers
from scipy import sparse
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler

from benchmarks.common import FEATSEL, arguments, load, print_table, run
from featsel.data.dataset import Dataset
from featsel.predict.select import select
from featsel.predict.settings import SelectSettings
from featsel.rsr.select import select as select_by_rsr
from featsel.rsr.settings import RsrSettings

K = 50
MARKERS = ["CD3D", "MS4A1", "CD14", "NKG7", "FCGR3A"]
CONSTRAINTS = ("--include", ",".join(MARKERS), "--forbid", "RPL*,RPS*", "--adjust", "batch")
COMMANDS = {
    "`select`": ("select", "--label", "cell_type"),
    "`rsr select --preserve labels`": ("rsr", "select", "--label", "cell_type", "--preserve", "labels"),
    "`rsr select`": ("rsr", "select"),
    "`rsr select --preserve clusters`": ("rsr", "select", "--preserve", "clusters"),
}
FLAVORS = ("seurat", "cell_ranger", "seurat_v3", "pearson_residuals")
RARE = 0.02
SCGENEFIT = {  # its default, and its other two methods at the sampling rate of its README
    "centers": {},
    "pairwise": {"sampling_rate": 0.1},
    "pairwise_centers": {"sampling_rate": 0.1},
}


def splits(y, count):
    return StratifiedShuffleSplit(count, test_size=0.3, random_state=0).split(y, y)


def judge(x, y, train, test):
    x = StandardScaler().fit(x[train]).transform(x)
    judges = (
        ExtraTreesClassifier(60, random_state=0),
        LogisticRegression(max_iter=500),
        KNeighborsClassifier(),
    )
    guesses = [each.fit(x[train], y[train]).predict(x[test]) for each in judges]
    return {
        "accuracy": 100 * np.mean([guess == y[test] for guess in guesses]),
        "macro-F1": 100 * np.mean([f1_score(y[test], guess, average="macro") for guess in guesses]),
    }


def means(results):
    for name, each in results.items():
        yield {"method": name, **{key: float(np.mean([row[key] for row in each])) for key in each[0]}}


def normalised(cells):
    cells = cells.copy()
    sc.pp.normalize_total(cells)
    sc.pp.log1p(cells)
    return cells


def by_featsel(command, cells, constrained):
    with tempfile.TemporaryDirectory() as folder:
        counts, panel = Path(folder, "counts.h5ad"), Path(folder, "panel.h5ad")
        cells.copy().write_h5ad(counts)
        run(*FEATSEL, *command, counts, "-k", K, *(CONSTRAINTS if constrained else ()), "--reduced", panel)
        return list(anndata.read_h5ad(panel).var_names)


def under_constraints(ranked, constrained):
    allowed = [*MARKERS, *(g for g in ranked if not g.startswith(("RPL", "RPS")))] if constrained else ranked
    return list(dict.fromkeys(allowed))[:K]


def by_wilcoxon(cells, constrained):
    """Each type's best gene, then each type's second, and so on. The test has no way to take a batch."""
    cells = normalised(cells)
    sc.tl.rank_genes_groups(cells, "cell_type", method="wilcoxon", n_genes=4 * K)
    ranked = [gene for row in cells.uns["rank_genes_groups"]["names"] for gene in row]
    return under_constraints(ranked, constrained)


def by_variability(flavor, cells, constrained):
    cells = normalised(cells) if flavor in ("seurat", "cell_ranger") else cells.copy()
    if constrained:
        cells = cells[
            :, ~cells.var_names.str.startswith(("RPL", "RPS")) & ~cells.var_names.isin(MARKERS)
        ].copy()
    module = sc.experimental.pp if flavor == "pearson_residuals" else sc.pp
    count, batch = (K - len(MARKERS), "batch") if constrained else (K, None)
    module.highly_variable_genes(cells, flavor=flavor, n_top_genes=count, batch_key=batch)
    return under_constraints(list(cells.var_names[cells.var["highly_variable"]]), constrained)


def blood_cells(cells, count, constrained):
    methods = {name: partial(by_featsel, command) for name, command in COMMANDS.items()}
    methods |= {"Wilcoxon markers": by_wilcoxon}
    methods |= {f"variable genes, `{flavor}`": partial(by_variability, flavor) for flavor in FLAVORS}
    logs, y, results = normalised(cells), cells.obs["cell_type"].to_numpy(str), defaultdict(list)
    for train, test in splits(y, count):
        for name, method in methods.items():
            x = logs[:, method(cells[train], constrained)].X.toarray()
            rare = np.sum(np.mean(x > 0, axis=0) < RARE)
            results[name].append(judge(x, y, train, test) | {"rare genes": rare})
    return means(results)


def completion(cells, count):
    """Five genes are given, and the rest are chosen with or without regard to them."""
    x, y = normalised(cells).X.tocsc(), cells.obs["cell_type"].to_numpy(str)
    names, results = list(cells.var_names), defaultdict(list)
    for train, test in splits(y, count):
        data = Dataset(sparse.csr_array(cells.X)[train], names, labels=y[train].astype(object))
        for k in (10, 20):
            aware = select(data, SelectSettings(k, include=tuple(MARKERS))).indices
            blind = select(data, SelectSettings(k - 5, forbid=tuple(MARKERS))).indices
            for name, chosen in ("`--include`", aware), ("blind", [*map(names.index, MARKERS), *blind]):
                results[f"{name}, k = {k}"].append(judge(x[:, chosen].toarray(), y, train, test))
    return means(results)


def brain_cells(x, y, count):
    methods = {
        "`select`": lambda x, y: select(Dataset(x, labels=y), SelectSettings(K)).indices,
        "`rsr select --preserve labels`": lambda x, y: (
            select_by_rsr(Dataset(x, labels=y), RsrSettings(K, preserve="labels")).indices
        ),
    }
    for name, options in SCGENEFIT.items():
        methods[f"scGeneFit, `{name}`"] = partial(
            get_markers, num_markers=K, method=name, verbose=False, **options
        )
    results = defaultdict(list)
    np.random.seed(0)  # scGeneFit draws from it
    for train, test in splits(y, count):
        for name, method in methods.items():
            start = time.process_time()
            chosen = method(x[train], y[train])
            took = {"processor seconds": time.process_time() - start}
            results[name].append(judge(x[:, chosen], y, train, test) | took)
    return means(results)


def main():
    given = arguments(__doc__, splits=10)
    warnings.simplefilter("ignore")
    pd.options.future.infer_string = False  # some versions of anndata cannot write pandas 3's strings
    cells = anndata.read_h5ad(given.data / "pbmc_counts.h5ad")
    print_table(f"Blood cells, {K} genes", blood_cells(cells, min(given.splits, 5), False))
    print_table("With five markers, no ribosomal genes and the batch", blood_cells(cells, given.splits, True))
    print_table("Completing five markers", completion(cells, min(given.splits, 3)))
    print_table(f"Brain cells, {K} genes", brain_cells(*load(given.data, "zeisel"), min(given.splits, 2)))


if __name__ == "__main__":
    main()
