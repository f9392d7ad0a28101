from planning import floats, gradients, planned

from sampan.core import ops
from sampan.core.ops.matmul import linear

X, W, B = floats(5, 12), floats(12, 12), floats(12)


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
