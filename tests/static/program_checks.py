"""Builds a row of the op sample table as a program, and compares that with eager mode."""

import contextlib

from gradient_checks import direction, leaves, pull_back
from sampling import assert_close

from sampan import static
from sampan.core import Scope, seed, to_tensor
from sampan.core.dispatch.shape_inference import shapes_match

# A plan may be built only when a run repeats.
RUNS = 3


@contextlib.contextmanager
def building():
    main = static.Program()
    with static.program_guard(main, static.Program()):
        static.enable_static()
        try:
            yield main
        finally:
            static.disable_static()


def program_rows(table):
    return {name: row for name, row in table.items() if not row.edits_a_view}


def check_program(sample, unknown):
    """Compare values, dtypes, shapes and gradients, with leading sizes known or ``unknown``."""
    dtype = sample.dtypes[0]
    drawn = sample.arrays(dtype)
    tensors, inputs = leaves(sample, drawn)
    seed(0)
    outputs = sample.call(sample.function, tensors if inputs else [t.detach() for t in tensors])
    live = [i for i, output in enumerate(outputs) if not output.stop_gradient]
    expected = outputs + (pull_back(outputs, inputs, 1, create_graph=False) if live else [])
    weights = {f"dy{i}": to_tensor(direction(outputs[i], 1, i), outputs[i].dtype) for i in live}

    with building() as program:
        variables = []
        for i, ((_, array), tensor) in enumerate(zip(drawn, tensors, strict=True)):
            shape = list(array.shape)
            if unknown and shape and i not in sample.sized:
                shape[0] = None
            variables.append(static.data(f"x{i}", shape, tensor.dtype))
            variables[-1].stop_gradient = not any(tensor is each for each in inputs)
        sources = [each for each in variables if not each.stop_gradient]
        results = sample.call(sample.function, variables)
        assert [not each.stop_gradient for each in results] == [
            i in live for i in range(len(outputs))
        ]
        if live:
            ys = [results[i] for i in live]
            seeds = [static.data(n, y.shape, y.dtype) for n, y in zip(weights, ys, strict=True)]
            results += static.gradients(ys, sources, seeds)

    pairs = list(zip(results, expected, strict=True))
    assert not any(wanted.numpy().any() for result, wanted in pairs if result is None)
    pairs = [(result, wanted) for result, wanted in pairs if result is not None]
    for result, wanted in pairs:
        assert result.dtype is wanted.dtype
        assert shapes_match(result.shape, wanted.shape), (result.shape, wanted.shape)
    feed = {f"x{i}": to_tensor(array) for i, (_, array) in enumerate(drawn)} | weights
    for _ in range(RUNS):
        seed(0)
        fetched = static.Executor().run(
            program, feed, [result for result, _ in pairs], scope=Scope(), return_numpy=False
        )
        for i, (actual, (_, wanted)) in enumerate(zip(fetched, pairs, strict=True)):
            assert actual._dtype() is wanted.dtype
            assert_close(actual._tensor, wanted, wanted.dtype.label, sample.slack, f"result {i}")
