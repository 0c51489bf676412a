"""The file formats, and the module that reads and writes each. A new format is one line here.

A module has `read(source, settings, stream)`, `read_labels(source, settings)` and `write(chunks, path)`.
It may have `read_chunks(source, settings)` and `write_table(columns, path)`.
"""

from dataclasses import dataclass
from importlib import import_module
from types import ModuleType

from featsel.errors import UsageError


@dataclass(frozen=True)
class Format:
    module: str
    extensions: tuple[str, ...]
    signature: bytes | None = None
    """How such a file starts."""

    def load(self) -> ModuleType:
        return import_module(f"featsel.io.formats.{self.module}")


TEXT = Format("text.delimited", (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".txt.gz"))
FORMATS = {
    "csv": TEXT,
    "tsv": TEXT,
    "mat": Format("binary.mat", (".mat",), b"MATLAB "),
    "h5": Format("binary.hdf5", (".h5", ".hdf5"), b"\x89HDF\r\n\x1a\n"),
    "npy": Format("binary.npy", (".npy",), b"\x93NUMPY"),
}
_ALIASES = {"txt": "csv", "text": "csv", "hdf5": "h5", "h5ad": "h5"}


def format_named(name: str) -> Format:
    key = name.lower().removeprefix(".")
    if found := FORMATS.get(_ALIASES.get(key, key)):
        return found
    raise UsageError(f"unknown --format {name!r}; choose {', '.join(FORMATS)}")


def format_by_extension(path: str) -> Format | None:
    return next((each for each in FORMATS.values() if path.lower().endswith(each.extensions)), None)


def format_by_signature(head: bytes) -> Format | None:
    # A title above a text table may start as a signature does, but text holds no zero bytes.
    signed = (each for each in FORMATS.values() if each.signature and head.startswith(each.signature))
    return next(signed, None) if b"\0" in head else None
