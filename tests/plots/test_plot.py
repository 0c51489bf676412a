"""What `plot` draws, read back from the figure."""

import json
import tracemalloc
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager

from featsel.compute.memory import limited_to
from featsel.data.dataset import Dataset
from featsel.io import picture
from featsel.io.read import read_dataset
from featsel.plots import lettering, panels, saved
from featsel.plots.lettering import Lettering
from tests.synthetic import blobs, correlated, save_csv

pytestmark = pytest.mark.filterwarnings("error:Glyph")


@pytest.fixture
def drawn(monkeypatch):
    """The figures that commands have saved."""
    figures, save = [], picture.save_picture
    monkeypatch.setattr(
        picture, "save_picture", lambda figure, path: (figures.append(figure), save(figure, path))
    )
    return figures


@pytest.fixture
def fonts(monkeypatch):
    """The paths of the system's fonts, of which there are none at first."""
    paths = []
    monkeypatch.setattr(lettering, "_installed_fonts", lambda: paths)
    monkeypatch.setattr(lettering, "_family_with", lettering._family_with.__wrapped__)
    monkeypatch.setattr(font_manager.fontManager, "ttflist", list(font_manager.fontManager.ttflist))
    return paths


def save_font(path, family, characters):
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    pen.lineTo((500, 800))
    pen.lineTo((900, 0))
    pen.closePath()
    builder, glyphs = FontBuilder(1000), dict.fromkeys([".notdef", "shape"], pen.glyph())
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap(dict.fromkeys(map(ord, characters), "shape"))
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": family, "styleName": "Regular", "psName": path.stem})
    builder.setupOS2(usWeightClass=400)
    builder.setupPost()
    builder.save(path)
    return str(path)


def test_a_name_takes_a_font_that_has_it_or_gives_way_to_its_column(cli, tmp_path, drawn, fonts):
    fonts.append(save_font(tmp_path / "boxes.ttf", "Last Resort", "基因年龄"))
    fonts.append(save_font(tmp_path / "some.ttf", "Some Han", "基因"))
    save_csv(tmp_path / "data.csv", correlated(30, 3), names=["基因", "年龄", "dose"])
    cli("rsr", "select", "data.csv", "-k", 3, "-o", "chosen.json")
    for name, second in (("a.png", "column 2"), ("a.pdf", "column 2"), ("a.svg", "年龄")):
        notices = cli("plot", "chosen.json", "-o", name, "--kind", "scores").stderr
        labels = drawn[-1].axes[0].get_yticklabels()
        assert {label.get_text() for label in labels} == {"基因", second, "dose"}
        assert all("Some Han" in label.get_fontfamily() for label in labels)
        assert notices == "" if second == "年龄" else notices.endswith(": column 2 is '年龄'\n")


def test_classes_that_no_font_has_are_numbered(cli, tmp_path, drawn, fonts):
    x, codes = blobs(30, 4)
    save_csv(tmp_path / "data.csv", x, np.array(["_well", "病", "癌"])[codes])
    assert "class #2 is '病', class #3 is '癌'" in cli("plot", "data.csv", "-o", "a.png").stderr
    assert [text.get_text() for text in drawn[0].axes[0].get_legend().texts][-2:] == ["class #2", "class #3"]


@pytest.mark.parametrize("middle", ["x" * 30, "x" * 5000, "基" * 20])
def test_a_long_name_keeps_both_ends(middle):
    shown = Lettering(keeps_text=True).label(f"left{middle}right", "")
    assert (shown[:4], shown[-5:], shown.count("…")) == ("left", "right", 1)
    assert len(shown) + shown.count("基") <= 28


@pytest.mark.parametrize("largest", [3e-9, 0.00017, 0.0021, 0.011, 0.09, 1.7, 950, 2.3e5])
@pytest.mark.parametrize("spread", [2, 1e12])
def test_score_ticks_do_not_overlap(largest, spread):
    names = ["mean concave points of worst"] * 5
    values = np.geomspace(largest, largest / spread, 5)
    panel = partial(panels.scores, names=names, places=names, values=values, lettering=Lettering())
    figure = panels.figure_of([panel, partial(panels.loss, unexplained=[0.5])])
    figure.draw_without_rendering()
    low, high = figure.axes[0].get_xlim()
    ticks = [tick for tick in figure.axes[0].get_xticklabels() if low <= tick.get_position()[0] <= high]
    assert len(ticks) >= 2
    assert all(
        one.get_window_extent().x1 + 2 < other.get_window_extent().x0 for one, other in pairwise(ticks)
    )


