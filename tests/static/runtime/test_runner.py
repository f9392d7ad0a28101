import dataclasses
import gc
import itertools
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from planning import check, floats, planned, trace

from sampan import kernels
from sampan.core import ops, seed, to_tensor
from sampan.core.flags import set_flags
from sampan.core.ops.copy import overwrite
from sampan.core.ops.nn.embedding import embedding
from sampan.core.ops.nn.softmax import softmax
from sampan.static.ir.builder import current_builder
from sampan.static.runtime.runner import Runner

X = floats(4, 3)


def test_outputs_share_memory_with_nothing():
    def function(x):
        y = x.exp()
        return x, x.T, y, y, y.flatten(), x.exp(), ops.ones([2])

    runner, x = Runner(trace(function, X)), to_tensor(X)
    tensors = [x, *runner([x]), *runner([x])]
    assert not any(a._is_shared_buffer_with(b) for a, b in itertools.combinations(tensors, 2))


def test_a_fed_value_replaces_the_instruction_that_would_compute_it():
    graph = trace(lambda x: [y := x.exp(), y + 1], X)
    runner = Runner(dataclasses.replace(graph, inputs=[*graph.inputs, graph.outputs[0]]))
    assert runner([to_tensor(X), to_tensor([1.0])])[1].tolist() == [2]


def test_a_write_is_seen_and_counted():
    runner, x = Runner(trace(lambda x: overwrite(x, x * 2), X)), to_tensor(X)
    runner([x])
    assert (x.tolist(), x.inplace_version) == ((X * 2).tolist(), 1)


def test_an_input_that_is_written_may_be_another_input_too():
    def function(x, y):
        before = y.sum()
        overwrite(x, x * 0)
        return before, y.sum()

    runner, x = Runner(trace(function, X, X)), ops.ones([4, 3])
    check(runner, [X, X])
    assert [float(each) for each in runner([x, x])] == [12, 0]


def test_an_input_of_another_dtype_is_promoted_as_in_eager_mode():
    check(Runner(trace(lambda x, y: (x + y).exp(), X, X)), [X, X.astype("float64")])


def test_random_ops_draw_at_every_run_as_eager_ones_do():
    def function():
        return ops.rand([3]), ops.rand([3])

    runner = Runner(trace(function))
    seed(1)
    expected = [each.tolist() for _ in range(2) for each in function()]
    seed(1)
    assert [each.tolist() for _ in range(2) for each in runner([])] == expected


class TestStages:
    def test_what_surrounds_a_size_from_the_data_is_planned(self):
        names = planned(lambda x: (x.exp() * 2).flatten()[ops.nonzero(x.flatten() > 0)].sum(), X)
        assert {"elementwise_chain", "sum"} <= set(names)
        assert "nonzero" not in names

    def test_a_fed_attribute_is_part_of_the_signature(self):
        runner = Runner(trace(lambda x, count: x[:count].sum(), X, np.array(1)))
        for count in (1, 2, 3, 1):
            check(runner, [X, np.array(count)])
        assert (len(runner.schedules), len(runner.plans)) == (1, 3)

    def test_an_attribute_may_be_computed_or_written(self):
        def function(x, count):
            first = x[: count + 1].sum()
            overwrite(count, count + 2)
            return first, x[:count].sum()

        runner = Runner(trace(function, X, np.array(1)))
        for count in (1, 0, 2):
            check(runner, [X, np.array(count)])

    def test_another_instruction_set_gets_another_plan(self):
        runner, original = Runner(trace(lambda x: x.exp() * x + x, X)), kernels.instruction_set()
        check(runner, [X])
        kernels.use_instruction_set(kernels.supported_instruction_sets()[-1])
        try:
            check(runner, [X])
        finally:
            kernels.use_instruction_set(original)
        assert len(runner.plans) == 2


def test_memory_is_reused_once_a_value_and_its_views_are_finished_with():
    def function(x):
        for _ in range(20):
            x = (x @ x).T / 64
        return x.sum()

    runner = Runner(trace(function, x := floats(64, 64)))
    check(runner, [x])
    assert runner.plans[0].native.arena_bytes <= 3 * x.nbytes


