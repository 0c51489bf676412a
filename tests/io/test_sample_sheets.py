"""The other columns of a file of labels, such as the patient and the batch, annotate the samples."""

import json

import numpy as np
import pandas as pd
import pytest

from featsel.data.dataset import Kind
from featsel.data.splits import related_rows

RNG = np.random.default_rng(0)
PATIENT = np.arange(36) // 3
SHEET = pd.DataFrame(
    {
        "sample": [f"s{row}" for row in range(36)],
        "patient": [f"P{each}" for each in PATIENT],
        "status": np.array(["ill", "well"])[PATIENT % 2],
        "batch": np.array(["a", "b", "c"])[PATIENT % 3],
        "age": RNG.uniform(30, 80, 12).round(1)[PATIENT],
    }
)
X = pd.DataFrame(RNG.normal(size=(36, 4)).round(3), SHEET["sample"], ["p0", "p1", "p2", "p3"])
X["p1"] += 5 * (PATIENT % 2)
X["p2"] += 50 * (PATIENT % 3)
READING = ("x.csv", "--transpose", "--labels", "sheet.csv")


@pytest.fixture
def files(saved):
    x = saved(X.T.rename_axis("protein").to_csv(), "x.csv")
    return x, {"transpose": True, "labels": saved(SHEET[::-1].to_csv(index=False), "sheet.csv")}


@pytest.mark.parametrize("subject", [None, "patient", "PATIENT"])
def test_a_patient_in_the_sheet_keeps_its_rows_together(subject, files, read):
    data = read(files[0], label="status", subject=subject, **files[1])
    assert data.names == list(X)
    assert data.kinds == {"patient": Kind.SUBJECT, "batch": Kind.TEXT, "age": Kind.TEXT}
    assert related_rows(data).tolist() == PATIENT.tolist()


def test_the_subject_can_be_another_column_or_none(files, read, refused):
    assert read(files[0], label="status", subject="batch", **files[1]).roles()["subject"] == "batch"
    assert related_rows(read(files[0], label="status", subject="", **files[1])) is None
    refused(files[0], "nearest names are 'patient'", label="status", subject="patinet", **files[1])


def test_annotations_are_features_only_by_name(files, read):
    data = read(files[0], label="status", numeric=("age",), categories=("batch",), **files[1])
    assert data.names == [*X, "age", "batch"]
    assert data.x[:, 4].tolist() == SHEET["age"].tolist()
    assert read(files[0], label="status", numeric=("*",), **files[1]).names == list(X)


def test_a_sheet_in_order_or_with_samples_missing(files, saved, read):
    in_order = saved(SHEET.drop(columns="sample").to_csv(index=False), "in_order.csv")
    data = read(saved(X.to_csv(index=False)), labels=in_order, label="status")
    assert data.carried["patient"].tolist() == SHEET["patient"].tolist()
    some = saved(SHEET[2:].to_csv(index=False), "some.csv")
    data = read(files[0], transpose=True, labels=some, label="status")
    assert data.carried["patient"].tolist() == ["", "", *SHEET["patient"][2:]]


def test_a_batch_in_the_sheet_is_adjusted_for(files, cli):
    cli("rank", *READING, "--label", "status", "--method", "variance", "-k", 1, "-o", "plain.json")
    chosen = cli("rank", *READING, "--label", "status", "--method", "variance", "-k", 1, "--adjust", "batch")
    with open("plain.json") as file:
        assert json.load(file)["features"][0]["name"] == "p2"
    assert chosen.stdout.splitlines()[1].split("\t")[3] == "p1"


def test_apply_remembers_the_label_and_the_subject_and_advises_transposing(files, cli):
    cli("select", *READING, "--label", "status", "-k", 1, "-o", "chosen.json")
    assert cli("apply", "chosen.json", *READING).stdout.splitlines()[:2] == [
        "id,patient,p1,status",
        f"s0,P0,{X['p1'].iloc[0]},ill",
    ]
    assert "give --transpose" in cli("apply", "chosen.json", "x.csv", status=1).stderr
