"""One run of the passes must serve every shape, and give what the instructions do one by one."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from planning import as_recorded, check, floats, gradients, trace
from sampling import each_row, load_table

from sampan import kernels
from sampan.core import ops, to_tensor
from sampan.core import seed as reseed
from sampan.core.ops.nn.activation import gelu, relu
from sampan.core.ops.nn.conv import convolution
from sampan.core.ops.nn.pool import max_pool
from sampan.core.ops.nn.softmax import softmax
from sampan.static.ir.builder import current_builder
from sampan.static.passes import shape_guards
from sampan.static.runtime import plan as planner
from sampan.static.runtime.runner import Runner


def fixed(*shape):
    return current_builder().constant(to_tensor(floats(*shape) / 4))


def attention(x):
    batch, length = ops.shape(x)[0], ops.shape(x)[1]
    x = x + fixed(64, 8)[:length] + ops.arange(length).astype("float32").unsqueeze(1) / 64
    heads = gelu(x @ fixed(8, 8) + fixed(8)).reshape([batch, length, 2, 4]).transpose([0, 2, 1, 3])
    scores = ops.matmul(heads, heads, False, True) + ops.triu(ops.full([length, length], -9.0), 1)
    loss = (softmax(scores, 3) @ heads).tanh().mean()
    return loss, *gradients(loss, x)


def pyramid(x):
    def conv(x, channels):
        return convolution(x, fixed(8, channels, 3, 3), None, (1, 1), (1, 1, 1, 1), (1, 1), 1)

    x = relu(conv(x, 3))
    x = relu(conv(x, 8) + x)
    return conv(max_pool(x, (3, 3), (2, 2), (0, 0, 0, 0), True, False), 8).sigmoid()


def names(runner):
    return [each.op.name for schedule in runner.schedules for each in schedule.graph.instructions]


def counting(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args: (calls.append(args), original(*args))[1])
    return calls


@pytest.mark.parametrize(
    ("function", "shapes", "fused"),
    [
        (attention, [(b, n, 8) for b in (1, 2, 3) for n in range(1, 30)], "elementwise_chain"),
        (
            pyramid,
            [(1 + h % 2, 3, h, w) for h in range(3, 12) for w in range(3, 12)],
            "max_pool_last",
        ),
    ],
)
def test_the_passes_run_once_for_many_shapes(function, shapes, fused, monkeypatch):
    passes = counting(monkeypatch, planner, "optimize")
    unknown = [axis for axis, sizes in enumerate(zip(*shapes, strict=True)) if len(set(sizes)) > 1]
    runner = Runner(trace(function, floats(*shapes[0]), unknown=unknown))
    for shape in shapes:
        check(runner, [floats(*shape)], 1e-4)
        assert runner.plans[-1].sizes[: len(unknown)] == [shape[axis] for axis in unknown]
    assert len(passes) == 1
    assert fused in names(runner)


def test_a_new_shape_runs_no_inference(monkeypatch):
    runner = Runner(trace(attention, floats(2, 2, 8), unknown=(0, 1)))
    for length in (5, 6):
        check(runner, [floats(2, length, 8)], 1e-4)
    inferences = counting(monkeypatch, shape_guards, "infer_shapes")
    for length in range(7, 20):
        check(runner, [floats(3, length, 8)], 1e-4)
    assert {op.name for op, _ in inferences} <= {"slice"}


@pytest.mark.parametrize("first", [(0, 0), (1, 1), (3, 3), (1, 3)])
def test_sizes_that_broadcast_or_are_empty_whichever_come_first(first):
    def function(x, y):
        z = (x.exp() * y.tanh() + x).sigmoid()
        return z, *gradients(z.sum(), x, y)

    runner = Runner(trace(function, floats(1, 4), floats(1, 4)))
    for rows in [first, *itertools.product((0, 1, 2, 5), repeat=2)]:
        arrays = [floats(n, 4) for n in rows]
        if 1 in rows or rows[0] == rows[1]:
            check(runner, arrays, 1e-5)
        else:
            with pytest.raises(ValueError, match=rf"(?s)multiply: .*{__file__}"):
                runner(list(map(to_tensor, arrays)))
    assert runner.plans[-1].sizes[:2] == [5, 5]


def test_an_empty_first_batch_leaves_later_ones_their_kernels():
    runner = Runner(trace(lambda x: x.exp() * x + x, floats(1, 4)))
    for rows in (0, 3):
        check(runner, [floats(rows, 4)], 1e-6)
    assert [each.op.name for each in runner.schedules[-1].graph.instructions] == [
        "elementwise_chain"
    ]


def test_sizes_that_only_a_run_can_refuse_are_refused_at_every_run():
    runner = Runner(trace(lambda x: x.exp().reshape([-1, 3]) * x[5], floats(6)))
    for size in range(1, 40):
        if size % 3 == 0 and size > 5:
            check(runner, [floats(size)])
        else:
            with pytest.raises((ValueError, IndexError), match=__file__):
                runner([to_tensor(floats(size))])
    assert len(runner.schedules) == 1


def test_strided_inputs():
    runner = Runner(trace(lambda x: (x.flatten() * 2).exp(), floats(1, 4), unknown=(0, 1)))
    for rows in range(1, 9):
        x = to_tensor(floats(5, rows)).T[::-1]
        np.testing.assert_allclose(runner([x])[0], np.exp(x.numpy().ravel() * 2), 1e-6)


def test_sizes_from_the_data_and_from_floats():
    def function(x):
        half = (ops.shape(x)[0].astype("float32") * 0.5).astype("int64")
        return (x[:half] * 2).exp(), (x[x > 0] * 2).exp()

    runner = Runner(trace(function, floats(4, 8)))
    for rows in range(2, 30):
        check(runner, [floats(rows, 8)], 1e-6)
    assert all(len(stage.schedules) <= 1 for stage in runner._stages.values())


def test_a_size_other_than_the_declared_one_becomes_a_symbol():
    runner = Runner(trace(lambda x: (x * 2).exp().sum(0), floats(2, 3), unknown=()))
    for rows in range(2, 20):
        check(runner, [floats(rows, 3)], 1e-6)
    assert len(runner.schedules) == 2


def test_the_plans_that_are_kept_are_few_and_small():
    def function(x):
        # No kernel makes a complex identity, so each plan holds its own.
        return (x + ops.eye(ops.shape(x)[0], dtype="complex64").abs()).sum()

    runner = Runner(trace(function, floats(2)))
    for size in range(2, 200):
        check(runner, [floats(size)], 1e-5)
    assert len(runner.plans) == 64
    assert max(plan.sizes[0] for plan in runner.plans) == 128


def test_shapes_share_one_arena():
    runner = Runner(trace(lambda x: (x @ x.T).sum(), floats(1, 4)))
    inputs = [to_tensor(floats(rows, 4)) for rows in range(600, 300, -20)]
    runner(inputs[:1])
    kernels.empty_cache()
    for x in inputs:
        runner([x])
    assert kernels.memory_stats().cached < 2 * 4 * 600**2


def test_threads_bring_new_shapes_at_once():
    runner = Runner(trace(attention, floats(2, 2, 8), unknown=(0, 1)))
    batches = [floats(1 + index % 3, 1 + index % 50, 8) for index in range(150)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda x: check(runner, [x], 1e-4), batches))


def _resized(arrays, rng):
    """Change one size wherever it occurs, which is often valid, or else in one place."""
    old = rng.choice([size for array in arrays for size in array.shape])
    new, odds = rng.choice([0, 1, old + 1, 2 * old, max(old - 1, 0)]), rng.choice([0.5, 1])
    shapes = [[new if n == old and rng.random() < odds else n for n in x.shape] for x in arrays]
    return [np.resize(array, shape) for array, shape in zip(arrays, shapes, strict=True)]


# One row of `diff` asks for 2**40 differences, and only a known size ends those early.
@each_row({k: row for k, row in load_table("op_samples").items() if row.function is not ops.diff})
def test_every_op_refuses_and_computes_at_other_sizes_what_it_does_alone(sample):
    arrays = [array for _, array in sample.arrays(sample.dtypes[0])]
    if not any(array.ndim for array in arrays):
        pytest.skip("it has no sizes")
    try:
        graph = trace(lambda *xs: sample.call(sample.function, xs), *arrays, unknown=range(9))
    except (TypeError, ValueError):
        pytest.skip("it needs a size to build its graph")
    runner, rng = Runner(graph), np.random.default_rng(0)

    def outcome(run, arrays):
        reseed(0)
        try:
            return [x.numpy() for x in run([to_tensor(array) for array in arrays])]
        except Exception as error:
            return type(error)

    for given in [arrays, *(_resized(arrays, rng) for _ in range(8))]:
        actual, wanted = outcome(runner, given), outcome(lambda xs: as_recorded(graph, xs), given)
        if isinstance(wanted, type):
            assert actual is wanted
            continue
        for ours, theirs in zip(actual, wanted, strict=True):
            assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
            np.testing.assert_allclose(ours.astype(complex), theirs.astype(complex), 1e-2, 1e-3)
