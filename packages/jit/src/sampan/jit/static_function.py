"""The callable that `to_static` makes, which chooses between a trace and the Python."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import operator
import types
import warnings
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from sampan.core import Parameter, Tensor, get_default_dtype, is_grad_enabled
from sampan.core.dispatch.modes import Mode, has_global_mode, override, using_mode
from sampan.core.dispatch.shape_inference import Spec
from sampan.core.dtypes import BY_CODE
from sampan.core.pytree import flatten, unflatten
from sampan.core.random import default_generator
from sampan.core.state import current_prepare
from sampan.jit import signature
from sampan.jit.ast_transform.transformer import rewritten_source
from sampan.jit.cache import RECOMPILE_LIMIT, TraceCache
from sampan.jit.concrete_program import ConcreteProgram, in_key_order, output_positions
from sampan.jit.context import TracingContext
from sampan.jit.convert_call import convert_call
from sampan.jit.errors import ConversionError, NeedsTapeError
from sampan.jit.interrupts import restores_modes
from sampan.jit.logging import decisions
from sampan.jit.rank_specialization import trace_for_all_ranks
from sampan.jit.signature import flatten_call
from sampan.jit.trace import Trace, TraceRequest
from sampan.jit.tracer.shape_env import Shapes
from sampan.kernels import _native
from sampan.nn import Layer
from sampan.static import InputSpec, Program, Variable, in_static_mode
from sampan.static.ir.graph import Location

_kind_of = operator.attrgetter("__class__", "ndim", "_dtype_code", "_device", "stop_gradient")
_shape_of = operator.attrgetter("_shape")

_is_enabled = True
_latest_traced: Callable[[], StaticFunction | None] = lambda: None  # noqa: E731


def enable_to_static(enable_to_static_bool: bool) -> None:
    """Choose whether converted functions run as graphs, or as the Python that they came from."""
    global _is_enabled
    if not isinstance(enable_to_static_bool, bool):
        raise TypeError(f"enable_to_static: expected True or False, not {enable_to_static_bool!r}.")
    _is_enabled = enable_to_static_bool


def is_to_static_enabled() -> bool:
    """Return what `enable_to_static` last chose."""
    return _is_enabled


def latest_traced() -> StaticFunction | None:
    """Return the function that a call last had to trace, if it still exists."""
    return _latest_traced()


class _PerInstance(dict[Any, "StaticFunction"]):
    """An object's own forms of its class's converted methods. A copy starts without them."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _PerInstance, ()


class _Inferring(Mode):
    """Has dropout and batch norm act as in inference, whatever their caller asks for."""

    def __init__(self, inner: Mode | None) -> None:
        self.inner = inner

    @override
    def by_phase(self, name: str, training: Any, inference: Callable[[], Tensor]) -> Tensor:
        return inference()


