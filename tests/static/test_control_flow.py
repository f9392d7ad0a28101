import _thread
import signal
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sampan import static
from sampan.core import no_grad, ops, state, to_tensor, unique_name
from sampan.core.dispatch.modes import using_mode
from sampan.core.ops.copy import overwrite
from sampan.core.ops.nn.dropout import dropout
from sampan.core.random import next_key
from sampan.static import case, cond, switch_case, while_loop
from sampan.static.control_flow.while_loop import while_block
from sampan.static.ir.builder import current_builder

pytestmark = pytest.mark.usefixtures("program")

X = np.arange(6, dtype="float32").reshape(2, 3)


def run(fetch_list, program=None, **feed):
    return static.Executor().run(program, {k: np.array(v) for k, v in feed.items()}, fetch_list)


def listed(fetch_list, program=None, **feed):
    return [each.tolist() for each in run(fetch_list, program, **feed)]


def start():
    run([], static.default_startup_program())


def number(name="n"):
    return static.data(name, [], "int64")


def counter(name="count"):
    return state.new_state(name, lambda: ops.zeros([1]))


def dropped(x):
    return state.by_phase("dropout", lambda: dropout(x, next_key(), 0.5, 2.0), lambda: x)


def repeat(times, step, *values):
    return while_loop(lambda i, *_: i < times, lambda i, *v: [i + 1, *step(*v)], [0, *values])[1:]


class TestBranches:
    def test_structures_numbers_and_other_leaves(self):
        n, x = number(), static.data("x", [2, 3])
        result = cond(
            n > 0,
            lambda: {"a": (x + 1, None), "b": 1, "c": "same", "d": 1},
            lambda: {"d": 2.5, "c": "same", "b": x.sum(), "a": (x, None)},
        )
        assert (result["a"][1], result["c"]) == (None, "same")
        fetch = [result["a"][0], result["b"], result["d"]]
        assert listed(fetch, n=1, x=X) == [(X + 1).tolist(), 1, 1]
        assert listed(fetch, n=0, x=X) == [X.tolist(), 15, 2.5]

    def test_sizes_that_differ_become_unknown(self):
        n, x = number(), static.data("x", [2, 3])
        y = cond(n > 0, lambda: x, lambda: x[:1])
        assert y.shape == [-1, 3]
        assert [run([y], n=n, x=X)[0].shape for n in (1, 0)] == [(2, 3), (1, 3)]

    def test_only_the_taken_branch_can_fail(self):
        n, x = number(), static.data("x", [2, 3])
        y = cond(n < 9, lambda: ops.gather(x, n.reshape([1])), lambda: x[:1])
        assert listed([y], n=9, x=X) == [X[:1].tolist()]
        with pytest.raises((IndexError, ValueError), match=r"test_control_flow\.py"):
            run([y], n=5, x=X)

    def test_an_edit_in_place_happens_only_in_its_branch(self):
        n, x = number(), static.data("x", [2, 3]) * 1
        before = x + 0
        seen = cond(n > 0, lambda: x.add_(before) + 0, lambda: x + 0)
        assert listed([x, seen, before], n=1, x=X) == [(X * k).tolist() for k in (2, 2, 1)]
        assert listed([x, seen], n=0, x=X) == [X.tolist()] * 2

    def test_state_changes_in_order_though_nothing_is_fetched(self):
        n, count = number(), counter()
        before = count + 0
        cond(n > 0, lambda: cond(n > 1, lambda: overwrite(count, count + 1) or None))
        after = count + 0
        start()
        for each in (2, 1, 0, 2):
            run([], n=each)
        assert listed([before, after], n=2) == [[2], [3]]

    @pytest.mark.parametrize(
        ("default", "expected"), [(None, [10, 20, 20]), (lambda: 30, [10, 20, 30])]
    )
    def test_case_takes_the_first_that_holds(self, default, expected):
        def choose(n):
            return case([(n < 1, lambda: 10), (n < 2, lambda: 20)], default)

        y = choose(number())
        assert [listed([y], n=n)[0] for n in range(3)] == expected
        with using_mode(None):
            assert [choose(to_tensor(n)) for n in range(3)] == expected

    @pytest.mark.parametrize(
        ("functions", "default", "expected"),
        [
            ([lambda: 5, lambda: 6], None, [6, 5, 6, 6]),
            ({2: lambda: 5, 0: lambda: 6}, None, [5, 6, 5, 5]),
            ([(1, lambda: 5), (-1, lambda: 6)], lambda: 7, [6, 7, 5, 7]),
        ],
    )
    def test_switch_case(self, functions, default, expected):
        y = switch_case(number(), functions, default)
        assert [listed([y], n=n)[0] for n in range(-1, 3)] == expected
        with using_mode(None):
            assert [switch_case(to_tensor(n), functions, default) for n in range(-1, 3)] == expected

    def test_a_python_condition_is_decided_at_once(self, program):
        assert cond(False, lambda: 1 / 0, lambda: "no") == "no"
        assert not program.global_block().ops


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

    def test_a_block_reads_a_size_that_changes_at_each_turn(self):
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


