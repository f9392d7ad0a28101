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
