"""Makes an ordinary op of a C++ operator.

Such an op computes out of place: an input that the kernel edits is copied first. The op of a
gradient takes, besides its declared inputs, each tensor that it is the gradient of, for the shape.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from sampan.core import DType, Tensor
from sampan.core.dispatch.modes import using_mode
from sampan.core.dispatch.op import Inference, Op
from sampan.core.dispatch.shape_inference import Spec, shapes_match, without_symbols
from sampan.core.ops import clone
from sampan.extension._abi import Library
from sampan.extension._declarations import DTYPES, KERNEL, SHAPES, Declaration


def _function(name: str, parameters: Mapping[str, str], call: Callable[..., Any]) -> Any:
    """Return ``call`` under other parameters. Their names and annotations define ops and rules."""
    declared = ", ".join(f"{key}: {kind!r}" for key, kind in parameters.items())
    scope = {"call": call, "__name__": __name__}
    exec(f"def function({declared}): return call({', '.join(parameters)})", scope)
    function: Any = scope["function"]
    function.__name__ = name
    return function


def tensors_of(value: Any) -> list[Any]:
    """Return the tensors of an input, which is one, a list, or None."""
    return list(value) if isinstance(value, (list, tuple)) else [] if value is None else [value]


def map_tensors(value: Any, function: Callable[[Any], Any]) -> Any:
    """Apply ``function`` to the tensors of an input."""
    return (
        None
        if value is None
        else list(map(function, value))
        if isinstance(value, (list, tuple))
        else function(value)
    )


class CustomOp(Op[list[Tensor]]):
    """Returns one flat list of outputs, which unless ``is_checked`` the kernel alone decides."""

    def __init__(
        self, library: Library, declared: Declaration, constants: Sequence[int], is_checked: bool
    ) -> None:
        self.library, self.declared, self._is_checked = library, declared, is_checked
        likes = declared.outputs if declared.level else []
        # An absent list is passed as an empty one.
        kinds = [
            "list[Tensor]" if slot.is_list else "Tensor | None" if slot.is_optional else "Tensor"
            for slot in (*declared.inputs, *likes)
        ]
        parameters = {f"x{at}": kind for at, kind in enumerate(kinds)}
        fixed = [f"x{at}" for at in (*constants, *range(len(declared.inputs), len(kinds)))]
        parameters |= {f"a{at}": "object" for at in range(len(declared.attributes))}
        name = f"custom_op.{declared.name}" if is_checked else f"custom_op.{declared.name}.eager"
        super().__init__(
            _function(name, {"xp": "", **parameters}, self), self._specs, False, constants=fixed
        )
        self._operands = len(kinds)

    def _call_library(self, function: int, inputs: Sequence[Any], arguments: Sequence[Any]) -> Any:
        declared = self.declared
        given = [
            None if slot.is_optional and not tensors_of(x) and slot.is_list else x
            for slot, x in zip(declared.inputs, inputs, strict=False)
        ]
        given = [*given, *arguments[self._operands :]][: declared.arities[function]]
        with using_mode(None):
            return self.library.request(declared.name, [declared.number, function, given])

    def output_templates(self, operands: Sequence[Any]) -> Iterator[Any]:
        """Yield for each output the operand that it is shaped like, or else an ellipsis."""
        declared = self.declared
        for at, slot in enumerate(declared.outputs):
            if declared.level:
                yield operands[len(declared.inputs) + at]
            else:
                yield (
                    operands[declared.in_place[slot.name]]
                    if slot.name in declared.in_place
                    else ...
                )

    def _inferred(
        self, function: int, part: str, arguments: Sequence[Any], count: int
    ) -> list[Any]:
        """Return the shapes or the dtypes of the ``count`` outputs that are like no operand."""
        declared = self.declared
        inputs = [
            map_tensors(
                x, lambda spec: without_symbols(spec.shape) if part == "shape" else spec.dtype
            )
            for x in arguments[: len(declared.inputs)]
        ]
        if declared.arities[function] < 0:
            if len(declared.outputs) != 1 or len(inputs) != 1 or not isinstance(arguments[0], Spec):
                raise ValueError(f"in a graph it needs SetInfer{part.capitalize()}Fn.")
            return inputs
        found: list[Any] = self._call_library(function, inputs, arguments)[0]
        if len(found) != count:
            raise ValueError(f"the inference of {part}s gave {len(found)}, but must give {count}.")
        return found

    def _specs(self, *arguments: Any) -> list[Spec]:
        output_templates = list(self.output_templates(arguments))
        count = sum(model is ... for model in output_templates)
        free = iter([Spec([], DType.FLOAT32)] * count)
        if count and self._is_checked:
            shapes = self._inferred(SHAPES, "shape", arguments, count)
            dtypes = self._inferred(DTYPES, "dtype", arguments, count)
            if None in dtypes:
                raise ValueError("the inference of dtypes gave an undefined one.")
            # Arithmetic on an unknown size gives some negative number.
            free = (
                Spec((max(size, -1) for size in shape), dtype)
                for shape, dtype in zip(shapes, dtypes, strict=True)
            )
        return [
            spec
            for model in output_templates
            for spec in tensors_of(next(free) if model is ... else model)
        ]

    def _run_body(self, arguments: Sequence[Any], inference: Inference) -> list[Tensor]:
        declared, edited = self.declared, self.declared.in_place.values()
        with using_mode(None):
            inputs = [
                map_tensors(x, clone) if at in edited else x
                for at, x in enumerate(arguments[: len(declared.inputs)])
            ]
            returned, afterwards = self._call_library(KERNEL, inputs, arguments)
            results = self._placed(returned, afterwards, list(self.output_templates(arguments)))
            del inputs, returned, afterwards
            for at, (result, spec) in enumerate(zip(results, inference.outputs, strict=True)):
                if result is None:
                    raise ValueError(f"{declared.name}: the kernel left output {at} without data.")
                fits = result.dtype is spec.dtype and shapes_match(result.shape, spec.shape)
                if self._is_checked and not fits:
                    raise ValueError(
                        f"{declared.name}: output {at} is {result.dtype.label}{result.shape}, but "
                        f"should be {spec.dtype.label}{spec.shape}."
                    )
            return [result if result._is_exclusive() else result.clone() for result in results]

    def _placed(
        self, returned: Any, afterwards: list[Any], output_templates: list[Any]
    ) -> list[Any]:
        """Return the outputs in order, from the kernel's result and from its edited arguments."""
        declared, made = self.declared, returned if isinstance(returned, list) else [returned]
        counts = [1 if model is ... else len(tensors_of(model)) for model in output_templates]
        free = [
            n
            for n, slot in zip(counts, declared.outputs, strict=True)
            if slot.name not in declared.in_place
        ]
        # The gradient of an absent input may be left out, or have a placeholder.
        spare = len(made) - sum(free)
        if spare not in (0, free.count(0)):
            raise ValueError(
                f"{declared.name}: the kernel returned {len(made)} tensors, but must return "
                f"{sum(free)}."
            )
        results = []
        for count, slot in zip(counts, declared.outputs, strict=True):
            if slot.name in declared.in_place:
                results += tensors_of(afterwards[declared.in_place[slot.name]])
            else:
                results, made = results + made[:count], made[count or bool(spare) :]
        if len(results) != sum(counts):
            raise ValueError(f"{declared.name}: the kernel added or removed an in-place tensor.")
        return results

    def grouped(self, tensors: Sequence[Tensor], operands: Sequence[Any]) -> list[Any]:
        """Return a tensor, a list of them or None for each declared output."""
        rest = iter(tensors)
        return [
            map_tensors(model, lambda _: next(rest)) for model in self.output_templates(operands)
        ]

    def differentiate_by(self, backward: CustomOp) -> None:
        """Add the rule that calls ``backward``."""
        own, other = self.declared, backward.declared
        inputs, outputs = ([slot.name for slot in slots] for slots in (own.inputs, own.outputs))
        needed = [slot.name for slot in other.inputs]
        settings = [each.name for each in own.attributes]
        known = {*inputs, *outputs, *(f"{name}@GRAD" for name in outputs)}
        if odd := {*needed} - known | {each.name for each in other.attributes} - {*settings}:
            raise ValueError(f"{other.name} takes {sorted(odd)}, which {own.name} does not have.")
        targets = gradient_targets(own, other)
        # The tape keeps only what the gradient reads.
        kept = [name in needed for name in inputs] + [False] * (self._operands - len(inputs))
        sources = ["grad", *(f"x{at}" if keeps else f"like_x{at}" for at, keeps in enumerate(kept))]
        sources += [f"a{at}" for at in range(len(settings))] + ["out"] * bool(
            {*outputs} & {*needed}
        )

        def rule(grad: list[Tensor], *given: Any) -> Any:
            # Paddle's kernels work on conjugate gradients, and rules do not.
            grad = list(map(_conjugate, grad))
            operands, values = given[: self._operands], given[self._operands :]
            named = dict(zip(inputs, operands, strict=False))
            named |= (
                zip(outputs, self.grouped(given[-1], operands), strict=True)
                if "out" in sources
                else ()
            )
            named |= zip(
                (f"{name}@GRAD" for name in outputs), self.grouped(grad, operands), strict=True
            )
            arguments = [*(named[name] for name in needed), *(operands[at] for at in targets)]
            chosen = [values[settings.index(each.name)] for each in other.attributes]
            results = backward.grouped(
                list(map(_conjugate, backward(*arguments, *chosen))), arguments
            )
            return results[0] if len(results) == 1 else tuple(results)

        self.gradient(*(f"x{at}" for at in targets))(
            _function("rule", dict.fromkeys(sources, ""), rule)
        )


def _conjugate(x: Tensor) -> Tensor:
    return x.conj() if x.dtype.is_complex else x


def gradient_targets(forward: Declaration, backward: Declaration) -> list[int]:
    """Return the positions of the inputs that ``backward`` gives gradients for."""
    names = [f"{slot.name}@GRAD" for slot in forward.inputs]
    if odd := [slot.name for slot in backward.outputs if slot.name not in names]:
        raise ValueError(f"{backward.name} gives {odd}, but can only give {names}.")
    return [names.index(slot.name) for slot in backward.outputs]
