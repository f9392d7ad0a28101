"""The optimizers' updates and clipping, on whole lists of parameters."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sampan.core.dtypes import DType
from sampan.cuda.backend import REAL, kernel
from sampan.cuda.elementwise import apply, as_bits, copy, dense
from sampan.cuda.kernels.reduction import reduce
from sampan.cuda.launcher import Launcher
from sampan.cuda.library import UnsupportedError
from sampan.cuda.multi_tensor import block_count, for_each
from sampan.cuda.views import View

_List = Sequence[View]

# Coefficients may be wider than the parameters.
_GRADIENT = """const auto param = params[i];
using T = decltype(+param);
const T grad = with_l2<T>(grads[i], param, l2);
"""


def _update(
    go: Launcher,
    name: str,
    grads: _List,
    edited: dict[str, _List],
    scalars: dict[str, View | np.generic],
    code: str,
    before: str = "",
) -> None:
    """Launch an update. What is edited but is not dense goes by way of a copy."""
    if any(grad.dtype.is_half for grad in grads):
        raise UnsupportedError("Optimizers widen half precision before they call this.")
    lists = {label: [dense(go, x) for x in tensors] for label, tensors in edited.items()}
    for_each(
        go,
        name,
        lists | {"grads": [dense(go, x) for x in grads]},
        scalars,
        _GRADIENT + code,
        before,
    )
    for label, tensors in edited.items():
        for target, made in zip(tensors, lists[label], strict=True):
            if not target.is_dense:
                copy(go, target, made)


@kernel(dtypes=REAL)
def sgd_update(
    go: Launcher, params: _List, grads: _List, rate: View, l2: View, copies: _List
) -> None:
    code = "params[i] = param - rate * grad;"
    _update(go, "sgd_update", grads, {"params": params}, {"rate": rate, "l2": l2}, code)


@kernel(dtypes=REAL)
def momentum_update(
    go: Launcher,
    params: _List,
    grads: _List,
    velocities: _List,
    rate: View,
    l2: View,
    momentum: View,
    nesterov: bool,
    copies: _List,
) -> None:
    code = """const T velocity = velocities[i] = momentum * velocities[i] + grad;
params[i] = param - rate * (nesterov ? grad + momentum * velocity : velocity);"""
    edited = {"params": params, "velocities": velocities}
    scalars = {"rate": rate, "l2": l2, "momentum": momentum}
    _update(go, "momentum_update", grads, edited, scalars | {"nesterov": np.bool_(nesterov)}, code)


_ADAM_FACTORS = """const auto correction = sqrt(1 - *beta2_powers);
const auto step = rate * correction / (1 - *beta1_powers);
const auto least = epsilon * (epsilon_hat ? 1 : correction);"""

_ADAM = """const T mean = means[i] = beta1 * means[i] + (1 - beta1) * grad;
T square = squares[i] = beta2 * squares[i] + (1 - beta2) * grad * grad;
{}params[i] = param * (1 - rate * decay) - step * (mean / (sqrt(square) + least));"""


@kernel(dtypes=REAL)
def adam_update(
    go: Launcher,
    params: _List,
    grads: _List,
    means: _List,
    squares: _List,
    beta1_powers: _List,
    beta2_powers: _List,
    peaks: _List,
    rate: View,
    l2: View,
    decay: View,
    beta1: View,
    beta2: View,
    epsilon: View,
    amsgrad: bool,
    epsilon_hat: bool,
    copies: _List,
) -> None:
    powers, betas = (
        {"beta1_powers": beta1_powers, "beta2_powers": beta2_powers},
        {"beta1": beta1, "beta2": beta2},
    )
    edited = {"params": params, "means": means, "squares": squares, **powers}
    if amsgrad:
        edited["peaks"] = peaks
    scalars = {"rate": rate, "l2": l2, "decay": decay, "epsilon": epsilon, **betas}
    code = _ADAM.format("square = peaks[i] = larger(peaks[i], square);\n" * bool(amsgrad))
    _update(
        go,
        "adam_update",
        grads,
        edited,
        scalars | {"epsilon_hat": np.bool_(epsilon_hat)},
        code,
        _ADAM_FACTORS,
    )
    # Every block of a parameter reads its powers, so they move on in a launch of their own.
    for_each(
        go, "adam_powers", powers, betas, "beta1_powers[i] *= beta1, beta2_powers[i] *= beta2;"
    )


@kernel(dtypes=REAL)
def overwrite_all(go: Launcher, targets: _List, values: _List) -> None:
    if go.inputs_may_overlap:
        raise UnsupportedError("The body writes them in turn.")
    alike: dict[str, list[View]] = {"targets": [], "values": []}
    for target, value in zip(targets, values, strict=True):
        if (
            target.is_dense
            and value.is_dense
            and (target.size, target.dtype) == (value.size, value.dtype)
        ):
            alike["targets"].append(as_bits(target))
            alike["values"].append(as_bits(value))
        else:
            copy(go, target, value)
    for_each(go, "overwrite_all", alike, {}, "targets[i] = values[i];")


@kernel(dtypes=REAL)
def scale_all(go: Launcher, tensors: _List, factor: View) -> None:
    lists = {"x": [dense(go, x) for x in tensors], "y": go.outputs}
    code = "store(y + i, widen(x[i]) * factor);"
    for_each(go, "scale_all", lists, {"factor": factor}, code)


@kernel(dtypes=REAL)
def joint_norm(go: Launcher, tensors: _List) -> None:
    if not tensors:
        raise UnsupportedError("There is nothing to launch.")
    sums, total = go.scratch([block_count(tensors)], DType.FLOAT64), go.scratch([], DType.FLOAT64)
    # The squares of large gradients would overflow float32.
    code = "const double value = widen(x[i]);\nsum += value * value;"
    after = "sum = block_sum(sum);\nif (threadIdx.x == 0) sums[blockIdx.x] = sum;"
    for_each(
        go,
        "joint_norm",
        {"x": [dense(go, x) for x in tensors]},
        {},
        code,
        "double sum = 0;",
        after,
        sums,
    )
    reduce(go, total, sums, [0])
    apply(go, "root", [(go.outputs[0], "sqrt(total)")], total=total)
