"""Labels from a second file meet the right rows."""

import numpy as np
import pandas as pd
import pytest

from featsel.io.read import read_chunks
from featsel.io.settings import ReadSettings

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(24, 2)).round(3), columns=["a", "b"])
Y, SHUFFLED = RNG.integers(0, 3, 24), RNG.permutation(24)


@pytest.fixture
def pair(saved):
    def save(x, y, index=False):
        return saved(x.to_csv(index=index)), saved(y.to_csv(index=index), "y.csv")

    return save


@pytest.mark.parametrize(
    "keys",
    [
        {"patient_id": np.arange(101, 125)},
        {"tube": RNG.permutation(500)[:24]},
        {"who": [f"n{row}" for row in range(24)]},
        {"cage": np.arange(24) // 4, "visit": np.arange(24) % 4},
    ],
)
def test_any_shared_key_joins(keys, pair, read):
    x, y = pair(X.assign(**keys), pd.DataFrame({**keys, "status": Y}).iloc[SHUFFLED])
    data = read(x, labels=y)
    assert (data.labels.tolist(), data.label_name) == (Y.tolist(), "status")
    assert data.names == ["a", "b"] or len(keys) > 1
    (chunk,) = read_chunks(x, ReadSettings(labels=y))
    assert chunk.labels.astype(int).tolist() == Y.tolist()


def test_one_label_serves_all_of_a_subjects_rows(pair, read):
    x, y = pair(
        X.assign(cage=np.arange(24) // 4 + 10), pd.DataFrame({"cage": np.arange(15, 9, -1), "y": Y[:6]})
    )
    assert read(x, labels=y).labels.tolist() == np.repeat(Y[:6][::-1], 4).tolist()


def test_keys_that_lost_their_zeros(pair, read):
    x, y = pair(
        X.assign(id=[f"{row:03}" for row in range(24)]), pd.DataFrame({"id": SHUFFLED, "y": Y[SHUFFLED]})
    )
    assert read(x, labels=y).labels.tolist() == Y.tolist()


def test_ids_that_disagree_are_not_paired_in_order(pair, read, refused):
    x, y = pair(X.assign(patient_id=np.arange(101, 125)), pd.DataFrame({"patient_id": np.arange(24), "y": Y}))
    refused(x, "none of", "--id ''", labels=y, label="y")
    assert read(x, labels=y, label="y", id="").labels.tolist() == Y.tolist()


def test_a_measurement_is_no_key(pair, read):
    x, y = pair(X.assign(id=np.arange(24)), pd.DataFrame({"y": Y, "age": RNG.integers(18, 30, 24)}))
    assert read(x, labels=y, label="y").labels.tolist() == Y.tolist()


def test_row_numbers_that_were_reset_in_one_file(pair, read, refused):
    x, y = pair(X.iloc[SHUFFLED], pd.DataFrame({"label": Y}), index=True)
    refused(x, "unclear", "--id ''", "--id 1", labels=y)
    assert read(x, labels=y, id="").labels.tolist() == Y.tolist()
    assert read(x, labels=y, id="1").labels.tolist() == Y[SHUFFLED].tolist()
    x, y = pair(X.iloc[SHUFFLED], pd.DataFrame({"label": Y}).iloc[SHUFFLED], index=True)
    assert read(x, labels=y).labels.tolist() == Y[SHUFFLED].tolist()


def test_the_label_is_not_also_a_feature(pair, read):
    x, y = pair(X.assign(response=Y), pd.DataFrame({"Response": Y}))
    assert read(x, labels=y).names == ["a", "b"]


@pytest.mark.parametrize("heading", ["sample_id", "tube"])
def test_a_run_order_is_no_key(heading, pair, read):
    sheet = pd.DataFrame({heading: np.arange(3, 27), "y": Y, "run": SHUFFLED + 1})
    x, y = pair(X.assign(sample_id=np.arange(1, 25)), sheet)
    assert read(x, labels=y, label="y").labels[2:].tolist() == Y[:22].tolist()


@pytest.mark.parametrize("prefix", ["", "Area "])
def test_what_a_star_matched_names_the_sample(prefix, read, saved):
    x = saved("protein,Area u,Area v,Area w\np1,1,2,3\np2,6,4,5\n")
    y = saved("run,group\n" + "".join(f"{prefix}{row}\n" for row in ("w,b", "u,a", "v,a")), "y.csv")
    data = read(x, transpose=True, samples=("Area *",), labels=y, label="group")
    assert (data.ids[0], data.labels.tolist()) == (f"{prefix}u", list("aab"))


def test_several_targets(pair, read):
    ids = [f"s{row}" for row in range(24)]
    x, y = pair(X.assign(id=ids), pd.DataFrame({"id": ids, "u": Y + 0.5, "v": -Y}).iloc[SHUFFLED])
    assert (
        read(x, labels=y, label="v,u").target.measurements.tolist() == np.column_stack([-Y, Y + 0.5]).tolist()
    )


@pytest.mark.parametrize("top", ["sample-id\tsite\n#q2:types\tcategorical\n", "#SampleID\tsite\n"])
def test_qiime_metadata(top, read, saved):
    y = saved(top + "s2\tgut\ns1\tskin\n", "y.tsv")
    data = read(
        saved("# from biom\n#OTU ID\ts1\ts2\nt1\t1\t2\nt2\t5\t3\n"), transpose=True, labels=y, label="site"
    )
    assert (data.labels.tolist(), data.names) == (["skin", "gut"], ["t1", "t2"])


def test_row_numbers_are_not_taken_for_another_files_ids(read, refused, saved):
    x, numbers = saved(X.to_csv()), np.arange(1, 25)
    y = saved(pd.DataFrame({"patient": numbers, "y": Y}).to_csv(index=False), "y.csv")
    assert read(x, labels=y).labels.tolist() == Y.tolist()
    y = saved(pd.DataFrame({"patient": numbers[SHUFFLED], "y": Y}).to_csv(index=False), "y.csv")
    refused(x, "unclear", labels=y)
