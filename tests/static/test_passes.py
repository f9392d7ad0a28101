import numpy as np
import pytest
from planning import floats, gradients, planned

from sampan.core import ops
from sampan.core.ops.copy import overwrite
from sampan.core.ops.matmul import linear
from sampan.core.ops.nn.activation import gelu, relu, silu

X, W, B = floats(5, 12), floats(12, 12), floats(12)


class TestSpecialising:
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


class TestSlices:
    @staticmethod
    def names(*indices):
        def function(x):
            return gradients(sum(x[index].sin().sum() for index in indices), x)

        return planned(function, floats(4, 6, 3), tolerance=1e-6)

    def test_the_gradients_of_the_steps_of_a_sequence_are_joined(self):
        names = self.names(*(np.s_[:, step] for step in range(6)))
        assert (names.count("slice_grad"), names.count("concat")) == (0, 1)

    def test_what_no_slice_covers_is_zero(self):
        assert "slice_grad" not in self.names(np.s_[:, -2], np.s_[:, 1:3])

    @pytest.mark.parametrize(
        "other", [np.s_[:, 1:], np.s_[:, ::2], np.s_[3], np.s_[1, 5], np.s_[:, 5:3:-1]]
    )
    def test_other_slices_are_added(self, other):
        assert self.names(np.s_[:, 0], other, np.s_[:, 1:3]).count("slice_grad") == 1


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
