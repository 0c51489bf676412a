"""`apply` and --reduced write the cells that they read."""

import csv
import datetime
import gzip
import io
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from featsel.errors import FeatselError
from featsel.io.cells import to_number
from featsel.io.cut import write_selected
from featsel.io.read import read_assigned_chunks
from featsel.io.saved.selection import load_selection, reading_for
from featsel.io.settings import ReadSettings
from featsel.io.write import output_format

SPELLINGS = (
    lambda rng: f"{rng.normal():.2f}0",
    lambda rng: f"{rng.integers(9999):05}",
    lambda rng: str(rng.integers(10**17, 10**18)),
    lambda rng: rng.choice(["TRUE", "FALSE", "true"]),
    lambda rng: f"{rng.normal():+.4E}",
    lambda rng: f"{rng.integers(50)}.0",
)
TEXTS = ("plain", "a, b; c", 'a "word"', "two\nlines", "é|ß")
RANK = ("rank", "--method", "variance")


def rows_of(path, delimiter=","):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file, delimiter=delimiter))


def names_file(*names):
    Path("names.txt").write_text("\n".join(names))
    return "names.txt"


def random_table(rng, gaps):
    """The columns of a table by heading, and the headings of its numbers."""
    count, names = int(rng.integers(30, 120)), [f"v{at}" for at in range(rng.integers(3, 9))]
    columns = {"id": [f"{at:04}" for at in range(count)]}
    for name in names:
        spell = SPELLINGS[rng.integers(len(SPELLINGS))]
        columns[name] = [
            rng.choice(["", "NA", "?"]) if rng.random() < gaps else spell(rng) for _ in range(count)
        ]
    columns["note"] = list(rng.choice(TEXTS[: rng.integers(1, 6)], count))
    return columns | {"label": list(rng.choice(["0.0", "1.0"], count))}, names


def as_text(columns, rng):
    text = io.StringIO()
    csv.writer(
        text,
        delimiter=rng.choice(list(",;\t|")),
        quoting=csv.QUOTE_ALL if rng.random() < 0.2 else csv.QUOTE_MINIMAL,
        lineterminator=rng.choice(["\n", "\r\n", "\n\n"]),
    ).writerows([columns, *zip(*columns.values(), strict=True)])
    return text.getvalue().rstrip().encode()


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr("featsel.io.blocks._BLOCK_BYTES", 8000)
    monkeypatch.setattr("featsel.io.formats.text.rows.BATCH_CHARACTERS", 300)
    monkeypatch.setattr("featsel.io.formats.text.writer._BATCH_CELLS", 30)


@pytest.mark.parametrize("seed", range(30))
def test_every_kept_cell_of_a_random_table_is_written_as_it_was_stored(seed, cli, small_chunks):
    rng = np.random.default_rng(seed)
    columns, names = random_table(rng, gaps=0.1 * (seed % 2))
    Path("in.csv").write_bytes(as_text(columns, rng))
    chosen = list(rng.permutation(names)[: rng.integers(1, len(names) + 1)])
    cli("apply", names_file(*chosen), "in.csv", "-o", "out.tsv")
    written = {name: cells for name, *cells in zip(*rows_of("out.tsv", "\t"), strict=True)}
    assert list(written.items()) == [(name, columns[name]) for name in ("id", "note", *chosen, "label")]
    cli("apply", "names.txt", "out.tsv", "-o", "again.tsv")
    assert Path("again.tsv").read_bytes() == Path("out.tsv").read_bytes()


@pytest.mark.parametrize("seed", range(12))
def test_reduced_gives_the_bytes_of_apply_from_a_file_or_a_pipe(seed, cli, small_chunks):
    rng = np.random.default_rng(seed)
    columns, _ = random_table(rng, gaps=0.03)
    Path("in.csv").write_bytes(text := as_text(columns, rng))
    missing = ("--missing", ("median", "drop-rows")[seed % 2])
    source, piped = [("in.csv", None), ("-", text), ("-", gzip.compress(text))][seed % 3]
    cli(*RANK, source, "-k", 2, *missing, "-o", "s.json", "--reduced", "reduced.csv", stdin=piped)
    cli("apply", "s.json", source, *missing, "-o", "applied.csv", stdin=piped)
    assert Path("reduced.csv").read_bytes() == Path("applied.csv").read_bytes()
    header, *rows = rows_of("applied.csv")
    fills = {feature.name: feature.fill for feature in load_selection("s.json").features}
    for row in rows:
        for name, cell in zip(header, row, strict=True):
            stored = columns[name][int(row[0])]
            assert float(cell) == fills[name] if stored in ("", "NA", "?") else cell == stored


