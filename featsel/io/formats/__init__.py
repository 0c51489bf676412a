"""The file formats, and how each is recognised. A new format is a module with a CODEC, and one entry here.

No numpy here: --help reads this file.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

from featsel.errors import FeatselError, UsageError
from featsel.io.formats.protocol import Codec

if TYPE_CHECKING:
    import numpy as np

    from featsel.io.settings import ReadSettings
    from featsel.io.source import Source


@dataclass(frozen=True)
class Format:
    module: str
    extensions: tuple[str, ...]
    signature: bytes | None = None
    """A regular expression for how such a file starts."""

    def load(self) -> Codec:
        return import_module(f"featsel.io.formats.{self.module}").CODEC


TEXT = Format("text.delimited", (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".txt.gz"))
FORMATS = {
    "csv": TEXT,
    "tsv": TEXT,
    # A title above a text table may start with MATLAB too, but text holds no zero bytes.
    "mat": Format("matlab.codec", (".mat",), rb"MATLAB [^\0]*\0"),
    "h5": Format("hdf5.codec", (".h5", ".hdf5"), rb"\x89HDF\r\n\x1a\n"),
    "npy": Format("npy", (".npy",), rb"\x93NUMPY"),
}
_ALIASES = {"txt": "csv", "text": "csv", "hdf5": "h5", "h5ad": "h5"}


def format_of(source: Source, name: str | None = None) -> Format:
    """The format that --format names, or else the one that the content or the extension shows."""
    if source.is_folder:
        raise FeatselError(f"cannot read {source.name}: it is a directory; give a file")
    if name:
        return format_named(name)
    signed = (each for each in FORMATS.values() if each.signature and re.match(each.signature, source.head))
    return next(signed, None) or format_by_extension(source.name) or TEXT


def read_label_columns(source: Source, settings: ReadSettings) -> list[np.ndarray]:
    """The columns of a file that --labels names, each with any heading as its first cell."""
    read = format_of(source).load().read_labels
    if read is None:
        raise FeatselError(f"{source.name} is not a table of labels; give --labels a CSV file of them")
    return read(source, settings)


def format_named(name: str) -> Format:
    key = name.lower().removeprefix(".")
    if found := FORMATS.get(_ALIASES.get(key, key)):
        return found
    raise UsageError(f"unknown --format {name!r}; choose {', '.join(FORMATS)}")


def format_by_extension(path: str) -> Format | None:
    return next((each for each in FORMATS.values() if path.lower().endswith(each.extensions)), None)
