"""What a format's module provides, under the name CODEC."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np

    from featsel.data.dataset import Dataset
    from featsel.io.settings import ReadSettings
    from featsel.io.source import Source


@dataclass(frozen=True)
class Codec:
    """The functions that read and write one format. None marks what the format cannot do."""

    read: Callable[[Source, ReadSettings, bool], Dataset]
    """Reads the whole source. The flag asks that the matrix stay on disk, if the format allows."""
    read_chunks: Callable[[Source, ReadSettings], Iterator[Dataset]] | None = None
    """Reads runs of rows in one pass, even from a pipe."""
    read_labels: Callable[[Source, ReadSettings], list[np.ndarray]] | None = None
    """Reads the columns of a file that --labels names, each with any heading as its first cell."""
    write: Callable[[Iterable[Dataset], str], None] | None = None
    """Writes runs of rows that are in memory. The path - is standard output."""
    write_table: Callable[[dict[str, Any], str], None] | None = None
    """Writes a small table of named columns, such as a ranking."""
