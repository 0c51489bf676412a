"""Dates and times are features, and are written as they were."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from featsel import Selector
from featsel.data.categories import level_days, with_categories
from featsel.data.dataset import Kind
from featsel.data.dates import Dates
from featsel.errors import FeatselError

RNG = np.random.default_rng(0)
TIMES = pd.Series(pd.Timestamp("2019-01-01") + pd.to_timedelta(RNG.integers(0, 4 * 365 * 24, 300), "h"))
DAYS = ((TIMES - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy()
NOISE = RNG.normal(size=(300, 3)).round(3)
EFFECTS = {
    "trend": DAYS / 200,
    "month": 3.0 * TIMES.dt.month.isin([6, 7, 8]),
    "weekday": 3.0 * (TIMES.dt.day_of_week == 2),
    "hour": 3.0 * TIMES.dt.hour.between(9, 16),
}


def frame(when, effect="trend"):
    return pd.DataFrame(
        {"a": NOISE[:, 0], "when": when, "b": NOISE[:, 1], "label": EFFECTS[effect] + NOISE[:, 2]}
    )


def days_of(data):
    data = with_categories(data)
    ((at, days),) = level_days(data).items()
    return days[data.x[:, at].astype(int)]


@pytest.mark.parametrize(
    "form",
    [
        *(
            "%Y-%m-%d",
            "%Y/%m/%d",
            "%d/%m/%Y",
            "%m/%d/%y",
            "%d.%m.%Y",
            "%d-%b-%Y",
            "%b %d %Y",
            "%A, %B %d, %Y",
        ),
        *(
            "%Y-%m-%dT%H:%M:%SZ",
            "%Y-%m-%d %H:%M:%S.000+02:00",
            "%d/%m/%Y %H:%M",
            "%m/%d/%Y %I:%M %p",
            "%H:%M",
        ),
    ],
)
def test_spellings(form, read, saved):
    cells = TIMES.dt.strftime(form).mask(TIMES.index == 0, "NA").mask(TIMES.index == 1, "unknown")
    expected = DAYS % 1 if form == "%H:%M" else DAYS if "%M" in form else np.floor(DAYS)
    found = days_of(read(saved(frame(cells).to_csv(index=False))))
    np.testing.assert_allclose(found, [np.nan, np.nan, *expected[2:]], rtol=0, atol=1e-9)


@pytest.mark.parametrize("form", ["MARCH{}", "1.2.{}", "{}-45", "{}:99", "10.0.0.{}", "May {}"])
def test_what_is_no_date(form, read, saved):
    cells = [form.format(10 + row % 9) for row in range(300)]
    assert read(saved(frame(cells).to_csv(index=False))).kinds["when"] == Kind.CATEGORY


def test_day_and_month_are_refused_only_where_it_matters(cli, read, saved):
    early = TIMES - pd.to_timedelta(TIMES.dt.day // 12 * 11, "D")
    early = early.where(early.dt.day <= 12, early - pd.Timedelta(days=7))
    path = saved(frame(early.dt.strftime("%d/%m/%Y")).to_csv(index=False))
    cli("rank", path, "--method", "variance", "-k", 1)
    with pytest.raises(FeatselError, match="--dates 'when=dmy'"):
        days_of(read(path))
    assert days_of(read(path, dates=("when=dmy",))).tolist() == (early - pd.Timestamp(0)).dt.days.tolist()
    months = pd.Series(pd.date_range("1990-01-01", periods=300, freq="MS"))
    path = saved(frame(months.dt.strftime("%d/%m/%Y")).to_csv(index=False))
    assert days_of(read(path)).tolist() == (months - pd.Timestamp(0)).dt.days.tolist()


def test_spellings_may_be_mixed():
    days = Dates("when").days(
        np.array(["1970-01-02", "13/01/1970", "02/01/1970 12:00", "9999-12-31"], object)
    )
    assert days.tolist() == [1, 12, 1.5, 2932896]


def test_the_option(read, refused, saved):
    path = saved(frame(TIMES.dt.strftime("%Y%m%d")).to_csv(index=False))
    assert days_of(read(path, dates=("when",))).tolist() == np.floor(DAYS).tolist()
    refused(path, "'a' holds", "no dates", dates=("a",))
    path = saved(frame(TIMES).to_csv(index=False))
    assert read(path, dates=("",)).kinds["when"] == Kind.TEXT
    assert not read(path, categories=("when",)).dates


@pytest.mark.parametrize("effect", EFFECTS)
def test_each_part_of_a_date_can_predict(effect):
    data = frame(TIMES, effect)
    assert Selector(1, method="additive").fit(data.iloc[:, :3], data["label"]).indices_.tolist() == [1]
    assert Selector(1, method="linear").fit(data.iloc[:, :3], data["label"]).indices_.tolist() == [1]


@pytest.mark.parametrize(
    "make",
    [
        lambda x: x.assign(when=TIMES.dt.tz_localize("UTC").mask(TIMES.index < 9)),
        lambda x: x.assign(when=TIMES.dt.date),
        lambda x: x.assign(when=TIMES.dt.to_period("M")),
        lambda x: pl.from_pandas(x).with_columns(pl.col("when").dt.date()),
    ],
)
def test_frames(make):
    data = frame(TIMES)
    x = make(data.iloc[:, :3])
    chosen = Selector(1, method="additive").fit(x, data["label"]).transform(x)
    assert (list(chosen.columns), chosen["when"].dtype) == (["when"], x["when"].dtype)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_a_chosen_date_is_written_as_it_was(suffix, cli, read, tmp_path):
    data = frame(TIMES.dt.strftime("%d %b %Y") if suffix == "csv" else TIMES)
    getattr(data, {"xlsx": "to_excel"}.get(suffix, f"to_{suffix}"))(
        path := tmp_path / f"t.{suffix}", index=False
    )
    cli("select", path, "-k", 1, "--method", "additive", "-o", "s.json")
    cli(
        "apply", "s.json", path, "-o", out := tmp_path / ("cut.parquet" if suffix == "parquet" else "cut.csv")
    )
    back = pd.read_parquet(out) if suffix == "parquet" else pd.read_csv(out)
    found = pd.to_datetime(back["when"], format="ISO8601") if suffix == "xlsx" else back["when"]
    assert (found.tolist(), read(out).kinds["when"]) == (data["when"].tolist(), Kind.DATE)
