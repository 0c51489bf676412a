import json
import os
import pty
import signal
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat

from featsel.data.dataset import Dataset
from featsel.io.saved.selection import load_selection, selection_json
from tests.synthetic import correlated, planted, save_csv

SELECT = ("rsr", "select", "data.csv", "-k", 3)


@pytest.fixture
def frame(tmp_path):
    """An ID, ten features with the label among them, and three planted columns."""
    x, truth = planted(60, 10, 3)
    frame = pd.DataFrame(x, columns=[f"f{j}" for j in range(10)])
    frame.insert(0, "id", [f"s{i}" for i in range(60)])
    frame.insert(3, "label", ["a", "b"] * 30)
    frame.to_csv(tmp_path / "data.csv", index=False)
    frame.attrs["planted"] = {f"f{j}" for j in truth}
    return frame


@pytest.mark.parametrize("command", [SELECT, ("rank", "data.csv", "-k", 3, "--method", "laplacian")])
def test_every_form_tells_the_same_story(cli, frame, command):
    result = cli(*command, "-o", "chosen.json", "--scores", "scores.tsv", "--reduced", "small.csv")
    header, *rows = (line.split("\t") for line in result.stdout.splitlines())
    ranks, indices, columns, names, scores = map(list, zip(*rows, strict=True))
    assert header == ["rank", "index", "column", "name", "score"]
    assert ranks == ["1", "2", "3"]
    assert [f"f{index}" for index in indices] == names == [frame.columns[int(c) - 1] for c in columns]
    assert "60 samples, 10 features; label 'label'; ID 'id'" in result.stderr

    assert cli(*command, "--print", "indices").stdout.split() == indices
    assert cli(*command, "--print", "names").stdout.split() == names
    assert cli(*command, "--print", "columns").stdout == ",".join(columns) + "\n"
    assert cli(*command, "--print", "json").stdout == Path("chosen.json").read_text()
    assert [f["score"] for f in json.loads(Path("chosen.json").read_text())["features"]] == list(
        map(float, scores)
    )
    everything = pd.read_csv("scores.tsv", sep="\t")
    assert (len(everything), everything.sort_values("rank")["name"].tolist()[:3]) == (10, names)
    assert cli("apply", "chosen.json", "data.csv").stdout == Path("small.csv").read_text()
    pd.testing.assert_frame_equal(pd.read_csv("small.csv").drop(columns=["id", "label"]), frame[names])


def test_reads_standard_input_and_takes_a_share(cli, frame):
    result = cli(
        "rsr", "select", "-", "-k", "30%", "--print", "names", "-q", stdin=Path("data.csv").read_bytes()
    )
    assert (set(result.stdout.split()), result.stderr) == (frame.attrs["planted"], "")


def test_a_mat_file_gets_one_based_columns(cli, samples):
    indices = cli(
        "rsr", "select", samples / "digits.mat", "-k", 4, "--print", "indices", "-o", "chosen.mat"
    ).stdout
    assert loadmat("chosen.mat")["column"].ravel().tolist() == [int(index) + 1 for index in indices.split()]


