from sampan import static
from sampan.core import ops


def test_a_size_is_known_only_if_it_is_the_same_in_every_run(program):
    x, n = static.data("x", [None, 12]), static.data("n", [], "int64")
    rows = ops.shape(x)[0]
    assert static.data("fixed", [10, 2])[5:n].shape == [-1, 2]
    assert x.reshape([rows, 3, -1]).shape == [-1, 3, 4]
    assert ops.concat([x, x]).reshape([2 * rows, -1]).shape == [-1, 12]
    assert x.reshape([n, 3, -1]).shape == [-1, 3, -1]
