import pytest
from numpy.testing import assert_allclose
from running import X, run

from sampan import static

pytestmark = pytest.mark.usefixtures("program")


def test_pruning_keeps_only_what_the_targets_need(program):
    x = static.data("x", [2, 3])
    doubled, _ = x * 2, x - 1
    y = doubled + 1
    assert [each.type for each in program._prune(y).global_block().ops] == ["multiply", "add"]
    assert_allclose(run([y], **{doubled.name: X})[0], X + 1)
