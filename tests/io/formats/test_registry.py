import subprocess
import sys

from featsel.io.formats import FORMATS, format_named, format_names, written_extensions


def test_every_format_loads_and_is_listed():
    for name, each in FORMATS.items():
        assert format_named(name) is format_named(each.extensions[0]) is each
        assert name in format_names()
        assert not each.written or (each.load().write and f".{name}" in written_extensions())


def test_a_library_is_imported_only_for_its_format(samples):
    script = f"""
import sys
from featsel.io.read import read_dataset
for name in ("breast_cancer.csv", "digits.mat", "wine.h5"):
    read_dataset({str(samples)!r} + "/" + name)
print(sorted({{"pyarrow", "python_calamine", "sklearn", "pandas", "matio"}} & sys.modules.keys()))"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"
