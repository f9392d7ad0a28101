"""The vocabulary of the op sample table, and the checks that every row goes through."""

from __future__ import annotations

import importlib
import pkgutil
import zlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pytest
from scipy import stats

from sampan import kernels
from sampan.core import Tensor, no_grad, seed, to_tensor
from sampan.core.dispatch.modes import using_mode
from sampan.core.dtypes import as_dtype

FLOATS = ("float32", "float64", "float16", "bfloat16")
COMPLEX = ("complex64", "complex128")
INTEGERS = ("int64", "int32", "int16", "int8", "uint8")
INEXACT = FLOATS + COMPLEX
REAL = FLOATS + INTEGERS
NUMERIC = INEXACT + INTEGERS
ALL = (*NUMERIC, "bool")

# Relative to the largest expected magnitude, and to each element's own.
TOLERANCES = {
    "bfloat16": 3e-2,
    "float16": 4e-3,
    "float32": 1e-5,
    "complex64": 1e-5,
    "float64": 1e-11,
    "complex128": 1e-11,
}


class Values:
    """A tensor argument, uniform in [low, high). It takes the dtype under test unless given one."""

    def __init__(self, *shape, low=-2.0, high=2.0, dtype=None, differentiable=True):
        self.shape, self.low, self.high = shape, low, high
        self.dtype, self.differentiable = dtype, differentiable

    def draw(self, rng, dtype):
        if dtype == "bool":
            return rng.random(self.shape) < 0.5
        if dtype in INTEGERS:
            low = int(np.ceil(max(self.low, 0) if dtype == "uint8" else self.low))
            return rng.integers(low, max(int(np.ceil(self.high)), low + 1), self.shape)
        real, imaginary = rng.uniform(self.low, self.high, (2, *self.shape))
        return real + 1j * imaginary if dtype in COMPLEX else real


class Given(Values):
    """A tensor argument with fixed values."""

    def __init__(self, values, dtype=None, differentiable=True):
        super().__init__(*np.shape(values), dtype=dtype, differentiable=differentiable)
        self.values = values

    def draw(self, rng, dtype):
        return self.values


def positive(*shape):
    return Values(*shape, low=0.5, high=3.0)


def indices(*shape, below, dtype="int64"):
    return Values(*shape, low=0, high=below, dtype=dtype)


def mask(*shape):
    return Values(*shape, dtype="bool")


def chances(by_value):
    return stats.rv_discrete(values=(list(by_value), list(by_value.values())))


@dataclass
class Sample:
    """One row: ``function(*args, **kwargs)`` must equal ``reference`` on the same arguments.

    The reference gets NumPy arrays, floats in double precision. ``returns`` is the result's dtype
    if that is not the one under test: a name, a function of that one's name, or a list of these
    with None for an output that keeps it. A random function's reference is a SciPy distribution.
    """

    function: Any
    args: list
    reference: Any
    kwargs: dict = field(default_factory=dict)
    dtypes: tuple = FLOATS
    returns: Any = None
    # Off for rows whose inputs sit on a kink, or that exist only for their size.
    differentiable: bool = True
    # Multiplies the tolerances.
    slack: float = 1.0
    # The positions of the tensors whose leading size a program must know when it is built.
    sized: tuple = ()
    # A program's variables share no memory, so there such an edit does not reach the base.
    edits_a_view: bool = False

    @property
    def name(self):
        return self.function.__name__.strip("<>")

    def arrays(self, dtype):
        """Return (placeholder, array) for each tensor argument, the same on every run."""
        rng, drawn = np.random.default_rng(zlib.crc32(self.name.encode())), []

        def draw(values):
            own = values.dtype or dtype
            drawn.append((values, np.asarray(values.draw(rng, own)).astype(as_dtype(own).numpy)))

        _substitute([self.args, self.kwargs], draw)
        return drawn

    def call(self, function, tensors):
        """Call ``function`` with ``tensors`` for the placeholders, and return a list of results."""
        remaining = iter(tensors)
        args, kwargs = _substitute([self.args, self.kwargs], lambda _: next(remaining))
        result = function(*args, **kwargs)
        return list(result) if isinstance(result, (list, tuple)) else [result]

    def result_dtypes(self, dtype, count):
        returns = self.returns if isinstance(self.returns, list) else [self.returns] * count
        return [each(dtype) if callable(each) else each or dtype for each in returns]


def _substitute(tree, replace):
    if isinstance(tree, Values):
        return replace(tree)
    if isinstance(tree, (list, tuple)):
        return type(tree)(_substitute(item, replace) for item in tree)
    if isinstance(tree, dict):
        return {key: _substitute(item, replace) for key, item in tree.items()}
    return tree


def load_table(package):
    """Return the rows of every module in ``package``, by a name such as ``shape-reshape-3``."""
    rows = {}
    for module in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}."):
        samples = [] if module.ispkg else importlib.import_module(module.name).SAMPLES
        family = module.name.removeprefix(f"{package}.")
        rows.update({f"{family}-{row.name}-{i}": row for i, row in enumerate(samples)})
    return rows


