import numpy as np
import pytest

from sampan.core import (
    to_tensor,
)
from sampan.core.places import CPUPlace, CUDAPlace

GRID = np.arange(12, dtype="float32").reshape(4, 3)


def test_shape_and_size_serve_both_spellings():
    x = to_tensor(GRID)
    assert x.shape == [4, 3]
    assert x.shape == (4, 3)
    assert x.shape[1:] + (2,) == [3, 2]  # noqa: RUF005
    assert (x.size, x.size(0), x.size(), x.T.strides) == (12, 4, [4, 3], [1, 3])


def test_places():
    assert to_tensor(1).place == to_tensor(1).to("cpu", "float64").place == CPUPlace()
    with pytest.raises(ValueError, match="gpu:1"):
        CUDAPlace(1)
