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
        ([ops.ones([2], "int32")], [ops.ones([2], "int32")], 0.1, "must be floating-point"),
        ([ops.ones([2])], [ops.ones([2], "float16")], 0.1, "dtype float16"),
        (*[[ops.ones([2]), ops.ones([2], "float16")]] * 2, 0.1, "apart from other dtypes"),
        ([ops.ones([2])], [ops.ones([2])], ops.ones([2]), "rate has shape"),
    ],
)
def test_mismatched_arguments_are_refused(params, grads, rate, message):
    with pytest.raises((TypeError, ValueError), match=message):
        sgd_update(params, grads, rate, 0.0)
    assert params[0].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("copy", "message"),
    [(ops.ones([2]), "not half precision"), (ops.ones([3], "float16"), r"has shape \[3\]")],
)
def test_copies_must_be_like_their_master_weights(copy, message):
    with pytest.raises((TypeError, ValueError), match=message):
        sgd_update([ops.ones([2])], [copy.clone()], 0.1, 0.0, [copy])


@pytest.mark.parametrize("length", [5, 40])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_copies_are_rounded_to_even_and_keep_their_nans(dtype, length):
    upper = np.arange(0x80, 0x8000, 7, dtype=np.uint32)[:, None] << 16
    bits = (upper | np.array([0, 0x1000, 0x7FFF, 0x8000, 0x8001], np.uint32)).ravel()
    bits = np.concatenate([[0x7FFFFFFF, 0x7F7FFFFF], bits]).astype(np.uint32)
    values = np.stack([bits, bits | 0x80000000], 1).view(np.float32).ravel()
    masters = list(to_tensor(values[: 1000 * length]).reshape([-1, length]))
    masters += [to_tensor(values)]
    copies = [ops.zeros(x.shape, dtype) for x in masters]
    sgd_update(masters, [x.clone() for x in copies], 0.1, 0.0, copies)
    found, wanted = ops.concat(copies), ops.concat(masters).astype(dtype)
    np.testing.assert_array_equal(found.astype("float32"), wanted.astype("float32"))


def test_a_subnormal_gradient_of_float16_counts():
    master, grad = ops.zeros([19]), ops.full([19], 2.0**-24, "float16")
    sgd_update([master], [grad], 1.0, 0.0, [copy := ops.zeros([19], "float16")])
    assert master.tolist() == copy.tolist() == [-(2.0**-24)] * 19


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
