"""The notation for Paddle's ops: ``name=old_name(operands; attributes) outputs``.

``name`` is PIR's. The names after ``=``, divided by ``|``, are ProgramDesc's if they differ. Each
parameter is written ``name/old_name|Slot|Slots*:types=default``, where only the name is needed:

- Without types it is a tensor, or with ``*`` a list of them. Its old name defaults to ``Name``.
- An operand with types is a tensor in PIR but an attribute in ProgramDesc, where a tensor in one of
  the slots overrides it.
- There is one letter of `TYPES`, or one for PIR and one for ProgramDesc. ``-`` means absent.
- A leading ``_`` marks what the formats need but the meaning does not.

The outputs are ProgramDesc's slots in PIR's order, by default ``Out``. ``*`` marks a list, ``?``
one that only Paddle's own backward pass reads, and ``-`` such a one that PIR lacks.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

from sampan.io.program_desc import AttrType

_Function = TypeVar("_Function", bound=Callable[..., Any])

TYPES = {
    "b": ("bool", AttrType.BOOLEAN),
    "i": ("i32", AttrType.INT),
    "l": ("i64", AttrType.LONG),
    "f": ("f32", AttrType.FLOAT),
    "d": ("f64", AttrType.FLOAT64),
    "s": ("str", AttrType.STRING),
    "t": ("dtype", AttrType.INT),
    "p": ("place", AttrType.INTS),
    "A": ("intarray", AttrType.INTS),
    "I": ("[i32]", AttrType.INTS),
    "L": ("[i64]", AttrType.LONGS),
    "F": ("[f32]", AttrType.FLOATS),
    "D": ("[f64]", AttrType.FLOAT64S),
}

_SIGNATURE = re.compile(r"(\w+)(?:=([\w|]+))?\((.*?)(?:;(.*))?\)(.*)")
_PARAMETER = re.compile(r"(_?)(\w+)(?:/(\w+))?((?:\|\w+\*?)*)(\*?)(?::([\w-]+))?(?:=(.*))?")


class Parameter(NamedTuple):
    """One of an op's operands or attributes."""

    name: str
    old_name: str
    slots: list[str]
    is_operand: bool
    is_list: bool
    is_passed: bool
    pir_type: str
    desc_type: str
    default: Any

    @staticmethod
    def parse(text: str, is_operand: bool) -> Parameter:
        """Read the notation."""
        match = _PARAMETER.fullmatch(text)
        assert match, text
        hidden, name, old_name, slots, star, types, default = match.groups("")
        return Parameter(
            name,
            old_name or (name if types else name.capitalize()),
            slots.split("|")[1:],
            is_operand,
            bool(star),
            not hidden,
            types[:1],
            types[-1:],
            ast.literal_eval(default) if default else None,
        )


class Signature(NamedTuple):
    """One of Paddle's ops, with a function of its parameters in order that computes it."""

    name: str
    old_names: list[str]
    parameters: list[Parameter]
    outputs: list[str]
    function: Callable[..., Any]

    def call(self, arguments: Mapping[str, Any]) -> list[Any]:
        """Return a tensor, or a list of them, for each output that has a meaning."""
        passed = (each for each in self.parameters if each.is_passed)
        result = self.function(*(arguments.get(each.name, each.default) for each in passed))
        return list(result) if isinstance(result, tuple) else [result]


BY_NAME: dict[str, Signature] = {}
BY_OLD_NAME: dict[str, Signature] = {}


def define(text: str, function: Callable[..., Any]) -> None:
    """Add an op. Of two with one old name, ProgramDesc is read by the first."""
    match = _SIGNATURE.fullmatch(text)
    assert match, text
    name, old_names, operands, attributes, outputs = match.groups("")
    parameters = [Parameter.parse(each, True) for each in operands.split()]
    parameters += [Parameter.parse(each, False) for each in attributes.split()]
    olds = (old_names or name).split("|")
    BY_NAME[name] = Signature(name, olds, parameters, outputs.split() or ["Out"], function)
    for old in olds:
        BY_OLD_NAME.setdefault(old, BY_NAME[name])


def defines(*texts: str) -> Callable[[_Function], _Function]:
    """Like `define`, as a decorator."""

    def decorate(function: _Function) -> _Function:
        for text in texts:
            define(text, function)
        return function

    return decorate
