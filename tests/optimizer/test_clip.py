import math

import numpy as np
import pytest

from sampan.core import Parameter, ops, to_tensor
from sampan.optimizer import (
    ClipGradByGlobalNorm,
    ClipGradByNorm,
    ClipGradByValue,
    clip_grad_norm_,
    clip_grad_value_,
)


def with_gradients(*grads, dtype="float32"):
    params = [Parameter(ops.zeros(np.shape(grad), dtype)) for grad in grads]
    for param, grad in zip(params, grads, strict=True):
        param.grad = to_tensor(grad, dtype)
    return params


def flat(grads):
    return [value for grad in grads for value in grad.flatten().tolist()]


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16"])
@pytest.mark.parametrize(
    ("clip", "expected"),
    [
        (ClipGradByValue(3.5), [3, -3.5, 3.5, 0]),
        (ClipGradByValue(5, min=1), [3, 1, 5, 1]),
        (ClipGradByNorm(6), [3, -4, 6, 0]),
        (ClipGradByGlobalNorm(6.5), [1.5, -2, 6, 0]),
        (ClipGradByGlobalNorm(math.inf), [3, -4, 12, 0]),
    ],
)
def test_clips_return_new_gradients_and_spare_those_that_ask(clip, expected, dtype):
    params = with_gradients([3, -4], 12, [0], [100], dtype=dtype)
    params[-1].need_clip = False
    pairs = clip([*((param, param.grad) for param in params), (params[0], None)])
    assert flat(grad for _, grad in pairs) == [*expected, 100]
    assert {grad.dtype.label for _, grad in pairs} == {dtype}
    kept = expected if isinstance(clip, ClipGradByGlobalNorm) else [3, -4, 12, 0]
    assert flat(param.grad for param in params) == [*kept, 100]


@pytest.mark.parametrize(("dtype", "size"), [("float32", 1e30), ("float16", 1e4)])
def test_the_norm_of_huge_gradients_does_not_overflow(dtype, size):
    (param,) = with_gradients([3 * size, 4 * size], dtype=dtype)
    ((_, grad),) = ClipGradByGlobalNorm(0.01)([(param, param.grad)])
    assert grad.tolist() == pytest.approx([0.006, 0.008], rel=1e-3)


@pytest.mark.parametrize(
    ("order", "norm"), [(2, 13), (1, 19), (3, 1819 ** (1 / 3)), (math.inf, 12), (0, 2)]
)
def test_clip_grad_norm_scales_in_place_and_returns_the_old_norm(order, norm):
    params = with_gradients([3, -4], 12, [0], [])
    found = clip_grad_norm_(iter([*params, params[0], Parameter(ops.ones([1]))]), 1, order)
    assert (found.shape, found.item()) == ([], pytest.approx(norm))
    assert flat(p.grad for p in params) == pytest.approx(np.array([3, -4, 12, 0]) / norm, rel=1e-5)


def test_a_nonfinite_norm_can_be_an_error_that_changes_nothing():
    params = with_gradients([1], [math.inf])
    with pytest.raises(RuntimeError, match="non-finite"):
        clip_grad_norm_(params, 1, error_if_nonfinite=True)
    assert params[0].grad.tolist() == [1]


def test_clip_grad_value_takes_one_tensor():
    (param,) = with_gradients([3, -4, 1])
    clip_grad_value_(param, 2)
    assert param.grad.tolist() == [2, -2, 1]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ClipGradByValue(-1), "max is -1"),
        (lambda: ClipGradByValue(1, 2), "max is 1, but must be at least 2"),
        (lambda: ClipGradByNorm(0), "clip_norm is 0"),
        (lambda: ClipGradByGlobalNorm(-1), "clip_norm is -1"),
        (lambda: clip_grad_norm_([], -1), "max_norm is -1"),
    ],
)
def test_bad_limits_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
