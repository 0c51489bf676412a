import datetime
import decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from featsel.data.dataset import Kind
from featsel.data.matrix import RowBlocks
from featsel.io.formats.parquet import _Reader
from featsel.io.write import write_chunks


@pytest.fixture
def parquet(tmp_path):
    def save(columns, **options):
        pq.write_table(pa.table(columns), path := tmp_path / "data.parquet", **options)
        return path

    return save


@pytest.mark.parametrize("statistics", [True, False])
def test_types(statistics, parquet, read):
    columns = {
        "serial": [2**62 + 1, 2**62 + 2, 2**62 + 3],
        "gappy": pa.array([1, None, 3], pa.int8()),
        "flag": [True, None, False],
        "price": [decimal.Decimal(text) for text in ("0.10", "8.41", "2.30")],
        "day": [datetime.date(2020, 1, day) for day in (1, 2, 3)],
        "lists": [[1], [2], [3]],
        "label": pa.array(["u", None, "v"]).dictionary_encode(),
    }
    data = read(parquet(columns, write_statistics=statistics))
    np.testing.assert_equal(data.x.tolist(), [[1, 1, 0.1], [np.nan, np.nan, 8.41], [3, 0, 2.3]])
    assert (data.names, data.labels.tolist()) == (["gappy", "flag", "price"], ["u", "", "v"])
    assert str(2**62 + 1) in [
        column[0] for column in (*data.carried.values(), *([] if data.ids is None else [data.ids]))
    ]
    assert (data.carried["day"][2], "'lists'" in data.notes[0]) == ("2020-01-03", True)


@pytest.mark.parametrize("index", [None, "plot"])
def test_a_pandas_frame(index, read, matrix, tmp_path):
    frame = pd.DataFrame(matrix, pd.Index([9, 4, 7, 1, 0, 3], name=index), list("pqrs"), "f4")
    frame.assign(site=pd.Categorical([1, 2, 3] * 2), target=[0, 1] * 3).to_parquet(
        path := tmp_path / "a.parquet"
    )
    data = read(path)
    assert (data.x.dtype, data.x.tolist(), data.ids.tolist()) == (np.float32, matrix.tolist(), list("947103"))
    assert data.kinds == {"site": Kind.CATEGORY}


@pytest.mark.parametrize("group", [7, 450, 3000])
def test_blocks_fit_the_budget_and_a_pass_unpacks_each_group_once(group, parquet, read, memory, monkeypatch):
    x = np.random.default_rng(0).random((3000, 5))
    path = parquet(dict(zip("abcde", x.T, strict=True)), row_group_size=group)
    memory(100_000)
    blocks, unpacked = read(path).x, []
    unpack = _Reader._unpack
    monkeypatch.setattr(_Reader, "_unpack", lambda self, at: unpacked.append(at) or unpack(self, at))
    assert isinstance(blocks, RowBlocks)
    assert max(block.rows for block in blocks.blocks) * 5 * 8 <= 100_000 / 8
    assert np.array_equal(blocks.load(), x)
    assert unpacked == list(range(pq.read_metadata(path).num_row_groups))
    assert np.array_equal(np.concatenate([block.read() for block in blocks.blocks[::-1]][::-1]), x)


def test_genes_in_rows_and_labels_by_key(parquet, read, saved, matrix):
    samples = {f"s{at}": row for at, row in enumerate(matrix)}
    data = read(parquet({"gene": list("pqrs"), **samples}), transpose=True)
    assert (data.x.tolist(), data.names, data.ids.tolist()) == (matrix.tolist(), list("pqrs"), list(samples))
    labels = parquet({"id": ["b", "c", "a"], "state": ["v", "w", "u"]})
    assert read(saved("id,x\na,1.5\nb,2\nc,4\n"), labels=str(labels)).labels.tolist() == list("uvw")


def test_pandas_reads_what_is_written(read, saved, tmp_path):
    data = read(saved("id,a,b,class\nr1,1.5,2,0\nr2,,3,1\n"))
    write_chunks([data], str(tmp_path / "out.parquet"))
    expected = pd.DataFrame({"id": ["r1", "r2"], "a": [1.5, np.nan], "b": [2.0, 3.0], "class": [0, 1]})
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), expected)


def test_titanic_is_as_its_csv_file(shared, read):
    """The two copies differ in the second passenger's age."""
    found = [read(shared(f"formats/field/titanic.{end}"), label="Survived") for end in ("csv", "parquet")]
    np.testing.assert_equal(*[(data.x[2:], data.names, data.labels, data.ids, data.kinds) for data in found])
