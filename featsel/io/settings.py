"""The options for reading. No numpy here: --help reads this file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields

from featsel.io.formats import FileSettings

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
    excluded: Sequence[str] = ()
    """`Dataset.excluded` of the training data. These columns stay out, where the new rows have them."""


@dataclass(frozen=True)
class ReadSettings(FileSettings):
    """Every option for reading: those of the file's layout, and those that give columns their roles.

    A tuple of names holds each NAMES as it was typed. `names.resolve_names` finds what they mean.
    """

    label: str | None = None
    """One column, or several targets with commas between."""
    labels: str | None = None
    """A second file that holds the labels."""
    label_type: str | None = None
    id: str | None = None
    subject: str | None = None
    exclude: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    """One empty name means that no column is a category."""
    numeric: tuple[str, ...] = ()
    dates: tuple[str, ...] = ()
    """NAMES, each of which may end in =dmy or =mdy."""
    samples: tuple[str, ...] = ()
    ordered: bool = False
    wanted: Wanted | None = None
    """Set by commands that use a saved selection or model, and by no option."""

    def for_codec(self) -> FileSettings:
        """The options of the file's layout alone."""
        return FileSettings(**{each.name: getattr(self, each.name) for each in fields(FileSettings)})
