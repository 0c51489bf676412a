"""Each guess is narrow, checked against the numbers, reported, and overruled by an option."""

import csv
import io
import sys

import numpy as np
import pandas as pd
import pytest

from featsel.data.dataset import Dataset
from featsel.errors import FeatselError, UsageError
from featsel.io.formats.text.rows import PlainParser
from featsel.io.write import write_chunks

COUNTS = np.random.default_rng(0).poisson(40, (8, 4))
SAMPLES = ["s1", "s2", "s3", "s4"]
GENES = [f"g{row}" for row in range(8)]


def features_in_rows(before, after=None, **options):
    columns = {**before, **dict(zip(SAMPLES, COUNTS.T, strict=True)), **(after or {})}
    return pd.DataFrame(columns).to_csv(sep="\t", **{"index": False, **options})


@pytest.mark.parametrize("separator", [",", "\t"])
def test_only_number_columns_show_the_decimal_mark(separator, read, saved):
    text = 'batch|g\nA|4.118\n"1,2"|10.909\nA|5.190\n'.replace("|", separator)
    assert read(saved(text)).x.ravel().tolist() == [4.118, 10.909, 5.19]


def test_lists_that_look_like_numbers_do_not_multiply_the_rest(refused, saved):
    refused(saved('batch,g\n"1,2",4.118\n"3,4",10.909\n'), "column 1", "--decimal")


def test_the_decimal_mark_is_reported_and_overruled(read, saved):
    path = saved("a;b\n1;1,200\n2;3,450\n")
    assert "comma as the decimal mark" in read(path).notes[0]
    assert read(path, decimal=".").x[:, 1].tolist() == [1200, 3450]
    assert read(saved('a,b\n1,"1,200"\n2,"3,450"\n'), decimal=",").x[:, 1].tolist() == [1.2, 3.45]


@pytest.mark.parametrize("word", ["total", "mean", "max"])
@pytest.mark.parametrize("count", [1, 3])
def test_a_last_class_is_not_totals(word, count, read, saved):
    rows = [f"{a},{b},{word if row >= 8 - count else 'part'}\n" for row, (a, b, *_) in enumerate(COUNTS)]
    assert read(saved("a,b,label\n" + "".join(rows))).n_samples == 8


def test_a_sample_called_total_is_kept(read, saved):
    data = read(saved("id,a,b\nnuclear,5,7\nsoluble,6,9\nmembrane,4,8\ntotal,5,6\n"))
    assert (data.n_samples, "kept 'total'" in data.notes[0]) == (4, True)


def test_options_keep_what_would_be_left_out(read, refused, saved):
    path = saved("id,a,b\ns1,1,7\ns2,2,9\ns3,4,8\nTotal,7,24\n")
    assert (read(path).n_samples, read(path, all_rows=True).n_samples) == (3, 4)
    refused(saved("a,b\nmm,kg\n1,2\n4,3\n"), "'mm'", all_rows=True)
    path = saved('Run "7\n3,4\na,b\n1,2\n4,3\n9,9\n')
    data = read(path, skip_rows=2)
    assert (data.names, data.lines.tolist()) == (["a", "b"], [4, 5, 6])
    assert read(path, skip_rows=2, stream=True).x.load().tolist() == data.x.tolist()


def test_a_first_sample_with_a_word_is_not_the_header(refused, saved):
    text = "size,cap,odour\nbig,x,s\n" + "1,x,s\n2,y,t\n" * 5
    refused(saved(text), "line 2, column 1 ('size'): 'big'")
    refused(saved("id,a,b\np1,n/d,n/d\np2,1,2\np3,4,3\np4,5,5\n"), "line 2", "'n/d'")


def test_every_bad_column_is_named_at_once(read, refused, saved):
    rows = [[str(row + 5)] * 4 for row in range(15)]
    rows[5][0], rows[12][1], rows[9][3] = "oops", "12kg", "#REF!"
    path = saved("a,b,c,d\n" + "\n".join(map(",".join, rows)))
    refused(
        path,
        "line 7, column 1 ('a')",
        "'b' (line 14: '12kg')",
        "'d' (line 11",
        "--categories or --exclude",
    )
    assert read(path, categories=("a,b",), exclude=("d",)).names == ["c", "a", "b"]


def test_failed_readings_do_not_make_a_column_text(read, refused, saved):
    path = saved("a,b\n" + "".join(f"1,{row / 7 if row % 3 == 0 else 'ND'}\n" for row in range(60)))
    refused(path, "'ND'", "--numeric")
    assert np.isnan(read(path, numeric=("b",)).x[:, 1]).sum() == 40


def test_single_quotes(read, saved):
    data = read(saved("'kind','a','b'\n'k, 0','1','2.5'\n'k, 0','3','4'\n"))
    assert (data.x.tolist(), data.carried["kind"].tolist()) == ([[1, 2.5], [3, 4]], ["k, 0", "k, 0"])


def test_a_row_of_column_types(read, saved):
    data = read(saved("sample-id\tsite\tday\n#q2:types\tcategorical\tnumeric\ns0\ta\t1\ns1\ta\t4\n"))
    assert (data.names, data.ids.tolist()) == (["day"], ["s0", "s1"])