def nested(n, x, w):
    def outer(h, total):
        (h,) = repeat(2, lambda h: [ops.tanh(h @ w)], h)
        return cond(h.sum() > 0, lambda: [h * x, total + h.sum()], lambda: [h + 1, total])

    h, total = repeat(n, outer, x, ops.zeros([], x.dtype))
    return h * total


def passed_along(n, x, w):
    zeros = ops.zeros_like(x)
    return repeat(n, lambda a, b, c: [ops.sin(b), c * b + c, x @ w], zeros, zeros, zeros)[0] + x


def edited(n, x, w):
    y = x * 1

    def step():
        cond(n > 1, lambda: y.multiply_(x @ w), lambda: y.add_(x))
        return []

    repeat(n, step)
    return y


def growing(n, x, w):
    return repeat(n, lambda h: [ops.concat([h, ops.sin(h @ w)])], x)[0]


def switched(n, x, w):
    return switch_case(n, [lambda: x[:1], lambda: ops.exp(w), lambda: ops.ones_like(x)], x.cos)


def through_arrays(n, x, w):
    array = static.create_array(x.dtype, [x, w])

    def body(i, array):
        last = static.array_read(array, i + 1)
        static.array_write(ops.sin(last[:1] * static.array_read(array, i)), i + 2, array)
        static.array_write(last * last, i + 1, array)
        return i + 1, array

    _, array = while_loop(lambda i, _: i < n, body, [n * 0, array])
    return static.tensor_array_to_tensor(array, 0)[0]


def stacked(n, x, w):
    array = static.array_write(x, 0)
    repeat(n, lambda h: array.append(h) or [h @ w], x * x)
    return static.tensor_array_to_tensor(array, 1, use_stack=True)[0]


def loss_of(y):
    return ops.sin(y + ops.cumsum(ops.ones_like(y), 0)).sum()


def finite_differences(function, arrays):
    grads = [np.zeros_like(each) for each in arrays]
    for array, grad in zip(arrays, grads, strict=True):
        for at in np.ndindex(array.shape):
            for sign in (1, -1):
                array[at] += sign * 1e-6
                grad[at] += sign * function(*arrays) / 2e-6
                array[at] -= sign * 1e-6
    return grads


def live(name, shape):
    variable = static.data(name, shape, "float64")
    variable.stop_gradient = False
    return variable


class TestGradients:
    @pytest.mark.parametrize(
        "function", [nested, passed_along, edited, growing, switched, through_arrays, stacked]
    )
    @pytest.mark.parametrize("rows", [2, None])
    def test_against_finite_differences_of_plain_python(self, function, rows):
        x, w = live("x", [rows, 3]), live("w", [3, 3])
        loss = loss_of(function(number(), x, w))
        grads = static.gradients(loss, [x, w])
        arrays = [np.random.default_rng(0).normal(size=(k, 3)) * 0.7 for k in (2, 3)]
        for n in range(4):

            def eager(*arrays, n=n):
                with using_mode(None):
                    return loss_of(function(*map(to_tensor, (n, *arrays)))).item()

            value, *found = run([loss, *grads], n=n, x=arrays[0], w=arrays[1])
            assert_allclose(value, eager(*arrays))
            for ours, theirs in zip(found, finite_differences(eager, arrays), strict=True):
                assert_allclose(ours, theirs, atol=1e-6, rtol=1e-5)

    def test_a_branch_has_a_second_derivative_and_a_loop_says_it_has_none(self):
        x = live("x", [])
        (first,) = static.gradients(cond(x > 0, lambda: x * x * x, lambda: x * x), x)
        (second,) = static.gradients(first, x)
        assert [listed([second], x=x)[0] for x in (2.0, -1.0)] == [12, 2]
        (first,) = static.gradients(repeat(2, lambda y: [y * y], x), x)
        with pytest.raises(NotImplementedError, match="while_loop"):
            static.gradients(first, x)

    def test_none_flows_where_it_is_stopped(self):
        x, y = live("x", []), live("y", [])
        chosen = cond(x > y, lambda: x * y.detach(), lambda: x)
        (looped,) = repeat(2, lambda z: [z * y.detach()], x)
        with no_grad():
            frozen = cond(x > y, lambda: x, lambda: y)
        assert static.gradients([chosen, looped, frozen], y) == [None]

    def test_the_backward_pass_sees_the_same_masks(self):
        x = live("x", [64])
        (looped,) = repeat(2, lambda y: [cond(x[0] > 0, lambda: dropped(y), lambda: y)], x)
        (grad,) = static.gradients(looped, x)
        (y, found), (again,) = (run(f, x=np.ones(64)) for f in ([looped, grad], [looped]))
        assert_array_equal(y, found)
        assert 4 < np.count_nonzero(y) < 26
        assert (y != again).any()

    def test_the_backward_pass_sees_the_same_state_and_leaves_it_alone(self):
        x, count, limit = live("x", [1]), counter(), counter("limit")

        def step(y):
            overwrite(count, count + 1)
            return [y * count.astype("float64")]

        (y,) = repeat(limit.astype("int64") + 3, lambda y: step(y * (limit + 1).astype(y.dtype)), x)
        overwrite(limit, limit + 1)
        (grad,) = static.gradients(y, x)
        start()
        assert listed([y, grad, count], x=[1.0]) == [[6], [6], [3]]