class StaticFunction:
    """A function that replays a trace where one applies, and otherwise is traced or runs."""

    def __init__(
        self,
        function: Callable[..., Any],
        input_spec: list[Any] | None,
        full_graph: bool,
        is_property: bool = False,
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self.dygraph_function, self.is_property = function, is_property
        self._specs, self._is_full_graph = input_spec, full_graph
        self._caches: dict[Any, TraceCache] = {}
        self._latest_call: tuple[Any, Shapes] | None = None
        # For `output_spec`, which names outputs by the results of a call.
        self._eager_results: list[weakref.ref[Tensor]] = []
        self._attempts = self._traces = 0
        self._has_warned, self._is_training = False, True
        self._description: tuple[Any, ConcreteProgram] | None = None
        self.fallback_reason: str | None = None
        """Why a call last ran as plain Python, or None if none has had to."""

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
            methods[self] = StaticFunction(
                method, self._specs, self._is_full_graph, self.is_property
            )
        return methods[self]

    def __reduce__(self) -> Any:
        function: Any = self.dygraph_function
        if not isinstance(function, types.MethodType):
            return function.__qualname__
        settings = self._specs, self._is_full_graph, self.is_property
        return _bind, (function.__func__, function.__self__, *settings)

    @restores_modes
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Return what the function would."""
        mode = _native.get_mode()
        if not _is_enabled or self.is_property:
            return self.dygraph_function(*args, **kwargs)
        if mode is not None and in_static_mode():
            return self._inline(args, kwargs)
        if not self._is_training:
            with using_mode(_Inferring(mode)):
                return self.dygraph_function(*args, **kwargs)
        treedef, tensors = flatten_call(args, kwargs)
        modes = not has_global_mode() if mode is None else current_prepare()
        settings = is_grad_enabled(), get_default_dtype(), _native.current_device(), modes
        key, shapes = (treedef, *map(_kind_of, tensors), settings), tuple(map(_shape_of, tensors))
        self._latest_call, cache = (key, shapes), self._caches.get(key)
        for trace in () if cache is None else cache.traces:
            numbers = trace.numbers_for(shapes)
            if numbers is not None and (inputs := trace.bind(tensors)) is not None:
                break
        else:
            if cache is None and signature.has_arrays(treedef):
                if self._is_full_graph or self._specs is not None or not tensors:
                    args, kwargs = signature.with_tensors((args, kwargs))
                    return self(*args, **kwargs)
                return self._fall_back("an argument is a NumPy array.", args, kwargs)
            made = self._new_trace(key, args, kwargs)
            if made is None:
                return self._run_eagerly(args, kwargs)
            trace, numbers, inputs = made, made.numbers_for(shapes), tensors + made.captured
        assert numbers is not None
        if self._is_full_graph:
            trace.check(inputs)
            return trace.finish(inputs, trace.compute(inputs), numbers)
        return self._replay(trace, tensors, inputs, numbers, args, kwargs)

    def _replay(
        self,
        trace: Trace,
        tensors: list[Tensor],
        inputs: list[Tensor],
        numbers: dict[int, Any],
        args: Any,
        kwargs: dict[str, Any],
    ) -> Any:
        """Run a trace in the default mode, where the Python has the last word on any trouble."""
        if not trace.takes(tensors, inputs):
            reason = "an argument has attributes, is also Python state, or is strided and edited."
            return self._fall_back(reason, args, kwargs)
        random_state = default_generator.get_state() if trace.is_random else None
        try:
            trace.check(inputs)
            outputs = trace.compute(inputs)
        except Exception as error:
            reason = f"its graph raised {type(error).__name__}: {error}"
        else:
            return trace.finish(inputs, outputs, numbers)
        if random_state is not None:
            default_generator.set_state(random_state)
        return self._fall_back(reason, args, kwargs)

    def _inline(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Record into the graph or the program that is being built."""
        if TracingContext.current() is not None:
            return convert_call(self.dygraph_function)(*args, **kwargs)
        return TracingContext(is_strict=False).run(
            lambda: self._inline(args, kwargs), _native.get_mode(), convert_call
        )

    def _fall_back(self, reason: str, args: Any, kwargs: dict[str, Any]) -> Any:
        self._explain(reason)
        return self._run_eagerly(args, kwargs)

    def _run_eagerly(self, args: Any, kwargs: dict[str, Any]) -> Any:
        result = self.dygraph_function(*args, **kwargs)
        if type(result) in (tuple, list) and all(isinstance(x, Tensor) for x in result):
            self._eager_results = list(map(weakref.ref, result))
        return result

    def _explain(self, reason: str) -> None:
        if reason != self.fallback_reason:
            self.fallback_reason = reason
            decisions.report(f"{self._name} runs eagerly, because {reason}")

    @functools.cached_property
    def _parameter_names(self) -> list[str]:
        return signature.positional_names(self.dygraph_function)

    def _new_trace(self, key: Any, args: Any, kwargs: dict[str, Any]) -> Trace | None:
        """Return a trace that is good for this call, or None to run it eagerly."""
        global _latest_traced
        _latest_traced = weakref.ref(self)
        dynamic_axes = signature.match(self._parameter_names, self._specs or [], args, kwargs)
        cache = self._caches.get(key) or TraceCache()
        if cache.has_given_up:
            return None
        if self._attempts >= RECOMPILE_LIMIT:
            reason = (
                f"it has been traced {self._attempts} times, as its shapes, its other arguments or "
                "the Python values that it reads keep changing."
            )
            self._explain(reason)
            if self._is_full_graph:
                self._warn(ConversionError(reason, self._where), "runs eagerly")
            return None
        tensors = flatten((args, kwargs))[1]
        if not self._is_full_graph and (cause := _fallback_reason(tensors)) is not None:
            self._explain(cause)
            return None
        shapes = tuple(map(_shape_of, tensors))
        dynamic = cache.dynamic_shapes(shapes, [dynamic_axes.get(x, ()) for x in tensors])
        # With full_graph, a spec asks for one graph, whose branches follow the sizes.
        example = None if self._is_full_graph and any(dynamic_axes.values()) else shapes
        trace: Trace | None
        try:
            trace = self._trace_for(cache, args, kwargs, dynamic, shapes, example)
        except Exception as error:
            if isinstance(error, NeedsTapeError):
                cache.give_up()
            elif self._is_full_graph:
                raise
            cache.failures += 1
            self._explain(_reason_for(error))
            trace = None
        if trace is not None:
            cache.traces, cache.failures = (trace, *cache.traces), 0
            self._traces += 1
        self._attempts += 1
        self._caches[key] = cache
        for caveat in () if trace is None else trace.caveats:
            self._warn(caveat, "is not traced exactly")
        return trace

    def _trace_for(
        self,
        cache: TraceCache,
        args: Any,
        kwargs: dict[str, Any],
        dynamic: Shapes,
        exact: Shapes,
        example: Shapes | None,
    ) -> Trace:
        """Return a trace for the ``dynamic`` shapes if the code allows it, or else for these."""
        is_strict, prepare = not self._is_full_graph, current_prepare()
        if dynamic != exact:
            try:
                request = self._request(args, kwargs, dynamic, is_strict)
                return Trace(
                    dataclasses.replace(
                        request, example=example, is_tentative=True, prepare=prepare
                    )
                ).prepare()
            except NeedsTapeError:
                raise
            except Exception as error:
                decisions.report(f"{self._name} needs static shapes, because {_reason_for(error)}")
        request = self._request(args, kwargs, exact, is_strict)
        trace = Trace(dataclasses.replace(request, prepare=prepare)).prepare()
        cache.needs_static_shapes |= dynamic != exact
        return trace

    def _request(
        self,
        args: Any,
        kwargs: dict[str, Any],
        shapes: Shapes | None = None,
        is_strict: bool = False,
    ) -> TraceRequest:
        treedef, tensors = flatten((args, kwargs))
        names = signature.tensor_names(self.dygraph_function, args, kwargs)
        arguments = [
            (
                (isinstance(x, Variable) and x._name) or names[x],
                Spec(shape, x.dtype),
                x.stop_gradient,
            )
            for x, shape in zip(tensors, shapes or map(_shape_of, tensors), strict=True)
        ]
        return TraceRequest(self.dygraph_function, treedef, arguments, self._where, is_strict)

    @property
    def _name(self) -> str:
        return str(getattr(self, "__qualname__", "the function"))

    @property
    def _where(self) -> Location:
        code = getattr(inspect.unwrap(self.dygraph_function), "__code__", None)
        return Location(code.co_filename, code.co_firstlineno) if code else Location.of_caller()

    def _warn(self, error: ConversionError, outcome: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            message = (
                f"to_static: {self._name} {outcome}, because {error.reason}\n  {error.location}"
            )
            warnings.warn_explicit(message, UserWarning, *error.location[:2])

    @property
    def code(self) -> str:
        """The function's source as it is converted."""
        function: Any = getattr(self.dygraph_function, "__func__", self.dygraph_function)
        return rewritten_source(inspect.unwrap(function)) or inspect.getsource(function)

    def get_concrete_program(self, *args: Any, **kwargs: Any) -> tuple[ConcreteProgram, Any]:
        """Return the graph for these tensors or specs, and a function that runs it."""
        bound = inspect.signature(self.dygraph_function).bind(*args, **kwargs)
        bound.apply_defaults()
        return self.concrete_program_specify_input_spec(bound.args), self

    def _position_of(self, output: Tensor) -> int | None:
        """Return where a variable of the graph, or a result of a call, lies among the outputs."""
        if isinstance(output, Variable):
            return output_positions.get(output._value)
        for trace in (each for cache in self._caches.values() for each in cache.traces):
            held = [ref() for ref in trace.latest_results]
            if any(each is output for each in held):
                results = [Tensor(0) if each is None else each for each in held]
                returned = in_key_order(unflatten(trace.treedef, results)[0])
                return next((at for at, each in enumerate(returned) if each is output), None)
        return next((at for at, ref in enumerate(self._eager_results) if ref() is output), None)

    def train(self) -> None:
        """Undo `eval`."""
        self._set_training("train", True)

    def eval(self) -> None:
        """Run a plain function eagerly from now on, with dropout and batch norm as in inference."""
        self._set_training("eval", False)

    def _set_training(self, caller: str, is_training: bool) -> None:
        if isinstance(self.class_instance, Layer):
            raise RuntimeError(f"{caller}: {self._name} is a Layer's method. Call the Layer's own.")
        self._is_training = is_training

    def get_traced_count(self) -> int:
        """Return how many times the function has been traced."""
        return self._traces

    @property
    def concrete_program(self) -> ConcreteProgram:
        """The trace for ``input_spec``, unknown sizes included, or else for the latest call."""
        return self.concrete_program_specify_input_spec()

    def _described(self) -> ConcreteProgram:
        """Return a `concrete_program` that lasts until the mode or the arguments change."""
        is_training = getattr(self.class_instance, "training", None)
        key = is_training, None if self._specs is not None else self._latest_call
        if self._description is None or self._description[0] != key:
            self._description = key, self.concrete_program
        return self._description[1]

    @property
    def main_program(self) -> Program:
        """The graph as a Program, whose variables include `inputs` and `outputs`."""
        return self._described().main_program

    @property
    def inputs(self) -> list[Variable]:
        """The variables that stand for the arguments."""
        return self._described().inputs

    @property
    def outputs(self) -> list[Variable]:
        """The variables that stand for the results, in one list."""
        return list(map(Variable, self._described().graph.outputs))

    def concrete_program_specify_input_spec(
        self, input_spec: Sequence[Any] | None = None
    ) -> ConcreteProgram:
        """Like `concrete_program`, for other specs."""
        return self._concrete_program(input_spec, inlines_sizes=True)

    def _concrete_program(
        self, input_spec: Sequence[Any] | None, inlines_sizes: bool
    ) -> ConcreteProgram:
        specs = self._specs if input_spec is None else signature.as_specs(input_spec)
        given = self._latest_specs() if specs is None else (specs, {})
        request = self._request(*signature.placeholders(list(given)))
        trace = trace_for_all_ranks(
            lambda specializer: restores_modes(Trace)(
                dataclasses.replace(request, specializer=specializer, inlines_sizes=inlines_sizes)
            )
        )
        for caveat in trace.caveats:
            self._warn(caveat, "is not traced exactly")
        return ConcreteProgram.of(self.dygraph_function, trace)

    @property
    def _has_arguments(self) -> bool:
        """Whether specs or an earlier call say what to trace it for."""
        return self._specs is not None or self._latest_call is not None

    def _latest_specs(self) -> tuple[Any, dict[str, Any]]:
        """Return the arguments of the latest call, with specs for its tensors."""
        if self._latest_call is None:
            raise ValueError(
                "to_static: there is no trace yet. Give an input_spec, or call it once converted."
            )
        (treedef, *kinds, _), shapes = self._latest_call
        specs = [
            InputSpec(shape, BY_CODE[kind[2]], stop_gradient=kind[-1])
            for kind, shape in zip(kinds, shapes, strict=True)
        ]
        args, kwargs = unflatten(treedef, specs)
        return args, kwargs

    def _latest_arguments(self) -> list[Any]:
        """Return specs for the positional arguments of the latest call."""
        args, kwargs = self._latest_specs()
        return list(inspect.signature(self.dygraph_function).bind(*args, **kwargs).args)

    def _left_out(self, specs: Sequence[Any]) -> dict[int, InputSpec]:
        """Return by position its own specs that an export's ``specs`` skip, or replace by True."""
        parameters = (
            inspect.signature(self.dygraph_function).parameters.values() if self._specs else ()
        )
        return {
            at: InputSpec(own.shape, own.dtype, own.name or each.name)
            for at, (own, each) in enumerate(zip(self._specs or (), parameters, strict=False))
            if isinstance(own, InputSpec) and each.kind <= each.POSITIONAL_OR_KEYWORD
            if (specs[at] is True if at < len(specs) else each.default is each.empty)
        }

    def rollback(self) -> Callable[..., Any]:
        """Return the original function. A method's object and its sublayers get theirs back."""
        owner = self.class_instance
        if owner is not None:
            vars(owner)[self.dygraph_function.__name__] = self.dygraph_function
        for layer in owner.sublayers(include_self=True) if isinstance(owner, Layer) else ():
            if isinstance(layer.forward, StaticFunction):
                vars(layer)["forward"] = layer.forward.dygraph_function
        return self.dygraph_function


def _fallback_reason(tensors: list[Tensor]) -> str | None:
    """Return why a call cannot be replayed whatever its function does, or None."""
    if _native.get_mode() is not None or has_global_mode():
        return "it is called under auto_cast, the profiler or FLAGS_check_nan_inf."
    odd = next((type(x) for x in tensors if type(x) not in (Tensor, Parameter)), None)
    return None if odd is None else f"an argument is a {odd.__name__}."


def _reason_for(error: Exception) -> str:
    if isinstance(error, ConversionError):
        return f"{error.reason}\n  {error.location}"
    return f"tracing raised {type(error).__name__}: {error}"


def _bind(function: Any, instance: Any, *settings: Any) -> StaticFunction:
    return StaticFunction(types.MethodType(function, instance), *settings)
