"""Whether a file's headings show that its columns share one unit."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

_FEWEST_CHANNELS = 10
_UNEVEN = 3  # times the median step; sorted gene numbers are far less even than any instrument's channels
_CHANNEL = re.compile(
    r"(?:x|wl|w|nm|wavelength|wavenumber|mz|m/z|λ)?[_ ]?(\d+(?:[.,]\d+)?)[_ ]?"
    r"(nm|µm|um|cm-1|cm⁻¹|1/cm|k?hz|k?ev|ppm)?",
    re.IGNORECASE,
)


def are_channels(names: Sequence[str] | None) -> bool:
    """Headings that are evenly spaced positions, such as wavelengths, and do not just count the columns."""
    if names is None or len(names) < _FEWEST_CHANNELS or not _CHANNEL.fullmatch(names[0]):
        return False
    found = [match for name in names if (match := _CHANNEL.fullmatch(name))]
    if len(found) < len(names):
        return False
    positions = np.array([float(match[1].replace(",", ".")) for match in found])
    steps = np.diff(positions) * np.sign(positions[-1] - positions[0])
    is_count = not found[0][2] and positions[0] < _FEWEST_CHANNELS and np.median(steps) == 1
    return bool(not is_count and steps.min() > 0 and np.quantile(steps, 0.9) <= _UNEVEN * np.median(steps))
