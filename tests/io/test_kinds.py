"""The kinds of columns and of the label, and the options that overrule them."""

import gzip
import io

import numpy as np
import pandas as pd
import pytest

from featsel.data.categories import with_categories
from featsel.data.dataset import Dataset, Kind
from featsel.errors import FeatselError, UsageError
from featsel.io.read import read_chunks
from featsel.io.settings import ReadSettings, Wanted
from featsel.io.write import write_chunks

RNG = np.random.default_rng(0)
A, B = RNG.normal(size=(2, 40)).round(3)


def table(**columns):
    return pd.DataFrame({**columns, "a": A, "b": B}).to_csv(index=False)


def houses(rows=1460):
    """As Kaggle gives them: NA is a gap among numbers, and a level among words."""
    rng = np.random.default_rng(1)
    area = rng.integers(600, 3000, rows)
    return pd.DataFrame(
        {
            "Id": np.arange(1, rows + 1),
            "MSSubClass": rng.choice([20, 30, 60, 120], rows),
            "LotFrontage": np.where(rng.random(rows) < 0.2, "NA", rng.integers(21, 200, rows).astype(str)),
            "Alley": rng.choice(["NA", "Grvl", "Pave"], rows, p=[0.94, 0.03, 0.03]),
            "MasVnrType": rng.choice(["None", "BrkFace", "NA"], rows, p=[0.6, 0.39, 0.01]),
            "HouseStyle": rng.choice(["1Story", "2Story", "1.5Fin"], rows),
            **{f"Other{number}": rng.choice(["Gd", "TA", "Ex"], rows) for number in range(20)},
            "GrLivArea": area,
            "PoolQC": ["NA"] * (rows - 2) + ["Ex", "Gd"],
            "SalePrice": (area * rng.uniform(80, 120, rows)).round(-3).astype(int),
        }
    )


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_houses_need_only_the_label(pack, read, saved):
    frame = houses()
    data = read(saved(pack(frame.to_csv(index=False).encode())), label="SalePrice")
    assert (data.names, data.id_name) == (["MSSubClass", "LotFrontage", "GrLivArea"], "Id")
    assert data.carried_of(Kind.CATEGORY) == list(data.carried)
    assert all(values.tolist() == frame[name].tolist() for name, values in data.carried.items())
    assert data.target.measurements[:, 0].tolist() == frame["SalePrice"].tolist()


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("Order", np.arange(1, 41), Kind.ID),
        ("anything", np.arange(40), Kind.ID),
        ("PID", RNG.choice(10**8, 40) + 10**8, Kind.ID),
        ("patient_id", RNG.permutation(40) + 7, Kind.ID),
        ("PassengerId", np.arange(892, 932), Kind.ID),
        ("index", RNG.permutation(99)[:40], Kind.ID),
        ("who", [f"n{row}" for row in range(40)], Kind.ID),
        ("patient_id", np.arange(40) // 4, Kind.SUBJECT),
        ("mouse", [*np.arange(39) // 4, "x"], Kind.CATEGORY),
        ("mouse", [f"J{row // 4}" for row in range(40)], Kind.SUBJECT),
        ("sample", [f"s{row // 2}" for row in range(40)], Kind.SUBJECT),
        ("store_id", np.arange(40) % 3, Kind.CATEGORY),
        ("subject", ["maths", "art"] * 20, Kind.CATEGORY),
        ("ticket", [f"A/5 {row}" if row % 4 else row // 20 for row in range(40)], Kind.TEXT),
        ("ticket", [f"PC {row}" if row % 9 == 0 else 1000 + row for row in range(40)], Kind.ID),
        ("index", RNG.integers(0, 5, 40), Kind.NUMBER),
        ("shuffled", RNG.permutation(40), Kind.ID),
        ("mass_index", np.arange(40) * 7 % 41 + 15, Kind.NUMBER),
        ("rownames", np.arange(40) * 3 + 5, Kind.ID),
        ("children", ["0", "1", "2", "3+"] * 10, Kind.CATEGORY),
        ("age", ["<25", "25-35", ">35", ">35"] * 10, Kind.CATEGORY),
        ("paid", RNG.choice(10**5, 40) + 10**5, Kind.NUMBER),
        ("BID", RNG.permutation(3000)[:40], Kind.NUMBER),
        ("patient", np.arange(40) % 2, Kind.NUMBER),
        ("year", np.arange(1980, 2020), Kind.NUMBER),
    ],
)
def test_a_kind_comes_from_the_heading_and_the_values(name, values, kind, read, saved):
    path = saved(table(**{name: values}))
    for data in (read(path), read(path, stream=True), next(read_chunks(path))):
        found = Kind.NUMBER if name in data.names else Kind.ID if name == data.id_name else data.kinds[name]
        assert (found, data.names[-2:]) == (kind, ["a", "b"])


def test_kinds_are_the_same_in_a_binary_table(read, saved, tmp_path):
    columns = {"Order": np.arange(1, 41), "site": ["u", "v"] * 20, "dose": ["1", "2.5"] * 20, "a": A}
    np.save(tmp_path / "t.npy", np.rec.fromarrays(list(columns.values()), names=list(columns)))
    data = read(tmp_path / "t.npy", numeric=("dose",))
    assert (data.id_name, data.kinds, data.names) == ("Order", {"site": Kind.CATEGORY}, ["dose", "a"])
    assert data.x[:2, 0].tolist() == [1, 2.5]


def test_every_column_of_a_matrix_is_a_feature(read, tmp_path):
    np.save(tmp_path / "m.npy", np.column_stack([np.arange(40), A]))
    assert read(tmp_path / "m.npy").n_features == 2


@pytest.mark.parametrize(
    "ids", [[f"{row:03}" for row in range(40)], [str(10**18 + row) for row in range(40)]]
)
@pytest.mark.parametrize("name", ["PID", "sample_id"])
def test_ids_keep_their_digits(name, ids, read, saved):
    assert read(saved(table(**{name: ids}))).ids.tolist() == ids


def test_options_overrule_kinds(read, saved):
    path = saved(
        table(day=np.arange(40), zone=["007", "7"] * 20, site=["u", "v"] * 20, cage=np.arange(40) // 5)
    )
    data = read(path, numeric=("day",), categories=("zone",), subject="cage")
    assert (data.names, data.columns.tolist()) == (["day", "a", "b", "zone"], [1, 5, 6, 2])
    assert (data.levels[3].tolist(), data.carried_of(Kind.CATEGORY)) == (["007", "7"], ["site"])
    assert data.roles() == {"subject": "cage"}
    assert read(path, categories=("",)).kinds["site"] == Kind.TEXT
    assert read(path, id="").names[0] == "day"
    assert read(path, categories=("2",)).names[-1] == "zone"
    with pytest.raises(UsageError, match="both"):
        read(path, categories=("zone",), numeric=("zone",))
    with pytest.raises(FeatselError, match="nearest names are 'cage'"):
        read(path, subject="cages")


def test_a_table_of_nothing_but_categories(read, saved):
    rows = "".join(f"{'ep'[row % 2]},{'xyz'[row % 3]},{'st'[row // 6]}\n" for row in range(12))
    data = with_categories(read(saved("A title\nclass,cap,odour\n" + rows)))
    assert (data.names, data.x.shape, data.label_name) == (["cap", "odour"], (12, 2), "class")
    assert with_categories(read(saved(rows), label="1")).x.tolist() == data.x.tolist()


def test_several_targets_are_read_and_written(read, saved, tmp_path):
    data = read(
        saved(table(**{"fat, %": A + 1, "site": ["u", "v"] * 20})), label="b,fat, %", categories=("site",)
    )
    assert list(data.label_columns()) == ["b", "fat, %"]
    assert np.array_equal(data.target.measurements, np.column_stack([B, A + 1]))
    write_chunks([data.keep_features(np.array([1, 0]))], out := str(tmp_path / "out.csv"))
    back = pd.read_csv(out)
    assert (list(back), back["site"].tolist()) == (["site", "a", "b", "fat, %"], ["u", "v"] * 20)
    assert np.array_equal(read(out).with_roles(data.roles()).target.measurements, data.target.measurements)


def test_targets_that_cannot_be_numbers(refused, saved):
    prices = [f"{100 + 7 * row}" for row in range(40)]
    refused(saved(table(y=["u", "v"] * 20)), "line 2", "'u'", "must all be numbers", label="a,y")
    refused(saved(table(y=[*prices[:-1], "ask"])), "line 41", "'ask'", "--label-type classes", label="y")
    refused(saved(table(y=[f"<{price}" for price in prices])), "'<100'", "not a plain number", label="y")
    refused(saved(table()), "no label", label_type="numbers")


def test_the_label_type(read, saved):
    path = saved(table(y=np.arange(40) % 4))
    assert read(path, label="y").classes()[1].size
    assert not read(path, label="y", label_type="numbers").classes()[1].size
    assert read(path, label="a", label_type="classes").classes()[1].size
    assert read(saved(table(**{"class": [101 + 37 * (row // 3) for row in range(40)]}))).classes()[1].size
    assert read(saved(table().replace(",", ";").replace(".", ",")), label="a").labels.tolist() == A.tolist()
    gaps = read(saved(table(y=["null", *A[1:]])), label="y")
    assert (gaps.classes()[1].size, gaps.target.known.sum()) == (False, 39)


def test_wanted_columns_keep_their_training_kinds(saved):
    columns = {"day": np.arange(40), "zone": ["007", "1.0"] * 20, "name": [f"n{row}" for row in range(40)]}
    text = table(**columns, other=[*A[1:], "oops"], y=["01", "02"] * 20, **{"class": B})
    wanted = Wanted(["day", "zone", "name", "class"], categories=["zone", "name"], roles={"label": "y"})
    (chunk,) = read_chunks(saved(text), ReadSettings(wanted=wanted))
    chosen = chunk.keep_features(chunk.match(wanted.names, np.empty(0), 0, "it"))
    assert chosen.x[:, [0, 3]].tolist() == np.column_stack([np.arange(40), B]).tolist()
    assert (chosen.levels[1].tolist(), len(chosen.levels[2])) == (["007", "1.0"], 40)
    assert (chosen.label_name, chosen.labels[:2].tolist(), chosen.ids) == ("y", ["01", "02"], None)
    assert not chunk.notes
    (chunk,) = read_chunks(saved(text), ReadSettings(wanted=Wanted(["other"])))
    assert "'oops' in line 41" in chunk.notes[0]


def test_wanted_columns_of_a_file_without_names(read, saved):
    path = saved("".join(f"{row},{A[row]},{'oops' if row == 30 else B[row]}\n" for row in range(40)))
    (chunk,) = read_chunks(path, ReadSettings(wanted=Wanted(None, [0, 1])))
    assert chunk.x[:, 1].tolist() == A.tolist()
    assert "'oops' in line 31" in next(read_chunks(path, ReadSettings(wanted=Wanted(None, [2])))).notes[-1]
    trained = read(saved("".join(f"{row},{A[row]},{B[row]}\n" for row in range(40)), "train.csv"))
    (chunk,) = read_chunks(path, ReadSettings(wanted=Wanted(None, [0], roles=trained.roles())))
    assert (chunk.n_features, chunk.x[:, 0].tolist()) == (2, A.tolist())


def test_every_chunk_has_the_kinds_of_the_first(saved, memory):
    path = saved(houses(9000).to_csv(index=False))
    memory(4_000_000)
    wanted = Wanted(["GrLivArea", "Alley"], categories=["Alley"], roles={"label": "SalePrice", "id": "Id"})
    chunks = list(read_chunks(path, ReadSettings(wanted=wanted)))
    assert len(chunks) > 2
    assert len({(*chunk.names, *chunk.kinds.items(), chunk.label_name) for chunk in chunks}) == 1


def test_late_text_keeps_its_spelling_from_a_pipe(read, monkeypatch):
    text = "a,code\n" + "1.5,007\n" * 20_000 + "2.5,A7\n" * 1000
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    assert read("-").carried["code"].tolist() == ["007"] * 20_000 + ["A7"] * 1000


def test_rows_remember_their_place():
    data = Dataset(np.zeros((6, 2))).keep_rows(np.arange(6) > 1).keep_rows(np.arange(4) != 1)
    assert (data.row_place(1), data.place(2, 1)) == ("row 5", "row 6, column 2")


def test_titanic(read, shared):
    data = with_categories(read(shared("formats/field/titanic.csv"), label="Survived"))
    assert set(data.names) == {"Pclass", "Age", "SibSp", "Parch", "Fare", "Sex", "Cabin", "Embarked"}


def test_wanted_rows_of_a_transposed_file(saved):
    path = saved("gene,s1,s2,s3\ng1,1,2,3\ng2,4,oops,6\ng3,9,8,7\ng4,1,1,2\ng5,1,1,2\n")
    (chunk,) = read_chunks(path, ReadSettings(transpose=True, wanted=Wanted(["g3"])))
    assert chunk.x[:, chunk.names.index("g3")].tolist() == [9, 8, 7]
    with pytest.raises(FeatselError, match="'oops'"):
        list(read_chunks(path, ReadSettings(transpose=True, wanted=Wanted(["g2"]))))