class TestOverwriting:
    @staticmethod
    def buffers(function):
        runner = Runner(trace(function, x := floats(64, 64)))
        check(runner, [x])
        return runner.plans[0].native.arena_bytes // x.nbytes

    def test_a_kernel_overwrites_an_input_that_is_finished_with(self):
        assert self.buffers(lambda x: (softmax((x @ x).exp(), 1) * x + 1).sum()) == 1

    def test_a_result_takes_its_input_out_of_the_arena(self):
        assert self.buffers(lambda x: (x @ x).tanh()) == 0

    def test_an_input_that_is_also_read_through_a_view_stays(self):
        assert self.buffers(lambda x: ((y := x @ x) + y[0]).sum()) == 2


def test_memory_stays_flat_over_thousands_of_shapes():
    runner = Runner(trace(lambda x: (x.exp() * 2).sum(0), X))

    def objects_after(sizes):
        for rows in sizes:
            runner([ops.ones([rows, 3])])
        gc.collect()
        return sys.getallocatedblocks()

    # Each cache holds 1,024 signatures, so both counts find them equally full.
    before = objects_after(range(1, 2049))
    assert objects_after(range(2049, 4097)) - before < 1000


class TestErrors:
    def test_the_check_for_nan_sees_ops_that_were_folded_or_fused(self):
        def function(x):
            return ops.isfinite(x + current_builder().constant(to_tensor([-1.0])).log()).sum()

        runner = Runner(trace(function, X))
        assert int(runner([to_tensor(X)])[0]) == 0
        set_flags({"FLAGS_check_nan_inf": True})
        try:
            with pytest.raises(RuntimeError, match=rf"(?s)log: .*{__file__}"):
                runner([to_tensor(X)])
        finally:
            set_flags({"FLAGS_check_nan_inf": False})

    def test_bad_data_names_the_op_and_the_line_and_spoils_nothing(self):
        ids = np.array([0, 3])
        runner = Runner(trace(lambda ids, w: embedding(ids + 0, w * 2, None) + 1, ids, X))
        check(runner, [ids, X])
        with pytest.raises((ValueError, IndexError), match=rf"(?s)embedding: .*{__file__}"):
            runner([to_tensor([0, 4]), to_tensor(X)])
        check(runner, [ids, X])

    def test_a_bad_shape_names_the_line_and_leaves_good_ones_their_plan(self):
        runner = Runner(trace(lambda x, y: x.exp() + y, X, X))
        with pytest.raises(ValueError, match=rf"(?s)add: .*{__file__}"):
            runner([to_tensor(X), to_tensor(X[:3])])
        check(runner, [X, X])
        assert len(runner.plans) == 1

    def test_running_out_of_memory_names_the_line(self):
        runner = Runner(trace(lambda x: (x.sum() + ops.ones([1 << 30, 1 << 28])).sum(), X))
        with pytest.raises(MemoryError, match=__file__):
            runner([to_tensor(X)])

    def test_a_signal_interrupts_a_run(self):
        def function(x, done):
            for _ in range(1000):
                x = x @ x
            overwrite(done, x.sum() + 1)
            return []

        def interrupt(*_):
            raise KeyboardInterrupt

        x, done = ops.eye(384), to_tensor(0.0)
        runner = Runner(trace(function, x, done))
        previous = signal.signal(signal.SIGVTALRM, interrupt)
        try:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.3)
            with pytest.raises(KeyboardInterrupt):
                runner([x, done])
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            signal.signal(signal.SIGVTALRM, previous)
        assert float(done) == 0


def test_threads_share_a_runner():
    runner = Runner(trace(lambda x: ((x * 2).tanh() @ x.T).cumsum(0), floats(1, 64)))
    batches = [floats(40 + index % 3, 64) for index in range(60)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda x: check(runner, [x], 1e-4), batches))
    assert runner.plans
