import numpy as np
import pytest
from planning import floats, gradients, planned

from sampan.core import ops
from sampan.core.ops.activations import gelu, relu, silu
from sampan.core.ops.copying import overwrite
from sampan.core.ops.matrix import linear

X, W, B = floats(5, 12), floats(12, 12), floats(12)


class TestSpecialising:
    def test_sizes_and_what_follows_from_them_are_folded(self):
        def function(x):
            rows = ops.shape(x)[0]
            return x.reshape([rows * 2, -1]) / ops.numel(x).astype("float32")

        assert planned(function, X) == ["reshape", "divide"]

    def test_a_large_constant_is_not_kept(self):
        assert planned(lambda x: x.sum() + ops.ones([200, 200]), X) == ["sum", "full", "add"]

    def test_copies_and_reshapes_that_change_nothing_are_dropped(self):
        assert planned(lambda x: x.clone().reshape([-1, 12]).exp(), X) == ["exp"]

    def test_a_gradient_sums_only_what_was_broadcast(self):
        names = planned(lambda x, y, b: gradients((x * y + b).exp().sum(), x, y, b), X, X, B)
        assert names.count("sum_like") == 1
        assert "outline" not in names

    def test_a_composite_without_a_kernel_is_expanded(self):
        assert planned(silu, X) == ["silu"]
        assert planned(silu, X.astype("float64")) == ["sigmoid", "multiply"]

    def test_unused_results_are_not_computed(self):
        assert planned(lambda x: [x.exp(), x.sum()][1], X) == ["sum"]


class TestDuplicates:
    def test_equal_expressions_are_computed_once(self):
        assert planned(lambda x: [(x * 2).sum(), (x * 2).sum()], X) == ["multiply", "sum"]

    def test_attributes_and_constants_tell_expressions_apart(self):
        names = planned(lambda x: [x.sum(0), x.sum(1), 1 / (x * 0.0), 1 / (x * -0.0)], X)
        assert names == ["sum", "sum", "elementwise_chain", "elementwise_chain"]

    def test_nothing_merges_or_moves_across_a_write(self):
        def function(x):
            view = x.T
            before = [x.clone(), x.exp() * 2, view.sum(0), view.sum(0)]
            overwrite(x, x + 1)
            return [*before, x.exp() * 2, view.sum(0)]

        assert planned(function, X).count("sum") == 2


class TestEpilogues:
    @pytest.mark.parametrize("activation", [relu, gelu])
    def test_a_bias_and_an_activation_join_the_product(self, activation):
        names = planned(lambda x, w, b: activation(b + x @ w), X, W, B, tolerance=1e-5)
        assert names == ["activated_linear"]

    def test_a_result_that_is_also_read_elsewhere_stays(self):
        def function(x, w, b):
            y = linear(x, w, b)
            return y, relu(y)

        assert planned(function, X, W, B) == ["linear", "relu"]

    def test_other_addends_and_activations_stay(self):
        assert planned(lambda x, w: x @ w + x, X, W) == ["matmul", "add"]
        assert planned(lambda x, w: gelu(x @ w, True), X, W) == ["matmul", "gelu"]

    @pytest.mark.parametrize(
        ("activation", "fused"), [("relu", "activated_linear"), ("gelu", "linear")]
    )
    def test_training_computes_the_forward_product_once(self, activation, fused):
        def function(x, w, b):
            loss = linear(x, w, b, activation).sum()
            return [loss, *gradients(loss, w, b)]

        names = planned(function, X, W, B, tolerance=1e-5)
        assert [name for name in names if "linear" in name] == [fused]


class TestSums:
    @staticmethod
    def recurrence(x, w, b):
        for _ in range(6):
            x = linear(x, w, b).tanh()
        return gradients(x.sum() + w.square().sum(), w, b)

    def test_a_recurrent_layer_has_one_product_and_one_sum_for_its_gradients(self):
        names = planned(self.recurrence, X, W / 4, B, tolerance=1e-5)
        # The other five products are the gradients of the states.
        assert [names.count(name) for name in ("matmul", "sum_like", "concat")] == [6, 1, 2]

    def test_tall_operands_are_not_copied(self):
        assert "concat" not in planned(self.recurrence, floats(100, 12), W / 4, B, tolerance=1e-5)

    def test_a_term_that_is_also_read_elsewhere_stays(self):
        def function(x, y):
            first = ops.matmul(x, y, True)
            return first, first + ops.matmul(y, x, True) + ops.matmul(x, x, True)

        assert planned(function, X, -X[::-1], tolerance=1e-5).count("matmul") == 2


class TestChains:
    @pytest.mark.parametrize("rows", [1, 5, 4000])
    def test_a_chain_gives_the_same_bits(self, rows):
        names = planned(lambda x, b: ((x * b + 1).tanh() + x).square(), floats(rows, 12), B)
        assert names == ["elementwise_chain"]

    def test_values_along_the_chain_can_be_read(self):
        def function(x):
            y = x.exp()
            z = y * 2
            return y, (z + y).sum(), z

        assert planned(function, X) == ["elementwise_chain", "sum"]

    def test_a_smaller_operand_is_computed_before_it_is_broadcast(self):
        assert planned(lambda x, b: x * b.exp() + 1, X, B) == ["exp", "elementwise_chain"]

    def test_other_dtypes_and_empty_tensors_stay_apart(self):
        for x in (X.astype("float64"), X[:0]):
            assert planned(lambda x: x.exp() + 1, x) == ["exp", "add"]


@pytest.mark.parametrize("seed", range(25))
def test_random_graphs_with_views_and_writes_keep_their_meaning(seed):
    steps = [
        lambda x, y: (x * y).tanh(),
        lambda x, y: x + y,
        lambda x, y: x - y.mean(0),
        lambda x, y: relu(x @ y + y[0]) / 4,
        lambda x, y: ops.matmul(x, y, True) / 4 + ops.matmul(y, y, True) / 4,
        lambda x, y: x.T,
        lambda x, y: x.clone(),
        lambda x, y: x.reshape([6, 6]),
        lambda x, y: x + y[y > 0].sum() / 36,
    ]

    def function(*inputs):
        rng, values = np.random.default_rng(seed), list(inputs)
        for _ in range(60):
            x, y = (values[rng.integers(len(values))] for _ in range(2))
            if rng.random() < 0.08:
                overwrite(inputs[rng.integers(2)], y)
            else:
                values.append(steps[rng.integers(len(steps))](x, y))
        return values[3::5]

    assert planned(function, floats(6, 6), floats(6, 6), floats(6, 6), tolerance=1e-4)
