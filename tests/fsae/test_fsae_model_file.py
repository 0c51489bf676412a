import json
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

from featsel.data.dataset import Dataset
from featsel.errors import FeatselError
from featsel.fsae import train as fsae
from featsel.fsae.settings import FsaeSettings
from featsel.fsae.transform import transform
from featsel.io.saved.model import is_model, load_model, save_model

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture(scope="module")
def model(planted):
    return fsae.train(planted(d=6), FsaeSettings(layers=(6, 4), missing="mean"))


@pytest.fixture
def path(model, tmp_path):
    save_model(model, tmp_path / "model.h5")
    return tmp_path / "model.h5"


@pytest.mark.parametrize("recipe", ["tuned", "paper"])
def test_a_saved_model_is_the_same_model(planted, tmp_path, recipe):
    data = replace(planted(d=6), names=["a\tb", "é", "=1", "\0", "", "[red]"])
    model = fsae.train(data, FsaeSettings(layers=(6, 4), recipe=recipe, lam=0.1))
    save_model(model, tmp_path / "model.h5")
    loaded = load_model(tmp_path / "model.h5")
    np.testing.assert_array_equal(transform(loaded, data).x, transform(model, data).x)
    assert (loaded.names, loaded.history) == (data.names, model.history)
    assert loaded.summary() == json.loads(json.dumps(model.summary(), allow_nan=False))


def test_a_version_1_model_still_gives_its_output():
    table = np.loadtxt(FIXTURES / "model_v1_rows.csv", delimiter=",", skiprows=1)
    output = transform(load_model(FIXTURES / "model_v1.h5"), Dataset(table[:, :6]))
    np.testing.assert_allclose(output.x, table[:, 6:], atol=1e-5)


def test_a_version_2_model_still_gives_its_output(cli):
    """It has a category, log-counts, and linear and ReLU units."""
    rows = FIXTURES / "model_v2_rows.csv"
    cli("fsae", "transform", FIXTURES / "model_v2.h5", rows, "-o", "output.csv")
    found, expected = (pd.read_csv(each).filter(regex=r"^h\d_") for each in ("output.csv", rows))
    assert expected.shape[1] == 10
    pd.testing.assert_frame_equal(found, expected, atol=1e-5)


def test_the_file_holds_no_time(path):
    with h5py.File(path) as file:
        assert not any(h5py.h5o.get_info(each.id).ctime for each in (file["/"], *file.values()))


def test_a_model_with_nan_is_not_saved(model, path):
    before = path.read_bytes()
    with pytest.raises(FeatselError, match="not finite"):
        save_model(replace(model, fill=np.full(6, np.nan)), path)
    assert path.read_bytes() == before


def test_models_are_told_from_data(path, samples):
    assert is_model(path) and not is_model(samples / "wine.h5") and not is_model(path.parent)
    with pytest.raises(FeatselError, match="not an FSAE model"):
        load_model(samples / "wine.h5")


def test_damage_is_one_line_or_harmless(model, path, planted):
    whole, random, data = path.read_bytes(), np.random.default_rng(0), planted(n=5, d=6)
    expected, refused = transform(model, data).x, 0
    for trial in range(300):
        damaged = np.frombuffer(whole, np.uint8).copy()
        damaged[random.integers(len(whole), size=1 + trial % 3)] ^= np.uint8(random.integers(1, 256))
        path.write_bytes(whole[: random.integers(len(whole))] if trial % 5 == 0 else damaged.tobytes())
        try:
            np.testing.assert_array_equal(transform(load_model(path), data).x, expected)
        except FeatselError as error:
            assert "\n" not in str(error) and "model.h5" in str(error)
            refused += 1
    assert refused > 200


@pytest.mark.parametrize(
    "name, value",
    [
        ("layer1_selected", np.array([0, 1, 99])),
        ("layer2_weights", np.zeros((5, 4), np.float32)),
        ("layer1_bias", np.full(6, np.inf, np.float32)),
        ("offset", np.array([b"text"] * 6)),
        ("description", np.frombuffer(b"[]", np.uint8)),
        ("basis", h5py.ExternalLink("other.h5", "basis")),
        ("feature_scores", None),
    ],
)
def test_parts_that_do_not_fit_are_refused(path, name, value):
    with h5py.File(path, "r+") as file:
        del file[name]
        if value is None:
            file.create_dataset(name, (10**12,), float, chunks=(10,))
        else:
            file[name] = value
    with pytest.raises(FeatselError, match="damaged model"):
        load_model(path)


def test_a_later_version_is_named(path):
    with h5py.File(path, "r+") as file:
        file.attrs["version"] = 3
    with pytest.raises(FeatselError, match="version 3"):
        load_model(path)
