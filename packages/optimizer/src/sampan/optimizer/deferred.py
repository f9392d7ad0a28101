"""Defers the elementwise ops of an update rule, to run them as one pass over a large parameter."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from sampan.core import DType, Tensor
from sampan.core.backends.base import HOST
from sampan.core.dispatch.modes import Mode, using_mode
from sampan.core.dispatch.op import Op
from sampan.core.ops.fused.elementwise import (
    MAX_LINKS,
    elementwise_chain,
    encode_chain,
    is_link,
    overwrite_chain,
)
from sampan.core.ops.fused.optimizer import overwrite_all
from sampan.kernels import _native

# Below this many elements, deferring an op costs more than its pass over memory.
_LEAST_SIZE = 1 << 16


def is_worth_deferring(param: Tensor) -> bool:
    """Return whether `DeferredOps` takes, and speeds up, the ops on tensors like ``param``."""
    has_kernels = param.dtype is DType.FLOAT32 or param.dtype.is_half
    return param.size >= _LEAST_SIZE and has_kernels and param._device == HOST


class DeferredOps(Mode):
    """Answers each elementwise op of one shape with a placeholder, to be computed on demand.

    Any other op gets its real inputs. The results are those of eager execution, to the bit, if
    nothing is written to in the meantime.
    """

    def __init__(self, shape: Sequence[int]) -> None:
        self._shape = tuple(shape)
        self._calls: dict[Tensor, tuple[Op[Any], list[Tensor]]] = {}
        self._values: dict[Tensor, Tensor] = {}
        self._halves: dict[Tensor, Tensor] = {}

    def upcast(self, x: Tensor) -> Tensor:
        """Return what stands for ``x`` in float32. The last pass reads half precision itself."""
        if not x.dtype.is_half:
            return x
        placeholder: Tensor = _native.shared_zeros(self._shape, DType.FLOAT32.code)
        self._halves[placeholder] = x
        return placeholder

    def __call__(self, op: Op[Any], arguments: Sequence[Any], /) -> Any:
        """Defer the call, or compute it."""
        with using_mode(None):
            if (operands := self._operands(op, arguments)) is None:
                self._evaluate([x for x, _ in op.tensors_in(arguments) if isinstance(x, Tensor)])
                return op(*op.map_inputs(lambda x, _: self._value_of(x), arguments))
        placeholder: Tensor = _native.shared_zeros(self._shape, DType.FLOAT32.code)
        self._calls[placeholder] = op, operands
        return placeholder

    def _operands(self, op: Op[Any], arguments: Sequence[Any]) -> list[Tensor] | None:
        """Return the arguments as tensors, if the call can be a link of a chain."""
        if not (is_link(op) and all(map(self._fits, arguments))):
            return None
        if not any(isinstance(x, Tensor) and x.ndim for x in arguments):
            return None
        return [op._convert(x, DType.FLOAT32.code) for x in arguments]

    def _fits(self, x: Any) -> bool:
        if isinstance(x, Tensor):
            return x.dtype is DType.FLOAT32 and x._shape in (self._shape, ())
        return type(x) in (int, float)

    def _value_of(self, x: Any) -> Any:
        if not isinstance(x, Tensor):
            return x
        if x in self._halves:
            self._values[x] = self._halves.pop(x).detach().astype(DType.FLOAT32)
        return self._values.get(x, x)

    def _pending(self, tensors: Iterable[Tensor]) -> list[Tensor]:
        """Return in order the placeholders without a value that ``tensors`` depend on."""
        needed, pending = set(tensors), list[Tensor]()
        for result, (_, operands) in reversed(self._calls.items()):
            if result in needed and result not in self._values:
                pending.insert(0, result)
                needed.update(operands)
        return pending

    def _chain(self, links: list[Tensor], results: list[Tensor]) -> tuple[Any, ...]:
        inputs, names, code = encode_chain({link: self._calls[link] for link in links})
        numbers = {link: number for number, link in enumerate(links)}
        return inputs, names, code, tuple(numbers[x] for x in results)

    def _evaluate(self, tensors: Collection[Tensor], spared: int = 0) -> list[Tensor]:
        """Compute what ``tensors`` need, but for the last ``spared`` links, and return those."""
        pending = self._pending(tensors)
        while len(pending) > spared:
            count = min(MAX_LINKS, len(pending) - spared)
            links, pending = pending[:count], pending[count:]
            wanted = set(tensors).union(*(self._calls[later][1] for later in pending))
            results = [link for link in links if link in wanted]
            inputs, *chain = self._chain(links, results)
            values = elementwise_chain(list(map(self._value_of, inputs)), *chain)
            self._values.update(zip(results, values, strict=True))
        return pending

    def writes(self, changes: Mapping[Tensor, Tensor]) -> list[partial[Any]]:
        """Return the op calls that, in turn, give each target its new value."""
        links = self._evaluate(changes.values(), MAX_LINKS)
        fused = {target: x for target, x in changes.items() if x in set(links)}
        known = [target for target in changes if target not in fused]
        values = [self._value_of(changes[target]).astype(target.dtype) for target in known]
        rest = partial(overwrite_all, known, values)
        if not fused:
            return [rest]
        inputs, *chain = self._chain(links, [*fused.values()])
        stored = [self._halves[x] if x in self._halves else self._value_of(x) for x in inputs]
        return [partial(overwrite_chain, list(fused), stored, *chain), rest]
