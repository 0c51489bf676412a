"""Roles that the values, the label or a declared type show."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from featsel import Selector
from featsel.data.dataset import Kind

RNG = np.random.default_rng(0)
WHO = np.repeat(np.arange(24), 5)
NOISE = RNG.normal(size=120).round(3)
OWN = (RNG.normal(size=24)[WHO] + 0.2 * RNG.normal(size=120)).round(3)


def table(**columns):
    return pd.DataFrame({"a": NOISE, **columns}).to_csv(index=False)


@pytest.mark.parametrize("codes", [WHO + 1, WHO * 7919 % 10007, [f"01-7{code:02}" for code in WHO]])
@pytest.mark.parametrize("label", [OWN, np.where(WHO < 12, "ill", "well")])
def test_codes_that_fix_the_label_are_the_subject(codes, label, read, saved):
    path = saved(table(ptno=codes, label=label))
    data = read(path)
    assert (data.names, data.roles()["subject"]) == (["a"], "ptno")
    assert "subject" not in read(path, subject="").roles()
    assert "ptno" in read(path, categories=("ptno",)).names


@pytest.mark.parametrize(
    ("values", "label"),
    [
        (WHO, WHO + NOISE),
        (WHO, np.sin(WHO / 3) + NOISE / 9),
        (WHO, NOISE),
        (np.arange(120) % 24, np.arange(120) % 24 > 11),
        ([f"grade {code:02}" for code in WHO], WHO + NOISE),
        ([chr(97 + code) * 3 for code in WHO], OWN),
    ],
)
def test_a_measurement_or_a_word_is_no_subject(values, label, read, saved):
    assert "subject" not in read(saved(table(v=values, label=label))).roles()


@pytest.mark.parametrize("day", [np.arange(1, 121), RNG.permutation(120)])
def test_a_counter_that_predicts_is_pointed_out(day, read, saved):
    path = saved(table(day=day, label=day / 60 + NOISE / 2))
    assert (read(path).kinds["day"], "--numeric" in read(path).notes[0]) == (Kind.ID, True)
    assert (read(path, numeric=("day",)).names, read(path, numeric=("day",)).notes) == (["a", "day"], ())
    assert not read(saved(table(day=day, label=NOISE))).notes


def test_ranks_are_no_counters(read, saved):
    assert read(saved(table(u=RNG.permutation(120), v=RNG.permutation(120)))).names == ["a", "u", "v"]


@pytest.mark.parametrize("form", ["${:,.2f}", "${:,}", "{}%", "{} €", "£{}"])
def test_one_unit_throughout_is_numbers(form, cli, read, saved, tmp_path):
    values = 900 + 37 * np.arange(120)
    cells = list(map(form.format, values))
    path = saved(table(cost=cells, label=values + NOISE))
    assert read(path).x[:, 1].tolist() == read(path, label="cost").labels.tolist() == values.tolist()
    cli("select", path, "-k", 1, "--method", "linear", "--reduced", "cut.csv")
    assert pd.read_csv(tmp_path / "cut.csv")["cost"].tolist() == cells


def test_a_unit_that_first_shows_far_down(read, saved):
    x = read(saved("a,refund\n" + "1.25,\n" * 20_000 + '2.5,"$1,200"\n3,$7\n')).x
    assert x[-2:, 1].tolist() == [1200, 7]


def test_units_with_a_decimal_comma_and_mixed_units(read, refused, saved):
    assert read(saved("a;b\n1,5;1.200,50 €\n2,5;3,25 €\n")).x[:, 1].tolist() == [1200.5, 3.25]
    refused(saved("a,b\n1,$5\n2,€6\n3,$7\n"), "'$5'", "--categories")


def test_a_cell_that_was_read_as_a_gap_is_written_as_it_was(cli, saved, tmp_path):
    cells = ["9 - 11", *map(str, OWN[1:])]
    cli("select", saved(table(v=cells, label=OWN)), "-k", 1, "--method", "linear", "--reduced", "cut.csv")
    assert pd.read_csv(tmp_path / "cut.csv")["v"].tolist() == cells


def test_na_is_no_class(read, saved):
    path = saved(table(label=["yes", "no", "NA"] * 40))
    assert (read(path).target.known.sum(), len(read(path, all_rows=True).classes()[1])) == (80, 3)


def test_a_lone_y_is_the_label(read, saved):
    assert read(saved(table(Y=OWN))).label_name == "Y"
    assert read(saved(table(X=NOISE, Y=OWN))).labels is None
    assert read(saved(table(Y=OWN, label=WHO % 2))).names == ["a", "Y"]


def test_a_declared_type_settles_the_label(read, saved, tmp_path):
    frame = pd.DataFrame({"a": NOISE, "y": pd.Categorical(WHO**2)})
    frame.to_parquet(path := tmp_path / "t.parquet")
    assert read(path, label="y").label_kind == "classes"
    assert read(saved(table()), labels=str(path), label="y").label_kind == "classes"
    assert read(path, label="y", label_type="numbers").label_kind == "numbers"
    rows = "".join(f"{value},{code % 3}\n" for value, code in zip(NOISE, WHO, strict=True))
    arff = saved(f"@relation r\n@attribute a real\n@attribute class numeric\n@data\n{rows}", "t.arff")
    assert read(arff).label_kind == "numbers"
    for y, kind in ((frame["y"], "classes"), (OWN.astype(object), "numbers")):
        assert Selector()._dataset(frame[["a"]], y).label_kind == kind


def test_wide_decimals_and_an_index_in_parquet(read, tmp_path):
    wide = [pa.array([Decimal(first), None], pa.decimal128(38, 0)) for first in (7, 10**20)]
    columns = {"n": wide[0], "code": wide[1], "__index_level_0__": [40, 17]}
    pq.write_table(pa.table(columns), path := tmp_path / "t.parquet")
    data = read(path)
    assert (data.names, data.x[0].tolist(), data.ids.tolist()) == (["n"], [7], ["40", "17"])
    assert data.carried["code"][0] == str(10**20)


@pytest.mark.parametrize(
    ("top", "names"),
    [
        ("Respondent,Age?,Pets?,Tea?\n,Response,Response,Response", ["Age?", "Pets?", "Tea?"]),
        ("Respondent,Age?,Pets?,\n,Response,Cat,Dog", ["Age?", "Pets?: Cat", "Pets?: Dog"]),
    ],
)
@pytest.mark.parametrize("age", ["{}", "band {}"])
def test_two_rows_name_the_columns(top, names, age, read, saved):
    rows = (
        f"{700 + row},{age.format(row % 3)},{'Cat' * (row % 2)},{'Dog' * (row % 3 > 0)}" for row in range(30)
    )
    data = read(saved("\n".join([top, *rows])), id="1")
    assert (data.n_samples, [*data.names, *data.carried]) == (30, names)


def test_a_first_sample_without_an_id_is_kept(read, saved):
    assert read(saved("id,p,q,r\n,u,v,w\n" + "".join(f"{row},u,v,w\n" for row in range(9)))).n_samples == 10


def test_a_table_of_text_is_inspected(cli, saved):
    assert "category columns  c" in cli("inspect", saved("c,label\n" + "u,a\nv,b\n" * 4)).stdout


def test_a_carriage_return_in_a_geo_cell(read, saved):
    top = (
        '!Series_title\t"t"\n!Sample_characteristics_ch1\t"arm: u\r"\t"arm: v"\n!series_matrix_table_begin\n'
    )
    path = saved(f'{top}"ID_REF"\t"GSM1"\t"GSM2"\n"p"\t1\t2\n!series_matrix_table_end\n', "series_matrix.txt")
    assert read(path, label="arm").labels.tolist() == ["u", "v"]
