import pytest

from sampan.core import ops
from sampan.core.ops.fused.elementwise import elementwise_chain


@pytest.mark.parametrize(
    ("names", "code", "results", "message"),
    [
        ("unheard_of", (0, 0, -1, -1), (0,), "must exist"),
        ("reshape", (0, 0, -1, -1), (0,), "only tensors"),
        ("exp", (1, 0, -1, -1), (0,), "must exist"),
        ("exp", (0, 0, 0, -1), (0,), "takes 1 operands"),
        ("add", (0, 0, -1, -1), (0,), "only 1 values precede"),
        ("exp", (0, 1, -1, -1), (0,), "only 1 values precede"),
        ("scale", (0, 0, 0), (0,), "whole links"),
        ("exp", (0, 0, -1, -1), (), "different links"),
        ("exp", (0, 0, -1, -1), (0, 0), "different links"),
        ("exp", (0, 0, -1, -1), (1,), "different links"),
    ],
)
def test_a_malformed_chain_is_refused(names, code, results, message):
    with pytest.raises(ValueError, match=message):
        elementwise_chain([ops.ones([3])], names, code, results)


def test_a_chain_too_long_for_the_kernel_still_runs():
    code = tuple(number for link in range(40) for number in (0, 0, link, -1))
    assert elementwise_chain([ops.ones([2])], "add", code, (39,))[0].tolist() == [41, 41]
