import csv
import json
import re
import shlex
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

from featsel import __version__
from featsel.data.dataset import Dataset
from featsel.predict.settings import SelectSettings
from featsel.report import charts, pictures
from featsel.report.study import study
from tests.synthetic import blobs, correlated, save_csv


class Page(HTMLParser):
    def __init__(self, path="page.html"):
        super().__init__()
        self.source, self.tags, self.attributes, self.parts = Path(path).read_text("utf-8"), set(), set(), []
        self.feed(self.source)
        self.text = " ".join("".join(self.parts).split())
        self.heading = " ".join(re.sub("<.*?>", "", re.search("(?s)<h1>(.*)</h1>", self.source)[1]).split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {value if key == "href" else key for key, value in attributes}

    def handle_data(self, data):
        self.parts.append(data)


@pytest.fixture
def report(cli):
    def run(*arguments):
        cli("report", *arguments, "-o", "page.html")
        return Page()

    return run


def write(path, **columns):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])


def noise(seed=0, n=60, d=300):
    return np.random.default_rng(seed).normal(size=(n, d)), np.arange(n) % 2


def test_the_page_is_about_the_columns_that_select_takes(cli, report):
    save_csv(Path("data.csv"), *blobs(90, 30))
    names = cli("select", "data.csv", "--print", "names").stdout.split()
    page = report("data.csv")
    assert page.heading == f"{len(names)} of 30 columns predict the label"
    assert re.findall('<li title="(.*?)"', page.source) == names
    for words in ("clearly more than luck", "random columns", "All columns", "shuffled labels", "high in"):
        assert words in page.text
    assert f"featsel {__version__}, seed 0" in page.text


def test_the_command_on_the_page_gives_the_same_bytes(cli, report):
    save_csv(Path("my data.csv"), *blobs(60, 12))
    page = report("my data.csv", "-k", 3, "--seed", 5, "--exclude", "f9", "--exclude", "f8", "--header", "-q")
    cli(*shlex.split(re.search(r"featsel (report .*report\.html)", page.text)[1]))
    assert Path("report.html").read_bytes() == Path("page.html").read_bytes()
    assert "Left out on requestf9, f8" in page.text


def test_columns_chosen_from_noise_score_chance_and_are_not_trusted(report):
    scores = [
        study(Dataset(*noise(seed)[:1], labels=noise()[1]), SelectSettings(k=10, method="linear")).quality
        for seed in range(10)
    ]
    assert np.mean([each.own.score for each in scores]) == pytest.approx(0.5, abs=0.08)
    assert sum(each.versus(0.5) == "better" for each in scores) <= 1
    save_csv(Path("data.csv"), *noise())
    assert report("data.csv", "-k", 10).heading == "These 10 columns cannot be trusted to predict the label"


@pytest.mark.parametrize("options", [(), ("--fdr", 0.1)])
def test_no_column_is_an_answer(cli, report, options):
    save_csv(Path("data.csv"), *noise())
    assert report("data.csv", *options).heading == "No column can be trusted to predict the label"
    cli("select", "data.csv", *options, "-o", "none.json")
    assert "The saved selection is empty" in report("data.csv", "--selection", "none.json").text


def test_discoveries_are_made_again_in_each_fold():
    x, labels = blobs(120, 40, classes=2)
    quality = study(Dataset(x, labels=labels), SelectSettings(fdr=0.1)).quality
    assert quality.own.low > 0.9 and quality.own.figures["balanced_accuracy"] > 0.9


def test_a_saved_selection_is_optimistic_on_its_own_rows_alone(cli, report):
    save_csv(Path("own.csv"), *noise())
    save_csv(Path("new.csv"), *noise(1, n=70))
    cli("select", "own.csv", "-k", 10, "--method", "linear", "-o", "chosen.json")
    page = report("own.csv", "--selection", "chosen.json")
    assert page.heading == "The scores of these 10 columns are optimistic"
    assert "more than luck." not in page.text
    assert "cannot be trusted" in report("new.csv", "--selection", "chosen.json").heading