@pytest.mark.parametrize(
    ("before", "names"),
    [
        (
            {"Geneid": GENES, "Chr": 1, "Start": ["5;9", *range(7)], "End": 70, "Strand": "+", "Length": 9},
            GENES,
        ),
        ({"gene": GENES, "mean": COUNTS.mean(axis=1)}, GENES),
        ({"Wavelength (nm)": 900.5 + 4 * np.arange(8)}, [str(900.5 + 4 * row) for row in range(8)]),
        ({"nm": 900.5 + 4 * np.arange(8)}, [str(900.5 + 4 * row) for row in range(8)]),
    ],
)
@pytest.mark.parametrize("index", [False, True])
def test_annotations_are_no_samples(before, names, index, read, saved):
    data = read(saved(features_in_rows(before, index=index)), transpose=True)
    assert (data.ids.tolist(), data.names, data.x.tolist()) == (SAMPLES, names, COUNTS.T.tolist())


def test_start_and_end_may_be_samples(read, saved):
    assert read(saved(features_in_rows({"gene": GENES, "Start": 3, "End": 4})), transpose=True).n_samples == 6


def test_a_table_of_results_needs_its_samples_named(read, refused, saved):
    path = saved(
        features_in_rows({"Protein IDs": GENES, "Hits": ["2;1", *range(7)], "Score": 5.5}, {"id": range(8)})
    )
    refused(path, "'Score'", "--samples", transpose=True)
    for samples in ("s?", "4,5,6,7"):
        data = read(path, transpose=True, samples=(samples,))
        assert (data.ids.tolist(), data.names, data.x.tolist()) == (SAMPLES, GENES, COUNTS.T.tolist())
    refused(path, "no column 's9'", transpose=True, samples=("s1,s9",))
    with pytest.raises(UsageError, match="--transpose"):
        read(saved("a,b\n1,2\n"), samples=("a",))


def test_tallies_of_reads_are_no_genes(read, saved):
    path = saved(features_in_rows({"gene": [*GENES[:6], "__no_feature", "__ambiguous"]}))
    assert read(path, transpose=True).names == GENES[:6]
    assert read(path, transpose=True, all_rows=True).n_features == 8


def test_options_that_can_have_no_effect(read, saved, tmp_path):
    np.save(tmp_path / "m.npy", COUNTS)
    for path, options in ((saved("a\n1\n"), {"sheet": "x"}), (tmp_path / "m.npy", {"decimal": ","})):
        with pytest.raises(UsageError, match=f"leave out --{next(iter(options))}"):
            read(path, **options)


@pytest.mark.parametrize("library", ["simdjson", "orjson"])
@pytest.mark.parametrize(("separator", "decimal"), [(",", "."), ("\t", "."), (";", ","), (",", ",")])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("gap", ["", "NA", "nan", "?"])
def test_the_fast_path_reads_quotes_and_gaps_exactly(
    library, separator, decimal, quoting, gap, read, saved, monkeypatch
):
    if library == "orjson":
        monkeypatch.setitem(sys.modules, "simdjson", None)
    else:
        pytest.importorskip("simdjson")
    monkeypatch.setattr("featsel.io.formats.text.rows.parse_records", None)
    rng = np.random.default_rng(3)
    x = rng.normal(size=(60, 7)) * 10.0 ** rng.integers(-30, 30, (60, 7))
    x[rng.random(x.shape) < 0.3] = np.nan
    notes = rng.choice(["plain", 'say "hi"', "a,b;c\td", "é"], 60).tolist()
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting)
    writer.writerow(["a", "note", *"bcdefg"])
    for note, row in zip(notes, x.tolist(), strict=True):
        first, *rest = (repr(value).replace(".", decimal).replace("nan", gap) for value in row)
        writer.writerow([first, note, *rest])
    data = read(saved(text.getvalue()))
    np.testing.assert_array_equal(data.x, x)
    assert data.carried["note"].tolist() == notes


def test_the_fast_path_agrees_with_the_careful_one(read, saved, monkeypatch):
    def outcome(path):
        try:
            data = read(path)
        except FeatselError as error:
            return str(error)
        return data.x.tolist(), {name: cells.tolist() for name, cells in data.carried.items()}

    rng = np.random.default_rng(4)
    odd = [
        "",
        "NA",
        "1NA",
        "NA5",
        '"3"',
        '"1,2"',
        '""',
        "-7e21",
        "true",
        "null",
        "{}",
        " ",
        "1 2",
        ",",
        '"',
        "-",
        "1e5",
    ]
    for _ in range(150):
        rows = [["u", "1.5", "2", "3"] for _ in range(12)]
        for _ in range(2):
            rows[rng.integers(6, 12)][rng.integers(4)] = rng.choice(odd)
        path = saved("t,a,b,c\n" + "".join(",".join(row) + "\n" for row in rows))
        fast = outcome(path)
        with monkeypatch.context() as patch:
            patch.setattr(PlainParser, "parse", lambda *_: None)
            np.testing.assert_equal(fast, outcome(path), str(rows))


def test_a_terminal_gets_no_control_codes(monkeypatch):
    class Terminal(io.BytesIO):
        def isatty(self):
            return True

    monkeypatch.setattr("sys.stdout", screen := io.TextIOWrapper(Terminal()))
    red = np.array(["\x1b[31m"], object)
    write_chunks(
        [Dataset(np.zeros((1, 1)), ["\x07"], labels=red, ids=red, carried={"\x9b": red}, levels={0: red})],
        None,
    )
    assert screen.buffer.getvalue().decode().replace("\n", "").isprintable()


def test_genes_are_named_wherever_their_names_stand(read, saved):
    text = features_in_rows(
        {"Length": 300 + 7 * np.arange(8) ** 2, "Strand": "+", "End": 9}, {"Geneid": GENES}
    )
    header, rows = text.split("\n", 1)
    data = read(saved(f"{header}\n\t\t-\t-\t-\t-\t-\t\n{rows}"), transpose=True)
    assert (data.ids.tolist(), data.names) == (SAMPLES, GENES)
