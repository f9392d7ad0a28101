import numpy as np
import pytest

from sampan.core import to_tensor
from sampan.static import InputSpec


def test_specs_from_any_source_compare_by_value():
    array, expected = np.zeros((2, 3), "int64"), InputSpec([2, 3], "int64", "x")
    assert InputSpec.from_numpy(array, "x") == expected
    assert InputSpec.from_tensor(to_tensor(array), "x") == expected
    assert InputSpec([None, 3]).batch([4]).shape == (4, -1, 3)
    assert InputSpec([None, 3]).unbatch().shape == (3,)


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: InputSpec(3), TypeError, "must be a list"),
        (lambda: InputSpec([1.5]), ValueError, "a size is 1.5"),
        (lambda: InputSpec([]).unbatch(), ValueError, "no first size"),
        (lambda: InputSpec([]).batch([1, 2]), ValueError, "must be one size"),
        (lambda: InputSpec.from_tensor([1]), ValueError, "not list"),
    ],
)
def test_mistakes_are_named(build, error, message):
    with pytest.raises(error, match=message):
        build()