def test_a_list_of_names_has_marks_and_no_frequency(report):
    save_csv(Path("data.csv"), *blobs(60, 12))
    Path("panel.txt").write_text("f2\nf0\n")
    page = report("data.csv", "--selection", "panel.txt")
    assert re.search(r"1f2 (high|low) in", page.text)
    assert "a list of names does not say how it was chosen" in page.text
    assert page.heading.endswith("unless chosen on these same rows")
    assert "fair only if these rows had no part" in page.text


def test_numbers_and_categories(report):
    rng = np.random.default_rng(0)
    age, other, town = rng.normal(size=90), rng.normal(size=90), np.arange(90) % 3
    price = 2 * town - age + rng.normal(size=90) / 2
    write("data.csv", age=age, other=other, town=np.array(["Ely", "Rye", "Bath"])[town], price=price)
    page = report("data.csv", "--label", "price", "-k", 2)
    assert page.heading == "2 of 3 columns predict “price”"
    assert "falls with price" in page.text
    assert re.search("“Bath” goes with high price|“Ely” goes with low price", page.text)
    assert "ElyRyeBath" in page.text  # from cheap to dear


def test_without_labels(report):
    save_csv(Path("data.csv"), correlated(80, 20, rank=3, noise=0.1))
    page = report("data.csv", "-k", 3)
    assert re.fullmatch(r"3 of 20 columns rebuild 9\d(\.\d)?% of the table", page.heading)
    assert "shuffled" not in page.text


def test_names_stay_text_and_the_page_asks_for_nothing(report):
    names = ["<script>alert(1)</script>", '"><img src=x onerror=y>', "</svg>{{ 7 * 7 }}", "血压\u202e\x1b[2J"]
    x, labels = blobs(60, 4)
    classes = np.array(["<a href=//x>", "' onload='z", "<iframe>"])[labels]
    write("<b>.csv", **dict(zip(names, x.T, strict=True)), **{"</title><link>": classes})
    page = report("<b>.csv", "--label", "</title><link>", "-k", 4)
    assert not page.tags & {"script", "img", "iframe", "link", "b", "a"}
    assert not page.attributes & {"src", "onerror", "onload"}
    assert not re.search("https?:|url\\(|@import|\u202e|\x1b", page.source)
    for name in (*names[:3], "血压\\u202e\\x1b[2J", *classes):
        assert name in page.text


def test_a_column_that_gives_the_label_away_is_named_first(report):
    x, labels = noise(d=5)
    x[:, 2] = labels
    save_csv(Path("data.csv"), x, labels)
    text = report("data.csv", "-k", 1).text
    assert text.index("Check f2. It gives the answer away") < text.index("Tested on rows")


@pytest.mark.parametrize("option", ["forbid", "adjust"])
def test_barred_columns_reach_no_line(option):
    x, labels = noise(n=200, d=4)
    x[:, 0] += 4 * labels
    found = study(Dataset(x, labels=labels), SelectSettings(k=2, include=("x3",), **{option: ("x0",)}))
    assert found.selection.features[0].name == "x3"
    assert (
        max(found.quality.all_columns, *(line.score for line in found.quality.random))
        < found.quality.guess + 0.15
    )


def test_a_rare_class_is_judged_by_its_ranking():
    x, _ = noise(n=300, d=6)
    labels = (np.arange(300) % 15 == 0).astype(int)
    x[:, 0] += 1.5 * labels
    quality = study(Dataset(x, labels=labels), SelectSettings(k=1, method="linear")).quality
    assert (quality.measure, quality.verdict.is_proven) == ("auc", True)


def test_one_stray_label_does_not_hide_the_answer():
    x, labels = blobs(80, 6, classes=2)
    labels[0] = 2
    quality = study(Dataset(x, labels=labels), SelectSettings(k=2, method="linear")).quality
    assert quality.verdict.is_proven and quality.own.score > 0.9


