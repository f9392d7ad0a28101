import numpy as np

from sampan.core import ops, to_tensor


def test_assign_keeps_a_parameter_trainable():
    weight = to_tensor([1.0], stop_gradient=False)
    for value in (to_tensor([2.0]), np.ones((2, 2))):
        assert ops.assign(value, weight) is weight
        assert weight.tolist() == value.tolist()
        assert weight.is_leaf
        assert not weight.stop_gradient


def test_filling_a_view_edits_its_base():
    x = ops.ones([2, 2])
    x[0].fill_(5)
    x[:, 1].zero_()
    assert x.tolist() == [[5, 0], [1, 0]]
