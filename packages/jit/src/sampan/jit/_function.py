"""`to_static`, and the callable that it makes."""

from __future__ import annotations

import functools
import inspect
import traceback
import types
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from sampan.core import Tensor, get_default_dtype, is_grad_enabled
from sampan.core.inference import Spec
from sampan.jit import _signature
from sampan.jit._calls import call, converting
from sampan.jit._concrete import ConcreteProgram
from sampan.jit._errors import ConversionError
from sampan.jit._nests import flatten, rebuild
from sampan.jit._origins import is_library
from sampan.jit._session import Session
from sampan.jit._trace import Trace, describe
from sampan.nn import Layer
from sampan.static import InputSpec, Variable, in_static_mode
from sampan.static.graph import Location

# How many signatures are cached, and how many traces of each for different Python state.
_MOST_SIGNATURES, _MOST_VARIANTS = 64, 8
# After this many traces, a function that still needs one for most calls is not worth tracing.
_PATIENCE = 32

_is_enabled = True


def enable_to_static(enable_to_static_bool: bool) -> None:
    """Choose whether converted functions run as graphs, or as the Python that they came from."""
    global _is_enabled
    if not isinstance(enable_to_static_bool, bool):
        raise TypeError(f"enable_to_static: expected True or False, not {enable_to_static_bool!r}.")
    _is_enabled = enable_to_static_bool