def test_the_pictures_show_the_values():
    x, labels = noise(d=5)
    x[:, 1] += 8 * labels
    found = study(Dataset(x, labels=labels), SelectSettings(k=1, method="linear"))
    low, high = pictures.heat_map(found).strips[0].blocks
    assert max(low) < 0 < min(high)
    curve = charts.curve(found.quality)
    assert curve.own == curve.chosen[0] == (curve.x_ticks[0].at, 0)
    assert curve.levels["guess"] == np.interp(0.5, *np.array(curve.y_ticks).T[::-1]).round(1)

    data = Dataset(x, labels=3 * x[:, 0], label_kind="numbers")
    found = study(data, SelectSettings(k=1, method="linear"))
    (panel,) = pictures.panels(found)
    assert np.sum(panel.dots, axis=1) == pytest.approx(100, abs=0.11)  # a rising line, as y runs down


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("-k", 2, "--fdr", 0.1, "-o", "a.html"), "not both"),
        (("-k", 2, "--selection", "a.json", "-o", "a.html"), "leave out -k"),
        (("--forbid", "f1", "--selection", "a.json", "-o", "a.html"), "leave out --forbid"),
        (("-o", "a.pdf"), "must end in .html"),
    ],
)
def test_options_that_contradict_are_refused_before_reading(cli, options, message):
    assert message in cli("report", "absent.csv", *options, status=2).stderr


@pytest.mark.parametrize("options", [(), ("-k", 3)])
def test_the_page_has_the_figures_of_select(cli, report, options):
    x, _ = noise(n=150, d=12)
    write("data.csv", **{f"c{at}": x[:, at] for at in range(1, 12)}, y=x[:, :3].sum(axis=1))
    found = json.loads(cli("select", "data.csv", "--label", "y", *options, "--print", "json").stdout)[
        "held_out"
    ]
    text = report("data.csv", "--label", "y", *options).text
    assert f"predict {found['score']:.0%} of the variation" in text
    assert f"expect {found['low']:.0%} to {found['high']:.0%}" in text
    assert f"All columns {found['all_columns']:.0%}" in text


def test_columns_that_only_follow_a_batch_add_nothing_to_it(report):
    x, batch = noise(n=120, d=30)
    labels = batch ^ (np.arange(120) % 20 < 2)
    write("data.csv", **{f"c{at}": x[:, at] + 2 * batch for at in range(30)}, batch=batch, label=labels)
    page = report("data.csv", "-k", 5, "--adjust", "batch")
    assert page.heading.startswith("The columns add nothing to batch")
    assert "clearly more than luck" not in page.text


def test_a_direction_is_the_effect_beside_the_other_columns(report):
    x, _ = noise(n=300, d=3)
    area, rooms = x[:, 0], x[:, 0] + x[:, 1] / 2
    write("data.csv", area=area, rooms=rooms, price=3 * area - rooms + x[:, 2] / 4)
    text = report("data.csv", "--label", "price", "-k", 2).text
    assert re.search(r"rooms[^a-z]*(with stand-ins)? falls with price \S+ the reverse when alone", text)


def test_an_included_column_is_not_counted_as_stable(report):
    x, labels = noise(n=120, d=8)
    x[:, 0] += 3 * labels
    save_csv(Path("data.csv"), x, labels)
    text = report("data.csv", "-k", 2, "--include", "f5").text
    assert "every column that was chosen on merit came back" in text
    assert "1f5 on request" in text


def test_too_few_samples_are_not_called_noise(report):
    x, labels = noise(n=8, d=20)
    x[:, 0] += 20 * labels
    save_csv(Path("data.csv"), x, labels)
    assert report("data.csv").heading == "This column is unproven, as there are too few samples"


def test_all_columns_get_boosted_trees_where_those_do_better(report):
    x, _ = noise(n=3000, d=5)
    y = (x[:, :4] > 0.3).all(axis=1) * 3.0 + np.sin(9 * x[:, 4]) + 0.1 * noise(1, 3000, 1)[0][:, 0]
    write("data.csv", **{f"c{at}": x[:, at] for at in range(5)}, y=y)
    figure = re.search(
        r"All columns, by boosted trees (\d+)%", report("data.csv", "--label", "y", "-k", 1).text
    )
    assert int(figure[1]) > 85


def test_a_date_is_shown_as_a_time(report):
    days = np.random.default_rng(0).integers(2000, size=200)
    x, _ = noise(n=200, d=2)
    write(
        "data.csv",
        joined=np.datetime64("2019-01-01") + days.astype("m8[D]"),
        other=x[:, 0],
        spend=x[:, 1] - days / 200,
    )
    text = report("data.csv", "--label", "spend", "-k", 1).text
    assert "falls with spend" in text and "20192024" in text
