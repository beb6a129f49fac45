import random

import pytest

from scenesig.files.path_collections import PathList, PathSet


def paths(seed, count):
    rng = random.Random(seed)
    return [f"/caf\udce9/é\n/{rng.randrange(20_000)}.jpg" for _ in range(count)]


@pytest.mark.parametrize("count", [0, 1, 1023, 1024, 2500])
def test_a_path_list_reads_as_a_list(count):
    plain = paths(0, count)
    packed = PathList(plain)
    assert (len(packed), list(packed), packed[::-7]) == (count, plain, plain[::-7])
    with pytest.raises(IndexError):
        packed[count]


@pytest.mark.parametrize("counts", [(0, 0), (5, 0), (0, 5), (9000, 12_000)])
def test_a_path_set_counts_as_a_set(counts):
    lists = [paths(seed, count) for seed, count in enumerate(counts)]
    (a, b), (x, y) = map(set, lists), map(PathSet, lists)
    for expected, result in [(a, x), (a & b, x & y), (a - b, x - y)]:
        assert len(result) == len(expected)
        assert {path for path in a | b if path in result} == expected
