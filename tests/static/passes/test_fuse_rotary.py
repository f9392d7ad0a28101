import pytest
from planning import check, computed, fixed, floats, trace

from sampan.core import ops
from sampan.static.runtime.runner import Runner

X, SIN, COS = floats(2, 5, 3, 12), floats(5, 1, 12), floats(5, 1, 12)


def halves(x):
    return ops.concat([-x[..., 6:], x[..., :6]], -1)


def chunks(x):
    first, second = x.chunk(2, -1)
    return ops.concat([second * -1, first], 3)


@pytest.mark.parametrize(
    "turn", [halves, chunks, lambda x: ops.stack([-x[..., 1::2], x[..., ::2]], -1).flatten(-2)]
)
def test_a_rotation_that_is_written_out_becomes_one_op(turn):
    assert computed(lambda x, s, c: x * c + turn(x) * s, X, SIN, COS) == ["rotary"]
    assert computed(lambda x, s, c: s * turn(x) + c * x, X, SIN, COS) == ["rotary"]


@pytest.mark.parametrize(
    "turn",
    [
        lambda x: halves(x * 2),
        lambda x: ops.concat([x[..., 6:], -x[..., :6]], -1),
        lambda x: ops.concat([-x[..., :6], x[..., 6:]], -1),
        lambda x: ops.concat([-x[..., 4:], x[..., :4]], -1),
        lambda x: ops.concat([-x[:, ::-1, :, 6:], x[..., :6]], -1),
        lambda x: ops.concat([-x[..., 1::2], x[..., ::2]], -1),
        lambda x: ops.stack([-x[..., 6:], x[..., :6]], -1).flatten(-2),
    ],
)
def test_what_the_op_does_not_compute_stays(turn):
    assert "rotary" not in computed(lambda x, s, c: x * c + turn(x) * s, X, SIN, COS)


def test_other_lengths_and_an_input_that_broadcasts():
    runner = Runner(trace(lambda x, s, c: x * c + halves(x) * s, X[0], SIN, COS))
    for length, positions in [(5, 5), (3, 1), (1, 4), (0, 0)]:
        check(runner, [floats(length, 3, 12), floats(positions, 1, 12), floats(1, 1, 12)], 1e-5)


def test_a_vector_that_is_turned_element_by_element():
    def turned(x):
        x = x.sum(0)
        return x * fixed(2) + ops.stack([-x[1], x[0]]) * fixed(2)

    assert "rotary" not in computed(turned, floats(3, 2))
