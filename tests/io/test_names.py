"""NAMES: lists, patterns and files of names."""

import pytest

from featsel.errors import FeatselError
from featsel.io.names import resolve_names

NAMES = ["MT-CO1", "MT-ND1", "mt-x", "a", "b", "a,b", "size, cm", "x*", "xy", "@home", "7"]


@pytest.mark.parametrize(
    ("given", "found", "absent"),
    [
        (["b,a"], ["b", "a"], []),
        (["MT-*"], ["MT-CO1", "MT-ND1"], []),
        (["Mt-?o1", "A"], ["MT-CO1", "a"], []),
        (["a,b"], ["a,b"], []),
        (["xy,size, cm,b"], ["xy", "size, cm", "b"], []),
        (["x*"], ["x*"], []),
        (["@home"], ["@home"], []),
        (["a, nope,RP*", "a"], ["a"], [" nope", "RP*"]),
        (["7,1,-2"], ["7", "MT-CO1", "@home"], []),
        ([""], [], []),
    ],
)
def test_what_names_mean(given, found, absent):
    assert resolve_names(given, NAMES, len(NAMES)) == (list(map(NAMES.index, found)), absent)


def test_a_file_of_names(saved):
    path = saved("\ufeffsize, cm\r\n\r\n MT-N* \r\n2\r\n", "names.txt")
    assert resolve_names([f"a,@{path}"], NAMES, len(NAMES)) == ([3, 6, 1], ["2"])
    with pytest.raises(FeatselError, match="cannot read the names"):
        resolve_names([f"@{path}.absent"], NAMES)


def test_absent_exclusions_are_counted_unless_nothing_matches(read, refused, saved):
    path = saved("MT-1,MT-2,a\n1,2,3\n5,4,7\n")
    data = read(path, exclude=("MT-*,p,q",))
    assert (data.names, data.notes[1]) == (["a"], "found nothing for 2 names in --exclude: 'p', 'q'")
    refused(path, "no column 'p'", exclude=("p,q",))
