import numpy as np
import pytest

from sampan.core import ops, to_tensor

MATRIX = to_tensor([[1.0, 2.0], [3.0, 5.0]])


@pytest.mark.parametrize(
    ("name", "arguments"),
    [("add", [MATRIX]), ("divide", [2]), ("scale", [2, 1]), ("clip", [2, 4]), ("exp", [])],
)
def test_in_place_forms_store_what_the_plain_ones_return(name, arguments):
    x = MATRIX.clone()
    assert getattr(x, f"{name}_")(*arguments) is x
    np.testing.assert_array_equal(x, getattr(ops, name)(MATRIX, *arguments))


def test_set_value_needs_the_same_layout_and_copy_converts():
    x = MATRIX.clone()
    with pytest.raises(ValueError, match=r"value has shape \[2\]"):
        x.set_value(MATRIX[0])
    with pytest.raises(ValueError, match="value has dtype float64"):
        x.set_value(np.zeros((2, 2)))
    assert x.copy_(to_tensor([7, 8])).tolist() == [[7, 8], [7, 8]]
