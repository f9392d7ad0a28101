"""Declares Paddle's ops, once for both of its formats.

Names and types are PIR's, the format of Paddle 3. An argument that starts with ``legacy`` says
what differs in a ProgramDesc, the format of Paddle 1 and 2.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple, TypeVar

from sampan.io import program_desc as desc

_Function = TypeVar("_Function", bound=Callable[..., Any])


class AttrType(NamedTuple):
    """The type of an attribute, with its name in each format."""

    pir: str
    legacy: desc.AttrType
    is_list: bool = False
    is_integer: bool = False


BOOL = AttrType("bool", desc.AttrType.BOOLEAN)
INT32 = AttrType("i32", desc.AttrType.INT, is_integer=True)
INT64 = AttrType("i64", desc.AttrType.LONG, is_integer=True)
FLOAT32 = AttrType("f32", desc.AttrType.FLOAT)
FLOAT64 = AttrType("f64", desc.AttrType.FLOAT64)
STRING = AttrType("str", desc.AttrType.STRING)
DTYPE = AttrType("dtype", desc.AttrType.INT)
INT_ARRAY = AttrType("intarray", desc.AttrType.INTS, is_list=True, is_integer=True)
INT32_LIST = AttrType("[i32]", desc.AttrType.INTS, is_list=True, is_integer=True)
INT64_LIST = AttrType("[i64]", desc.AttrType.LONGS, is_list=True, is_integer=True)
FLOAT32_LIST = AttrType("[f32]", desc.AttrType.FLOATS, is_list=True)
FLOAT64_LIST = AttrType("[f64]", desc.AttrType.FLOAT64S, is_list=True)


@dataclass(eq=False, repr=False)
class Input:
    """A tensor, or a list of them. The op's function gets None for one that is absent."""

    name: str
    _: KW_ONLY
    legacy: str = ""
    """Its slot, by default the name with a capital."""
    is_list: bool = False
    unused: bool = False
    """A file needs it, but the op's function does not take it."""

    default = None

    def __post_init__(self) -> None:
        self.legacy = self.legacy or self.name.capitalize()

    @property
    def slots(self) -> list[Input]:
        """The inputs of a ProgramDesc that may hold it."""
        return [self]


@dataclass(eq=False, repr=False)
class Attr:
    """An attribute. One that is listed among an op's inputs is a tensor in PIR."""

    name: str
    type: AttrType
    default: Any = None
    _: KW_ONLY
    legacy: str = ""
    legacy_type: AttrType | None = None
    legacy_tensor: str | None = None
    """A slot whose tensor overrides the attribute."""
    legacy_tensor_list: str | None = None
    """A slot with a tensor for each element, which overrides both."""
    legacy_only: bool = False
    pir_only: bool = False
    unused: bool = False
    """A file needs it, but the op's function does not take it."""

    def __post_init__(self) -> None:
        self.legacy = self.legacy or self.name

    @functools.cached_property
    def slots(self) -> list[Input]:
        """The inputs of a ProgramDesc that may hold it. A later one overrides an earlier one."""
        listed = [(self.legacy_tensor, False), (self.legacy_tensor_list, True)]
        return [Input(self.name, legacy=slot, is_list=is_list) for slot, is_list in listed if slot]


@dataclass(eq=False, repr=False)
class Output:
    """A result, under the name of its slot in a ProgramDesc."""

    name: str
    _: KW_ONLY
    is_list: bool = False
    intermediate: bool = False
    """Only Paddle's own backward pass reads it, so the op's function may leave it out."""
    legacy_only: bool = False


Parameter = Input | Attr

PLACE = Attr("place", AttrType("place", desc.AttrType.INTS), [0, 0, ""], pir_only=True, unused=True)
"""Where an op puts a new tensor. A loaded model runs on one device."""

XSHAPE = Output("XShape", intermediate=True, legacy_only=True)
"""The shape of the input, which a ProgramDesc keeps for the backward pass."""


@dataclass(eq=False, repr=False)
class PaddleOp:
    """One of Paddle's ops, with the function that computes it in Sampan's."""

    name: str
    legacy_names: list[str]
    inputs: list[Parameter]
    attrs: list[Attr]
    outputs: list[Output]
    function: Callable[..., Any]

    @property
    def parameters(self) -> list[Parameter]:
        """The inputs, and then the attributes."""
        return [*self.inputs, *self.attrs]

    @functools.cached_property
    def used(self) -> list[Parameter]:
        """The parameters that the function takes."""
        return [each for each in self.parameters if not each.unused]

    @property
    def is_optimizer(self) -> bool:
        """Whether its results are the new values of a parameter and its state."""
        return self.outputs[0].name == "ParamOut"

    def call(self, arguments: Mapping[str, Any]) -> list[Any]:
        """Return a tensor, or a list of them, for each output that the function computes."""
        result = self.function(*[arguments.get(each.name, each.default) for each in self.used])
        return list(result) if isinstance(result, tuple) else [result]


PIR_OPS: dict[str, PaddleOp] = {}
LEGACY_OPS: dict[str, PaddleOp] = {}


def import_op(
    name: str,
    function: Callable[..., Any],
    *,
    legacy: str | Sequence[str] = (),
    inputs: Sequence[str | Parameter] = (),
    attrs: Sequence[Attr] = (),
    outputs: Sequence[str | Output] = ("Out",),
) -> None:
    """Declare one of Paddle's ops, so that files may hold it and exports may emit it.

    Args:
        name: Its name in PIR.
        function: Computes it from the inputs and then the attributes, in order. It returns a
            tuple for several outputs, and a list for an output that is one.
        legacy: Its names in a ProgramDesc, of which an export writes the first. If two ops share
            one, a ProgramDesc is read by the one that is declared first.
        inputs: In PIR's order. A string is short for an `Input` of that name.
        attrs: The attributes.
        outputs: In PIR's order. A string is short for an `Output` of that name.
    """
    if name in PIR_OPS:
        raise ValueError(f"Paddle's op {name} is declared twice.")
    op = PIR_OPS[name] = PaddleOp(
        name,
        [legacy] if isinstance(legacy, str) else list(legacy or [name]),
        [Input(each) if isinstance(each, str) else each for each in inputs],
        list(attrs),
        [Output(each) if isinstance(each, str) else each for each in outputs],
        function,
    )
    for each in op.legacy_names:
        LEGACY_OPS.setdefault(each, op)


def imports(
    name: str,
    *,
    legacy: str | Sequence[str] = (),
    inputs: Sequence[str | Parameter] = (),
    attrs: Sequence[Attr] = (),
    outputs: Sequence[str | Output] = ("Out",),
) -> Callable[[_Function], _Function]:
    """Like `import_op`, as a decorator."""

    def decorate(function: _Function) -> _Function:
        import_op(name, function, legacy=legacy, inputs=inputs, attrs=attrs, outputs=outputs)
        return function

    return decorate
