"""A model as one HDF5 file: numeric datasets, and JSON for the rest. Nothing is pickled.

HDF5 1.10's layout has a checksum on all metadata, and each dataset gets one too, so damage is noticed
before it is parsed. Strings are stored as bytes: the heap that HDF5 keeps them in has no checksum.
"""

import io
import json
import os
import sys
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from featsel.compute.memory import require_memory
from featsel.data.scaling import Scaling
from featsel.errors import FeatselError, one_line
from featsel.fsae.model import ACTIVATIONS, Layer, Model, Network, Projection, indicator_count
from featsel.io.output import open_output
from featsel.io.source import source_name

FORMAT = b"featsel-fsae-model"
VERSION = 2

_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_HEAD = 1024  # the root's attributes are written first, and lie within this many bytes

_DESCRIBED = (
    "names",
    "samples",
    "params",
    "chosen",
    "history",
    "notes",
    "roles",
    "row_total",
    "peaks",
    "are_counts",
    "held_out",
)
_LAYER_ARRAYS = ("weights", "bias", "selected", "scores", "center", "gain")

FilePath = str | os.PathLike[str]


def is_model(path: FilePath) -> bool:
    """Whether the file starts as a model does, even if the rest is damaged. Never reads from a pipe."""
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as stream:
        return _starts_as_model(stream)


def _starts_as_model(stream: BinaryIO) -> bool:
    head = stream.read(_HEAD)
    return head.startswith(_SIGNATURE) and FORMAT in head


