"""Codecs give a Table and know no roles. Any Table takes its roles by the same steps."""

import re
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from featsel.data.dataset import Kind
from featsel.io import formats
from featsel.io.formats import FileSettings
from featsel.io.formats.protocol import Request
from featsel.io.roles.assign import assign_roles
from featsel.io.settings import ReadSettings
from featsel.io.source import open_source
from featsel.io.table import DeclaredRoles, Table

FRAME = pd.DataFrame({"id": [7, 8, 9], "a": [1.5, 2.5, 4.0], "site": list("uvu"), "label": [0, 1, 0]})


@pytest.mark.parametrize(
    ("name", "method"), [("a.csv", "to_csv"), ("a.parquet", "to_parquet"), ("a.xlsx", "to_excel")]
)
def test_a_codec_gives_no_heading_a_role(name, method, tmp_path):
    getattr(FRAME, method)(tmp_path / name, index=False)
    with open_source(str(tmp_path / name)) as source:
        table = formats.format_of(source).load().read(source, FileSettings(), Request())
    assert (table.names, list(table.text)) == (list(FRAME), [2])
    assert [table.column(at).tolist() for at in range(table.width)] == FRAME.T.to_numpy().tolist()
    data = assign_roles(table, ReadSettings())
    assert (data.names, data.roles(), data.kinds) == (
        ["a"],
        {"label": "label", "id": "id"},
        {"site": Kind.CATEGORY},
    )


def test_a_codec_is_given_the_layout_options_alone():
    given = ReadSettings(label="y", exclude=("a",), delimiter=";").for_codec()
    assert given == FileSettings(delimiter=";")
    assert {each.name for each in fields(given)}.isdisjoint(
        {"label", "labels", "id", "subject", "exclude", "wanted"}
    )


def test_no_codec_handles_a_dataset():
    sources = Path(formats.__file__).parent.rglob("*.py")
    assert [
        path.name for path in sources if re.search(r"import .*\bDataset\b", path.read_text("utf-8"))
    ] == []


def test_an_option_comes_before_a_declared_role_and_that_before_a_heading():
    table = Table(np.arange(12.0).reshape(3, 4) ** 2, ["a", "b", "c", "label"], declared=DeclaredRoles(["b"]))
    assert assign_roles(table, ReadSettings(label="c")).label_name == "c"
    assert assign_roles(table, ReadSettings()).label_name == "b"
    assert assign_roles(Table(table.x, table.names), ReadSettings()).label_name == "label"


@pytest.mark.parametrize(("exact", "names"), [(False, ["column 1", "a"]), (True, ["", "a"])])
def test_a_blank_heading_is_filled_unless_the_names_are_exact(exact, names):
    table = Table(np.eye(2), ["", "a"], is_matrix=True, exact_names=exact)
    assert assign_roles(table, ReadSettings()).names == names
