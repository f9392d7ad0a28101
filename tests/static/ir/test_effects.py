from planning import floats, trace

from sampan.core.dispatch.op import registered_ops
from sampan.core.dispatch.traits import Trait
from sampan.core.ops.copy import overwrite
from sampan.kernels import _native
from sampan.static.ir.effects import find_mutated
from sampan.static.passes.shape_env import KernelKind


def test_a_write_reaches_the_views_of_its_target_and_not_its_copies():
    def function(x):
        results = [x.T, x.T[0], x.clone()]
        overwrite(x, x + 1)
        return results

    graph = trace(function, floats(2, 3))
    mutated = find_mutated(graph.instructions)
    assert [mutated.get(value) for value in graph.outputs] == [*graph.inputs * 2, None]


def test_the_ops_that_declare_a_view_are_those_whose_kernels_give_one():
    for name, op in registered_ops().items():
        assert (Trait.VIEW in op.traits) == (_native.kernel_kind(name) == KernelKind.VIEW), name
