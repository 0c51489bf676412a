import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from featsel import RSRSelector, ScoreSelector, Selector


def low_rank(rows, width=12):
    rng = np.random.default_rng(0)
    return (rng.normal(size=(rows, 3)) @ rng.normal(size=(3, width)) + 10) * np.logspace(-2, 2, width)


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, sparse.csr_array])
@pytest.mark.parametrize("selector", [RSRSelector(3), ScoreSelector("variance", 5)], ids=str)
def test_new_rows_come_back_whole(selector, form):
    x = low_rank(100)
    rebuilt = selector.fit(form(x[:70])).inverse_transform(selector.transform(form(x[70:])))
    np.testing.assert_allclose(rebuilt, x[70:], rtol=1e-5)
    np.testing.assert_array_equal(rebuilt[:, selector.indices_], x[70:, selector.indices_])


def test_it_agrees_with_the_command(cli, samples):
    path = samples / "breast_cancer.csv"
    x = pd.read_csv(path).drop(columns="label")
    cli("rsr", "select", path, "-k", 6, "-o", "chosen.json")
    cli("reconstruct", "chosen.json", path, "--from", path, "-o", "whole.csv")
    selector = RSRSelector(6).fit(x)
    np.testing.assert_allclose(
        selector.inverse_transform(selector.transform(x)), pd.read_csv("whole.csv")[x.columns], rtol=1e-6
    )


def test_no_training_rows_are_kept():
    small, large = (len(pickle.dumps(RSRSelector(3).fit(low_rank(rows)))) for rows in (500, 5000))
    assert large < 1.2 * small


def test_text_comes_back_in_its_place():
    rng = np.random.default_rng(0)
    size, site = rng.normal(size=200), rng.choice(["a", "b", "c"], 200)
    x = pd.DataFrame({"site": site, "size": size, "twin": np.char.upper(site), "rent": size + (site == "a")})
    selector = RSRSelector(2, preserve="labels", include=["site", "size"]).fit(x, size > 0)
    reduced = selector.transform(x)
    for given in reduced, reduced.to_numpy():
        rebuilt = pd.DataFrame(selector.inverse_transform(given), columns=x.columns).infer_objects()
        pd.testing.assert_frame_equal(rebuilt, x, check_dtype=False, atol=1e-5)


def test_a_polars_frame_with_a_chosen_category():
    pl = pytest.importorskip("polars")
    size, site = np.random.default_rng(0).normal(size=60), ["a", "b", "c"] * 20
    x = pl.DataFrame({"site": site, "size": size, "twice": 2 * size})
    selector = RSRSelector(2, preserve="labels", include=["site", "size"]).fit(x, size > 0)
    rebuilt = selector.inverse_transform(selector.transform(x))
    assert rebuilt[:, 0].tolist() == site
    np.testing.assert_allclose(rebuilt[:, 2].astype(float), 2 * size, atol=1e-5)


def test_gaps_the_type_and_a_wrong_width():
    x = low_rank(100).astype(np.float32)
    holed = np.where(np.random.default_rng(1).random(x.shape) < 0.05, np.nan, x)
    selector = RSRSelector(3, missing="mean").fit(holed)
    rebuilt = selector.inverse_transform(selector.transform(x))
    assert rebuilt.dtype == np.float32
    np.testing.assert_allclose(rebuilt, x, rtol=1e-2)
    with pytest.raises(ValueError, match="3 columns were chosen"):
        selector.inverse_transform(x)


def test_a_category_of_thousands_of_levels_is_rebuilt_from_its_commonest():
    rng = np.random.default_rng(0)
    side, is_rare = rng.integers(2, size=6000), rng.random(6000) < 0.3
    towns = np.where(
        is_rare, np.char.add("village ", np.arange(6000).astype(str)), np.char.add("zone ", side.astype(str))
    )
    frame = pd.DataFrame({"side": side.astype(float), "town": towns})
    selector = Selector(1, method="linear").fit(frame, side)
    rebuilt = selector.inverse_transform(selector.transform(frame))
    assert (rebuilt[~is_rare, 1] == towns[~is_rare]).all()
    assert selector._inverse.model.linear.weights.shape == (1, 201)


def test_a_saved_selector_holds_no_training_row_and_later_edits_of_them_change_nothing():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 2)) @ rng.normal(size=(2, 6))
    selector, rows = Selector(2).fit(x, x[:, 0] + x[:, 1]), x.copy()
    x[:] = 0
    saved = pickle.dumps(selector)
    assert not any(cell.tobytes() in saved for cell in rows[:20].ravel() if abs(cell) < 0.5)
    for each in (selector, pickle.loads(saved)):
        assert np.allclose(each.inverse_transform(each.transform(rows)), rows, atol=0.01)
