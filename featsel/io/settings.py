"""The options for reading. No numpy here: --help reads this file."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReadSettings:
    label: str | None = None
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