def each_row(table):
    return pytest.mark.parametrize("sample", table.values(), ids=table)


def widened(value):
    array = value._array() if isinstance(value, Tensor) else np.asarray(value)
    if array.dtype.name in INEXACT:
        return array.astype("complex128" if array.dtype.kind == "c" else "float64")
    return array.copy()


def assert_close(actual, expected, dtype, slack=1.0, label=""):
    actual, expected = widened(actual), widened(expected)
    assert actual.shape == expected.shape, label
    if dtype not in TOLERANCES:
        np.testing.assert_array_equal(actual, expected.astype(actual.dtype), err_msg=label)
        return
    tolerance = TOLERANCES[dtype] * slack
    scale = np.abs(expected[np.isfinite(expected)].astype(complex)).max(initial=0)
    np.testing.assert_allclose(actual, expected, tolerance, tolerance * scale, err_msg=label)


def strided(array):
    """Return a tensor equal to ``array`` with its axes reversed in memory, and gaps in one."""
    if array.ndim == 0:
        return to_tensor(array)
    spread = to_tensor(np.repeat(array.T, 2, axis=-1)[..., ::-1])
    return spread.strided_slice([-1], [-1], [-(2**31)], [-2]).T


def check_distribution(sample):
    seed(7)
    tensors = [to_tensor(array) for _, array in sample.arrays(sample.dtypes[0])]
    (result,) = sample.call(sample.function, tensors)
    assert [result.dtype.label] == sample.result_dtypes(sample.dtypes[0], 1)
    values, counts = np.unique(widened(result), return_counts=True)
    low, high = sample.reference.support()
    assert low - 1e-6 <= values[0] <= values[-1] <= high + 1e-6
    if hasattr(sample.reference, "pmf"):
        assert sample.reference.pmf(values).all()
    # The Kolmogorov-Smirnov bound that one sample in a thousand exceeds.
    distance = np.abs(sample.reference.cdf(values) - counts.cumsum() / counts.sum()).max()
    assert distance < 1.95 / np.sqrt(counts.sum())


def check_values(sample):
    """Compare values, shapes and dtypes with the reference, on dense and on strided inputs."""
    if hasattr(sample.reference, "cdf"):
        return check_distribution(sample)
    for dtype in sample.dtypes:
        arrays = [array for _, array in sample.arrays(dtype)]
        with np.errstate(all="ignore"):
            expected = sample.call(sample.reference, map(widened, arrays))
        dtypes = sample.result_dtypes(dtype, len(expected))
        for layout in (to_tensor, strided):
            results = sample.call(sample.function, map(layout, arrays))
            label = f"{dtype}, {layout.__name__}"
            assert [result.dtype.label for result in results] == dtypes, label
            for result, reference, own in zip(results, expected, dtypes, strict=True):
                coarsest = max(own, dtype, key=lambda name: TOLERANCES.get(name, 0))
                precision = coarsest if own in TOLERANCES else own
                assert_close(result, reference, precision, sample.slack, label)


def run_body(op, arguments):
    """Run ``op`` with no kernel at any depth, on copies of the inputs that it would overwrite."""

    def mode(op, arguments):
        inference = op.infer(*arguments)
        promoted = iter(inference.promoted)

        def convert(value, _):
            dtype = next(promoted, None)
            return value if dtype is None or value is None else op._convert(value, dtype.code)

        results = op._run_body(op.map_inputs(convert, op.adapt(arguments)), inference)
        return results if inference.returns_list else results[0]

    def own(value, parameter):
        return to_tensor(value) if parameter.is_mutated and value is not None else value

    arguments = op.map_inputs(own, arguments)
    with no_grad(), using_mode(mode):
        return mode(op, arguments), arguments


def _written(op, result, arguments):
    mutated = [a for p, a in zip(op.parameters, arguments, strict=True) if p.is_mutated]
    lists = [each if isinstance(each, list | tuple) else [each] for each in (result, *mutated)]
    return [tensor for each in lists for tensor in each if tensor is not None]


def check_kernels(run, slack=1.0):
    """Call ``run`` on every instruction set, comparing each op that it calls with its body."""

    def mode(op, arguments):
        if op.is_stateful:
            return op.compute(*arguments)
        expected = _written(op, *run_body(op, arguments))
        result = op.compute(*arguments)
        for actual, wanted in zip(_written(op, result, arguments), expected, strict=True):
            label = f"{op.name} on {kernels.instruction_set()}"
            assert actual.dtype is wanted.dtype or actual.dtype.is_half, label
            assert_close(actual, wanted, actual.dtype.label, slack, label)
        return result

    original = kernels.instruction_set()
    try:
        for name in kernels.supported_instruction_sets():
            kernels.use_instruction_set(name)
            with using_mode(mode):
                run()
    finally:
        kernels.use_instruction_set(original)


def check_forward_kernels(sample):
    arrays = [array for _, array in sample.arrays(sample.dtypes[0])]

    def run():
        for layout in (to_tensor, strided):
            sample.call(sample.function, map(layout, arrays))

    check_kernels(run, sample.slack)
