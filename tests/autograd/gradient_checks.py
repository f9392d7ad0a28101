"""Checks a row of the op sample table against central differences."""

import numpy as np
import pytest
from sampling import check_kernels, strided, widened

from sampan.autograd import grad
from sampan.core import to_tensor

STEP = 1e-6


def leaves(sample, drawn, layout=to_tensor):
    """Return the row's tensors, and those of them that take gradients."""
    tensors = [layout(array).detach() for _, array in drawn]
    for tensor, (values, _) in zip(tensors, drawn, strict=True):
        tensor.stop_gradient = not (values.differentiable and tensor.dtype.is_differentiable)
    return tensors, [tensor for tensor in tensors if not tensor.stop_gradient]


def direction(tensor, *seed):
    real, imaginary = np.random.default_rng(seed).uniform(-1, 1, (2, *tensor.shape))
    return real + 1j * imaginary if tensor.dtype.is_complex else real


def pull_back(outputs, inputs, seed, create_graph):
    """Return the gradients of a random weighting of ``outputs``, with zeros for unused inputs."""
    pairs = [(y, direction(y, seed, i)) for i, y in enumerate(outputs) if not y.stop_gradient]
    grads = [None] * len(inputs)
    if pairs:
        ys, weights = [y for y, _ in pairs], [to_tensor(w, y.dtype) for y, w in pairs]
        grads = grad(ys, inputs, weights, create_graph=create_graph, allow_unused=True)
    zeros = [to_tensor(np.zeros(x.shape), x.dtype) for x in inputs]
    return [zero if g is None else g for g, zero in zip(grads, zeros, strict=True)]


def weighted(outputs, seed):
    return sum(
        np.vdot(direction(y, seed, i), widened(y)).real
        for i, y in enumerate(outputs)
        if y.dtype.is_differentiable
    )


def check_derivative(function, sample, drawn):
    """Compare the derivative of ``function(tensors, inputs)`` along a direction in each input."""
    tensors, inputs = leaves(sample, drawn)
    grads = pull_back(function(tensors, inputs), inputs, 1, create_graph=False)
    for x, gradient in zip(inputs, grads, strict=True):
        assert (gradient.shape, gradient.dtype) == (x.shape, x.dtype)
        position = next(i for i, tensor in enumerate(tensors) if tensor is x)
        along, ends = direction(x, 2, position), []
        for step in (STEP, -STEP):
            moved = [
                (v, a + step * along if i == position else a) for i, (v, a) in enumerate(drawn)
            ]
            ends.append(weighted(function(*leaves(sample, moved)), 1))
        measured = (ends[0] - ends[1]) / (2 * STEP)
        claimed = np.vdot(widened(gradient), along).real
        assert claimed == pytest.approx(measured, rel=1e-5, abs=1e-6), f"argument {position}"


def check_gradients(sample):
    """Check the first and the second derivatives, in real and in complex numbers."""

    def forward(tensors, inputs):
        return sample.call(sample.function, tensors)

    def backward(tensors, inputs):
        return pull_back(forward(tensors, inputs), inputs, 3, create_graph=True)

    for dtype in {"float64", "complex128"} & set(sample.dtypes):
        drawn = sample.arrays(dtype)
        check_derivative(forward, sample, drawn)
        check_derivative(backward, sample, drawn)


def run_backward(sample, dtype, layout=to_tensor, create_graph=False):
    tensors, inputs = leaves(sample, sample.arrays(dtype), layout)
    return pull_back(sample.call(sample.function, tensors), inputs, 1, create_graph), inputs


def check_gradient_kernels(sample):
    def run():
        for layout in (to_tensor, strided):
            run_backward(sample, "float32", layout)

    check_kernels(run, sample.slack)


def differentiable_rows(table, dtype):
    return {
        name: row
        for name, row in table.items()
        if dtype in row.dtypes and leaves(row, row.arrays(dtype))[1]
    }
