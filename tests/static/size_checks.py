"""Records a row of a sample table with unknown sizes and integers, and runs it at many of them.

Wherever eager mode has a result, the graph must give the same values and gradients, and every size
and integer that inference claimed must be the one that the run has. Or it must refuse to be built.
"""

import contextlib
import dataclasses
import itertools
import os
import random
import warnings

import numpy as np
from sampling import assert_close

from sampan import autograd
from sampan.core import DType, no_grad, ops, seed, to_tensor
from sampan.core.dispatch.modes import using_mode
from sampan.core.dispatch.shape_inference import UNKNOWN, Spec
from sampan.core.symbolic import evaluate, is_known, symbols_in
from sampan.static import Variable
from sampan.static.autodiff import differentiate
from sampan.static.ir.builder import GraphBuilder
from sampan.static.ir.graph import Value, map_dynamic
from sampan.static.ir.squeeze import squeeze_output

REFUSALS = (ValueError, TypeError, IndexError, NotImplementedError)
ORDINARY = (*REFUSALS, RuntimeError, ArithmeticError, MemoryError)
# Larger rows exist for the kernels' sake, and have smaller twins.
MOST_ELEMENTS = 3000
# How many cases of a row are drawn, and how many sizes for each.
TRIES = int(os.environ.get("SIZE_TRIES", "3"))

# These need some size to be built, as it decides a rank or a number of ops.
NEED_SIZES = {
    "weight_only_linear",
    *("adaptive_log_softmax_with_loss", "affine_grid", "combinations", "concat", "diff", "fold"),
    *("conv2d_transpose", "fractional_max_pool2d", "fractional_max_pool3d", "gather_nd", "inner"),
    *("grid_sample", "householder_product", "lambda", "ormqr", "restored", "round_trip", "stft"),
    *("scaled_dot_product_attention", "scatter_nd", "scatter_nd_add", "unbind", "unstack"),
}
# Eager mode has a special case for some size or integer of these, at which a graph raises.
RAISE_WHEN_RUN = {
    *("corrcoef", "histogram", "inner", "lambda", "scaled_dot_product_attention"),
    *("concat", "sequence_mask", "squeeze"),
}


def with_integers(sample, replace):
    """Return the row with ``replace(position, n)`` for each integer among its arguments."""
    positions = itertools.count()

    def visit(item):
        if type(item) is int:
            return replace(next(positions), item)
        if isinstance(item, (list, tuple)):
            return type(item)(map(visit, item))
        if isinstance(item, slice):
            return slice(*visit((item.start, item.stop, item.step)))
        return {k: visit(v) for k, v in item.items()} if isinstance(item, dict) else item

    return dataclasses.replace(sample, args=visit(sample.args), kwargs=visit(sample.kwargs))


def weights_for(y):
    """Return a seed that differs from element to element, whatever the shape."""
    return to_tensor(np.cos(np.arange(y.size)).reshape(y.shape), y.dtype)