@pytest.mark.parametrize("solver", ["", "--solver irls", "--solver irls --p 0.5", "--solver alm"])
def test_convergence_ends_at_the_printed_objective(cli, samples, drawn, solver):
    printed = cli("rsr", "select", samples / "wine.h5", "-k", 3, "-o", "chosen.json", *solver.split()).stderr
    cli("plot", "chosen.json", "-o", "a.svg", "--kind", "convergence")
    axes = drawn[0].axes[0]
    steps, value = axes.lines[0].get_xydata()[-1]
    assert f"after {steps:,.0f} iteration" in printed
    assert f"objective {value:.8g}" in printed
    assert axes.get_xlabel().endswith(f"final objective {value:.8g}")
    assert axes.get_ylabel() == "objective, on training rows"


def test_a_series_of_another_loss_is_not_called_the_objective(cli, samples, drawn):
    document = json.loads(cli("rsr", "select", samples / "wine.h5", "-k", 3, "--print", "json").stdout)
    Path("chosen.json").write_text(json.dumps(document | {"objective": 12.5}))
    cli("plot", "chosen.json", "-o", "a.svg", "--kind", "loss", "--kind", "convergence")
    loss, convergence = drawn[0].axes
    assert loss.get_ylabel().endswith("on training rows")
    assert convergence.get_ylabel() == "stand-in, on training rows"
    assert convergence.get_xlabel().endswith("final objective 12.5")


def test_each_numeric_target_colours_the_rows_by_value():
    x = correlated(50, 4)
    targets = np.where(np.arange(50)[:, None] == 7, np.nan, 1000 * x[:, :2])
    data = Dataset(x, labels=targets, label_name="price,rent", label_kind="numbers")
    figure = saved.figure(saved.row_panels(data, None, Lettering()), (), "rows")
    assert [axes.get_ylabel() for axes in figure.axes[1::2]] == ["price", "rent"]
    for axes, values in zip(figure.axes[::2], targets.T, strict=True):
        unknown, known = axes.collections
        assert len(unknown.get_offsets()) == 1
        assert known.get_array().tolist() == np.delete(values, 7).tolist()


@pytest.mark.parametrize("loaded", [False, True])
def test_rows_beyond_the_budget_are_streamed_to_the_same_picture(tmp_path, loaded):
    np.save(tmp_path / "data.npy", x := correlated(3000, 1000))
    with limited_to(8 * 2**20):
        data = Dataset(x) if loaded else read_dataset(str(tmp_path / "data.npy"))
        tracemalloc.start()
        streamed = saved.row_panels(data, None, Lettering())
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 8 * 2**20 < x.nbytes / 2
    whole = saved.row_panels(replace(data, x=x), None, Lettering())
    points = [np.abs(found["embedding"][0].keywords["points"]) for found in (streamed, whole)]
    np.testing.assert_allclose(*points, atol=1e-6)


def test_an_option_with_no_effect_is_a_usage_error(cli, tmp_path):
    save_csv(tmp_path / "data.csv", *blobs(30, 4))
    cli("rsr", "select", "data.csv", "-k", 2, "-o", "chosen.json")
    cli("fsae", "train", "data.csv", "-o", "model.h5", "--lambda", 1)
    for arguments in (
        "chosen.json --column-major",
        "chosen.json --kind scores --image-shape 2x2",
        "chosen.json --data data.csv",
        "chosen.json --transpose",
        "chosen.json --image-shape 2x2 --data data.csv --missing mean",
        "model.h5 --label label",
        "model.h5 --missing mean",
        "model.h5 --kind scores --data data.csv",
        "model.h5 --image-shape 2x2 --data data.csv --missing mean",
        "data.csv --data data.csv",
        "data.csv --image-shape 2x2",
    ):
        unused = [word for word in arguments.split() if word.startswith("--")][-1]
        result = cli("plot", *arguments.split(), "-o", "a.png", status=2)
        assert result.stderr.splitlines()[-1].startswith(f"featsel: error: {unused} has no effect")
    assert not Path("a.png").exists()
    both = "--image-shape 2x2 --column-major --kind pixels --kind embedding --missing mean --label label"
    cli("plot", "model.h5", "--data", "data.csv", *both.split(), "-o", "a.png")


def test_many_targets_make_a_picture_of_bounded_size():
    figure = panels.figure_of([lambda axes: None] * 500)
    assert len(figure.axes) == 24 and figure.texts[0].get_text() == "The first 24 of 500 panels"


def test_many_classes_are_drawn_at_once_each_in_its_colour():
    points, codes = np.random.default_rng(0).normal(size=(301, 2)), np.append(np.arange(300) % 100, -1)
    drawn = partial(
        panels.embedding, points=points, codes=codes, classes=np.arange(100), lettering=Lettering()
    )
    unknown, known = panels.figure_of([drawn]).axes[0].collections
    assert len(unknown.get_offsets()) == 1 and known.get_array().tolist() == codes[:-1].tolist()
