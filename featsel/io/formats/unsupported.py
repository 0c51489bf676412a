"""Well-known formats that featsel does not read, each with a way to convert it."""

from __future__ import annotations

import re
from dataclasses import dataclass

from featsel.errors import FeatselError


@dataclass(frozen=True)
class Unsupported:
    description: str
    cure: str
    """FILE stands for the file's name, in quotes."""
    signature: bytes = rb"(?!)"
    """A regular expression for how such a file starts."""
    extensions: tuple[str, ...] = ()

    def refusal(self, source: str) -> FeatselError:
        cure = self.cure.replace("FILE", repr(source))
        return FeatselError(f"{source} is {self.description}, which featsel does not read; {cure}")


def _in_pandas(call: str) -> str:
    return f"convert it in Python: pandas.{call}.to_parquet('data.parquet')"


def _archive(extension: str) -> bytes:
    """A zip archive whose first member has this extension."""
    return rb"(?s)PK\x03\x04.{26}[^\0]{0,200}?\." + extension.encode()


BIOM = Unsupported(
    "a BIOM table",
    "convert it with: biom convert -i FILE -o table.tsv --to-tsv, and read table.tsv with --transpose",
    rb'(?s)\s*\{.{0,400}"(Biological Observation Matrix|http://biom-format\.org)',
    (".biom",),
)
_UNSUPPORTED = (
    BIOM,
    Unsupported(
        "R data (RDS)",
        "convert it in R: write.csv(readRDS(FILE), 'data.csv'), with as.matrix() round a sparse matrix",
        rb"X\n\0\0\0[\x02\x03]",
        (".rds",),
    ),
    Unsupported(
        "R data (RData)",
        "convert it in R: write.csv(get(load(FILE)[1]), 'data.csv')",
        rb"RD[XA][23]\n",
        (".rdata", ".rda"),
    ),
    Unsupported(
        "a NumPy archive (.npz)",
        "save one array in Python: numpy.save('data.npy', numpy.load(FILE)['NAME']), or a sparse matrix: "
        "scipy.io.savemat('data.mat', {'X': scipy.sparse.load_npz(FILE)})",
        _archive("npy"),
        (".npz",),
    ),
    Unsupported("a PyTorch file", "save the tensor with numpy.save", _archive("pkl"), (".pt", ".pth")),
    Unsupported(
        "a Feather or Arrow file",
        _in_pandas("read_feather(FILE)"),
        rb"ARROW1\0\0|FEA1\0",
        (".feather", ".arrow"),
    ),
    Unsupported("an ORC file", _in_pandas("read_orc(FILE)"), rb"ORC[\0-\x08\x0b-\x1f]", (".orc",)),
    Unsupported("an SPSS file", _in_pandas("read_spss(FILE)"), rb"\$FL[23]@", (".sav", ".zsav")),
    Unsupported(
        "a Stata file", _in_pandas("read_stata(FILE)"), rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01\0", (".dta",)
    ),
    Unsupported(
        "a SAS file",
        _in_pandas("read_sas(FILE, encoding='latin-1')"),
        rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}",
        (".sas7bdat", ".xpt"),
    ),
    Unsupported(
        "a Python pickle",
        f"a pickle can run code, so only if you trust it, {_in_pandas('read_pickle(FILE)')}",
        rb"\x80[\x02-\x05]",
        (".pkl", ".pickle", ".joblib"),
    ),
    Unsupported(
        "a flow cytometry file (FCS)",
        "convert it in Python: fcsparser.parse(FILE)[1].to_csv('data.csv', index=False)",
        rb"FCS[23]\.\d    ",
        (".fcs",),
    ),
    Unsupported(
        "a Zarr store",
        "convert it in Python: anndata.read_zarr(FILE).write_h5ad('data.h5ad'), or for one array: "
        "numpy.save('data.npy', zarr.load(FILE))",
        extensions=(".zarr",),
    ),
    Unsupported(
        "a classic NetCDF file",
        "convert it in Python: xarray.open_dataset(FILE).to_dataframe().to_csv('data.csv')",
        rb"CDF[\x01\x02\x05]",
    ),
    Unsupported(
        "an SQLite database",
        "pipe a table in: sqlite3 -header -csv FILE 'select * from NAME' | featsel inspect -",
        rb"SQLite format 3\0",
    ),
    Unsupported(
        "JSON",
        f"{_in_pandas('read_json(FILE)')}, with lines=True if each line is a record",
        rb'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:',
        (".json", ".jsonl", ".ndjson"),
    ),
    Unsupported(
        "a list of variants (VCF)",
        "make a table of genotypes with: plink2 --vcf FILE --export A",
        rb"##fileformat=VCF",
    ),
    Unsupported(
        "a file in Octave's text format", "save it in Octave with: save -v7", rb"# Created by Octave"
    ),
    Unsupported(
        "a zip archive other than an Excel workbook", "unpack it with: unzip FILE", rb"PK\x03\x04", (".zip",)
    ),
    Unsupported("a tar archive", "unpack it with: tar -xf FILE", rb"(?s).{257}ustar[\0 ]"),
    Unsupported("compressed with xz", "pipe it in: xz -dc FILE | featsel inspect -", rb"\xfd7zXZ"),
    Unsupported("compressed with bzip2", "pipe it in: bzip2 -dc FILE | featsel inspect -", rb"BZh\d1AY&SY"),
    Unsupported(
        "compressed with zstd", "pipe it in: zstd -dc FILE | featsel inspect -", rb"\x28\xb5\x2f\xfd"
    ),
)


def unsupported_format(name: str, head: bytes) -> Unsupported | None:
    """By the extension, which tells more of a packed file, and then by the first bytes."""
    named = (each for each in _UNSUPPORTED if name.lower().endswith(each.extensions))
    signed = (each for each in _UNSUPPORTED if re.match(each.signature, head))
    return next(named, None) or next(signed, None)
