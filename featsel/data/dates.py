"""Dates and times. A column of them is held as a category is, so every cell keeps its spelling."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from featsel.errors import FeatselError

_DAY_AND_MONTH = r"(\d\d?)(?P<mark>[-/.])(\d\d?)(?P=mark)(\d{4}|\d\d)\b"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"\d\d?:\d\d"
_SHAPE = re.compile(
    rf"\d{{4}}([-/.]\d\d?){{2}}(\b|T)|(19|20)\d\d[-/]\d\d$|(?!\d\.\d\.\d\d$){_DAY_AND_MONTH}|{_TIME}"
    rf"|([a-z]+day,? |[a-z]{{3}},? )?(\d\d?[- ]{_MONTH}[-, ]+\d\d|{_MONTH}[- ](\d\d?,? )?\d{{4}})",
    re.IGNORECASE,
)
"""How a date starts. The parser alone would also take 12, 1st and the gene MARCH1."""
_ZONE = re.compile(r"(?<=:\d\d)(\.\d+)? ?(Z|UTC|GMT|[-+]\d\d(:?\d\d)?)$")
_READ_SHARE = 0.9  # the rest, such as 0000-00-00, are gaps
_CYCLES = ((365.2425, 2), (7, 3), (1, 2))
"""The year, the week and the day, each with its number of harmonics. Three tell all weekdays apart."""
MOST_WAVES = 2 * sum(count for _, count in _CYCLES)


@dataclass(frozen=True)
class Dates:
    """Reads one column's texts as times, once a job needs them."""

    name: str
    form: str = ""
    """dmy or mdy, if --dates gave the order of day and month."""
    _known: dict[str, float] = field(default_factory=dict, compare=False, repr=False)

    def fit(self, texts: list[str]) -> bool:
        """Whether nearly all of these texts can be read as dates or times."""
        return bool(np.isfinite(_readings(texts, self.form)[0]).mean() >= _READ_SHARE)

    def days(self, levels: np.ndarray) -> np.ndarray:
        """The days from 1970 to each text, by the clock that it shows. NaN for one that is no date."""
        texts = levels.tolist()
        if not all(map(self._known.__contains__, texts)):
            readings = _readings(texts, self.form)
            # Where both put the dates in one order, as in a monthly series, the more even is meant.
            days = min(readings, key=lambda each: np.abs(np.diff(np.sort(each[np.isfinite(each)]), 2)).sum())
            if any(
                (np.argsort(days, stable=True) != np.argsort(each, stable=True)).any() for each in readings
            ):
                raise FeatselError(
                    f"the dates in {self.name!r}, such as {texts[-1]!r}, could have the day or the month "
                    f"first; give --dates '{self.name}=dmy' or '{self.name}=mdy', or write them as 2024-12-31"
                )
            self._known.update(zip(texts, days.tolist(), strict=True))
        return np.array([self._known[text] for text in texts])


def look_like_dates(texts: Sequence[str]) -> bool:
    """A quick test, which spares most files the import of pandas."""
    return sum(bool(_SHAPE.match(text)) for text in texts) >= _READ_SHARE * max(len(texts), 1)


def _readings(texts: list[str], form: str) -> list[np.ndarray]:
    """The days of the texts under each order of day and month that they allow."""
    import pandas as pd

    pairs = [(int(m[1]), m[2], int(m[3])) for m in map(re.compile(_DAY_AND_MONTH).match, texts) if m]
    shown = {first > 12 for first, _, second in pairs if max(first, second) > 12}
    shown = shown or {True for _, mark, _ in pairs if mark == "."}  # nobody puts the month first with points
    orders = sorted({form == "dmy"} if form else shown or {False, bool(pairs)})
    cells = (
        pd.Series(texts)
        .str.replace(_ZONE, "", regex=True)
        .str.replace(f"^(?={_TIME})", "1970-01-01 ", regex=True)
    )
    readings = []
    for day_first in orders:
        days, options = np.full(len(texts), np.nan), {"dayfirst": day_first, "errors": "coerce", "utc": True}
        # Each way takes the cells that the last one left. None guesses one format, which is far quicker.
        for way in ("ISO8601", None, "mixed"):
            with warnings.catch_warnings(action="ignore"):
                times = pd.to_datetime(cells[left := np.isnan(days)], format=way, **options)
            days[left] = (times.to_numpy("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")
        readings.append(days)
    return readings


def calendar_waves(days: np.ndarray) -> np.ndarray:
    """Waves × times, for the season, the weekday and the hour. Only a cycle that the times span has any."""
    known, waves = days[np.isfinite(days)], [np.empty((0, len(days)))]
    for period, count in _CYCLES:
        phases = np.nan_to_num(days if period == 1 else np.floor(days)) % period / period
        if known.size and np.ptp(known) > period and np.ptp(phases[np.isfinite(days)]):
            angles = 2 * np.pi * np.arange(1, count + 1)[:, None] * phases
            waves += [np.cos(angles), np.sin(angles)]
    return np.vstack(waves) * np.isfinite(days)
