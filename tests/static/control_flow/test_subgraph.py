import numpy as np
import pytest
from looping import counter, dropped, listed, number, repeat, run
from running import start

from sampan import static
from sampan.core import ops, state
from sampan.core.ops.copy import overwrite
from sampan.static import case, cond, switch_case, while_loop

pytestmark = pytest.mark.usefixtures("program")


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
