"""Builds graphs from functions, and compares their plans with the instructions as recorded."""

import numpy as np

from sampan.core import no_grad, to_tensor
from sampan.core.dispatch.modes import using_mode
from sampan.core.dispatch.shape_inference import UNKNOWN, Spec
from sampan.core.ops.nn.conv import convolution
from sampan.static.autodiff import differentiate
from sampan.static.ir.builder import GraphBuilder, current_builder
from sampan.static.ir.graph import Graph, Value
from sampan.static.ir.variable import Variable
from sampan.static.runtime.runner import Runner

RNG = np.random.default_rng(0)


def floats(*shape):
    return RNG.standard_normal(shape).astype("float32")


def fixed(*shape):
    return current_builder().constant(to_tensor(floats(*shape) / 8))


def convolve(x, outputs=16, size=3, groups=1):
    filters, padding = fixed(outputs, x.shape[1] // groups, size, size), (size // 2,) * 4
    return convolution(x, filters, fixed(outputs), (1, 1), padding, (1, 1), groups)


def trace(function, *arrays, unknown=(0,)):
    """Record ``function`` on inputs that count as state, with the axes ``unknown`` left open."""
    builder, inputs = GraphBuilder(), []
    for position, tensor in enumerate(map(to_tensor, arrays)):
        shape = [UNKNOWN if axis in unknown else size for axis, size in enumerate(tensor.shape)]
        spec = Spec(shape, tensor.dtype)
        inputs.append(Value(f"x{position}", spec, persistable=True, stop_gradient=False))
    with using_mode(builder):
        results = function(*map(Variable, inputs))
        results = results if isinstance(results, (list, tuple)) else [results]
        outputs = [builder.value_of(result) for result in results]
    return Graph(inputs, builder.instructions, outputs)


def gradients(loss, *sources):
    builder = current_builder()
    seeds = [(loss._value, builder.constant(to_tensor(1.0)))]
    values = [source._value for source in sources]
    grads = differentiate(builder, list(builder.instructions), seeds, values)
    return [grads[value] for value in values]


def as_recorded(graph, inputs):
    tensors = dict(zip(graph.inputs, inputs, strict=True))

    def tensor_of(value):
        return tensors[value] if value.constant is None else value.constant

    with no_grad():
        for each in graph.instructions:
            result = each.op(*each.bind(tensor_of))
            results = result if each.returns_list else [result]
            for value, tensor in zip(each.outputs, results, strict=True):
                tensors.setdefault(value, tensor)
    return list(map(tensor_of, graph.outputs))


def check(runner, arrays, tolerance=0):
    """Compare the outputs, and the inputs afterwards, with those of the recorded instructions."""
    ours, theirs = ([to_tensor(array) for array in arrays] for _ in range(2))
    expected = as_recorded(runner.graph, theirs) + theirs
    for actual, wanted in zip(runner(ours) + ours, expected, strict=True):
        assert (actual.shape, actual.dtype) == (wanted.shape, wanted.dtype)
        np.testing.assert_allclose(actual.numpy(), wanted.numpy(), tolerance, tolerance)


def planned(function, *arrays, tolerance=0):
    """Check the results of ``function``, and return the names of the ops left in its plans."""
    runner = Runner(trace(function, *arrays))
    for _ in range(2):
        check(runner, arrays, tolerance)
    return [each.op.name for schedule in runner.schedules for each in schedule.graph.instructions]


def computed(function, *arrays):
    """Do as `planned` for a graph whose layout may change, and leave out what only moves data."""
    names = planned(function, *arrays, tolerance=1e-4)
    return [name for name in names if name not in ("clone", "reshape", "transpose", "unsqueeze")]


def steps_at_any_size(function, arrays, others, unknown):
    """Check ``function`` on two sets of inputs, and return the instructions of its first plan."""
    runner = Runner(trace(function, *arrays, unknown=unknown))
    for each in (arrays, others):
        check(runner, each, 1e-4)
    return runner.schedules[0].graph.instructions
