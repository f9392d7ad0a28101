import numpy as np
import pytest
from numpy.testing import assert_allclose

from sampan import static
from sampan.core import Scope, no_grad, ops, state, to_tensor
from sampan.core.ops.copy import overwrite

pytestmark = pytest.mark.usefixtures("program")

X = np.arange(6, dtype="float32").reshape(2, 3)


def run(fetch_list, program=None, **feed):
    return static.Executor().run(program, feed, fetch_list)


def start():
    run([], static.default_startup_program())


def weight(name="w", value=2.0):
    return state.new_parameter(name, lambda: ops.full([3], value))


class TestBuilding:
    def test_unknown_sizes_pass_through_ops_and_differ_between_runs(self):
        y = (static.data("x", [None, 3]) + 1).sum(1)
        assert y.shape == [-1]
        for rows in (X, X[:1], X):
            assert_allclose(run([y], x=rows)[0], rows.sum(1) + 3)

    def test_sizes_may_come_from_the_data(self):
        x, count = static.data("x", [None, 3]), static.data("count", [1], "int64")
        rows, columns = ops.shape(x)[0], ops.shape(x)[1]
        turned, cut = x.reshape([columns, rows]), x[:, :count] + ops.ones([rows, count])
        assert (turned.shape, cut.shape) == ([3, -1], [-1, -1])
        results = run([turned, cut, x[x > 3]], x=X, count=np.array([2]))
        assert [each.tolist() for each in results] == [
            X.reshape(3, 2).tolist(),
            (X[:, :2] + 1).tolist(),
            [4, 5],
        ]

    def test_an_edit_in_place_leaves_earlier_readers_and_the_feed_alone(self):
        x = static.data("x", [2, 3])
        before = x * 1
        x[0] = 9
        x.add_(before).unsqueeze_(0)
        fed = to_tensor(X)
        assert [each.tolist() for each in run([before, x], x=fed)] == [
            X.tolist(),
            [[[9, 10, 11], [6, 8, 10]]],
        ]
        assert fed.tolist() == X.tolist()

    def test_python_cannot_read_a_variable(self):
        x = static.data("x", [1])
        for read in (bool, float, np.asarray, lambda x: x.numpy()):
            with pytest.raises(TypeError, match="x, which has no values"):
                read(x)

    def test_listing(self, program):
        (static.data("x", [None, 3]) * weight()).sum(1)
        assert [operator.type for operator in program.global_block().ops] == ["multiply", "sum"]
        assert "multiply.tmp_0: float32[-1, 3] = multiply(x, w)" in str(program)

    def test_append_op_calls_a_registered_op(self, program):
        x = static.data("x", [2, 3])
        out = x * 0
        program.global_block().append_op("add", {"X": [x], "Y": x}, {"Out": out})
        assert_allclose(run([out], x=X)[0], 2 * X)
        with pytest.raises(ValueError, match="no_such_op"):
            program.global_block().append_op("no_such_op")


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


class TestGradients:
    def test_parameters_and_intermediates_by_name(self):
        x, w, unused = static.data("x", [None, 3]), weight(), weight("unused")
        hidden = x * w
        pairs = static.append_backward((hidden * hidden).sum())
        assert [(p.name, g.name) for p, g in pairs] == [("w", "w@GRAD")]
        assert static.gradients(hidden, unused) == [None]
        start()
        by_weight, by_hidden = run(["w@GRAD", f"{hidden.name}@GRAD"], x=X)
        assert_allclose(by_weight, 4 * (X * X).sum(0))
        assert_allclose(by_hidden, 4 * X)

    def test_second_order_through_a_fused_gradient(self):
        x = static.data("x", [None, 3])
        x.stop_gradient = False
        (second,) = static.gradients(static.gradients(x.tanh(), x), x)
        expected = -2 * np.tanh(X / 4) / np.cosh(X / 4) ** 2
        assert_allclose(run([second], x=X / 4)[0], expected, atol=1e-6)

    def test_unknown_sizes_that_turn_out_to_broadcast(self):
        a, b = static.data("a", [None, 3]), static.data("b", [None, 3])
        a.stop_gradient = False
        assert_allclose(run(static.gradients(a * b, a), a=X[:1], b=X)[0], [X.sum(0)])

    def test_every_way_to_stop_a_gradient(self):
        w = weight()
        flagged, listed = w * 10, w * 100
        with no_grad():
            silent = w * 1000
        loss = (w + flagged + listed + silent + w.detach()).sum()
        flagged.stop_gradient = True
        static.append_backward(loss, no_grad_set={listed.name})
        start()
        assert run(["w@GRAD"])[0].tolist() == [1, 1, 1]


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
        with pytest.raises(IndexError, match=r"index 7 is out of range.*\n.*test_program.py"):
            run([picked], x=X, rows=np.array([7]))


def test_pruning_keeps_only_what_the_targets_need(program):
    x = static.data("x", [2, 3])
    doubled, _ = x * 2, x - 1
    y = doubled + 1
    assert [each.type for each in program._prune(y).global_block().ops] == ["multiply", "add"]
    assert_allclose(run([y], **{doubled.name: X})[0], X + 1)


def test_a_second_declaration_must_repeat_the_first(program):
    x = static.data("x", [None, 2])
    assert static.data("x", [-1, 2]) is x
    with pytest.raises(ValueError, match=r"x is wanted for .*\[3\].* taken by .*\[-1, 2\]"):
        static.data("x", [3])
