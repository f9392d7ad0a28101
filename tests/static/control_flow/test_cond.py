import pytest
from looping import counter, listed, number, run
from running import X, start

from sampan import static
from sampan.core import ops, to_tensor
from sampan.core.dispatch.modes import using_mode
from sampan.core.ops.copy import overwrite
from sampan.static import case, cond, switch_case

pytestmark = pytest.mark.usefixtures("program")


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
        with pytest.raises((IndexError, ValueError), match=r"test_cond\.py"):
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