class TestPrograms:
    def test_a_clone_for_testing_reaches_into_bodies(self, program):
        x, count = static.data("x", [64]), counter()

        def counted(y):
            return state.by_phase("count", lambda: overwrite(count, count + 1) or y, lambda: y)

        (y,) = repeat(2, lambda y: [cond(x[0] > 0, lambda: counted(dropped(y)), lambda: y)], x)
        testing, ones = program.clone(for_test=True), np.ones(64, "float32")
        start()
        assert listed([y, count], testing, x=ones) == [ones.tolist(), [0]]
        trained, calls = run([y, count], x=ones)
        assert (set(trained), calls) == ({0, 4}, 2)

    def test_the_listing_shows_bodies(self, program):
        x = static.data("x", [2])
        repeat(2, lambda y: [cond(y.sum() > 0, y.sin, y.cos)], x)
        lines = [line for line in str(program).splitlines() if "= sin(" in line or "fn(" in line]
        assert [line.split()[0][:7] for line in lines] == ["true_fn", "sin.tmp", "false_f"]
        assert lines[1].startswith(" " * 16)


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda p, x: cond(p, lambda: x, lambda: (x, x)), ValueError, r"float32\[2\] and false_fn"),
        (lambda p, x: cond(p, lambda: [x], lambda: [x > 0]), TypeError, r"result\[0\].*dtypes"),
        (lambda p, x: cond(p, lambda: x, x.sum), ValueError, "ranks"),
        (lambda p, x: cond(p, lambda: x), TypeError, "None from false_fn"),
        (lambda p, x: cond(x > 0, x.sin, x.cos), ValueError, r"one element.*\[2\]"),
        (lambda p, x: cond(p, x, x), TypeError, "true_fn must be callable"),
        (lambda p, x: case([]), ValueError, "empty"),
        (lambda p, x: case([p]), TypeError, "pairs"),
        (lambda p, x: switch_case(x, [x.sin]), TypeError, "integer"),
        (lambda p, x: switch_case(number(), [(1, x.sin), (1, x.cos)]), ValueError, "unique"),
        (lambda p, x: while_loop(lambda x: p, lambda x: [x, x], [x]), ValueError, "1 loop_vars"),
        (lambda p, x: while_loop(lambda x: p, lambda x: x > 0, [x]), TypeError, r"loop_vars\[0\]"),
        (lambda p, x: while_loop(lambda x: p, lambda x: [[x]], [x]), ValueError, "structures"),
        (lambda p, x: while_loop(lambda _: p, lambda _: x, [None]), TypeError, "starts as None"),
        (lambda p, x: while_loop(lambda x: None, x.sin, [x]), TypeError, "cond must return"),
        (lambda p, x: while_loop(x.sin, x.sin, x), TypeError, "list or a tuple"),
    ],
)
def test_mistakes_are_named_and_leave_the_program_usable(build, error, message):
    x = ops.ones([2])
    with pytest.raises(error, match=message):
        build(x.sum() > 0, x)
    assert listed([x + 1]) == [[2, 2]]
