import pytest

from featsel.io.settings import Wanted


@pytest.mark.parametrize(("first", "names"), [(0, ["f0", "f1", "f2"]), (1, ["f1", "f2", "f3"])])
def test_indices_from_0_or_1(first, names, read, saved):
    data = read(
        saved(f"# made up\n-1 {first + 1}:2\n+1 qid:3 {first}:0.5 {first + 2}:1e1 # remark\n", "data")
    )
    assert (data.x.toarray().tolist(), data.names, data.labels.tolist()) == (
        [[0, 2, 0], [0.5, 0, 10]],
        names,
        [-1, 1],
    )


def test_new_rows_that_lack_the_first_and_last_features(read, saved):
    path = saved("1 1:7\n", "new.svm")
    data = read(path, wanted=Wanted(["f2", "f0"]))
    assert (data.names, data.x.toarray().tolist()) == (["f0", "f1", "f2"], [[0, 7, 0]])
    assert read(path, wanted=Wanted(["age"])).names is None


def test_the_query_is_the_subject(read, saved):
    path = saved("".join(f"{row % 2} qid:{row // 2} 1:{row + 1}\n" for row in range(6)), "ranks.svm")
    data = read(path)
    assert (data.roles()["subject"], data.carried["qid"].tolist()) == ("qid", list("001122"))
    assert "subject" not in read(path, subject="").roles()


def test_times_of_day_are_not_pairs(read, saved):
    assert read(saved("1 12:30 4.5\n2 12:45 2.5\n3 13:00 7\n")).x[:, -1].tolist() == [4.5, 2.5, 7]


def test_refusals(refused, saved):
    refused(saved("1,2 1:1 2:1\n"), "several labels")
    refused(saved("1 2:1 1:1\n"), "sorted")
    refused(saved("1 1:1 2000000000:1\n"), "damaged")


def test_a_real_file(shared, read):
    data = read(shared("formats/field/libsvm_multiclass.txt"))
    assert (data.x.shape, len(data.classes()[1])) == ((150, 4), 3)
