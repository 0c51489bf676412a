"""The formats that people often bring and featsel does not read, each with a way to convert it."""

import re
from typing import NamedTuple

from featsel.errors import FeatselError


class Unsupported(NamedTuple):
    """A format that is refused by name."""

    description: str
    extensions: tuple[str, ...]
    signature: bytes
    """A regular expression for how such a file starts."""
    cure: str
    """FILE stands for the file's name, in quotes."""

    def refusal(self, source: str) -> FeatselError:
        """The error for a file of this format."""
        cure = self.cure.replace("FILE", repr(source))
        return FeatselError(f"{source} is {self.description}, which featsel does not read; {cure}")


_pandas = "convert it in Python: pandas.{}.to_parquet('data.parquet')".format
_piped = "pipe it in: {} -dc FILE | featsel inspect -".format
BIOM = Unsupported(
    "a BIOM table",
    (".biom",),
    rb'(?s)\s*\{.{0,400}"(Biological Observation Matrix|http://biom-format\.org)',
    "convert it with: biom convert -i FILE -o table.tsv --to-tsv, and read table.tsv with --transpose",
)
_UNSUPPORTED = (
    BIOM,
    Unsupported(
        "R data (RDS)",
        (".rds",),
        rb"X\n\0\0\0[\x02\x03]",
        "convert it in R: write.csv(readRDS(FILE), 'data.csv'), with as.matrix() round a sparse matrix",
    ),
    Unsupported(
        "R data (RData)",
        (".rdata", ".rda"),
        rb"RD[XA][23]\n",
        "convert it in R: write.csv(get(load(FILE)[1]), 'data.csv')",
    ),
    Unsupported(
        "a NumPy archive (.npz)",
        (".npz",),
        rb"(?s)PK\x03\x04.{26}[^\0]{0,200}?\.npy",
        "save one array in Python: numpy.save('data.npy', numpy.load(FILE)['NAME']), or a sparse matrix: "
        "scipy.io.savemat('data.mat', {'X': scipy.sparse.load_npz(FILE)})",
    ),
    Unsupported(
        "a Feather or Arrow file",
        (".feather", ".arrow"),
        rb"ARROW1\0\0|FEA1\0",
        _pandas("read_feather(FILE)"),
    ),
    Unsupported("an SPSS file", (".sav", ".zsav"), rb"\$FL[23]@", _pandas("read_spss(FILE)")),
    Unsupported(
        "a Stata file", (".dta",), rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01\0", _pandas("read_stata(FILE)")
    ),
    Unsupported(
        "a SAS file",
        (".sas7bdat", ".xpt"),
        rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}",
        _pandas("read_sas(FILE, encoding='latin-1')"),
    ),
    Unsupported(
        "a Python pickle",
        (".pkl", ".pickle", ".joblib"),
        rb"\x80[\x02-\x05]",
        f"a pickle can run code, so only if you trust it, {_pandas('read_pickle(FILE)')}",
    ),
    Unsupported(
        "a Zarr store",
        (".zarr",),
        rb"(?!)",
        "convert it in Python: anndata.read_zarr(FILE).write_h5ad('data.h5ad'), or for one array: "
        "numpy.save('data.npy', zarr.load(FILE))",
    ),
    Unsupported(
        "JSON",
        (".json", ".jsonl", ".ndjson"),
        rb'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:',
        f"{_pandas('read_json(FILE)')}, with lines=True if each line is a record",
    ),
    Unsupported(
        "a list of variants (VCF)",
        (),
        rb"##fileformat=VCF",
        "make a table of genotypes with: plink2 --vcf FILE --export A",
    ),
    Unsupported(
        "a file in Octave's text format", (), rb"# Created by Octave", "save it in Octave with: save -v7"
    ),
    Unsupported(
        "a zip archive other than an Excel workbook", (".zip",), rb"PK\x03\x04", "unpack it with: unzip FILE"
    ),
    Unsupported("compressed with xz", (), rb"\xfd7zXZ", _piped("xz")),
    Unsupported("compressed with bzip2", (), rb"BZh\d1AY&SY", _piped("bzip2")),
    Unsupported("compressed with zstd", (), rb"\x28\xb5\x2f\xfd", _piped("zstd")),
)


def refuse_unsupported(name: str, head: bytes) -> None:
    """Raise for a format that is listed here. The extension comes first: it tells more of a packed file."""
    named = (each for each in _UNSUPPORTED if name.rstrip("/\\").lower().endswith(each.extensions))
    signed = (each for each in _UNSUPPORTED if re.match(each.signature, head))
    if found := next(named, None) or next(signed, None):
        raise found.refusal(name)
