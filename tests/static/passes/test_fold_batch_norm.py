import numpy as np
import pytest
from planning import computed, floats, planned

from sampan.core import to_tensor
from sampan.core.ops.nn.activation import relu
from sampan.core.ops.nn.conv import convolution
from sampan.core.ops.nn.norm import frozen_batch_norm
from sampan.static.ir.builder import current_builder

IMAGES, FILTERS = floats(2, 16, 9, 9), floats(24, 16, 3, 3) / 12
MEAN, SCALE, SHIFT, VARIANCE = floats(24), floats(24), floats(24), floats(24) ** 2 + 0.5


def fixed(array):
    return current_builder().constant(to_tensor(array))


def convolve(x, filters, stride=1):
    return convolution(x, filters, None, (stride, stride), (1, 1, 1, 1), (1, 1), 1)


def normalize(x):
    return frozen_batch_norm(x, *map(fixed, (MEAN, VARIANCE, SCALE, SHIFT)), 1, 1e-5)


class TestFoldBatchNorm:
    def test_a_batch_norm_a_scale_and_a_bias_join_the_filters(self):
        def function(x):
            y = normalize(convolve(x, fixed(FILTERS)) + fixed(SHIFT).reshape([-1, 1, 1]))
            return relu(2 * y + 1)

        assert computed(function, IMAGES) == ["convolution_last"]

    def test_a_result_that_is_also_read_elsewhere_keeps_its_filters(self):
        names = computed(lambda x: [y := convolve(x, fixed(FILTERS)), normalize(y)], IMAGES)
        assert names == ["convolution_last", "concat_last"]

    @pytest.mark.parametrize("operand", [floats(9), floats(3, 1, 1, 1, 1), np.float32("inf")])
    def test_other_operands_stay(self, operand):
        names = computed(lambda x: convolve(x, fixed(FILTERS)) * fixed(operand), IMAGES)
        assert names == ["convolution_last", "multiply"]

    def test_filters_that_are_inputs_stay(self):
        names = planned(lambda x, w: normalize(convolve(x, w)), IMAGES, FILTERS)
        assert names == ["convolution", "frozen_batch_norm"]

    def test_a_scale_that_would_overflow_the_filters_stays(self):
        def function(x):
            return convolve(x, fixed(FILTERS * 1e30)) * fixed(np.float32(1e20))

        assert computed(function, IMAGES * 1e-30) == ["convolution_last", "multiply"]
