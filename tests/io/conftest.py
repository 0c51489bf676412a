import re

import numpy as np
import pytest

from featsel.compute.memory import memory_limit
from featsel.data.matrix import RowBlocks, is_sparse
from featsel.errors import FeatselError
from featsel.io.read import read_dataset
from featsel.io.settings import ReadSettings


@pytest.fixture
def read():
    return lambda path, stream=False, **options: read_dataset(
        str(path), ReadSettings(**options), stream=stream
    )


@pytest.fixture
def saved(tmp_path):
    """Writes text, byte for byte, and gives the path."""

    def save(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(path)

    return save


@pytest.fixture
def refused(read):
    """Checks that reading fails with one line that holds these parts, in order."""

    def check(path, *parts, **options):
        with pytest.raises(FeatselError, match=".*".join(map(re.escape, parts))) as caught:
            read(path, **options)
        assert str(caught.value).isprintable()

    return check


@pytest.fixture
def dense():
    def densify(x):
        x = x.load() if isinstance(x, RowBlocks) else x
        return x.toarray() if is_sparse(x) else x

    return densify


@pytest.fixture
def memory():
    """Sets --memory for the test."""
    yield memory_limit.set
    memory_limit.set(None)


@pytest.fixture
def matrix():
    return np.random.default_rng(0).integers(0, 250, (6, 4)).astype(float)
