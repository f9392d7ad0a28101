import inspect

import numpy as np
import pytest

from sampan import nn
from sampan.core import ops, to_tensor
from sampan.core.ops.nn.pool import unpool
from sampan.nn import functional as F

SETTINGS = {
    "kernel_size": 3,
    "stride": 2,
    "padding": 1,
    "ceil_mode": True,
    "exclusive": False,
    "divisor_override": 5,
    "output_size": 3,
}


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("kind", ["Max", "Avg", "Adaptive_Max", "Adaptive_Avg"])
def test_a_layer_has_its_functions_arguments_and_result(kind, rank):
    layer = getattr(nn, f"{kind.replace('_', '')}Pool{rank}D")
    function = getattr(F, f"{kind.lower()}_pool{rank}d")
    parameters = list(inspect.signature(layer).parameters.values())
    assert parameters == list(inspect.signature(function).parameters.values())[1:]
    settings = {each.name: SETTINGS[each.name] for each in parameters if each.name in SETTINGS}
    x = to_tensor(np.random.default_rng(0).random((2, 2, *[6] * rank)))
    assert layer(**settings)(x).tolist() == function(x, **settings).tolist()


def test_layers_show_their_windows():
    assert repr(nn.MaxPool2D(2)) == "MaxPool2D(kernel_size=2, stride=None, padding=0)"
    assert repr(nn.AdaptiveAvgPool2D(1)) == "AdaptiveAvgPool2D(output_size=1)"


def test_a_long_average_is_accurate():
    x = ops.full([1, 1, 1000, 1000], 0.1)
    for average in (F.adaptive_avg_pool2d(x, 1), F.avg_pool2d(x, 1000)):
        assert average.item() == pytest.approx(0.1, rel=2e-6)


def test_a_huge_window_costs_no_more_than_its_input():
    x, huge = to_tensor([[[1.0, 3, 2]]]), 2**31 - 1
    assert F.max_pool1d(x, huge, 1, "SAME").tolist() == [[[3, 3, 3]]]
    assert F.avg_pool1d(x.astype("float64"), huge).tolist() == [[[2]]]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: F.max_pool2d(x, 2, 0), ValueError, "max_pool2d: stride is 0"),
        (lambda x: F.avg_pool2d(x, 2, [1, 0]), ValueError, r"stride is \[1, 0\]"),
        (lambda x: F.avg_pool2d(x, 0), ValueError, "kernel_size is 0"),
        (lambda x: F.max_pool2d(x, 2, padding=-1), ValueError, "padding is -1"),
        (lambda x: F.max_pool2d(x, 6, 1), ValueError, "does not fit"),
        (lambda x: F.max_pool2d(x, 2, data_format="CHWN"), ValueError, "data_format"),
        (lambda x: F.max_pool1d(x, 2), ValueError, "max_pool1d: .* must have 3 dimensions"),
        (lambda x: F.max_pool2d(x.astype("int64"), 2), TypeError, "dtype int64"),
        (lambda x: F.max_pool2d(x.numpy(), 2), TypeError, "must be a Tensor"),
        (lambda x: F.avg_pool2d(x, 2, divisor_override=0), ValueError, "divisor_override is 0"),
        (lambda x: F.adaptive_avg_pool2d(x, -1), ValueError, "output_size is -1"),
        (lambda x: F.adaptive_avg_pool2d(x, [1, 2, 3]), ValueError, "output_size"),
        (lambda x: F.adaptive_avg_pool2d(x[:, :, :0], 1), ValueError, "no elements to pool"),
        (lambda x: unpool(x, ops.full_like(x, 16, "int32"), x), IndexError, "out of range"),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call(ops.ones([1, 2, 4, 4]))
