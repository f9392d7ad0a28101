import inspect
import pickle

import pytest

from sampan.core import Tensor, ops, to_tensor
from sampan.core.dispatch.modes import using_mode
from sampan.core.dispatch.op import Array, composite, op
from sampan.core.dispatch.shape_inference import Spec, same_as_first

inferred = []


def infer_shift(x, by):
    inferred.append((x.shape, by))
    if by < 0:
        raise ValueError(f"by is {by}.")
    return x


@op(infer=infer_shift)
def example_shift(xp, x: Array, by: int = 1):
    return x + by


def test_inference_runs_once_for_each_signature():
    inferred.clear()
    for shape, by in [([2], 1), ([2], 1), ([3], 1), ([2], 5), ([2], 1)]:
        assert example_shift(ops.zeros(shape), by).tolist() == [by] * shape[0]
    assert inferred == [([2], 1), ([3], 1), ([2], 5)]


def test_more_signatures_than_the_cache_holds():
    x = to_tensor(0)
    assert [example_shift(x, by).item() for by in range(2500)] == list(range(2500))


def test_an_op_is_called_like_a_function():
    x = to_tensor(1)
    assert example_shift(x).item() == example_shift(by=1, x=x, name="label").item() == 2
    assert str(inspect.signature(example_shift)) == "(x, by=1, name=None)"
    assert pickle.loads(pickle.dumps(example_shift)) is example_shift


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: example_shift(to_tensor(1), -2), ValueError, "^example_shift: by is -2"),
        (lambda: example_shift(), TypeError, "^example_shift: missing .* 'x'"),
        (lambda: example_shift(to_tensor(1), step=2), TypeError, "step"),
        (lambda: example_shift([1]), TypeError, "x must be a Tensor, not list"),
        (lambda: example_shift(1.0), TypeError, "x must be a Tensor, not float"),
        (lambda: ops.ones([2]) + ops.ones([3]), ValueError, r"^add: the shapes \[2\] and \[3\]"),
        (lambda: ops.ones([5, 7]).reshape([4, 9]), ValueError, r"35 elements.*\[4, 9\]"),
        (lambda: ops.ones([2]).transpose([1]), ValueError, r"perm is \[1\]"),
        (lambda: ops.ones([5]).split(2), ValueError, "2 equal parts"),
        (lambda: ops.ones([2]).expand([3]), ValueError, r"\[2\] cannot be broadcast to \[3\]"),
        (lambda: ops.ones([1] * 9).unsqueeze(0), ValueError, "10 dimensions"),
        (lambda: ops.concat([ops.ones([2, 1]), ops.ones([2, 2])]), ValueError, r"x\[1\] has shape"),
        (lambda: ops.zeros([-1, 5]), ValueError, "expected to be no less than 0"),
        (lambda: ops.ones([1]).expand([1 << 58]), MemoryError, "bytes"),
    ],
)
def test_errors_name_the_op_and_the_values(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_body_is_held_to_its_inference():
    @op(infer=same_as_first)
    def example_wrong(xp, x):
        return x[1:]

    with pytest.raises(ValueError, match=r"returned shape \[2\], but inference gave \[3\]"):
        example_wrong(ops.ones([3]))


def test_a_composite_never_returns_its_inputs_memory():
    @composite(infer=lambda x: Spec(x.shape[::-1], x.dtype))
    def example_flip(x: Tensor):
        return x.T

    x = ops.ones([1, 2])
    assert not example_flip(x)._is_shared_buffer_with(x)


def test_a_name_belongs_to_one_op():
    def add(xp, x):
        return x

    with pytest.raises(ValueError, match="already defines add"):
        op(infer=same_as_first)(add)


def test_a_mode_receives_every_call():
    seen, x = [], ops.ones([2])

    def mode(op, arguments):
        seen.append(op.name)
        return op.compute(*arguments)

    with using_mode(mode):
        result = -(x + 1).reshape([1, 2])
    assert (seen, (result * 2).tolist()) == (["add", "reshape", "neg"], [[-4, -4]])
