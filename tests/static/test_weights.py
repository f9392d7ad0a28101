import numpy as np
import pytest
from planning import check, computed, floats, gradients, planned, trace

from sampan import kernels
from sampan.core import ops, to_tensor
from sampan.core.ops.copy import overwrite, sealed
from sampan.core.ops.matmul import linear
from sampan.core.ops.nn.activation import relu
from sampan.core.ops.nn.conv import convolution
from sampan.core.ops.nn.norm import frozen_batch_norm
from sampan.static.ir.builder import current_builder
from sampan.static.runtime.runner import Runner

IMAGES, FILTERS = floats(2, 16, 9, 9), floats(24, 16, 3, 3) / 12
MEAN, SCALE, SHIFT, VARIANCE = floats(24), floats(24), floats(24), floats(24) ** 2 + 0.5


def fixed(array):
    return current_builder().constant(to_tensor(array))


def convolve(x, filters, stride=1):
    return convolution(x, filters, None, (stride, stride), (1, 1, 1, 1), (1, 1), 1)


def normalise(x):
    return frozen_batch_norm(x, *map(fixed, (MEAN, VARIANCE, SCALE, SHIFT)), 1, 1e-5)


class TestFolding:
    def test_what_follows_from_weights_is_computed_once_for_all_shapes(self):
        weight = floats(90, 100)
        runner = Runner(trace(lambda x: x @ (fixed(weight) * 2).T, floats(3, 100)))
        for rows in (3, 20):
            check(runner, [floats(rows, 100)], 1e-4)
        first, second = (
            [each] for plan in runner.plans for each in plan.schedule.graph.instructions
        )
        assert first[0].arguments[1] is second[0].arguments[1]

    def test_a_batch_norm_a_scale_and_a_bias_join_the_filters(self):
        def function(x):
            y = normalise(convolve(x, fixed(FILTERS)) + fixed(SHIFT).reshape([-1, 1, 1]))
            return relu(2 * y + 1)

        assert computed(function, IMAGES) == ["convolution_last"]

    def test_a_result_that_is_also_read_elsewhere_keeps_its_filters(self):
        names = computed(lambda x: [y := convolve(x, fixed(FILTERS)), normalise(y)], IMAGES)
        assert names == ["convolution_last", "frozen_batch_norm"]

    @pytest.mark.parametrize("operand", [floats(9), floats(3, 1, 1, 1, 1), np.float32("inf")])
    def test_other_operands_stay(self, operand):
        names = computed(lambda x: convolve(x, fixed(FILTERS)) * fixed(operand), IMAGES)
        assert names == ["convolution_last", "multiply"]

    def test_filters_that_are_inputs_stay(self):
        names = planned(lambda x, w: normalise(convolve(x, w)), IMAGES, FILTERS)
        assert names == ["convolution", "frozen_batch_norm"]


PRODUCTS = {
    "matmul": (ops.matmul, floats(20, 300), floats(300, 277)),
    "many rows": (ops.matmul, floats(500, 300), floats(300, 277)),
    "odd and wide": (ops.matmul, floats(260, 270), floats(270, 1100)),
    "transposed": (lambda x, w: ops.matmul(x, w, False, True), floats(20, 300), floats(277, 300)),
    "winograd": (convolve, IMAGES, FILTERS),
    "small winograd": (convolve, floats(1, 64, 7, 7), floats(64, 64, 3, 3)),
    "patches": (lambda x, w: convolve(x, w, 2), IMAGES, FILTERS),
}


@pytest.mark.parametrize(("product", "x", "weight"), PRODUCTS.values(), ids=PRODUCTS)
class TestPacking:
    def test_one_sealed_weight_serves_each_instruction_set(self, product, x, weight):
        x, weight, original = to_tensor(x), to_tensor(weight), kernels.instruction_set()
        kept = sealed(weight)
        try:
            for name in kernels.supported_instruction_sets() * 2:
                kernels.use_instruction_set(name)
                # The memo fills up on the way, which must not change a bit.
                assert product(x, kept).equal_all(product(x, sealed(weight)))
                assert product(x, kept).allclose(product(x, weight), atol=1e-4)
        finally:
            kernels.use_instruction_set(original)

    def test_a_constant_weight_is_packed_only_once(self, product, x, weight):
        weight = to_tensor(weight)
        runner = Runner(trace(lambda x: product(x, current_builder().constant(weight)), x))
        first = runner([to_tensor(x)])[0]
        weight.zero_()  # Only a second packing would see this.
        assert runner([to_tensor(x)])[0].equal_all(first)


class TestRecurrence:
    X, W, B = floats(8, 100), floats(100, 100) / 10, floats(100)

    def test_each_run_packs_the_weight_once_in_each_direction(self):
        def function(x, w, b):
            y = x
            for _ in range(4):
                y = linear(y, w, b).tanh()
            x_grad, w_grad = gradients(y.sum(), x, w)
            overwrite(w, w - w_grad / 100)
            return x_grad, y @ w

        runner = Runner(trace(function, self.X, self.W, self.B))
        for scale in (1, 2):
            check(runner, [self.X, self.W * scale, self.B], 1e-4)
        assert [each.op.name for each in runner.schedules[0].graph.instructions].count(
            "sealed"
        ) == 2

    def test_a_write_between_products_is_seen(self):
        def function(x, w):
            for _ in range(2):
                x = x @ w @ w @ w
                overwrite(w, -w)
            return x

        assert planned(function, self.X, self.W).count("sealed") == 2
