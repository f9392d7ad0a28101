from planning import check, floats, trace

from sampan.core import to_tensor
from sampan.static.ir.builder import current_builder
from sampan.static.runtime.runner import Runner


def fixed(array):
    return current_builder().constant(to_tensor(array))


class TestConstantFolding:
    def test_what_follows_from_weights_is_computed_once_for_all_shapes(self):
        weight = floats(90, 100)
        runner = Runner(trace(lambda x: x @ (fixed(weight) * 2).T, floats(3, 100)))
        for rows in (3, 20):
            check(runner, [floats(rows, 100)], 1e-4)
        first, second = (
            [each] for plan in runner.plans for each in plan.schedule.graph.instructions
        )
        assert first[0].arguments[1] is second[0].arguments[1]
