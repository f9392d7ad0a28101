import pytest
from planning import check, floats, gradients, planned, trace

from sampan import kernels
from sampan.core import ops, to_tensor
from sampan.core.ops.copy import overwrite, sealed
from sampan.core.ops.matmul import linear
from sampan.core.ops.nn.conv import convolution
from sampan.static.ir.builder import current_builder
from sampan.static.runtime.runner import Runner

IMAGES, FILTERS = floats(2, 16, 9, 9), floats(24, 16, 3, 3) / 12


def convolve(x, filters, stride=1):
    return convolution(x, filters, None, (stride, stride), (1, 1, 1, 1), (1, 1), 1)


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
