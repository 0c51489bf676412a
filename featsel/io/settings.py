"""The options for reading. No numpy here: --help reads this file."""

from __future__ import annotations

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from featsel.errors import UsageError

DECIMAL_MARKS = (".", ",")


@dataclass(frozen=True)
class Wanted:
    """The columns that a saved selection or model needs from new rows.

    They keep the kind that they had in training, whatever the new rows look like: none is taken for an
    ID or for text, and each of `categories` arrives as a feature with `levels`, spelled as in the file.
    """

    names: Sequence[str] | None
    """The features that are needed, categories included. None if the training file had no names."""
    indices: Sequence[int] = ()
    """Their indices among the training features, for where either side has no names."""
    categories: Sequence[str] | None = ()
    """Those of the needed features that were categories. None if that is not known, and the rows decide."""
    roles: Mapping[str, str] = field(default_factory=dict)
    """`Dataset.roles()` of the training data. These columns keep their roles, and their spelling."""
    alone: bool = False
    """No other column is used, so one may hold anything. A word among its numbers is read as a gap."""


@dataclass(frozen=True)
class ReadSettings:
    """A tuple of names holds each NAMES as it was typed. `names.resolve_names` finds what they mean."""

    label: str | None = None
    """One column, or several numeric targets with commas between."""
    labels: str | None = None
    """A second file that holds the labels."""
    key: str | None = None
    id: str | None = None
    exclude: tuple[str, ...] = ()
    transpose: bool = False
    header: bool | None = None
    delimiter: str | None = None
    encoding: str = "utf-8-sig"
    format: str | None = None
    label_type: str | None = None
    categories: tuple[str, ...] = ()
    """One empty name means that no column is a category."""
    numeric: tuple[str, ...] = ()
    samples: tuple[str, ...] = ()
    skip_rows: int | None = None
    all_rows: bool = False
    """Keep the rows that look like units or totals."""
    decimal: str | None = None
    sheet: str | None = None
    subject: str | None = None
    ordered: bool = False
    wanted: Wanted | None = None
    """Set by commands that use a saved selection or model, and by no option."""

    def __post_init__(self) -> None:
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)  # unlike codecs.lookup, this refuses hex and rot13
        except LookupError:
            raise UsageError(f"unknown --encoding {self.encoding!r}; try utf-16, cp1252 or latin-1") from None
