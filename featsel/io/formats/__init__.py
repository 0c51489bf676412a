"""The file formats, how each is recognised, and the options of a file's layout.

A new format is a module with a Codec, and one entry in FORMATS. No numpy here: --help reads this file.
"""

import io
import re
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

from featsel.errors import FeatselError, UsageError

if TYPE_CHECKING:
    from featsel.io.formats.protocol import Codec
    from featsel.io.source import Source


@dataclass(frozen=True)
class FileSettings:
    """The options that say how a file is laid out. A codec sees no others."""

    format: str | None = None
    key: str | None = None
    saved_key: str = ""
    """The --key that a saved selection was made with. It stands in for `key` in a file that has it."""
    sheet: str | None = None
    transpose: bool = False
    header: bool | None = None
    skip_rows: int | None = None
    all_rows: bool = False
    """Keep the rows that look like units or totals."""
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8-sig"

    def __post_init__(self) -> None:
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)  # unlike codecs.lookup, this refuses hex and rot13
        except LookupError:
            raise UsageError(f"unknown --encoding {self.encoding!r}; try utf-16, cp1252 or latin-1") from None


@dataclass(frozen=True)
class Format:
    """How a format is recognised, and where its codec is."""

    codec: str
    """The module, within this package, and the name there of its Codec."""
    extensions: tuple[str, ...]
    signature: bytes = rb"(?!)"
    """A regular expression for how such a file starts."""
    written: bool = False
    has_keys: bool = False
    """It holds several matrices, among which --key chooses."""

    def load(self) -> Codec:
        """Import the codec, and with it any library that it needs."""
        module, _, name = self.codec.partition(":")
        return getattr(import_module(f"{__name__}.{module}"), name)


_BOM = rb"(\xef\xbb\xbf)?"
TEXT = Format("text.reader:CODEC", (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".txt.gz"), written=True)
FORMATS = {
    "csv": TEXT,
    "tsv": TEXT,
    # A title above a text table may start with MATLAB too, but text holds no zero bytes.
    "mat": Format("mat:CODEC", (".mat",), rb"MATLAB [^\0]{0,127}\0", written=True, has_keys=True),
    "h5": Format("hdf5.reader:CODEC", (".h5", ".hdf5"), written=True, has_keys=True),
    # One reader takes every HDF5 file. They count as .h5ad, whose writer alone copies from its input.
    "h5ad": Format("hdf5.reader:H5AD", (".h5ad",), rb"\x89HDF\r\n\x1a\n", written=True, has_keys=True),
    "loom": Format("hdf5.reader:CODEC", (".loom",), has_keys=True),
    "npy": Format("npy:CODEC", (".npy",), rb"\x93NUMPY", written=True),
    "parquet": Format("parquet:CODEC", (".parquet", ".pq"), rb"PAR1\x15", written=True),
    "excel": Format(
        "excel:CODEC",
        (".xlsx", ".xlsm", ".xlsb", ".ods"),
        rb"(?s)\xd0\xcf\x11\xe0|PK\x03\x04.{26}(\[Content_Types\]|_rels/|docProps/|xl/|mimetype)",
    ),
    "arff": Format("arff:CODEC", (".arff", ".arff.gz"), rb"(?i)" + _BOM + rb"(\s|%[^\n]*+)*+@relation\s"),
    "libsvm": Format(
        "libsvm:CODEC",
        (".libsvm", ".svm", ".svmlight"),
        # A label and then two pairs of index:value, since one alone could be a time of day.
        rb"(#[^\n]*\n|[-+.\d]+( \d+:\S+)? *\r?\n)*+[-+.,\de]+([ \t]+qid:\d+)?([ \t]+\d+:[-+.\deE]++){2}",
    ),
    "10x": Format("expression:TENX", (".mtx", ".mtx.gz"), rb"%%MatrixMarket", has_keys=True),
    "gct": Format("expression:GCT", (".gct", ".gct.gz"), _BOM + rb"#1\.[23]\s*\n\d+\t"),
    "geo": Format(
        "expression:GEO",
        (".soft", ".soft.gz"),
        _BOM + rb"(\^(DATABASE|DATASET|SERIES|SAMPLE|PLATFORM) ?=|!Series_)",
    ),
}


def format_of(source: Source, name: str | None = None) -> Format:
    """The format that --format names, or else the one that the content or the extension shows."""
    from featsel.io.formats.unsupported import refuse_unsupported

    found = format_named(name) if name else None
    if source.is_folder and found not in (None, FORMATS["10x"]):
        raise FeatselError(f"cannot read {source.name} as {name}: it is a directory; give a file")
    found = found or next((each for each in FORMATS.values() if re.match(each.signature, source.head)), None)
    by_extension = format_by_extension(source.name)
    is_workbook = by_extension is FORMATS["excel"]  # a zip archive, whose members may come in any order
    if not (found or is_workbook):
        refuse_unsupported(source.name, source.head)
    return FORMATS["10x"] if source.is_folder else found or by_extension or TEXT


def format_named(name: str) -> Format:
    """The format that --format names, by its name or by one of its extensions."""
    key = name.lower().removeprefix(".")
    if found := (FORMATS | {"text": TEXT}).get(key) or format_by_extension(f".{key}"):
        return found
    raise UsageError(f"unknown --format {name!r}; choose {format_names()}")


def format_by_extension(path: str) -> Format | None:
    """The format that the end of a file's name shows, if any."""
    return next((each for each in FORMATS.values() if path.lower().endswith(each.extensions)), None)


def format_names() -> str:
    """What --format takes, for help and messages."""
    return _either(list(FORMATS))


def written_extensions() -> str:
    """The extensions that a matrix can be written with, for help."""
    return _either([f".{name}" for name, each in FORMATS.items() if each.written])


def _either(names: list[str]) -> str:
    return f"{', '.join(names[:-1])} or {names[-1]}"
