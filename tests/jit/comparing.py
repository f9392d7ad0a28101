"""Compares a converted function with the eager one."""

import numpy as np

from sampan.core import to_tensor
from sampan.core.pytree import flatten
from sampan.jit import to_static


def tensor(data, takes_gradient=True):
    array = np.asarray(data)
    is_float = array.dtype.kind == "f"
    return to_tensor(
        array, "float32" if is_float else None, None, not (is_float and takes_gradient)
    )


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype("float32")


def assert_close(actual, expected):
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)


def _outcome(function, arrays):
    leaves = [tensor(array) for array in arrays]
    arguments = [leaf.clone() for leaf in leaves]
    returned = function(*arguments)
    results = [*(returned if isinstance(returned, tuple) else [returned]), *arguments]
    live = [x for each in results for x in flatten(each)[1] if not x.stop_gradient]
    if live:
        sum((x * tensor(normal(*x.shape, seed=1), False)).sum() for x in live).backward()
    grads = [np.zeros(x.shape) if x.grad is None else x.grad for x in leaves]
    return [*results, *grads]


def assert_as_eager(function, *cases):
    """Check the results, the arguments afterwards and their gradients, for each tuple of arrays."""
    converted = to_static(function, full_graph=True)
    for case in cases:
        arrays = case if isinstance(case, tuple) else (case,)
        pairs = zip(_outcome(converted, arrays), _outcome(function, arrays), strict=True)
        for actual, expected in pairs:
            if expected is None or isinstance(expected, str):
                assert actual == expected
            else:
                assert_close(actual, expected)
    return converted
