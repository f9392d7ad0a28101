"""Weight norm, spectral norm, and parameters as one vector."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, TypeVar

from sampan.core import Tensor, no_grad, ops
from sampan.core.arguments import as_axis
from sampan.core.ops.copy import overwrite
from sampan.core.state import initialize, new_state
from sampan.nn.functional.norm import spectrally_normalized
from sampan.nn.initializer import Constant
from sampan.nn.layer import Layer

__all__ = [
    "parameters_to_vector",
    "remove_weight_norm",
    "spectral_norm",
    "vector_to_parameters",
    "weight_norm",
]

_Layer = TypeVar("_Layer", bound=Layer)


def _take(caller: str, layer: Layer, name: str) -> Any:
    """Remove a parameter from a layer, and return it."""
    if layer._parameters.get(name) is None:
        raise ValueError(f"{caller}: {type(layer).__name__} has no parameter {name!r}.")
    return layer._parameters.pop(name)


def _add(layer: Layer, name: str, value: Tensor) -> None:
    parameter = layer.create_parameter(value.shape, None, value.dtype, False, Constant())
    initialize(parameter, lambda: value)
    layer.add_parameter(name, parameter)


class _Reparametrization:
    """A hook that sets the plain attribute ``name`` before each call of the layer."""

    def __init__(self, name: str) -> None:
        self.name = name

    def weight(self, layer: Layer) -> Tensor:
        raise NotImplementedError

    def __call__(self, layer: Layer, inputs: Any = None) -> None:
        vars(layer)[self.name] = self.weight(layer)


class _WeightNorm(_Reparametrization):
    def __init__(self, name: str, dim: int | None) -> None:
        super().__init__(name)
        self.dim = dim

    def lengths(self, v: Tensor) -> Tensor:
        others = [axis for axis in range(v.ndim) if axis != self.dim]
        squares = v.square().sum(others, keepdim=self.dim is not None) if others else v.square()
        return (squares + 1e-12).sqrt()

    def weight(self, layer: Layer) -> Tensor:
        v, g = (getattr(layer, f"{self.name}_{part}") for part in "vg")
        lengths = self.lengths(v)
        scaled: Tensor = v * (g.reshape(lengths.shape) / lengths)
        return scaled


def weight_norm(layer: _Layer, name: str = "weight", dim: int | None = 0) -> _Layer:
    """Train a weight as a direction ``name_v`` and lengths ``name_g``, one for each of ``dim``.

    Args:
        layer: The layer, which is changed in place and returned.
        name: The weight's attribute.
        dim: An axis of the weight. None, or as in Paddle -1, gives one length for the whole.

    >>> paddle.nn.utils.weight_norm(paddle.nn.Conv1D(3, 8, 5)).weight_g.shape
    [8]
    """
    rank = getattr(layer, name).ndim
    hook = _WeightNorm(
        name, None if dim in (None, -1) else as_axis("weight_norm", dim, rank, "dim")
    )
    weight = _take("weight_norm", layer, name).detach()
    lengths = hook.lengths(weight)
    _add(layer, f"{name}_v", weight)
    _add(layer, f"{name}_g", lengths.flatten() if lengths.ndim else lengths)
    layer.register_forward_pre_hook(hook)
    hook(layer)
    return layer


def remove_weight_norm(layer: _Layer, name: str = "weight") -> _Layer:
    """Make the weight that `weight_norm` computes a plain parameter again."""
    for key, hook in layer._forward_pre_hooks.items():
        if isinstance(hook, _WeightNorm) and hook.name == name:
            weight = hook.weight(layer).detach()
            del layer._forward_pre_hooks[key], vars(layer)[name]
            del layer._parameters[f"{name}_v"], layer._parameters[f"{name}_g"]
            _add(layer, name, weight)
            return layer
    raise ValueError(f"remove_weight_norm: {name!r} of {type(layer).__name__} has no weight norm.")


class _SpectralNorm(_Reparametrization):
    def __init__(self, name: str, dim: int, steps: int, eps: float) -> None:
        super().__init__(name)
        self.dim, self.steps, self.eps = dim, steps, eps

    def weight(self, layer: Layer) -> Tensor:
        original, *vectors = (getattr(layer, f"{self.name}_{part}") for part in ("orig", "u", "v"))
        u, v = (vector.clone() for vector in vectors)
        steps = self.steps if layer.training else 0
        weight, *improved = spectrally_normalized(original, u, v, self.dim, steps, self.eps)
        for vector, value in zip(vectors, improved, strict=True) if steps else ():
            overwrite(vector, value)
        return weight


def spectral_norm(
    layer: _Layer,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> _Layer:
    """Divide a weight by its largest singular value, whose estimate each training call improves.

    Args:
        layer: The layer, which is changed in place and returned.
        name: The weight's attribute. The parameter becomes ``name_orig``.
        n_power_iterations: The steps of the power method in each training call.
        eps: Keeps the method from dividing by zero.
        dim: The axis that forms the matrix's rows, by default that of the outputs.

    >>> paddle.nn.utils.spectral_norm(paddle.nn.Linear(4, 2)).weight_orig.shape
    [4, 2]
    """
    if n_power_iterations < 1:
        raise ValueError(
            f"spectral_norm: n_power_iterations is {n_power_iterations}, not positive."
        )
    if dim is None:
        dim = int(
            any(kind.__name__.endswith(("Linear", "Transpose")) for kind in type(layer).__mro__)
        )
    rows = getattr(layer, name).shape[dim]
    weight = layer.add_parameter(f"{name}_orig", _take("spectral_norm", layer, name))

    def unit_vector(part: str, size: int) -> Tensor:
        def draw() -> Tensor:
            return (x := ops.randn([size], weight.dtype)) / x.norm()

        return new_state(f"{weight.name}_{part}", draw)

    layer.register_buffer(f"{name}_u", unit_vector("u", rows))
    layer.register_buffer(f"{name}_v", unit_vector("v", weight.size // rows))
    vars(layer)[name] = weight * 1
    layer.register_forward_pre_hook(_SpectralNorm(name, dim, n_power_iterations, eps))
    return layer


def parameters_to_vector(parameters: Iterable[Tensor], name: str | None = None) -> Tensor:
    """Return a copy of the parameters' elements, end to end."""
    return ops.concat([parameter.detach().flatten() for parameter in parameters]).requires_grad_()


def vector_to_parameters(
    vec: Tensor, parameters: Iterable[Tensor], name: str | None = None
) -> None:
    """Overwrite the parameters with what `parameters_to_vector` returned."""
    targets = list(parameters)
    with no_grad():
        parts = ops.split(vec, [math.prod(each.shape) for each in targets])
        for target, part in zip(targets, parts, strict=True):
            # New memory, as in Paddle, so that a graph built before still sees the old values.
            target.data = part.reshape(target.shape).to(target).clone()
