"""Compares the kernels that walk strides with NumPy, on random views."""

import numpy as np
import pytest

from sampan.core import ops, to_tensor
from sampan.core.ops.copy import overwrite

SIZES = [1, 2, 3, 8, 17, 33, 70, 131]


@pytest.fixture
def rng(instruction_set):
    return np.random.default_rng(0)


def shapes(rng, count):
    while count:
        shape = rng.choice(SIZES, rng.integers(1, 5)).tolist()
        if np.prod(shape) < 80_000:
            count -= 1
            yield shape


def view(rng, shape, dtype="float32"):
    """Return equal views of whole numbers, as a tensor and an array, in a random layout."""
    order = rng.permutation(len(shape)) if rng.random() < 0.7 else np.arange(len(shape))
    steps = rng.choice([1, 1, 1, 1, -1, 2], len(shape)).tolist()
    sizes = [shape[axis] * abs(step) for axis, step in zip(order, steps, strict=True)]
    array = rng.integers(0, 100, sizes).astype(dtype)
    index, axes = tuple(slice(None, None, step) for step in steps), np.argsort(order).tolist()
    return to_tensor(array)[index].transpose(axes), array[index].transpose(axes)


@pytest.mark.parametrize("dtype", ["float32", "uint8", "float16", "int64", "complex128"])
def test_copies(rng, dtype):
    for shape in shapes(rng, 60):
        (source, expected), (target, _) = view(rng, shape, dtype), view(rng, shape, dtype)
        overwrite(target, source)
        assert np.array_equal(source.clone(), expected)
        assert np.array_equal(target, expected)


def test_broadcasting(rng):
    for shape in shapes(rng, 150):
        thinned = [[size if rng.random() < 0.7 else 1 for size in shape] for _ in range(2)]
        (x, a), (y, b) = view(rng, thinned[0]), view(rng, thinned[1][rng.integers(len(shape)) :])
        assert np.array_equal(x - y, a - b)
        assert np.array_equal(ops.where(x < y, x, y), np.minimum(a, b))


@pytest.mark.parametrize("length", [2, 3, 7, 20, 32, 33])
def test_short_rows_against_a_shared_one(rng, length):
    a, b = rng.integers(0, 9, (1201, length)), rng.integers(0, 9, length)
    x, y = to_tensor(a), to_tensor(b)
    assert np.array_equal(y < x, b < a)
    assert np.array_equal(ops.where(y < 4, x.cast("float32"), 2), np.where(b < 4, a, 2))
    assert np.array_equal(x.cast("float32").sum(0), a.sum(0))


def test_reductions(rng):
    for shape in shapes(rng, 150):
        x, array = view(rng, shape)
        axes = tuple(rng.permutation(len(shape))[rng.integers(len(shape)) :].tolist())
        assert np.array_equal(x.sum(axes), array.sum(axes))
        assert np.array_equal(x.min(axes), array.min(axes))


@pytest.mark.parametrize("source", ["bool", "uint8", "int32", "int64", "float32", "float64"])
def test_casts(rng, source):
    x, array = view(rng, [131, 257], source)
    for target in ("bool", "int32", "int64", "float32", "float64"):
        np.testing.assert_array_equal(x.cast(target).numpy(), array.astype(target), strict=True)
