"""What the adapters of `fluid` share: the switch to static mode, op types and parameters."""

from __future__ import annotations

import functools
import inspect
import sys
import threading
import weakref
from collections.abc import Callable, Iterable
from typing import Any, ParamSpec, TypeVar

from paddle import _modes, _one_element
from paddle.fluid import _operators
from paddle.fluid._input_checks import check_inputs
from paddle.static.nn._helper import Helper
from sampan import static
from sampan.core import Tensor, ops, unique_name
from sampan.core.tensor import method
from sampan.static.ir.builder import GraphBuilder, current_builder
from sampan.static.ir.variable import serials
from sampan.static.static_mode import ProgramBuilder, operator, start_recording

__all__ = [
    "Helper",
    "activate",
    "as_sizes",
    "at_least_1d",
    "builds",
    "is_building",
    "layer",
    "named",
    "need_program",
    "operator",
    "recorder_for",
    "renamed",
    "session",
    "stored",
]

_P = ParamSpec("_P")
_Result = TypeVar("_Result")

ACTIVATIONS: dict[str, Callable[..., Tensor]] = {}
"""The layers that an ``act`` argument can name. Their modules enter them."""


class _Session(threading.local):
    """What Paddle 1.8 remembers while it is in dynamic mode."""

    # As the latest call of any Layer's `train` or `eval` left it.
    is_training = True
    # The results that a script can still ask for their gradients.
    results: weakref.WeakValueDictionary[int, Tensor] | None = None

    def start(self) -> None:
        self.is_training, self.results = True, weakref.WeakValueDictionary()
        _one_element.era.has_no_scalars = True
        _operators.install(_is_old_era)

    def stop(self) -> None:
        self.is_training, self.results = True, None
        _one_element.era.has_no_scalars = False

    def watch(self, result: _Result) -> _Result:
        if self.results is not None:
            for each in result if isinstance(result, (list, tuple)) else [result]:
                if isinstance(each, Tensor) and not each.is_leaf:
                    self.results[id(each)] = each
        return result


session = _Session()


def need_program() -> None:
    """Switch to static mode, which Paddle 1.8 starts in, unless the script has picked a mode."""
    if not (_modes.is_chosen or session.results is not None):
        start_recording()
        _operators.install(_is_old_era)


def _is_old_era() -> bool:
    return session.results is not None or (not _modes.is_chosen and is_building())


_refuse_truth = static.Variable.__bool__


def _is_true(x: static.Variable) -> bool:
    """Let ``if mask:`` ask whether a variable was given, as it does wherever there is a `fluid`."""
    # A comparison would be true whatever its value, which no script means.
    is_condition = x.dtype.label == "bool" and not x.is_data
    # A script that picks static mode is of 2.0 or later, and may mean a single number's value.
    is_number = _modes.is_chosen and not x.persistable and all(size == 1 for size in x.shape)
    return _refuse_truth(x) if is_condition or is_number or not is_building() else True


static.Variable.__bool__ = _is_true  # type: ignore[method-assign,assignment]


def is_building() -> bool:
    """Return whether op calls go to a Program, whose variables have names. A trace's have none."""
    return isinstance(current_builder(), ProgramBuilder)


def recorder_for(caller: str) -> GraphBuilder:
    """Return what builds the program, for a caller that has no dynamic form."""
    need_program()
    if (recorder := current_builder()) is None:
        raise RuntimeError(f"{caller} builds a program, and cannot be used in dynamic mode.")
    return recorder


def named(result: _Result, stem: str, skipped: int = 0, since: int = 0) -> _Result:
    """Name the variables in ``result`` as 1.8 does: ``fc_0.tmp_1`` after one ``skipped`` step.

    Those with a serial number before ``since`` keep their names.
    """
    if not is_building():
        return result
    for _ in range(skipped):
        unique_name.generate(f"{stem}.tmp")
    for each in result if isinstance(result, (list, tuple)) else [result]:
        if not isinstance(each, static.Variable) or each._serial < since or each.persistable:
            continue
        if each.block is not None:
            each.block._rename_var(each.name, unique_name.generate(f"{stem}.tmp"))
    return result


def _has_values(arguments: Iterable[Any]) -> bool:
    return any(
        _has_values(each)
        if isinstance(each, (list, tuple))
        else isinstance(each, Tensor) and not isinstance(each, static.Variable)
        for each in arguments
    )


def builds(function: Callable[_P, _Result]) -> Callable[_P, _Result]:
    """Call `need_program` first, unless an argument is a tensor with values to compute on."""

    @functools.wraps(function)
    def call(*args: _P.args, **kwargs: _P.kwargs) -> _Result:
        if not (_modes.is_chosen or _has_values([*args, *kwargs.values()])):
            need_program()
        if is_building():
            check_inputs(function, args, kwargs)
        return session.watch(function(*args, **kwargs))

    return call


def layer(type: str | None = None) -> Callable[[Callable[_P, _Result]], Callable[_P, _Result]]:
    """Like `builds`, and show the call as one operator: ``type``, or else the function's name."""

    def decorate(function: Callable[_P, _Result]) -> Callable[_P, _Result]:
        shown = type or function.__name__

        @functools.wraps(function)
        def call(*args: _P.args, **kwargs: _P.kwargs) -> _Result:
            if not is_building():
                return function(*args, **kwargs)
            start = next(serials)
            with operator(shown):
                result = function(*args, **kwargs)
            return named(result, str(kwargs.get("name") or unique_name.generate(shown)), 0, start)

        return builds(call)

    return decorate


def renamed(function: Callable[[Tensor], Tensor], type: str) -> Callable[..., Tensor]:
    """Return the layer ``type``, which applies ``function`` to its input ``x``."""

    def apply(x: Tensor, name: str | None = None) -> Tensor:
        return function(x)

    apply.__name__, apply.__qualname__, apply.__doc__ = type, type, function.__doc__
    return layer()(apply)


def stored(result: Tensor, out: Tensor | None) -> Tensor:
    """Return ``result``, or ``out`` with the result in it."""
    return result if out is None else ops.assign(result, out)


def at_least_1d(x: Tensor) -> Tensor:
    """Give a 0-D result the shape [1], since Paddle 1.8 has no 0-D tensors."""
    return x if x.ndim else x.reshape([1])


def activate(x: Tensor, act: str | None) -> Tensor:
    """Apply the activation that ``act`` names, if any, with Paddle 1.8's default settings."""
    if act is None:
        return x
    if act not in ACTIVATIONS:
        raise ValueError(f"There is no activation named {act!r}.")
    with operator(act):
        result: Tensor = inspect.unwrap(ACTIVATIONS[act])(x)
    return result


def as_sizes(sizes: Any, count: int | None) -> Any:
    """Turn a variable of ``count`` sizes into a vector of integers, however it was declared.

    `fluid.layers.data` gives it a batch axis and the dtype float32, which its feed need not have.
    """
    if isinstance(sizes, Tensor):
        return sizes.reshape([count or -1]).astype("int64")
    if isinstance(sizes, (list, tuple)):
        return [as_sizes(x, 1) if isinstance(x, Tensor) else x for x in sizes]
    return sizes
