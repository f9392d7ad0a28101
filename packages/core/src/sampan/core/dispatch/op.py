"""How an op is defined, and what happens when one is called.

A call goes to native code, which runs `Op.infer` once for each signature and remembers the result.
It then runs the kernel of the op's name if one accepts the signature, or else the op's body, and
records the call if an input needs a gradient. A mode, such as the one that builds a Program,
receives the call before any of this. docs/architecture.md walks through an example.
"""

from __future__ import annotations

import enum
import functools
import importlib
import inspect
import re
import types
from collections.abc import Callable, Sequence
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    ClassVar,
    Generic,
    NamedTuple,
    TypeAlias,
    TypeVar,
    overload,
)

import numpy as np

from sampan.core.backends import cpu  # noqa: F401  It registers itself.
from sampan.core.conversion import to_tensor
from sampan.core.dispatch import fallback
from sampan.core.dispatch.shape_inference import Elementwise, Spec
from sampan.core.dispatch.traits import Trait, with_implied
from sampan.core.dtypes import BY_CODE, DType
from sampan.core.tensor import Tensor
from sampan.kernels import _native

__all__ = ["Array", "Op", "Xp", "composite", "op", "registered_ops"]

Xp: TypeAlias = Any
"""The array library: NumPy on the CPU, and CuPy on a GPU."""

Array: TypeAlias = Annotated[Any, "Array"]
"""An array of that library."""

_Result = TypeVar("_Result")
_Function = TypeVar("_Function", bound=Callable[..., Any])
_Promote: TypeAlias = Callable[..., Sequence[DType]]

_NUMBERS: tuple[type, ...] = (bool, int, float, complex)
_BAD_INPUT = (TypeError, ValueError, IndexError, ZeroDivisionError, OverflowError)
# Making one takes several times as long as a small op does.
_kept_constant = functools.lru_cache(256, typed=True)(fallback.constant)
_registry: dict[str, Op[Any]] = {}


class Role(enum.IntEnum):
    """What a parameter takes, which its annotation says. Without one it takes a tensor."""

    ATTRIBUTE = 0
    TENSOR = 1
    OPTIONAL = 2
    LIST = 3

    @classmethod
    @functools.cache
    def of(cls, annotation: object) -> Role:
        """Return the role of a parameter annotated so."""
        text = str(annotation or "Array")
        if not re.search(r"\b(Array|Tensor)\b", text):
            return cls.ATTRIBUTE
        if re.search(r"\b(Sequence|list)\[", text):
            return cls.LIST
        return cls.OPTIONAL if re.search(r"\b(None|Optional)\b", text) else cls.TENSOR


class Source(enum.IntEnum):
    """What a gradient rule's parameter receives."""

    GRAD = 0
    OUTPUT = 1
    ARGUMENT = 2
    LIKE = 3
    AUXILIARY = 4


class Parameter(NamedTuple):
    """One of an op's parameters."""

    name: str
    role: Role
    is_constant: bool
    is_mutated: bool


@functools.cache
def _parameters(
    names: Sequence[str], hints: Sequence[object], constants: Sequence[str], mutates: Sequence[str]
) -> Sequence[Parameter]:
    # Many ops have the same ones.
    return [
        Parameter(name, Role.of(hint), name in constants or bool(mutates), name in mutates)
        for name, hint in zip(names, hints, strict=True)
    ]


class Rule(NamedTuple):
    """A gradient rule, with the op's parameters given by position."""

    function: Callable[..., Any]
    targets: list[int]
    sources: list[tuple[Source, int]]


class Inference(NamedTuple):
    """What is known of a call before it runs."""

    promoted: Sequence[DType]
    outputs: Sequence[Spec]
    returns_list: bool


def _as_spec(operand: Any) -> Any:
    return Spec(operand._dims, operand.dtype) if isinstance(operand, Tensor) else operand


def _parameter_names(function: Callable[..., Any]) -> tuple[str, ...]:
    if isinstance(function, Op):
        return function.parameter_names
    # `inspect.signature` would make up a good part of the import time.
    return function.__code__.co_varnames[: function.__code__.co_argcount]


