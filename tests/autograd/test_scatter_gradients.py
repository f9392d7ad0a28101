"""Gradients at the zeros and ties that finite differences on random inputs never meet."""

import pytest

from sampan.autograd import grad
from sampan.core import to_tensor


@pytest.mark.parametrize(
    ("reduce", "values", "expected"),
    [
        ("mul", [0.0, 3.0], ([0.0], [6.0, 0.0])),
        ("mul", [0.0, 0.0], ([0.0], [0.0, 0.0])),
        ("amax", [2.0, 1.0], ([0.5], [0.5, 0.0])),
        ("amin", [1.0, 1.0], ([0.0], [0.5, 0.5])),
    ],
)
def test_put_along_axis(reduce, values, expected):
    x, values = to_tensor([2.0], stop_gradient=False), to_tensor(values, stop_gradient=False)
    result = x.put_along_axis(to_tensor([0, 0]), values, 0, reduce)
    assert tuple(each.tolist() for each in grad(result, [x, values])) == expected
