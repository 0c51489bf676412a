"""Every `sh` and `python` block in the manual, and every example in --help, is run."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import click
import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

from featsel import __version__
from featsel.cli.main import featsel

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def commands(command=featsel, name="featsel"):
    yield name, command
    if isinstance(command, click.Group):
        context = click.Context(command)
        for each in command.list_commands(context):
            yield from commands(command.get_command(context, each), f"{name} {each}")


COMMANDS = dict(commands())


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.fixture
def shell(tmp_path, samples):
    shutil.copytree(samples, tmp_path / "sample_data")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def run(script, program=("bash", "-euo", "pipefail", "-c")):
        if absent := [tool for tool in ("jq", "make") if f"{tool} " in script and not shutil.which(tool)]:
            pytest.skip(f"{absent[0]} is not installed")
        done = subprocess.run(
            [*program, script], cwd=tmp_path, env={**os.environ, "PATH": path}, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr  # a page may show a notice

    return run


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh")], ids=lambda page: page.name)
def test_the_commands_on_a_page_run(page, shell, tmp_path):
    (tmp_path / "Makefile").write_text("".join(blocks(page, "make")))
    printed = shell("".join(blocks(page, "sh")))
    for code in blocks(page, "python"):
        printed += shell(code, (sys.executable, "-c"))
    # What a page shows as output is the start of what is printed, word for word.
    for shown in blocks(page, "text"):
        assert re.search(r"\d*\s+".join(map(re.escape, shown.split())), printed), shown


def write_everyday_files(folder):
    """Small files of the kinds that the README names. In each, the column `signal` predicts the label."""
    rng, n = np.random.default_rng(0), 60
    samples, patient = [f"s{row}" for row in range(n)], np.arange(n) // 3
    status = np.array(["No", "Yes"])[patient % 2]
    x = pd.DataFrame(
        rng.poisson(5, (n, 30)), columns=["MT-CO1", "RPL3", "signal", *(f"g{at}" for at in range(27))]
    )
    x[["MT-CO1", "signal"]] += (patient % 2)[:, None] * [40, 20]
    (folder / "pbmc").mkdir()
    io.mmwrite(folder / "pbmc/matrix.mtx", sparse.coo_array(x.to_numpy().T))
    (folder / "pbmc/barcodes.tsv").write_text("\n".join(samples))
    (folder / "pbmc/features.tsv").write_text("".join(f"id_{name}\t{name}\tGene Expression\n" for name in x))
    x = x.drop(columns="MT-CO1")
    amount, holed = x["signal"] + rng.normal(0, 0.1, n), x.mask(np.eye(*x.shape, 5, dtype=bool))
    houses = holed.assign(Id=range(1, n + 1), Alley=rng.choice(["NA", "Pave"], n))
    sheet = pd.DataFrame({"sample": samples, "patient": patient, "status": status, "batch": patient % 3})
    tables = {
        "train.csv": houses.assign(SalePrice=amount),
        "test.csv": houses.assign(signal=x["signal"].mask(patient == 0), Alley="Gravel"),
        "churn.csv": holed.assign(customerID=samples, Churn=status),
        "types.csv": pd.DataFrame({"barcode": samples, "cell_type": status})[:9:-1],
        "meats.csv": x.assign(water=-amount, fat=amount, protein=amount / 2),
        "sheet.csv": sheet[::-1],
    }
    for name, table in tables.items():
        table.to_csv(folder / name, index=False)
    holed.set_axis(samples).T.rename_axis("protein").to_csv(folder / "proteins.tsv", sep="\t")


def test_the_readme_is_enough_for_everyday_files(shell, tmp_path):
    write_everyday_files(tmp_path)
    (script,) = [block for block in blocks(ROOT / "README.md", "shell") if "featsel select" in block]
    printed = shell(script)
    assert re.findall(r"^1\t\d+\t\d+\t(\w+)", printed, re.MULTILINE) == ["signal"] * 5
    assert pd.read_csv(tmp_path / "test_small.csv")["signal"].notna().all()
    for name in ("panel.txt", "unlabelled.txt"):
        genes = (tmp_path / name).read_text().split()
        assert len(genes) == 20
        assert {"signal", "MT-CO1", "RPL3"} & set(genes) == {"signal"}


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example_that_runs(name, shell):
    examples = re.findall(r"^ +(featsel .*)", shell(f"{name} --help"), re.MULTILINE)
    assert any(example.startswith(name) for example in examples)
    shell("\n".join(examples))


def test_the_manual_names_every_option_and_no_other():
    options = {
        flag
        for command in COMMANDS.values()
        for option in command.params
        for flag in (*option.opts, *option.secondary_opts)
        if flag.startswith("--")
    }
    prose = re.sub(r"```shell.*?```", "", "".join(page.read_text() for page in PAGES), flags=re.DOTALL)
    assert set(re.findall(r"--[a-z][a-z-]*", prose)) == {*options, "--help"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_version_and_completion_answer(shell):
    assert shell("featsel --version").split()[-1] == __version__
    offered = shell(
        "COMP_WORDS='featsel rsr select x --solver ' COMP_CWORD=5 _FEATSEL_COMPLETE=bash_complete featsel"
    )
    assert offered.split() == ["plain,swap", "plain,irls", "plain,alm"]