def test_groups_list_what_each_feature_stands_for(cli, tmp_path):
    rng = np.random.default_rng(0)
    x = np.repeat(rng.normal(size=(200, 3)), 3, axis=1) * np.tile([1, -1, 1], 3) + 0.2 * rng.normal(
        size=(200, 9)
    )
    save_csv(tmp_path / "data.csv", np.hstack([x, rng.normal(size=(200, 1))]))
    for feature in json.loads(cli(*SELECT, "--groups", "--print", "json").stdout)["features"]:
        group = sorted([feature["index"], *(member["index"] for member in feature["stands_for"])])
        assert group == [feature["index"] // 3 * 3 + offset for offset in range(3)]
        for member in feature["stands_for"]:
            assert member["correlation"] == pytest.approx(np.corrcoef(x.T)[feature["index"], member["index"]])
    assert len(cli(*SELECT, "--print", "groups").stdout.splitlines()) == 7


@pytest.mark.parametrize("command", [SELECT, ("rank", "data.csv", "-k", 3, "--method", "fisher")])
def test_stability_adds_frequencies_after_all_other_columns(cli, frame, command):
    plain = [line.split("\t") for line in cli(*command, "--groups").stdout.splitlines()]
    result = cli(*command, "--groups", "--stability", 10, "--ordered", "-o", "chosen.json")
    table = [line.split("\t") for line in result.stdout.splitlines()]
    assert [row[:-2] for row in table] == plain
    assert table[0][-2:] == ["frequency", "group_frequency"]
    selection = load_selection("chosen.json")
    assert selection.params["stability"] == 10
    for row, feature in zip(table[1:], selection.features, strict=True):
        assert 0 <= float(row[-2]) == feature.frequency <= feature.group_frequency == float(row[-1]) <= 1
    assert "no effect" in cli(*command, "--ordered", status=2).stderr


def test_apply_matches_by_name_and_needs_no_labels(cli, frame):
    names = cli(*SELECT, "-o", "chosen.json", "--print", "names").stdout.split()
    frame.drop(columns=["label"]).iloc[:7, ::-1].to_csv("new.csv", index=False)
    cli("apply", "chosen.json", "new.csv", "-o", "small.csv")
    pd.testing.assert_frame_equal(pd.read_csv("small.csv"), frame[["id", *names]][:7])
    frame.drop(columns=names[1]).to_csv("new.csv", index=False)
    assert repr(names[1]) in cli("apply", "chosen.json", "new.csv", "-o", "none.csv", status=1).stderr
    assert not Path("none.csv").exists()


def test_apply_matches_another_letter_case_unless_that_is_ambiguous(cli, frame):
    names = cli(*SELECT, "-o", "chosen.json", "--print", "names").stdout.split()
    upper = frame[names].rename(columns=str.upper)
    upper.iloc[:, ::-1].to_csv("new.csv", index=False)
    cli("apply", "chosen.json", "new.csv", "-o", "small.csv")
    pd.testing.assert_frame_equal(pd.read_csv("small.csv"), upper)
    with pytest.raises(ValueError, match="lacks 1 column"):
        Dataset(np.zeros((2, 2)), ["AB", "Ab"]).match(["ab"], np.array([0]), 2, "the selection")


@pytest.mark.parametrize(
    ("make", "use"),
    [(SELECT, ["apply"]), (("fsae", "train", "data.csv", "--layers", 6), ["fsae", "transform"])],
)
def test_the_label_and_id_of_the_training_file_are_carried_along(cli, tmp_path, make, use):
    table = np.column_stack([np.arange(100, 130), np.arange(30) % 3, correlated(30, 4)])
    save_csv(tmp_path / "data.csv", table, names=["tube", "quality", *"abcd"])
    cli(*make, "--label", "quality", "--id", "tube", "-o", "saved")
    cli(*use, "saved", "data.csv", "-o", "small.csv")
    small = pd.read_csv("small.csv")
    assert (small.shape[1], small.columns[0], small.columns[-1]) == (5, "tube", "quality")
    np.testing.assert_array_equal(small[["tube", "quality"]], table[:, :2])


def test_apply_matches_by_position_and_count_without_names(cli, frame):
    indices = list(map(int, cli(*SELECT, "-o", "chosen.json", "--print", "indices").stdout.split()))
    np.save("new.npy", x := correlated(5, 10))
    cli("apply", "chosen.json", "new.npy", "-o", "small.npy")
    np.testing.assert_array_equal(np.load("small.npy"), x[:, indices])
    np.save("new.npy", correlated(5, 11))
    assert (
        "has 11 features, but the selection was made from 10"
        in cli("apply", "chosen.json", "new.npy", status=1).stderr
    )


def test_apply_fills_gaps_from_the_training_rows(cli, frame):
    name = cli(*SELECT, "-o", "strict.json", "--missing", "error", "--print", "names").stdout.split()[0]
    cli(*SELECT, "-o", "filling.json", "--missing", "median")
    new = frame[:4].copy()
    new.loc[2, name] = np.nan
    new.to_csv("new.csv", index=False)
    assert "line 4" in cli("apply", "strict.json", "new.csv", status=1).stderr
    cli("apply", "filling.json", "new.csv", "-o", "small.csv")
    assert pd.read_csv("small.csv")[name][2] == pytest.approx(frame[name].median())
    advice = cli("apply", "strict.json", "new.csv", "--missing", "mean", status=1).stderr
    assert "drop-rows, or select or train again with --missing mean" in advice
    assert len(cli("apply", "strict.json", "new.csv", "--missing", "drop-rows").stdout.splitlines()) == 4


def test_dropped_columns_leave_positions_as_in_the_file(cli, frame):
    whole = cli(*SELECT, "--print", "columns").stdout
    frame.loc[5, min(set(frame.columns[1:3]) - frame.attrs["planted"])] = np.nan
    frame.to_csv("data.csv", index=False)
    refusal = cli(*SELECT, "--missing", "error", status=1).stderr
    assert "1 missing or infinite value, the first at line 7" in refusal
    found = cli(*SELECT, "--print", "columns", "--missing", "drop-columns").stdout
    assert sorted(found.strip().split(",")) == sorted(whole.strip().split(","))


@pytest.mark.parametrize(
    "options",
    [
        "",
        "-k 0",
        "-k 2.5",
        "-k 120%",
        "-k many",
        "-k 2 --explain 0.9",
        "--explain 95",
        "-k 2 --p 2",
        "-k 2 --p nan",
        "-k 2 --solver irls --p 0",
        "-k 2 --solver alm --p 1",
        "-k 2 --solver swap --lambda 1",
        "-k 2 --lambda -1",
        "-k 2 --lambda 1 --lambda-ratio 0.3",
        "-k 2 --max-iter 0",
        "-k 2 --ridge -1",
        "-k 2 --ridge 1 --p 1",
        "-k 2 --ordered",
        "-k 2 --stability 1",
        "-k 2 --stability 10 --print names",
        "-k 2 --memory lots",
        "-k 2 --reduced out.xlsx",
        "-k 2 --reduced - --print names",
        "-k 2 --reduced same.csv --scores same.csv",
    ],
)
def test_wrong_usage_is_status_2_before_any_reading(cli, frame, options):
    result = cli("rsr", "select", "data.csv", *options.split(), status=2)
    assert (result.stdout, "samples" in result.stderr) == ("", False)


@pytest.mark.parametrize(
    "options", [("-o", "nowhere/chosen.json"), ("--reduced", "data.csv"), ("--label", "lable")]
)
def test_a_failure_is_one_line_and_leaves_no_file(cli, frame, options):
    result = cli(*SELECT, "--scores", "scores.tsv", *options, status=1)
    assert result.stderr.startswith("featsel: error: ")
    assert result.stderr.count("\n") == 1
    assert os.listdir() == ["data.csv"]


def test_an_option_or_a_label_with_no_effect_is_pointed_out(cli, frame):
    assert (
        "no effect"
        in cli("rank", "data.csv", "-k", 2, "--method", "fisher", "--neighbors", 5, status=2).stderr
    )
    assert "the label plays no part" in cli(*SELECT, "--label", "label").stderr


def test_only_debug_shows_a_traceback(cli, frame, monkeypatch):
    monkeypatch.setattr("featsel.rsr.select.Rsr.fit", lambda *_: 1 / 0)
    assert "unexpected ZeroDivisionError" in cli(*SELECT, status=1).stderr
    for arguments in (("--debug", *SELECT), (*SELECT, "--debug")):
        with pytest.raises(ZeroDivisionError):
            cli(*arguments)


def test_a_closed_pipe_is_silent(spawn, frame):
    reader, writer = os.pipe()
    os.close(reader)
    process = spawn(*SELECT, "-q", stdout=writer)
    os.close(writer)
    assert (process.communicate()[1], process.returncode) == (b"", 0)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_no_file(spawn, tmp_path, stop):
    np.save(tmp_path / "data.npy", correlated(200, 4000))
    endless = ("--lambda-ratio", 0.3, "--tol", 0, "--max-iter", 10**6)
    process = spawn("rsr", "select", "data.npy", "-k", 3, *endless, "-o", "chosen.json")
    assert b"200 samples" in process.stderr.readline()
    process.send_signal(stop)
    assert process.communicate(timeout=30) == (b"", b"featsel: error: interrupted\n")
    assert (process.returncode, os.listdir(tmp_path)) == (1, ["data.npy"])


def test_a_terminal_gets_progress_and_a_table_with_names_as_text(spawn, tmp_path):
    save_csv(tmp_path / "data.csv", correlated(30, 3), names=["[red]a[/red]", "b\x1b[2J", ":smile:"])
    screen, terminal = pty.openpty()
    process = spawn(*SELECT, stdout=terminal, stderr=terminal, env={**os.environ, "TERM": "xterm"})
    os.close(terminal)
    shown = b""
    try:
        while chunk := os.read(screen, 4096):
            shown += chunk
    except OSError:  # how Linux reports the end of a terminal
        os.close(screen)
    assert process.wait() == 0
    assert all(
        text in shown.decode() for text in ("exchange", "loss", "──", "[red]a[/red]", r"b\x1b[2J", ":smile:")
    )
    assert b"\x1b[2J" not in shown


@pytest.mark.parametrize(
    ("arguments", "absent"),
    [
        ("--help", "numpy"),
        ("rsr select wine.h5 -k 2", "scipy"),
        ("rsr select digits.mat -k 2", "scipy.linalg"),
        ("rsr select breast_cancer.csv -k 2", "scipy"),
    ],
)
def test_a_command_imports_only_what_it_needs(samples, arguments, absent):
    if absent == "scipy.linalg" and version("scipy").startswith("1.15."):
        pytest.skip("this scipy imports linalg with sparse")
    command = [sys.executable, "-X", "importtime", "-m", "featsel", *arguments.split()]
    lines = subprocess.run(
        command, cwd=samples, capture_output=True, text=True, check=True
    ).stderr.splitlines()
    imported = {line.split("|")[-1].strip() for line in lines}
    assert imported & {"click", absent, "pandas", "sklearn", "matplotlib", "rich"} == {"click"}


def test_a_version_1_selection_opens_whole(cli, samples):
    saved = Path(__file__).with_name("selection_v1.json")
    assert json.loads(selection_json(load_selection(str(saved)))) == json.loads(saved.read_text()) | {
        "version": 2,
        "categories": [],
    }
    header = cli("apply", saved, samples / "wine.h5").stdout.splitlines()[0].split(",")
    assert header[:3] == [feature["name"] for feature in json.loads(saved.read_text())["features"]]
    assert "same rows" in cli("evaluate", samples / "wine.h5", "--selection", saved).stderr


def test_a_damaged_selection_is_refused_or_still_sound(cli, frame):
    cli(
        *SELECT,
        "-o",
        "chosen.json",
        "--groups",
        "--missing",
        "mean",
        "--preserve",
        "labels",
        "--stability",
        2,
    )
    text, rng = Path("chosen.json").read_text(), np.random.default_rng(0)
    lines, refused = text.splitlines(), 0
    damaged = [text[:cut] for cut in range(0, len(text) - 2, 97)] + ["[" * 100_000, "[]", '{"format": 1}']
    for number, line in enumerate(lines):
        for value in rng.choice(
            ["null", '"x"', "[]", "{}", "-1", "1e999", "NaN", "9" * 400, "[[1]]", "true"], 2
        ):
            if ": " in line and not line.endswith(("[", "{")):
                changed = f"{line.split(': ')[0]}: {value}{',' * line.endswith(',')}"
                damaged.append("\n".join([*lines[:number], changed, *lines[number + 1 :]]))
    for each in damaged:
        Path("damaged.json").write_text(each)
        try:
            selection = load_selection("damaged.json")
        except ValueError as error:
            refused += 1
            assert str(error).startswith("damaged.json ")
        else:
            assert len(json.loads(selection_json(selection))["features"]) == 3
            cli("inspect", "damaged.json")
    assert refused > len(damaged) / 2


def test_a_later_format_asks_for_an_upgrade(cli, frame):
    Path("new.json").write_text('{"format": "featsel-selection", "version": 3}')
    assert "version 3; upgrade featsel" in cli("apply", "new.json", "data.csv", status=1).stderr


def test_inspect_reports_data_and_selections(cli, frame):
    facts = json.loads(cli("inspect", "data.csv", "--print", "json").stdout)
    assert (facts["samples"], facts["features"], facts["classes"], facts["id"]) == (
        60,
        10,
        {"a": 30, "b": 30},
        "id",
    )
    names = cli(*SELECT, "-o", "chosen.json", "--print", "names").stdout.split()
    assert ", ".join(names) in cli("inspect", "chosen.json").stdout
