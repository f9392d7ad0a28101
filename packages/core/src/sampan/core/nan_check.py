"""What FLAGS_check_nan_inf does to every op call."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from sampan.core.dispatch.modes import GlobalMode
from sampan.core.dispatch.op import Op, Parameter
from sampan.core.dispatch.source_location import Location
from sampan.core.dispatch.traits import Trait
from sampan.core.ops.copy import overwrite
from sampan.core.tensor import Tensor, from_array


def _inputs(op: Op[Any], arguments: Sequence[Any]) -> list[tuple[Parameter, Any]]:
    found: list[tuple[Parameter, Any]] = []
    op.map_inputs(lambda value, parameter: found.append((parameter, value)), arguments)
    return found


def _floats(value: Any) -> Any:
    """Return the elements that could be NaN or Inf."""
    if isinstance(value, Tensor):
        return value._array() if value.dtype.is_differentiable else np.empty(0)
    return np.asarray(value if isinstance(value, float) else ())


def _is_finite(value: Any) -> bool:
    return bool(np.isfinite(_floats(value)).all())


def _masks(value: Any) -> bool:
    """Return whether there is -Inf, and nothing else that is not finite."""
    elements = _floats(value)
    masked = np.count_nonzero(elements == -np.inf)
    return bool(0 < masked == np.count_nonzero(~np.isfinite(elements)))


def _describe(role: str, tensor: Tensor) -> str:
    elements, name = _floats(tensor), f" {tensor._name}" if tensor._name else ""
    return (
        f"{role}{name} ({tensor.dtype.label}{tensor.shape}) has {np.isnan(elements).sum()} NaN "
        f"and {np.isinf(elements).sum()} Inf among {elements.size} elements"
    )


def _faults(op: Op[Any], inputs: list[tuple[Parameter, Any]], outputs: list[Any]) -> Iterator[str]:
    for position, output in enumerate(outputs):
        # An attention mask's -Inf may be passed on. Whatever computed one has been stopped.
        if not (_is_finite(output) or (_masks(output) and any(_masks(x) for _, x in inputs))):
            yield _describe(f"output {position}" if len(outputs) > 1 else "the output", output)
    for parameter, value in inputs:
        if parameter.is_mutated and not _is_finite(value):
            yield _describe(f"the new value of {parameter.name}", value)


class NanCheck(GlobalMode):
    """Raises, or with ``only_warn`` warns, when an op gives NaN or Inf."""

    def __init__(self, only_warn: bool) -> None:
        self._only_warn = only_warn

    def __call__(self, op: Op[Any], arguments: Sequence[Any], /) -> Any:
        """Compute an op, and check it."""
        return _checked_call(self._only_warn, super().__call__, op, arguments)


def _checked_call(
    only_warn: bool, compute: Callable[..., Any], op: Op[Any], arguments: Sequence[Any]
) -> Any:
    """Compute an op, and raise if it gives NaN or Inf, with whatever it overwrote put back."""
    arguments = op.adapt(arguments)
    # Ops that compute nothing pass, so that masks can be built and bad tensors looked into.
    inputs, is_checked = _inputs(op, arguments), Trait.NO_ARITHMETIC not in op.traits
    edited = [x for parameter, x in inputs if parameter.is_mutated and x is not None and is_checked]
    before = [from_array(tensor._array(), tensor.dtype) for tensor in edited]
    result = compute(op, arguments)

    outputs = result if isinstance(result, list) else [result]
    outputs, location = outputs[: len(outputs) - op.auxiliary], Location.of_caller()
    for output in outputs:
        if output._node is not None and output._node.op is op:
            output._node.origin = location._replace(gradient_of=op.name)
    if not is_checked or (fault := next(_faults(op, inputs, outputs), None)) is None:
        return result

    if not only_warn:
        for tensor, elements in zip(edited, before, strict=True):
            compute(overwrite, [tensor, elements])
    causes = [
        f"Its {_describe(f'input {parameter.name}', x)}."
        for parameter, x in inputs
        if isinstance(x, Tensor) and not _is_finite(x)
    ]
    lines = [f"{op.name}: {fault}.", *(causes[:3] or ["Its inputs are finite."])]
    message = "\n  ".join([*lines, f"FLAGS_check_nan_inf found this at {location}."])
    if not only_warn:
        raise RuntimeError(message)
    warnings.warn_explicit(message, RuntimeWarning, location.file, location.line)
    return result