class Case:
    """A row whose ``axes``, as (tensor, axis), and ``integers``, by position, are unknown."""

    def __init__(self, sample, axes, integers):
        self.sample, self.axes, self.integers = sample, axes, integers
        self.drawn = sample.arrays(sample.dtypes[0])

    def _takes_gradient(self, at, x):
        values = self.drawn[at][0]
        return self.sample.differentiable and values.differentiable and x.dtype.is_floating_point

    def record(self):
        self.inputs, builder = [], GraphBuilder()
        for at, (_, array) in enumerate(self.drawn):
            shape = [UNKNOWN if (at, a) in self.axes else n for a, n in enumerate(array.shape)]
            x = to_tensor(array)
            stops = not self._takes_gradient(at, x)
            self.inputs.append(Value(f"x{at}", Spec(shape, x.dtype), stop_gradient=stops))
        self.dynamic = {at: Value(f"n{at}", Spec([], DType.INT64)) for at in self.integers}
        row = with_integers(
            self.sample, lambda at, n: Variable(self.dynamic[at]) if at in self.dynamic else n
        )
        with using_mode(builder):
            results = row.call(row.function, list(map(Variable, self.inputs)))
            self.outputs = [builder.value_of(builder.ranks.as_output(y)) for y in results]
            live = [y for y in self.outputs if not y.stop_gradient]
            forward = list(builder.instructions)
            sources = [x for x in self.inputs if not x.stop_gradient]
            self.seeds = {Value("seed", Spec(y.shape, y.spec.dtype)): y for y in live}
            seeds = [(y, Variable(value)) for value, y in self.seeds.items()]
            grads = differentiate(builder, forward, seeds, sources)
            self.grads = {x: builder.value_of(grads[x]) for x in sources if x in grads}
        self.instructions = builder.instructions

    def arrays(self, sizes):
        """Return the row's arrays, cut or repeated to ``sizes``."""
        arrays = [array for _, array in self.drawn]
        for (at, axis), size in sizes.items():
            if old := arrays[at].shape[axis]:
                arrays[at] = arrays[at].take(np.arange(size) % old, axis)
        return arrays

    def eager(self, sizes, numbers):
        tensors = list(map(to_tensor, self.arrays(sizes)))
        for x, value in zip(tensors, self.inputs, strict=True):
            x.stop_gradient = value.stop_gradient
        row = with_integers(self.sample, numbers.get)
        seed(0)
        results = row.call(row.function, tensors)
        live = [y for y in results if not y.stop_gradient]
        sources = [x for x, value in zip(tensors, self.inputs, strict=True) if value in self.grads]
        if not sources:
            return results
        grads = autograd.grad(live, sources, list(map(weights_for, live)), allow_unused=True)
        return results + [
            ops.zeros_like(x) if g is None else g for x, g in zip(sources, grads, strict=True)
        ]

    def run(self, sizes, numbers):
        known, bindings = {}, {}

        def agree(claim, actual, where):
            if not is_known(claim) and claim not in bindings:
                is_symbol = symbols_in(claim) == {claim}
                bindings[claim] = actual if is_symbol else evaluate(claim, bindings)
            assert bindings.get(claim, claim) == actual, f"{where} at {sizes}, {numbers}"

        def define(value, tensor, where):
            known[value] = tensor
            if getattr(where, "op", None) is squeeze_output:
                return
            assert (tensor.dtype, tensor.ndim) == (value.spec.dtype, value.spec.ndim), where
            for claim, actual in zip(value.shape, tensor.shape, strict=True):
                agree(claim, actual, where)
            if value.elements is not None:
                for claim, actual in zip(value.elements.flat, tensor.numpy().flat, strict=True):
                    agree(claim, int(actual), where)

        def tensor_of(value):
            if value in self.seeds:
                return weights_for(tensor_of(self.seeds[value]))
            return value.source() if value.source else known.get(value, value.constant)

        for value, array in zip(self.inputs, self.arrays(sizes), strict=True):
            define(value, to_tensor(array), "An input")
        for at, value in self.dynamic.items():
            define(value, to_tensor(numbers[at]), "An integer")
        seed(0)
        for each in self.instructions:
            map_dynamic(
                lambda n, at=each: agree(n.size, int(tensor_of(n.value)), at), (*each.arguments,)
            )
            with no_grad():
                made = each.op(*each.bind(tensor_of))
            for value, x in zip(each.outputs, made if each.returns_list else [made], strict=True):
                define(value, x, each)
        return [tensor_of(value) for value in (*self.outputs, *self.grads.values())]

    def trials(self, numbers):
        """Yield sizes and integers: the row's own, and others that keep or break its equalities."""
        own = {(at, axis): self.drawn[at][1].shape[axis] for at, axis in self.axes}
        numbers = {at: numbers[at] for at in self.integers}
        yield own, numbers
        for old in sorted(set(own.values())):
            for new in {0, 1, old + 1, 2 * old} - {old}:
                yield {key: new if size == old else size for key, size in own.items()}, numbers
        for key, size in own.items():
            if size != 1 and list(own.values()).count(size) > 1:
                yield own | {key: 1}, numbers
        for at, old in numbers.items():
            for new in {-1, 0, 1, old + 1} - {old}:
                yield own, numbers | {at: new}

    def compare(self, sizes, numbers):
        try:
            expected = self.eager(sizes, numbers)
        except ORDINARY:
            return
        results = None
        with contextlib.suppress(*(REFUSALS if self.sample.name in RAISE_WHEN_RUN else ())):
            results = self.run(sizes, numbers)
        for at, (actual, wanted) in enumerate(zip(results or expected, expected, strict=True)):
            label = f"result {at} at {sizes}, {numbers}"
            assert actual.dtype is wanted.dtype, label
            if not np.array_equal(actual.numpy(), wanted.numpy()):
                assert_close(actual, wanted, wanted.dtype.label, 10 * self.sample.slack, label)


def cases(sample):
    """Yield the row with all sizes unknown, with one axis unknown, and with each integer."""
    shapes = [array.shape for _, array in sample.arrays(sample.dtypes[0])]
    axes = [(at, axis) for at, shape in enumerate(shapes) for axis in range(len(shape))]
    axes = [(at, axis) for at, axis in axes if axis or at not in sample.sized]
    numbers = {}
    with_integers(sample, numbers.setdefault)
    groups = [[key for key in axes if shapes[key[0]][key[1]] == n] for n in set().union(*shapes)]
    for group in dict.fromkeys(map(tuple, [axes, *groups, *([key] for key in axes)])):
        yield Case(sample, group, []), numbers
    for chosen in dict.fromkeys([tuple(numbers), *((at,) for at in numbers)] if numbers else []):
        for group in ([], axes):
            yield Case(sample, group, chosen), numbers


def size_rows(table):
    def is_small(row):
        return sum(array.size for _, array in row.arrays(row.dtypes[0])) <= MOST_ELEMENTS

    return {name: row for name, row in table.items() if not row.edits_a_view and is_small(row)}


def check_sizes(sample, name):
    """Check the case with every size unknown, and a few others that ``name`` seeds."""
    rng = random.Random(name)

    def some(items, count):
        first, *others = items
        return [first, *rng.sample(others, min(count, len(others)))]

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for position, (case, numbers) in enumerate(some(cases(sample), TRIES)):
            try:
                case.record()
            except REFUSALS:
                if case.integers or sample.name in NEED_SIZES:
                    continue
                raise
            for trial in some(case.trials(numbers), TRIES if position else 2 * TRIES):
                case.compare(*trial)
