import pytest
from running import run

from sampan import static
from sampan.static.ir.assertions import check, new_token


def test_a_check_runs_though_nothing_reads_it(program):
    check(new_token(), static.data("x", []) < 0, ArithmeticError("x is negative"))
    assert run([], x=1.0) == []
    with pytest.raises(ArithmeticError, match="x is negative"):
        run([], x=-1.0)
