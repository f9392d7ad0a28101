import numpy as np
import pytest

from sampan.core import ops, to_tensor
from sampan.core.ops.fused.optimizer import adam_update, joint_norm, momentum_update, sgd_update


@pytest.mark.parametrize(
    ("params", "grads", "rate", "message"),
    [
        ([ops.ones([2])], [], 0.1, "1 params but 0 grads"),
        ([ops.ones([2])], [ops.ones([3])], 0.1, r"grads has shape \[3\]"),
        ([ops.ones([2])], [ops.ones([2], "float64")], 0.1, "dtype float64"),
        ([ops.ones([2], "int32")], [ops.ones([2], "int32")], 0.1, "must be float32 or float64"),
        ([ops.ones([2])], [ops.ones([2])], ops.ones([2]), "rate has shape"),
    ],
)
def test_mismatched_arguments_are_refused(params, grads, rate, message):
    with pytest.raises((TypeError, ValueError), match=message):
        sgd_update(params, grads, rate, 0.0)
    assert params[0].tolist() == [1, 1]


def test_empty_lists_are_no_work():
    assert sgd_update([], [], 0.1, 0.0) == []
    assert momentum_update([], [], [], 0.1, 0.0, 0.9, False) == []
    assert float(joint_norm([])) == 0


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_an_infinite_parameter_stays_infinite_without_decay(dtype):
    param = to_tensor([-np.inf, 1], dtype)
    sgd_update([param], [ops.ones([2], dtype)], 0.5, 0.0)
    assert param.tolist() == [-np.inf, 0.5]


def test_idle_moments_reach_zero_and_other_code_keeps_its_subnormals():
    param, grad = ops.ones([9]), ops.zeros([9])
    mean, square = ops.full([9], 1e-37), ops.full([9], 1e-37)
    powers = [ops.full([1], 0.5)], [ops.full([1], 0.5)]
    for _ in range(30):
        adam_update(
            [param], [grad], [mean], [square], *powers, [], 0.1, 0, 0, 0.9, 0.9, 1e-8, False
        )
    assert mean.tolist() == square.tolist() == [0] * 9
    assert float(to_tensor(1e-37) * 0.001) > 0
