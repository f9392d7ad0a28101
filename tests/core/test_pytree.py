import collections
import dataclasses

from sampan.core import pytree, to_tensor

Pair = collections.namedtuple("Pair", "left right")


@dataclasses.dataclass
class Record:
    value: object


def tree(a, b):
    return [Pair(a, "label"), collections.OrderedDict(z=Record(b), y=(a,))]


def test_mapping_keeps_each_containers_type_and_order():
    doubled = pytree.tree_map(
        lambda x, y: y if isinstance(x, str) else x + y, tree(1, 2), tree(3, 4)
    )
    assert repr(doubled) == repr(tree(4, 6))
    assert pytree.tree_leaves(doubled) == [4, "label", 6, 4]
    assert pytree.tree_replace_leaves(doubled, [7, "label", 8, 7]) == tree(7, 8)
    assert str([*pytree.tree_leaves_with_path(doubled)][2]) == "[1]['z']['value']"


def test_flattening_lists_each_tensor_once():
    a, b = to_tensor(1), to_tensor(2)
    structure, tensors = pytree.flatten(tree(a, b))
    assert [*map(id, tensors)] == [id(a), id(b)]
    assert pytree.unflatten(structure, [5, 6]) == tree(5, 6)
    assert [*pytree.static_leaves(structure)] == ["label"]
    assert structure in {pytree.flatten(tree(b, a))[0]}
    assert pytree.flatten([1])[0] != pytree.flatten([1.0])[0]
