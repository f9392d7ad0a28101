import _thread
import signal
import threading

import pytest
from looping import counter, listed, number, repeat, run
from numpy.testing import assert_allclose
from running import X, start

from sampan import static
from sampan.core import ops, state, to_tensor, unique_name
from sampan.core.dispatch.modes import using_mode
from sampan.core.ops.copy import overwrite
from sampan.static import cond, while_loop
from sampan.static.control_flow.while_loop import while_block
from sampan.static.ir.builder import current_builder

pytestmark = pytest.mark.usefixtures("program")


class TestLoops:
    @pytest.mark.parametrize("times", [0, 1, 4])
    def test_nested_structures_and_loops(self, times):
        def function(n, x):
            def body(i, held):
                (x,) = repeat(i, lambda x: [x + held["step"]], held["x"])
                x = cond(i % 2 == 0, lambda: x * 2, lambda: x)
                return i + 1, {"step": held["step"], "x": x}

            return while_loop(lambda i, _: i < n, body, [n * 0, {"x": x, "step": x}])[1]["x"]

        expected = X
        for i in range(times):
            expected = (expected + i * X) * (1 if i % 2 else 2)
        y = function(number(), static.data("x", [None, 3]))
        assert_allclose(run([y], n=times, x=X)[0], expected)
        with using_mode(None):
            assert_allclose(function(to_tensor(times), to_tensor(X)).numpy(), expected)

    def test_a_size_that_changes_is_not_built_in_and_parameters_are_made_once(self, program):
        def grow(x):
            w = state.new_parameter(unique_name.generate("w"), lambda: ops.ones([3]))
            return [ops.concat([x, ops.ones([ops.shape(x)[0], 3]) * w])]

        (y,) = repeat(number(), grow, static.data("x", [2, 3]))
        assert (y.shape, len(program.all_parameters())) == ([-1, 3], 1)
        start()
        assert run([y], n=3, x=X)[0].shape == (16, 3)

    def test_edits_and_state_are_carried(self):
        count, total, left = counter(), ops.zeros([1]), ops.shape(ops.ones([3]))[0]
        sizes = ops.zeros([])

        def step():
            overwrite(count, count + 1)
            total.add_(count)
            sizes.add_(ops.ones([left]).sum())
            left.subtract_(ops.ones_like(left))
            return []

        repeat(3, step)
        start()
        assert listed([total, sizes]) == [[1 + 2 + 3], 3 + 2 + 1]
        assert listed([total]) == [[4 + 5 + 6]]

    def test_loop_variables_may_swap_and_the_originals_stay(self):
        a, b = ops.zeros([]), ops.ones([])
        result = repeat(3, lambda a, b: [b, a.add_(b)], a, b)
        assert listed([*result, a, b]) == [2, 3, 0, 1]

    def test_offsets_follow_their_rows(self):
        a, b = (static.data(name, [None, 1], lod_level=1) for name in "ab")
        assert cond(number() > 0, lambda: a, lambda: a + 1)._value.lod == a._value.lod
        assert cond(number() > 0, lambda: a, lambda: b).lod_level == 1
        assert repeat(2, lambda x: [b * 2], a)[0]._value.lod not in (a._value.lod, b._value.lod, ())
        assert repeat(2, lambda x: [ops.ones([3, 1])], a)[0].lod_level == 0

    def test_a_block_may_grow_a_variable(self):
        x, going = ops.ones([1, 2]), ops.ones([1], "bool")
        with while_block(current_builder(), going):
            current_builder().assign(x, ops.concat([x, x * 2]))
            overwrite(going, ops.shape(x)[:1] < 5)
        assert x.shape == [-1, 2]
        assert run([x])[0][:, 0].tolist() == [1, 2, 2, 4, 2, 4, 4, 8]

    def test_a_block_reads_a_size_that_changes_at_each_iteration(self):
        x, going = ops.ones([1]), ops.ones([1], "bool")
        with while_block(current_builder(), going):
            current_builder().assign(x, ops.concat([x, ops.zeros(ops.shape(x))]))
            overwrite(going, ops.shape(x) < 5)
        assert run([x])[0].tolist() == [1] + [0] * 7

    def test_an_endless_loop_yields_to_an_interrupt(self):
        (y,) = while_loop(lambda x: x > 0, lambda x: x * 1, [ops.ones([])])
        # A background job starts with the signal ignored.
        previous = signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.2, _thread.interrupt_main).start()
        with pytest.raises(KeyboardInterrupt):
            run([y])
        signal.signal(signal.SIGINT, previous)
