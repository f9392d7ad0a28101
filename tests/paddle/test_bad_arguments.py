"""Every row of the sample table, with one argument spoiled, gives a right value or an error.

A value counts as right if each kernel on the way agrees with its portable body. SPOILED_TRIES
sets how many calls each row gets.
"""

import os
import warnings
import zlib

import numpy as np
from sampling import assert_close, each_row, load_table, run_body, strided, widened

from sampan.core import Tensor, to_tensor
from sampan.core.dispatch.modes import using_mode
from sampan.kernels import _native

TABLE = load_table("op_samples") | {
    f"nn-{name}": row for name, row in load_table("functional_samples").items()
}
ORDINARY = (ValueError, TypeError, IndexError, RuntimeError, ArithmeticError, MemoryError)
TRIES = int(os.environ.get("SPOILED_TRIES", "3"))
# No machine has this many bytes.
HUGE = 2**60

TENSORS = [
    lambda x: to_tensor(x[None]),
    lambda x: to_tensor(x.ravel()),
    lambda x: to_tensor(x.ravel()[:1].sum()),
    lambda x: to_tensor(np.atleast_1d(x)[:0]),
    lambda x: to_tensor(np.atleast_1d(x)[..., :0]),
    lambda x: to_tensor(np.atleast_1d(x)[..., 1:]),
    lambda x: strided(x.T),
    lambda x: to_tensor(x).astype("int64"),
    lambda x: to_tensor(x).astype("bool"),
    lambda x: to_tensor(x).astype("float64"),
    lambda x: to_tensor(x * 0 + 100 if x.dtype == "uint8" else x * 0 - 99),
    lambda x: to_tensor(x) + 99,
]
NUMBERS = [0, -1, -7, 7, HUGE, -HUGE, 0.5]


def spoiled(value, rng):
    if isinstance(value, Tensor):
        return TENSORS[rng.integers(len(TENSORS))](value._array())
    if isinstance(value, (list, tuple)) and value:
        items, at = list(value), rng.integers(len(value))
        # A large size, repeated, would be a valid call that takes gigabytes.
        repeat = 1 if type(items[at]) is int and items[at] > 100 else items[at]
        choices = [[], [items[at], repeat], [spoiled(items[at], rng)]]
        items[at : at + 1] = choices[min(rng.integers(5), 2)]
        return type(value)(items)
    if isinstance(value, str):
        return "unknown"
    return NUMBERS[rng.integers(len(NUMBERS))] if type(value) is int else value


def against_bodies(op, arguments):
    is_pure = not op.is_stateful and not any(parameter.is_mutated for parameter in op.parameters)
    result = op.compute(*arguments)
    if is_pure and _native.kernel_kind(op.name):
        wanted = run_body(op, arguments)[0]
        ours, theirs = ([x] if isinstance(x, Tensor) else x for x in (result, wanted))
        for actual, expected in zip(ours[: len(ours) - op.auxiliary], theirs, strict=False):
            if np.isinf(widened(expected)).any() or np.isinf(widened(actual)).any():
                continue  # After an overflow, the order of a sum decides between inf and NaN.
            # What cancels to rounding noise cannot agree, so the values are moved off zero.
            shift = 0.1 if actual.dtype.is_floating_point else False
            pair = (widened(x) + shift for x in (actual, expected))
            assert_close(*pair, actual.dtype.label, 1000, op.name)
    return result


@each_row(TABLE)
def test_a_spoiled_call(sample, request):
    rng = np.random.default_rng(zlib.crc32(request.node.name.encode()))

    def call(*args, **kwargs):
        values = [*args, *kwargs.values()]
        if values:
            at = rng.integers(len(values))
            values[at] = spoiled(values[at], rng)
        sample.function(*values[: len(args)], **dict(zip(kwargs, values[len(args) :], strict=True)))

    for _ in range(TRIES):
        tensors = [to_tensor(array) for _, array in sample.arrays(sample.dtypes[0])]
        message = "It raised nothing."
        with using_mode(against_bodies), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                sample.call(call, tensors)
            except RecursionError:
                raise
            except ORDINARY as error:
                message = str(error)
        assert message
