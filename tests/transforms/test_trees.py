import itertools
from collections import OrderedDict, namedtuple

import numpy as np
import pytest

from tinygrad_xor.plumbing.arrays import is_array
from tinygrad_xor.transforms import trees
from tinygrad_xor.transforms.trees import check_leaves, flatten, places, rebuild

Pair = namedtuple("Pair", "left right")


def test_a_tree_is_rebuilt_with_the_same_containers():
    tree = {"w": [1, (2, 3)], 7: Pair(4, OrderedDict(a=5)), "none": []}
    leaves, structure = flatten(tree)
    again = rebuild(structure, [10 * leaf for leaf in leaves])
    assert again == {"w": [10, (20, 30)], 7: Pair(40, {"a": 50}), "none": []}
    assert (type(again[7]), type(again[7].right)) == (Pair, OrderedDict)


@pytest.mark.parametrize("shape", [(), (0,), (3,), (2, 0), (2, 3, 1)])
def test_an_array_keeps_its_shape(shape):
    array = np.arange(float(np.prod(shape))).reshape(shape).T
    leaves, structure = flatten(array)
    again = rebuild(structure, leaves)
    assert again.dtype == float and np.array_equal(again, array)


def test_places_are_spelled_as_python():
    _, structure = flatten({"w": np.zeros((1, 2)), "p": Pair(1, [2]), 3: 0})
    assert list(places(structure)) == [
        *['x["w"][0, 0]', 'x["w"][0, 1]', 'x["p"].left', 'x["p"].right[0]', "x[3]"]
    ]
    with pytest.raises(ValueError, match=r"^y\[1\]\[0\]: could not convert"):
        check_leaves(*flatten([1, ["a"]]), "y", float)


def test_arrays_can_be_left_whole():
    array = np.ones(3)
    assert flatten([array, np.float64(2)], is_leaf=is_array)[0][0] is array


def test_a_part_that_appears_twice_gives_its_leaves_twice():
    part = [1, [2]]
    assert flatten([part, 3, part])[0] == [1, 2, 3, 1, 2]


def test_endless_structures_are_refused(monkeypatch):
    monkeypatch.setattr(trees, "MAX_LEAVES", 10_000)
    cycle, deep, doubling = [], 1, 1
    cycle += [cycle, cycle]
    for _ in range(5000):
        deep = [deep]
    for _ in range(60):
        doubling = [doubling, doubling]
    for tree in cycle, deep, doubling, itertools.count():
        with pytest.raises(ValueError, match=r"holds itself|entries"):
            flatten(tree)


def test_arrays_with_their_own_arithmetic_are_refused():
    with pytest.raises(TypeError, match="MaskedArray"):
        flatten(np.ma.array([1, 2], mask=[0, 1]))


def test_a_hundred_levels_are_allowed():
    tree = 1.0
    for _ in range(100):
        tree = [tree]
    leaves, structure = flatten(tree)
    assert rebuild(structure, leaves) == tree
