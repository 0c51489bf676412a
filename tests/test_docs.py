"""Every `sh` and `python` block in the manual, and every example in --help, is run."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest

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
        return done.stdout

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