def test_parquet_has_the_same_bytes_wherever_the_chunks_end(cli, small_chunks):
    rows = np.random.default_rng(0).normal(size=(900, 6))
    np.savetxt("in.csv", rows, "%.3f", ",", header="a,b,c,d,e,f", comments="")
    cli(*RANK, "in.csv", "-k", 2, "-o", "s.json", "--reduced", "reduced.parquet")
    cli("apply", "s.json", "in.csv", "-o", "applied.parquet")
    assert Path("reduced.parquet").read_bytes() == Path("applied.parquet").read_bytes()
    assert pq.read_metadata("applied.parquet").num_rows == len(rows)


def test_a_decimal_comma_gives_the_same_numbers(cli):
    rows = [(f"{at},50", f"{at + 1}.234,5", f"1.{at:03}") for at in range(12)]
    Path("eu.csv").write_text("a;b;preis\n" + "".join(";".join(row) + "\n" for row in rows))
    cli(*RANK, "eu.csv", "--label", "preis", "-k", 2, "-o", "s.json", "--reduced", "reduced.csv")
    cli("apply", "s.json", "eu.csv", "-o", "applied.csv")
    header, *written = rows_of("applied.csv")
    assert (header, written[6]) == (["b", "a", "preis"], ["7234.5", "6.50", "1006"])
    assert [float(row[2]) for row in written] == [to_number(row[2], ",") for row in rows]
    assert rows_of("reduced.csv") == rows_of("applied.csv")


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("a  b   c\n 1.50  2.0 07\n10.50\t3.0 08\n", (), "c,a\n07,1.50\n08,10.50\n"),
        ('a, b, c,\n1.50, 2.0,"1,200.5",\n2.50, 3.0, 08 ,\n', (), "c,a\n1200.5,1.50\n08,2.50\n"),
        ("a,b,c\n,2,\n1.0,3,Inf\n", (), "c,a\nNaN,\nInf,1.0\n"),
        ("id,a,c\n=1+1,-1.50,+2\ns2,1.0,3\n", (), "id,c,a\n'=1+1,+2,-1.50\ns2,3,1.0\n"),
        (
            "gene,Length,s1,s2\na,900,1.50,2.0\nb,800,3,4\nlabel,,1.0,0.0\nc,700,05,TRUE\n",
            ("--transpose",),
            "id,c,a,label\ns1,05,1.50,1.0\ns2,TRUE,2.0,0.0\n",
        ),
    ],
)
def test_layouts(text, options, expected, cli):
    assert cli("apply", names_file("c", "a"), "-", *options, stdin=text).stdout == expected


def test_columns_from_a_file_of_labels_are_not_sought_in_the_data(cli):
    Path("in.csv").write_text("id,a,label\ns1,1.50,7.0\ns2,2.50,8.0\n")
    Path("sheet.csv").write_text("id,age,label\ns2,40,no\ns1,30,yes\n")
    result = cli("apply", names_file("a", "age"), "in.csv", "--labels", "sheet.csv", "--numeric", "age")
    assert result.stdout == "id,a,age,label\ns1,1.50,30,yes\ns2,2.50,40,no\n"


def test_a_word_in_a_kept_column_of_a_file_without_names_is_refused(cli):
    text = "".join(f"{at}.50,{at % 4}.0\n" for at in range(9)) + "9.50,=cmd\n"
    assert "'=cmd' is not a number" in cli("apply", names_file("x1"), "-", stdin=text, status=1).stderr


def test_keep_writes_gaps_back_whether_it_is_given_or_stored(cli):
    Path("in.csv").write_text("a,b,label\n10.0,NA,x\n,2.0,y\n50.0,3.0,x\n")
    cli(*RANK, "in.csv", "-k", 2, "--missing", "mean", "-o", "s.json")
    filling = load_selection("s.json")
    keeping = replace(filling, params=filling.params | {"missing": "keep"})

    def cut(selection, missing):
        settings = reading_for(selection, ReadSettings())
        chunks = read_assigned_chunks("in.csv", settings, output_format("out.csv"))
        return write_selected(selection, chunks, missing, "out.csv"), Path("out.csv").read_text()

    assert cut(filling, "keep") == cut(keeping, None) == (set(), Path("in.csv").read_text())
    assert cut(filling, None)[1] == "a,b,label\n10.0,2.5,x\n30,2.0,y\n50.0,3.0,x\n"
    with pytest.raises(FeatselError, match="2 missing"):
        cut(keeping, "error")


