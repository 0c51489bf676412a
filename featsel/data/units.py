"""Whether a file's headings show that its columns share one unit."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

_FEWEST_CHANNELS = 10
_UNEVEN = 3  # times the median step; sorted gene numbers are far less even than any instrument's channels
_CHANNEL = re.compile(
    r"(?:x|w|(?P<axis>wl|nm|wavelength|wavenumber|mz|m/z|λ))?[_ ]?(?P<position>\d+(?:[.,]\d+)?)[_ ]?"
    r"(?P<unit>nm|µm|um|cm-1|cm⁻¹|1/cm|k?hz|k?ev|ppm)?",
    re.IGNORECASE,
)


def are_channels(names: Sequence[str] | None) -> bool:
    """Headings that are evenly spaced positions, such as wavelengths, and not a bare count of columns."""
    if names is None or len(names) < _FEWEST_CHANNELS or not _CHANNEL.fullmatch(names[0]):
        return False
    found = [match for name in names if (match := _CHANNEL.fullmatch(name))]
    if len(found) < len(names):
        return False
    positions = np.array([float(match["position"].replace(",", ".")) for match in found])
    steps = np.diff(positions) * np.sign(positions[-1] - positions[0])
    is_named = found[0]["axis"] or found[0]["unit"]
    is_count = not is_named and positions[0] < _FEWEST_CHANNELS and np.median(steps) == 1
    return bool(not is_count and steps.min() > 0 and np.quantile(steps, 0.9) <= _UNEVEN * np.median(steps))
