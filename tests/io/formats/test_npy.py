import numpy as np

NAMES, LABELS = list("pqrs"), list("uvuvuu")


def test_npy(read, refused, matrix, tmp_path):
    path = tmp_path / "data.npy"
    for stored in (matrix, np.asfortranarray(matrix), matrix.astype(">i4")):
        np.save(path, stored)
        assert read(path).x.tolist() == matrix.tolist()
        assert read(path, transpose=True).x.tolist() == matrix.T.tolist()
    np.save(path, np.rec.fromarrays([*matrix.T, LABELS], names=[*NAMES, "class"]))
    assert (read(path).x.tolist(), read(path).labels.tolist()) == (matrix.tolist(), LABELS)
    np.save(path, np.array([{}]))
    refused(path, "pickled")


def test_long_ids_in_records_are_exact(read, matrix, tmp_path):
    ids = 1234567890123456789 + np.arange(6)
    np.save(tmp_path / "data.npy", np.rec.fromarrays([matrix[:, 0], ids], names="a,id"))
    assert read(tmp_path / "data.npy").ids.tolist() == list(map(str, ids))
