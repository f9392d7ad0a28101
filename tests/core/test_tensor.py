import numpy as np
import pytest

from sampan.core import ops, to_tensor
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
    with pytest.raises(ValueError, match="gpu"):
        CUDAPlace(1)


def test_an_assigned_gradient_is_checked_copied_and_cleared():
    x, given = ops.ones([2]).requires_grad_(), to_tensor([1.0, 2.0])
    with pytest.raises(ValueError, match=r"gradient has shape \[3\]"):
        x.grad = ops.ones([3])
    with pytest.raises(TypeError, match="not list"):
        x.grad = [1, 2]
    x.grad = given
    held = x.grad
    x.grad = given * 2
    assert (held.tolist(), given.tolist()) == ([2, 4], [1, 2])
    x.clear_gradient()
    assert x.grad.tolist() == held.tolist() == [0, 0]
    x.grad = None
    assert x.grad is None


def test_detaching_shares_the_memory_and_drops_the_history():
    y = ops.ones([2]).requires_grad_() * 2
    assert (y.is_leaf, y.detach().is_leaf, y.data.data_ptr()) == (False, True, y.data_ptr())
    assert y.detach_() is y
    assert (y.is_leaf, y.requires_grad) == (True, False)
