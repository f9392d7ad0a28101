import collections
import dataclasses

import pytest

from sampan.core import ops, pytree

Pair = collections.namedtuple("Pair", "first second")


@dataclasses.dataclass
class Record:
    value: object
    label: str = "a"


class Output(dict):
    pass


def test_every_walker_meets_the_same_leaves():
    tree = [Pair(1, {"k": 2}), collections.OrderedDict(z=3, a=Record(4)), ()]
    assert pytree.tree_leaves(tree) == [1, 2, 3, 4, "a"]
    paths = map(str, pytree.tree_leaves_with_path(tree))
    assert [*paths] == [
        "[0][0]",
        "[0][1]['k']",
        "[1]['z']",
        "[1]['a']['value']",
        "[1]['a']['label']",
    ]
    doubled = pytree.tree_map(lambda a, b: a + b, tree, tree)
    assert doubled == [Pair(2, {"k": 4}), {"z": 6, "a": Record(8, "aa")}, ()]
    assert [*map(type, doubled)] == [*map(type, tree)]
    assert pytree.tree_replace_leaves(tree, [2, 4, 6, 8, "aa"]) == doubled


def test_trees_are_matched_by_key_and_by_length():
    assert pytree.tree_map(pow, {"a": 2, "b": 3}, {"b": 2, "a": 3}) == {"a": 8, "b": 9}
    with pytest.raises(ValueError, match="shorter"):
        pytree.tree_map(pow, [1, 2], [1])


def test_flatten_sets_each_tensor_apart_once():
    x, y, settings = ops.zeros([1]), ops.ones([1]), Record(3)
    output = Output(logits=x)
    output.hidden = y
    treedef, tensors = pytree.flatten((Record(x), output, settings, 1.0))
    assert [*map(id, tensors)] == [id(x), id(y)]
    record, new, same, number = pytree.unflatten(treedef, "xy")
    assert (record, type(new), new, new.hidden) == (Record("x"), Output, {"logits": "x"}, "y")
    assert same is settings
    assert [*pytree.static_leaves(treedef)] == ["a", settings, number]


def test_structures_tell_apart_what_code_can():
    treedefs = {pytree.flatten(x)[0] for x in (1, 1.0, True, 0.0, -0.0, [1], (1,), 1, float("nan"))}
    assert len(treedefs) == 8
    assert pytree.flatten(float("nan"))[0] in treedefs