@pytest.fixture
def leaky(cli):
    """A selection that was made without `why`, `code` and the mixed cells of `dose`."""
    rng = np.random.default_rng(0)
    rows = [
        f"{a:.3f},{b:.3f},{'pq'[at % 2]},c{at},{'oops' if at == 50 else at % 2 + 0.5},{'uv'[at % 2]}\n"
        for at, (a, b) in enumerate(rng.normal(size=(60, 2)) * [3, 1])
    ]
    Path("in.csv").write_text("a,b,why,code,dose,label\n" + "".join(rows))
    cli(*RANK, "in.csv", "-k", 1, "--exclude", f"wh*,4,@{names_file('DOSE')}", "-o", "s.json")
    Path("names.txt").unlink()


def test_excluded_columns_stay_out_unless_an_option_recalls_them(leaky, cli):
    def headings(*options):
        return cli("apply", "s.json", *options).stdout.split()[0]

    assert load_selection("s.json").origin.excluded == ("why", "code", "dose")
    cli("apply", "s.json", "in.csv", "-o", "cut.csv")
    assert headings("in.csv") == headings("cut.csv") == headings("in.csv", "--exclude", "b") == "a,label"
    assert headings("in.csv", "--id", "code") == "code,a,label"
    assert {"why", "code"} < set(headings("in.csv", "--exclude", "").split(","))


@pytest.mark.parametrize("command", [("evaluate", "--print", "json"), ("report", "-o", "page.html")])
def test_excluded_columns_are_not_among_all_the_columns_that_a_selection_is_set_against(command, leaky, cli):
    read = cli(*command, "in.csv", "--selection", "s.json").stderr.splitlines()[0]
    assert " 2 features;" in read
    assert "left out 'why', 'code', 'dose'" in read


@pytest.mark.parametrize("extension", ["csv", "parquet", "h5", "h5ad", "mat"])
@pytest.mark.parametrize("k", [2, 4])
def test_a_selection_from_a_matrix_without_names_applies_to_its_own_cut(extension, k, cli, matrix):
    np.save("in.npy", matrix * [1, 10, 1000, 100])
    cli(*RANK, "in.npy", "-k", k, "-o", "s.json", "--reduced", f"cut.{extension}")
    cli("apply", "s.json", f"cut.{extension}", "-o", "cut.npy")
    assert np.load("cut.npy").tolist() == np.load("in.npy")[:, [2, 3, 1, 0][:k]].tolist()
    if k < 4:
        assert "may be cut already" in cli("apply", "s.json", "cut.npy", status=1).stderr


@pytest.mark.parametrize("extension", ["csv", "tsv.gz", "parquet", "h5", "h5ad", "mat"])
@pytest.mark.parametrize("seed", range(4))
def test_a_cut_in_any_format_holds_the_values_that_were_read(seed, extension, cli, small_chunks):
    rng, count = np.random.default_rng(seed), 40
    numbers = rng.normal(size=(3, count)) * 10.0 ** rng.integers(-9, 9, (3, 1))
    numbers[rng.random(numbers.shape) < 0.05] = np.nan
    columns = {"id": [f"{at:04}" for at in range(count)]}
    columns |= {
        name: list(map(str, values)) for name, values in zip(("mg/l", "é", "c"), numbers, strict=True)
    }
    columns |= {name: list(rng.choice(TEXTS, count)) for name in ("in/out", "in_out")}
    columns |= {
        "zip": list(rng.choice(["007", "1.50", ""], count)),
        "a/b": list(rng.choice(["u", "v"], count)),
    }
    Path("in.csv").write_bytes(as_text(columns, rng))
    chosen = [*list(columns)[1 : 1 + seed], "in/out", "in_out", "zip"]
    options = ("--label", "a/b", "--categories", "zip", "--include", ",".join(chosen), "-k", len(chosen))
    cli("rsr", "select", "in.csv", "--preserve", "labels", *options, "-o", "s.json")
    cli("apply", "s.json", "in.csv", "-o", f"cut.{extension}")
    cli("apply", "s.json", f"cut.{extension}", "-o", "back.csv")
    back = {name: cells for name, *cells in zip(*rows_of("back.csv"), strict=True)}
    assert back.keys() == {"id", *chosen, "a/b"}
    for name, cells in back.items():
        kind = float if name in chosen[:seed] else str
        np.testing.assert_array_equal(list(map(kind, cells)), list(map(kind, columns[name])), name)