class Op(_native.OpBase, Generic[_Result]):
    """An operation on tensors. `op` and `composite` make one."""

    __name__: str
    keyword_fallback: ClassVar[Callable[..., Any] | None] = None
    """Gets ``(op, names, args, kwargs)`` for a call with a keyword that is not among ``names``."""

    def __init__(
        self,
        body: Callable[..., Any],
        infer: Callable[..., Any],
        is_composite: bool,
        promote: _Promote | None = None,
        constants: Sequence[str] = (),
        mutates: Sequence[str] = (),
        auxiliary: int = 0,
        traits: Trait = Trait.NONE,
        unrolls: bool = False,
        transfers: bool = False,
        on_host: bool = False,
    ) -> None:
        self.name = self.__name__ = self.__qualname__ = body.__name__.removesuffix("_op")
        self.__doc__, self.__module__, self.__annotations__ = body.__doc__, body.__module__, {}
        if _registry.get(self.name, self).__module__ != self.__module__:
            raise ValueError(f"{_registry[self.name].__module__} already defines {self.name}.")
        names = _parameter_names(body)[0 if is_composite else 1 :]
        self.parameter_names, hints = names, tuple(map(body.__annotations__.get, names))
        for name in (*constants, *mutates):
            self._position(name)
        self.parameters = _parameters(names, hints, tuple(constants), tuple(mutates))
        self.body, self.is_composite = body, is_composite
        self.traits = with_implied(traits, isinstance(infer, Elementwise))
        self.is_stateful, self.is_mutating = Trait.STATEFUL in traits, bool(mutates)
        self.auxiliary, self.unrolls = auxiliary, unrolls
        self.transfers, self.on_host = transfers, on_host
        self.rules: list[Rule] = []
        self._infer, self._promote = infer, promote
        defaults = body.__defaults__ or ()
        self._configure(self.name, self.parameters, defaults, auxiliary, is_composite)
        _registry[self.name] = self

    if TYPE_CHECKING:

        def __call__(self, *args: Any, **kwargs: Any) -> _Result: ...  # noqa: D102

    def __repr__(self) -> str:
        return f"<op {self.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _find, (self.name, self.__module__)

    def _position(self, name: str) -> int:
        if name not in self.parameter_names:
            raise ValueError(f"{self.name}: there is no parameter named {name}.")
        return self.parameter_names.index(name)

    @functools.cached_property
    def _defaults(self) -> dict[str, Any]:
        values = self.body.__defaults__ or ()
        return dict(zip(reversed(self.parameter_names), reversed(values), strict=False))

    @functools.cached_property
    def __signature__(self) -> inspect.Signature:
        kind, empty = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.empty
        defaults = {**dict.fromkeys(self.parameter_names, empty), **self._defaults, "name": None}
        return inspect.Signature(
            [inspect.Parameter(name, kind, default=value) for name, value in defaults.items()]
        )

    @functools.cached_property
    def _function(self) -> Any:
        """An equivalent Python function, which claims to stand where the body does."""
        code = self.body.__code__
        slots = "".join(f"_{position}, " for position in range(len(self.parameters)))
        function = eval(f"lambda op: lambda {slots}name: op({slots})")(self)
        function.__defaults__ = (*(self.body.__defaults__ or ()), None)
        function.__code__ = function.__code__.replace(
            co_varnames=(*self.parameter_names, "name"),
            co_name=code.co_name,
            co_filename=code.co_filename,
            co_firstlineno=code.co_firstlineno,
        )
        return function

    # Registries tell functions from layers with `inspect.isfunction`, which trusts `__class__`, and
    # then read a function's attributes. A real function around the op would slow every call.
    if not TYPE_CHECKING:
        __class__ = property(lambda _: types.FunctionType)
        __code__ = property(lambda self: self._function.__code__)
        __defaults__ = property(lambda self: self._function.__defaults__)
        __closure__ = property(lambda self: self._function.__closure__)
        __globals__ = property(lambda self: self.body.__globals__)
        __kwdefaults__ = None

    def gradient(
        self, *inputs: str, survives_edits: bool = False, arguments: Sequence[str] = ()
    ) -> Callable[[_Function], _Function]:
        """Register the decorated function as the gradient rule for ``inputs``.

        Its parameters say what the tape keeps: ``grad``, ``out``, ``auxiliary`` for the last output
        alone, any of the op's parameters, or ``like_x`` for the shape and dtype of ``x`` alone. It
        returns one gradient for each input, and need not undo broadcasting or conjugate. None
        stands for no gradient.

        The rule may itself be an op, which a backward pass can fuse or run in place. ``arguments``
        then says what to pass it, if the names of its parameters do not.

        A backward pass refuses a kept tensor that has been edited in place. With ``survives_edits``
        the edit copies it first, which suits a rule that keeps one that Paddle's does not.
        """

        def source(name: str) -> tuple[Source, int]:
            if name in ("grad", "out"):
                return (Source.GRAD if name == "grad" else Source.OUTPUT), 0
            if name == "auxiliary" and self.auxiliary:
                return Source.AUXILIARY, 0
            if name.startswith("like_"):
                return Source.LIKE, self._position(name.removeprefix("like_"))
            return Source.ARGUMENT, self._position(name)

        def register(function: _Function) -> _Function:
            sources = list(map(source, arguments or _parameter_names(function)))
            self.rules.append(Rule(function, list(map(self._position, inputs)), sources))
            self._add_rule(*self.rules[-1], survives_edits)
            return function

        return register

    @functools.cached_property
    def inputs(self) -> list[tuple[int, Parameter, bool]]:
        """The parameters that take tensors, each with its position and whether it takes a list."""
        listed = enumerate(self.parameters)
        return [(at, p, p.role is Role.LIST) for at, p in listed if p.role is not Role.ATTRIBUTE]

    @functools.cached_property
    def attribute_positions(self) -> list[int]:
        """The positions of the other parameters."""
        return [at for at, p in enumerate(self.parameters) if p.role is Role.ATTRIBUTE]

    def map_inputs(
        self, function: Callable[[Any, Parameter], Any], arguments: Sequence[Any]
    ) -> list[Any]:
        """Return ``arguments`` with ``function`` applied to each input, in lists too."""
        mapped = list(arguments)
        if len(mapped) != len(self.parameters):
            raise ValueError(f"{self.name}: got {len(mapped)} of {len(self.parameters)} arguments.")
        for at, parameter, is_list in self.inputs:
            if is_list:
                mapped[at] = [function(item, parameter) for item in mapped[at]]
            else:
                mapped[at] = function(mapped[at], parameter)
        return mapped

    def tensors_in(self, arguments: Sequence[Any]) -> list[tuple[Tensor, Parameter]]:
        """Return the inputs that are there, each with its parameter."""
        found: list[tuple[Tensor, Parameter]] = []
        self.map_inputs(lambda x, parameter: found.append((x, parameter)), arguments)
        return [pair for pair in found if pair[0] is not None]

    def adapt(self, arguments: Sequence[Any]) -> list[Any]:
        """Return ``arguments`` with NumPy inputs converted, or raise if one cannot be an input."""

        adapted = list(arguments)
        for at, parameter, is_list in self.inputs:
            value = adapted[at]
            if not is_list:
                if not isinstance(value, Tensor):
                    adapted[at] = self._as_input(value, parameter)
            elif isinstance(value, (list, tuple)):
                adapted[at] = [self._as_input(item, parameter) for item in value]
            else:
                raise TypeError(
                    f"{self.name}: {parameter.name} must be a list of tensors, "
                    f"not {type(value).__name__}."
                )
        return adapted

    def _as_input(self, value: Any, parameter: Parameter) -> Any:
        if (value is None and parameter.role is Role.OPTIONAL) or isinstance(value, Tensor):
            return value
        if self._promote is not None:
            if isinstance(value, np.generic):
                value = value.item()
            if isinstance(value, _NUMBERS):
                return next(kind for kind in _NUMBERS if isinstance(value, kind))(value)
            if isinstance(value, np.ndarray):
                return to_tensor(value)
        raise TypeError(
            f"{self.name}: {parameter.name} must be a Tensor, not {type(value).__name__}. "
            "to_tensor makes one."
        )

    def infer(self, *arguments: Any) -> Inference:
        """Validate a call, and return its promoted dtypes and its outputs' specs."""
        specs = self.adapt(arguments)
        operands: list[Any] = []
        for at, _, is_list in self.inputs:
            if is_list:
                specs[at] = list(map(_as_spec, specs[at]))
                operands += specs[at]
            else:
                specs[at] = _as_spec(specs[at])
                operands.append(specs[at])
        try:
            promoted = self._promote(*operands) if self._promote and operands else ()
            if promoted and list(promoted) != [getattr(x, "dtype", None) for x in operands]:
                retyped = (
                    None if operand is None else Spec(getattr(operand, "shape", ()), dtype)
                    for operand, dtype in zip(operands, promoted, strict=True)
                )
                specs = self.map_inputs(lambda *_: next(retyped), specs)
            result = self._infer(*specs)
            outputs = [result] if isinstance(result, Spec) else result
            for spec in outputs:
                if len(spec.shape) > _native.MAX_RANK:
                    raise ValueError(
                        f"the result has {spec.ndim} dimensions; {_native.MAX_RANK} is the most."
                    )
        except _BAD_INPUT as error:
            self._prefix_error(error)
            raise
        return Inference(promoted, outputs, not isinstance(result, Spec))

    def _prefix_error(self, error: Exception) -> None:
        if len(error.args) == 1 and not str(error).startswith(f"{self.name}: "):
            error.args = (f"{self.name}: {error}",)

    # Native dispatch calls the methods below.

    def _call_by_name(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Order the arguments. Paddle's last parameter, ``name``, only labels a graph node."""
        names = self.__signature__.parameters
        if Op.keyword_fallback and not kwargs.keys() <= names.keys():
            return Op.keyword_fallback(self, names, args, kwargs)
        try:
            bound = self.__signature__.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{self.name}: {error}") from None
        given = {**self._defaults, **bound.arguments}
        return self(*[given[name] for name in self.parameter_names])

    def _convert(self, value: Any, dtype_code: int) -> Tensor:
        if isinstance(value, Tensor):
            return value.astype(BY_CODE[dtype_code])
        try:
            # The two zeros of a float are equal keys, but different constants.
            make = _kept_constant if value or type(value) is int else fallback.constant
            return make(value, BY_CODE[dtype_code])
        except OverflowError:
            raise OverflowError(
                f"{self.name}: {value} is out of the range of {BY_CODE[dtype_code].label}."
            ) from None

    def _run_body(self, arguments: Sequence[Any], inference: Inference) -> Any:
        try:
            return fallback.run(self, arguments, inference)
        except _BAD_INPUT as error:
            self._prefix_error(error)
            raise


@overload
def op(
    infer: Callable[..., Spec], **options: Any
) -> Callable[[Callable[..., Any]], Op[Tensor]]: ...
@overload
def op(
    infer: Callable[..., Sequence[Spec]], **options: Any
) -> Callable[[Callable[..., Any]], Op[list[Tensor]]]: ...
def op(infer: Callable[..., Any], **options: Any) -> Callable[[Callable[..., Any]], Op[Any]]:
    """Define an op by a portable body, which takes the array library ``xp`` first.

    Parameters annotated Array, ``Array | None`` or ``Sequence[Array]`` are inputs, and the others
    attributes. The op takes the body's name, less any suffix ``_op``. The options are:

    - ``promote``: a rule from `sampan.core.promotion`. It also admits numbers as inputs.
    - ``constants``: the floating-point inputs that take no gradient.
    - ``auxiliary``: how many of the last outputs only serve the gradient rules.
    - ``mutates``: the inputs that the body overwrites. Such an op is never recorded.
    - ``traits``: what passes and auto-cast may rely on, from `sampan.core.dispatch.traits`.
    - ``transfers``: whether other inputs may be on another device than the first.
    - ``on_host``: whether the body gets NumPy and gives host tensors, whatever the device.
    """
    return lambda body: Op(body, infer, False, **options)


@overload
def composite(
    infer: Callable[..., Spec], **options: Any
) -> Callable[[Callable[..., Any]], Op[Tensor]]: ...
@overload
def composite(
    infer: Callable[..., Sequence[Spec]], **options: Any
) -> Callable[[Callable[..., Any]], Op[list[Tensor]]]: ...
def composite(infer: Callable[..., Any], **options: Any) -> Callable[[Callable[..., Any]], Op[Any]]:
    """Define an op by a body written in other ops, for a fused kernel to stand in for.

    If it has no gradient rules, a call that needs a gradient records the body's ops. So a fused
    gradient kernel is differentiable with no more work. The options are those of `op`, and
    ``unrolls`` for a body that cannot be recorded until its inputs' sizes are known.
    """
    return lambda body: Op(body, infer, True, **options)


def _find(name: str, module: str) -> Op[Any]:
    if name not in _registry:
        importlib.import_module(module)
    return _registry[name]


def registered_ops() -> dict[str, Op[Any]]:
    """Return every op defined so far, by name."""
    return dict(_registry)
