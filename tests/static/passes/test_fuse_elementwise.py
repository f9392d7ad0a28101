import pytest
from planning import floats, planned

X, W, B = floats(5, 12), floats(12, 12), floats(12)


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
