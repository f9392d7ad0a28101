from planning import floats, planned

from sampan.core.ops.copy import overwrite

X, W, B = floats(5, 12), floats(12, 12), floats(12)


class TestCse:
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
