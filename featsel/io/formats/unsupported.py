"""The formats that people often bring and featsel does not read, each with a way to convert it."""

import re
from pathlib import PurePath

from featsel.errors import FeatselError

_pandas = "in Python, run pandas.read_{}.to_parquet('data.parquet')".format
_piped = "pipe it in: {} -dc FILE | featsel inspect -".format
BIOM, OCTAVE = "a BIOM table", "a file in Octave's text or HDF5 format"
_UNSUPPORTED = {
    BIOM: (
        rb'(?s)\s*\{.{0,400}"(Biological Observation Matrix|http://biom-format\.org)',
        "run biom convert -i FILE -o table.tsv --to-tsv, and read table.tsv with --transpose",
    ),
    "R data (RDS)": (rb"X\n\0\0\0[\x02\x03]", "in R, run write.csv(readRDS(FILE), 'data.csv')"),
    "R data (RData)": (rb"RD[XA][23]\n", "in R, run write.csv(get(load(FILE)[1]), 'data.csv')"),
    "a NumPy archive (.npz)": (
        rb"(?s)PK\x03\x04.{26}[^\0]{0,200}?\.npy",
        "in Python, run numpy.save('data.npy', numpy.load(FILE)['NAME']), or for a sparse matrix "
        "scipy.io.savemat('data.mat', {'X': scipy.sparse.load_npz(FILE)})",
    ),
    "a Feather or Arrow file": (rb"ARROW1\0\0|FEA1\0", _pandas("feather(FILE)")),
    "an SPSS file": (rb"\$FL[23]@", _pandas("spss(FILE)")),
    "a Stata file": (rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\0", _pandas("stata(FILE)")),
    "a SAS file": (rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}", _pandas("sas(FILE, encoding='latin-1')")),
    "a Python pickle": (rb"\x80[\x02-\x05]", f"only if you trust its code, {_pandas('pickle(FILE)')}"),
    "a Zarr store": (rb"(?!)", "in Python, run anndata.read_zarr(FILE).write_h5ad('data.h5ad')"),
    "JSON": (rb'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:', f"{_pandas('json(FILE)')}, with lines=True for JSON Lines"),
    "a list of variants (VCF)": (rb"##fileformat=VCF", "make a table with: plink2 --vcf FILE --export A"),
    OCTAVE: (rb"# Created by Octave", "in Octave, run load(FILE); save -v7 data.mat"),
    "a zip archive other than an Excel workbook": (rb"PK\x03\x04", "unpack it with: unzip FILE"),
    "compressed with xz": (rb"\xfd7zXZ", _piped("xz")),
    "compressed with bzip2": (rb"BZh\d1AY&SY", _piped("bzip2")),
    "compressed with zstd": (rb"\x28\xb5\x2f\xfd", _piped("zstd")),
}
"""By name: a regular expression for how such a file starts, and the cure, with FILE for the file's name."""
_BY_EXTENSION = {".zarr": "a Zarr store", ".json": "JSON", ".rds": "R data (RDS)", ".rdata": "R data (RData)"}
"""A folder has no first bytes, JSON may start as a table does, and R may pack its files with xz."""


def refusal(name: str, source: str) -> FeatselError:
    """The error for a file in the format of this name."""
    cure = _UNSUPPORTED[name][1].replace("FILE", repr(source))
    return FeatselError(f"{source} is {name}, which featsel does not read; {cure}")


def refuse_unsupported(source: str, head: bytes) -> None:
    """Raise for a file whose extension or first bytes show a format that is listed here."""
    signed = (name for name, (signature, _) in _UNSUPPORTED.items() if re.match(signature, head))
    if name := _BY_EXTENSION.get(PurePath(source).suffix.lower()) or next(signed, None):
        raise refusal(name, source)