class _PerInstance(dict[Any, "StaticFunction"]):
    """An object's own forms of its class's converted methods. A copy starts without them."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _PerInstance, ()


class StaticFunction:
    """A function that is traced once for each kind of arguments, and then runs as a graph."""

    def __init__(
        self, function: Callable[..., Any], input_spec: list[Any] | None, full_graph: bool
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self.dygraph_function = function
        self._specs, self._is_full_graph = input_spec, full_graph
        # None marks a signature that runs eagerly.
        self._cache: dict[Any, list[Trace] | None] = {}
        self._latest: Trace | None = None
        self._calls = self._traces = 0
        self._is_eager = self._has_warned = False

    @property
    def class_instance(self) -> Any:
        """The object whose method this is, or None."""
        return getattr(self.dygraph_function, "__self__", None)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is None or self.class_instance is not None:
            return self
        methods = vars(instance).get("_static_functions")
        if methods is None or any(m.class_instance is not instance for m in methods.values()):
            methods = vars(instance)["_static_functions"] = _PerInstance()
        if self not in methods:
            method = types.MethodType(self.dygraph_function, instance)
            methods[self] = StaticFunction(method, self._specs, self._is_full_graph)
        return methods[self]

    def __reduce__(self) -> Any:
        function: Any = self.dygraph_function
        if not isinstance(function, types.MethodType):
            return function.__qualname__
        settings = self._specs, self._is_full_graph
        return _bind, (function.__func__, function.__self__, *settings)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Return what the function would."""
        if in_static_mode() and _is_enabled:
            return self._inline(args, kwargs)
        if self._is_eager or not _is_enabled:
            return self.dygraph_function(*args, **kwargs)
        try:
            found = self._find(args, kwargs)
        except _Untraceable as untraceable:
            key, error = untraceable.args
        else:
            return (
                self.dygraph_function(*args, **kwargs) if found is None else found[0].run(found[1])
            )
        # If the function fails eagerly too, that is the error to show, and no warning is due.
        result = self.dygraph_function(*args, **kwargs)
        self._remember(key, None)
        self._warn(error, "runs eagerly")
        return result

    def _inline(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Record into the graph or the program that is being built."""
        with converting(Session.current() or Session(is_strict=False)):
            return call(self.dygraph_function)(*args, **kwargs)

    def _find(self, args: Any, kwargs: dict[str, Any]) -> tuple[Trace, list[Tensor]] | None:
        """Return a trace and its inputs, or None to run eagerly."""
        structure, tensors = flatten((args, kwargs))
        key = structure, *map(describe, tensors), is_grad_enabled(), get_default_dtype()
        traces = self._cache.get(key, ())
        if traces is None:
            return None
        if not traces and _signature.has_arrays(structure):
            return self._find(*_signature.with_tensors((args, kwargs)))
        self._calls += 1
        if not traces and self._specs is not None:
            _signature.validate(self.dygraph_function, self._specs, args, kwargs)
        try:
            for trace in traces:
                if (inputs := trace.bind(tensors)) is not None:
                    break
            else:
                trace = self._trace(args, kwargs)
                inputs = tensors + trace.captured
                self._remember(key, [trace, *traces][:_MOST_VARIANTS])
                self._count(trace)
            trace.check(inputs)
        except Exception as error:
            if self._is_full_graph or isinstance(error, Warning):
                raise
            raise _Untraceable(key, error) from None
        self._latest = trace
        return trace, inputs

    def _trace(self, args: Any, kwargs: dict[str, Any]) -> Trace:
        structure, tensors = flatten((args, kwargs))
        names = _signature.tensor_names(self.dygraph_function, args, kwargs)
        arguments = [
            (
                (isinstance(x, Variable) and x._name) or names[x],
                Spec(x._shape, x.dtype),
                x.stop_gradient,
            )
            for x in tensors
        ]
        return Trace(
            self.dygraph_function, structure, arguments, self._where, not self._is_full_graph
        )

    def _count(self, trace: Trace) -> None:
        self._traces += 1
        for caveat in trace.caveats:
            self._warn(caveat, "is not traced exactly")
        if self._traces > _PATIENCE and 2 * self._traces > self._calls:
            self._is_eager = not self._is_full_graph
            reason = (
                f"{self._calls} calls have needed {self._traces} traces, as its shapes, its other "
                "arguments or the Python values that it reads keep changing."
            )
            outcome = "runs eagerly" if self._is_eager else "is slow"
            self._warn(ConversionError(reason, self._where), outcome)

    def _remember(self, key: Any, traces: list[Trace] | None) -> None:
        self._cache.pop(key, None)
        self._cache[key] = traces
        for oldest in list(self._cache)[:-_MOST_SIGNATURES]:
            self._cache.pop(oldest, None)

    @property
    def _where(self) -> Location:
        code = getattr(inspect.unwrap(self.dygraph_function), "__code__", None)
        return Location(code.co_filename, code.co_firstlineno) if code else Location.of_caller()

    def _warn(self, error: Exception, outcome: str) -> None:
        if self._has_warned:
            return
        self._has_warned = True
        if not isinstance(error, ConversionError):
            frames = reversed(list(traceback.walk_tb(error.__traceback__)))
            theirs = (
                Location(f.f_code.co_filename, line)
                for f, line in frames
                if not is_library(f.f_globals.get("__name__"))
            )
            reason = f"tracing raised {type(error).__name__}: {error}"
            error = ConversionError(reason, next(theirs, self._where))
        name = getattr(self, "__qualname__", "the function")
        message = f"to_static: {name} {outcome}, because {error.reason}\n  {error.location}"
        warnings.warn_explicit(message, UserWarning, *error.location)

    def get_traced_count(self) -> int:
        """Return how many times the function has been traced."""
        return self._traces

    @property
    def concrete_program(self) -> ConcreteProgram:
        """The trace for ``input_spec``, unknown sizes included, or else for the latest call."""
        return self.concrete_program_specify_input_spec()

    def concrete_program_specify_input_spec(
        self, input_spec: Sequence[Any] | None = None
    ) -> ConcreteProgram:
        """Like `concrete_program`, for other specs."""
        specs = self._specs if input_spec is None else _signature.as_specs(input_spec)
        trace = self._latest if specs is None else self._trace(_signature.placeholders(specs), {})
        if trace is None:
            raise ValueError("to_static: there is no trace yet. Give an input_spec, or call it.")
        for caveat in trace.caveats:
            self._warn(caveat, "is not traced exactly")
        return ConcreteProgram.of(self.dygraph_function, trace)

    @property
    def _has_arguments(self) -> bool:
        """Whether specs or an earlier call say what to trace it for."""
        return self._specs is not None or self._latest is not None

    def _latest_arguments(self) -> list[Any]:
        """Return specs for the positional arguments of the latest call."""
        if self._latest is None:
            raise ValueError(
                "There is no trace yet. Give an input_spec, or call it once converted."
            )
        fed = self._latest.graph.inputs
        args, kwargs = rebuild(
            self._latest.arguments, [InputSpec(v.spec.shape, v.spec.dtype, v.name) for v in fed]
        )
        return list(inspect.signature(self.dygraph_function).bind(*args, **kwargs).args)

    def rollback(self) -> Callable[..., Any]:
        """Return the original function. A method's object and its sublayers get theirs back."""
        owner = self.class_instance
        if owner is not None:
            vars(owner)[self.dygraph_function.__name__] = self.dygraph_function
        for layer in owner.sublayers(include_self=True) if isinstance(owner, Layer) else ():
            if isinstance(layer.forward, StaticFunction):
                vars(layer)["forward"] = layer.forward.dygraph_function
        return self.dygraph_function


def concrete_program_of(target: Any, input_spec: Sequence[Any] | None = None) -> ConcreteProgram:
    """Return the graph of a Layer or a function, converted or not, and leave it as it is.

    Without ``input_spec`` it must be converted, and have specs of its own or have been called.
    """
    forward = target.forward if isinstance(target, Layer) else target
    known = forward if isinstance(forward, StaticFunction) else StaticFunction(forward, None, True)
    specs = known._specs if input_spec is None else _signature.as_specs(input_spec)
    if specs is None:
        specs = known._latest_arguments()
    function = known.dygraph_function
    if isinstance(target, Layer) and (target._forward_pre_hooks or target._forward_post_hooks):
        function = target
    return StaticFunction(function, specs, full_graph=True).concrete_program


class _Untraceable(Exception):
    """Holds a signature, and the error that tracing it raised."""


def _bind(
    function: Any, instance: Any, specs: list[Any] | None, full_graph: bool
) -> StaticFunction:
    return StaticFunction(types.MethodType(function, instance), specs, full_graph)


def to_static(
    function: Any = None,
    input_spec: Sequence[Any] | None = None,
    build_strategy: Any = None,
    backend: str | None = None,
    *,
    full_graph: bool | None = False,
) -> Any:
    """Return a function, a method or a Layer that runs as a graph, forward and backward.

    It serves as a decorator too, with or without arguments. A Layer is changed in place.
    Arguments must fit ``input_spec`` if one is given. What a graph cannot express is an error with
    ``full_graph``, and otherwise makes the function run eagerly, with a warning.
    ``build_strategy`` and ``backend`` are hints, and change nothing.
    """
    specs = _signature.as_specs(input_spec)

    def convert(target: Any) -> Any:
        if isinstance(target, Layer):
            vars(target)["forward"] = convert(target.forward)
            return target
        if isinstance(target, (staticmethod, classmethod)):
            return type(target)(convert(target.__func__))
        if not callable(target) or isinstance(target, type):
            raise TypeError(f"to_static: expected a function, a method or a Layer, not {target!r}.")
        if isinstance(target, StaticFunction):
            kept = target._specs if specs is None else specs
            return StaticFunction(target.dygraph_function, kept, bool(full_graph))
        return StaticFunction(target, specs, bool(full_graph))

    return convert if function is None else convert(function)