@pytest.mark.parametrize("extension", ["npy", "h5", "h5ad", "mat", "parquet"])
@pytest.mark.parametrize("dtype", ["u1", "i2", "i4", "f4", "f8"])
def test_a_matrix_keeps_its_type_in_every_binary_format(dtype, extension, cli, read):
    x = (np.random.default_rng(0).random((9, 4)) * 120).astype(dtype)
    np.save("in.npy", x)
    cli("apply", names_file("x2", "x0"), "in.npy", "-o", f"cut.{extension}")
    np.testing.assert_array_equal(read(f"cut.{extension}").x, x[:, [2, 0]], strict=True)


NUMBER_TYPES = [
    pa.int8(),
    pa.uint16(),
    pa.int64(),
    pa.float16(),
    pa.float32(),
    pa.decimal128(22, 2),
    pa.bool_(),
]
OTHER_TYPES = [
    *(pa.date32(), pa.time32("ms"), pa.timestamp("ms", "Asia/Tokyo"), pa.duration("us")),
    *(pa.string(), pa.large_string(), pa.dictionary(pa.int8(), pa.string())),
]


@pytest.mark.parametrize("seed", range(6))
def test_every_kept_column_of_a_random_parquet_file_has_its_type_and_cells(seed, cli, small_chunks):
    rng, columns = np.random.default_rng(seed), {}
    for at, kind in enumerate(rng.permutation(np.array(NUMBER_TYPES + OTHER_TYPES, object))):
        values = pa.array(rng.integers(0, 9, 90), mask=rng.random(90) < 0.1 * (seed % 2))
        step = (
            pa.string() if pa.types.is_dictionary(kind) else pa.int32() if kind in OTHER_TYPES[:2] else kind
        )
        columns[f"{'n' if kind in NUMBER_TYPES else 'other'}{at}"] = values.cast(step).cast(kind)
    pq.write_table(pa.table(columns), "in.parquet", row_group_size=int(rng.integers(20, 90)))
    chosen = list(rng.permutation(list(columns))[:9])
    cli("apply", names_file(*chosen), "in.parquet", "-o", "cut.parquet")
    cut = pq.read_table("cut.parquet")
    stored = pq.read_table("in.parquet", columns=cut.column_names)
    assert (cut.column_names[-9:], cut.schema, cut.to_pydict()) == (chosen, stored.schema, stored.to_pydict())


@pytest.fixture
def typed(cli, small_chunks):
    count = 400
    numbers = np.random.default_rng(0).integers(0, 90, (4, count)).tolist()
    table = pa.table(
        {
            "id": pa.array(range(1000, 1000 + count), pa.int32()),
            "day": [datetime.date(2020, 1, 1) + datetime.timedelta(at) for at in range(count)],
            "small": pa.array([*numbers[0][1:], None], pa.int8()),
            "single": pa.array([None, *numbers[1][1:]], pa.float32()),
            "price": pa.array([Decimal(each) / 4 for each in numbers[2]], pa.decimal128(9, 2)),
            "flag": [each > 40 for each in numbers[3]],
            "label": pa.array(["1", "2"] * (count // 2)).dictionary_encode(),
        }
    )
    pq.write_table(table, "in.parquet", row_group_size=150)
    return table


def test_parquet_keeps_its_types_and_nulls(typed, cli):
    names = names_file("small", "single", "price", "flag")
    cli("apply", names, "-", "-o", "out.parquet", stdin=Path("in.parquet").read_bytes())
    assert pq.read_table("out.parquet").equals(typed)


@pytest.mark.parametrize(
    ("missing", "small"), [("mean", "double"), ("median", "int8"), ("drop-rows", "int8")]
)
def test_parquet_widens_only_a_column_that_cannot_hold_its_fill(missing, small, typed, cli):
    cli(*RANK, "in.parquet", "-k", 4, "--missing", missing, "-o", "s.json", "--reduced", "reduced.parquet")
    cli("apply", "s.json", "in.parquet", "--missing", missing, "-o", "applied.parquet")
    written = pq.read_table("applied.parquet")
    assert written.to_pydict() == pq.read_table("reduced.parquet").to_pydict()
    types = {field.name: str(field.type) for field in typed.schema} | {"small": small}
    assert {field.name: str(field.type) for field in written.schema} == types
    assert not any(column.null_count for column in written.columns)
    inner = written if missing == "drop-rows" else written[1:-1]
    assert inner.to_pydict() == typed[1:-1].to_pydict()
