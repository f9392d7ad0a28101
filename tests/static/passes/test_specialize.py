from planning import floats, gradients, planned

from sampan.core import ops
from sampan.core.ops.nn.activation import silu

X, W, B = floats(5, 12), floats(12, 12), floats(12)


class TestSpecialize:
    def test_sizes_and_what_follows_from_them_are_folded(self):
        def function(x):
            rows = ops.shape(x)[0]
            return x.reshape([rows * 2, -1]) / ops.numel(x).astype("float32")

        assert planned(function, X) == ["reshape", "cast", "divide"]

    def test_a_large_constant_is_not_kept(self):
        assert planned(lambda x: x.sum() + ops.ones([200, 200]), X) == ["sum", "full", "add"]

    def test_copies_and_reshapes_that_change_nothing_are_dropped(self):
        assert planned(lambda x: x.clone().reshape([-1, 12]).exp(), X) == ["exp"]

    def test_a_gradient_sums_only_what_was_broadcast(self):
        names = planned(lambda x, y, b: gradients((x * y + b).exp().sum(), x, y, b), X, X, B)
        assert names.count("sum_like") == 1
        assert "symbolic_zeros" not in names

    def test_a_composite_without_a_kernel_is_expanded(self):
        assert planned(silu, X) == ["silu"]
        assert planned(silu, X.astype("complex64")) == ["sigmoid", "multiply"]