def save_model(model: Model, path: FilePath) -> None:
    """Write a model. The file appears whole or not at all, and the same model gives the same bytes."""
    import h5py

    image = io.BytesIO()
    creation, access = h5py.h5p.create(h5py.h5p.FILE_CREATE), h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    creation.set_obj_track_times(False)
    access.set_libver_bounds(h5py.h5f.LIBVER_V110, h5py.h5f.LIBVER_V110)
    access.set_fileobj_driver(h5py.h5fd.fileobj_driver, image)
    with h5py.File(h5py.h5f.create(b"model", fcpl=creation, fapl=access)) as file:
        file.attrs["format"], file.attrs["version"] = np.bytes_(FORMAT), VERSION
        for name, values in _datasets(model):
            if values is None:
                continue
            if not np.isfinite(values).all():
                raise FeatselError(
                    f"the model's {name} is not finite, so {one_line(str(path))} was not written"
                )
            chunks = (min(len(values), max(1, 2**22 // values[0].nbytes)), *values.shape[1:])
            file.create_dataset(name, data=values, chunks=chunks, fletcher32=True, track_times=False)
    with open_output(os.fspath(path)) as stream:
        stream.write(image.getbuffer())


def _datasets(model: Model) -> Iterator[tuple[str, np.ndarray | None]]:
    network, scaling = model.network, model.projection.scaling
    description = {
        "layers": len(network.layers),
        "linear_units": [layer.linear for layer in network.layers],
        "levels": list(model.levels.values()),
        "activation": network.activation,
        "feeds_all_units": network.feeds_all_units,
        "unit_input_rows": scaling.unit_rows,
        "unit_output_rows": network.unit_rows,
        **{key: getattr(model, key) for key in _DESCRIBED},
    }
    yield "description", np.frombuffer(json.dumps(description).encode(), np.uint8)
    yield from ((name, getattr(model, name)) for name in ("indices", "fill", "feature_scores"))
    yield from (("offset", scaling.offset), ("factor", scaling.factor))
    yield from (("basis", model.projection.basis), ("center", model.projection.center))
    for number, layer in enumerate(network.layers, 1):
        yield from ((f"layer{number}_{name}", getattr(layer, name)) for name in _LAYER_ARRAYS)


def load_model(path: FilePath) -> Model:
    """Read a model of any version so far. `path` may be a pipe, or - for standard input."""
    if os.path.isfile(path) and path != "-":
        require_memory(2 * os.path.getsize(path), f"reading {one_line(str(path))}")
    with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as stream:
        return _load(stream if stream.seekable() else io.BytesIO(stream.read()), source_name(str(path)))


def _load(stream: BinaryIO, name: str) -> Model:
    import h5py

    if not _starts_as_model(stream):
        raise FeatselError(f"{name} is not an FSAE model; make one with `featsel fsae train DATA -o MODEL`")
    try:
        with h5py.File(stream, "r") as file:
            if not 1 <= (version := int(file.attrs["version"])) <= VERSION:
                raise FeatselError(
                    f"{name} is a model of version {version}; this featsel reads up to version {VERSION}"
                )
            return _read_model(_Datasets(file, stream.seek(0, os.SEEK_END)))
    except FeatselError:
        raise
    except Exception as error:  # h5py raises nearly every kind, by where the damage lies
        cause = one_line(str(error).strip("'\""))[:120]
        raise FeatselError(f"{name} is a damaged model ({cause}); copy or train it again") from error


class _Datasets:
    """Reads a dataset only once its place, size, shape and type are what a model's would be."""

    def __init__(self, file: Any, file_size: int) -> None:
        self.file, self.unread = file, file_size

    def __contains__(self, name: str) -> bool:
        return self.file.id.links.exists(name.encode())

    def read(self, name: str, dtype: type, *shape: int | None) -> np.ndarray:
        import h5py

        _expect(isinstance(self.file.get(name, getlink=True), h5py.HardLink), f"{name} is missing")
        dataset = self.file[name]
        self.unread -= dataset.nbytes
        is_elsewhere = dataset.external or dataset.is_virtual
        _expect(self.unread >= 0 and not is_elsewhere, f"{name} is not in the file")
        sides_fit = all(a in (None, b) for a, b in zip(shape, dataset.shape or (), strict=False))
        _expect(len(shape) == dataset.ndim and sides_fit and dataset.size, f"{name} has the wrong shape")
        values = dataset[()].astype(dtype, casting="safe", copy=False)
        _expect(np.isfinite(values).all(), f"{name} is not finite")
        return values

    def read_indices(self, name: str, limit: int) -> np.ndarray:
        values = self.read(name, np.int64, None)
        inside = values.min() >= 0 and values.max() < limit
        _expect(inside and np.bincount(values).max() == 1, f"{name} is out of range")
        return values


def _expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)


def _read_model(datasets: _Datasets) -> Model:
    described = json.loads(datasets.read("description", np.uint8, None).tobytes())
    scores = datasets.read("feature_scores", np.float64, None)
    indices = datasets.read_indices("indices", len(scores))
    d, names = len(indices), described["names"]
    distinct = {name for name in names or () if isinstance(name, str)}
    _expect(names is None or len(distinct) == len(names) == d, "bad names")
    # Version 1 has none of the keys that are read with `get`.
    texts, peaks = described.get("levels", []), described.get("peaks")
    _expect(not texts or len(texts) <= len(names), "bad levels")
    levels = {at: list(map(str, each)) for at, each in enumerate(texts, d - len(texts))}
    columns = d - len(levels) + indicator_count(levels)
    offset, factor = (datasets.read(name, np.float64, columns) for name in ("offset", "factor"))
    basis = datasets.read("basis", np.float32, columns, None) if "basis" in datasets else None
    center = None if basis is None else datasets.read("center", np.float32, basis.shape[1])
    model = Model(
        projection=Projection(Scaling(offset, factor, bool(described["unit_input_rows"])), basis, center),
        network=_read_network(datasets, described, columns if basis is None else basis.shape[1]),
        names=names,
        indices=indices,
        width=len(scores),
        fill=datasets.read("fill", np.float64, d) if "fill" in datasets else None,
        feature_scores=scores,
        samples=int(described["samples"]),
        params=dict(described["params"]),
        chosen=tuple(map(str, described["chosen"])),
        history={key: [value + 0 for value in series] for key, series in described["history"].items()},
        notes=tuple(map(str, described["notes"])),
        roles={role: str(name) for role, name in described["roles"].items()},
        row_total=None if described.get("row_total") is None else float(described["row_total"]),
        levels=levels,
        peaks=None if peaks is None else (float(peaks[0]), float(peaks[1])),
        are_counts=bool(described.get("are_counts")),
        held_out=dict(described.get("held_out", {})),
    )
    model.summary()  # fails here, and not later, on a history that does not fit the layers
    return model


def _read_network(datasets: _Datasets, described: dict[str, Any], inputs: int) -> Network:
    _expect(described["activation"] in ACTIVATIONS and described["layers"] > 0, "unknown layers")
    layers: list[Layer] = []
    feeds_all = bool(described["feeds_all_units"])
    for prefix in (f"layer{number}_" for number in range(1, described["layers"] + 1)):
        weights = datasets.read(f"{prefix}weights", np.float32, inputs, None)
        units = weights.shape[1]
        selected = datasets.read_indices(f"{prefix}selected", units)
        bias = datasets.read(f"{prefix}bias", np.float32, units)
        scores = datasets.read(f"{prefix}scores", np.float64, units)
        center = datasets.read(f"{prefix}center", np.float32, len(selected))
        gain = datasets.read(f"{prefix}gain", np.float32, len(selected))
        linear = int(described["linear_units"][len(layers)]) if "linear_units" in described else 0
        _expect(0 <= linear <= units, "bad linear units")
        layers.append(Layer(weights, bias, selected, scores, center, gain, linear))
        inputs = units if feeds_all else len(selected)
    return Network(tuple(layers), described["activation"], feeds_all, bool(described["unit_output_rows"]))
