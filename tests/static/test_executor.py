import numpy as np
import pytest
from running import X, run, start, weight

from sampan import static
from sampan.core import Scope, ops, state
from sampan.core.ops.copy import overwrite

pytestmark = pytest.mark.usefixtures("program")


class TestState:
    def test_it_lasts_in_its_scope_until_startup_runs_again(self):
        counter = state.new_state("counter", lambda: ops.zeros([]))
        overwrite(counter, counter + 1)
        start()
        assert [run([counter])[0] for _ in range(3)] == [1, 2, 3]
        with static.scope_guard(Scope()), pytest.raises(RuntimeError, match=r"counter.*startup"):
            run([])
        start()
        assert run(["counter"])[0] == 1

    def test_each_run_sees_what_its_scope_holds_by_then(self):
        total = state.new_state("pair", lambda: ops.ones([2])).sum()
        executor, scope = static.Executor(), static.global_scope()
        executor.run(static.default_startup_program())
        (name,) = scope.local_var_names()
        assert [float(executor.run(fetch_list=[total])[0]) for _ in range(2)] == [2, 2]
        child = scope.new_scope()
        child.var(name).get_tensor().set(np.float32([3, 4]))
        assert executor.run(fetch_list=[total], scope=child)[0] == 7
        scope.var(name).get_tensor().set(np.float32([1, 2, 3]))
        with pytest.raises(ValueError, match=r"declared as float32\[2\]"):
            executor.run(fetch_list=[total])
        scope.erase([name])
        with pytest.raises(RuntimeError, match="startup"):
            executor.run(fetch_list=[total])

    def test_programs_share_a_parameter_by_name(self):
        first, other = weight(), static.Program()
        with static.program_guard(other):
            total = (weight(value=5.0) + first).sum()
        start()
        first.set_value(np.ones(3, "float32"))
        assert run([total], other)[0] == 6
        with pytest.raises(ValueError, match="name w is wanted"):
            state.new_parameter("w", lambda: ops.ones([4]))

    def test_a_clone_for_testing_takes_the_inference_forms_and_no_backward_pass(self, program):
        w = weight()
        y = state.by_phase("example", lambda: w * 2, lambda: w * 3).sum()
        static.append_backward(y)
        for_test = program.clone(for_test=True)
        start()
        assert (run([y])[0], run([y], for_test)[0]) == (12, 18)
        assert not for_test.global_block().has_var("w@GRAD")


class TestErrors:
    @pytest.mark.parametrize(
        ("feed", "message"),
        [
            ({}, "needs x, which was not fed"),
            ({"x": X.T}, r"x has shape \[-1, 3\], but was fed shape \[3, 2\]"),
            ({"x": X.astype("int64")}, "x has dtype float32, but was fed dtype int64"),
        ],
    )
    def test_a_bad_feed_is_named(self, feed, message):
        with pytest.raises(ValueError, match=message):
            run([static.data("x", [None, 3]) + 1], **feed)

    def test_an_unknown_name_is_named(self):
        with pytest.raises(ValueError, match="'nowhere'"):
            run(["nowhere"])
        with pytest.warns(UserWarning, match="extra"):
            run([], extra=X)

    def test_an_ops_error_shows_the_line_that_made_it(self):
        picked = static.data("x", [None, 3])[static.data("rows", [None], "int64")]
        with pytest.raises(IndexError, match=r"index 7 is out of range.*\n.*test_executor.py"):
            run([picked], x=X, rows=np.array([7]))
