"""What PD_BUILD_OP says of an operator."""

from __future__ import annotations

import numbers
import re
from typing import Any, NamedTuple

import numpy as np

KERNEL, SHAPES, DTYPES = range(3)

_SCALARS: dict[str, tuple[Any, type]] = {
    "bool": ((bool, np.bool_), bool),
    "int": (numbers.Integral, int),
    "int64_t": (numbers.Integral, int),
    "float": (numbers.Real, float),
    "double": (numbers.Real, float),
    "std::string": (str, str),
}
_BITS = {"int": 31, "int64_t": 63}


class Slot(NamedTuple):
    """An input or an output. The name of a gradient ends in @GRAD."""

    name: str
    is_list: bool
    is_optional: bool

    @staticmethod
    def parse(text: str) -> Slot:
        """Read a name with the marks of ``paddle::Vec`` and ``paddle::Optional``."""
        return Slot(re.sub("@VECTOR|@OPTIONAL", "", text), "@VECTOR" in text, "@OPTIONAL" in text)


class Attribute(NamedTuple):
    """A setting, of a scalar C++ type or a vector of one."""

    name: str
    scalar: str
    is_list: bool

    @staticmethod
    def parse(text: str) -> Attribute:
        """Read ``name: type``."""
        name, _, kind = text.replace(" ", "").partition(":")
        scalar = re.sub(r"^std::vector<(.*)>$", r"\1", kind)
        if scalar not in _SCALARS:
            raise ValueError(f"The attribute {text!r} has none of the types {list(_SCALARS)}.")
        return Attribute(name, scalar, scalar != kind)

    def convert(self, caller: str, given: Any) -> Any:
        """Return ``given`` as the plain value, or the tuple of them, that the type holds."""
        accepted, make = _SCALARS[self.scalar]
        is_sequence = isinstance(given, (list, tuple, np.ndarray))
        items = list(given) if is_sequence else [given]
        if is_sequence != self.is_list or not all(isinstance(item, accepted) for item in items):
            wanted = f"a list of {self.scalar}" if self.is_list else self.scalar
            raise TypeError(f"{caller}: {self.name} is {given!r:.200}, but must be {wanted}.")
        if (bits := _BITS.get(self.scalar)) and not all(-(2**bits) <= n < 2**bits for n in items):
            raise OverflowError(f"{caller}: {self.name} is {given}, too large for {self.scalar}.")
        return tuple(map(make, items)) if self.is_list else make(given)


class Declaration(NamedTuple):
    """An operator, or for a ``level`` of 1 or 2 its gradient or that one's."""

    number: int
    name: str
    level: int
    inputs: list[Slot]
    outputs: list[Slot]
    attributes: list[Attribute]
    # For each output that is written over an input, that input's position.
    in_place: dict[str, int]
    # How many parameters the kernel and the two inferences take, or -1 for one that is absent.
    arities: list[int]

    @staticmethod
    def parse(number: int, fields: list[Any]) -> Declaration:
        """Read the library's description, and check that it holds together."""
        name, level, *texts, pairs, arities = fields
        name += ["", "_grad", "_double_grad"][level]
        inputs, outputs = ([Slot.parse(text) for text in part] for part in texts[:2])
        names, attributes = [slot.name for slot in inputs], list(map(Attribute.parse, texts[2]))
        in_place = {Slot.parse(output).name: Slot.parse(input).name for input, output in pairs}
        if not {*in_place.values()} <= {*names} or not {*in_place} <= {s.name for s in outputs}:
            raise ValueError(
                f"{name}: SetInplaceMap has {pairs}, which are not inputs and outputs."
            )
        count = len(inputs) + len(attributes)
        if arities[KERNEL] != count or {*arities[1:]} - {-1, len(inputs), count}:
            raise ValueError(
                f"{name} has {len(inputs)} inputs and {len(attributes)} attributes, but its kernel "
                f"and its inferences of shape and dtype take {arities} parameters."
            )
        if level == 0 and (
            odd := [s.name for s in outputs if s.is_list and s.name not in in_place]
        ):
            raise ValueError(f"{name}: the output {odd[0]} is a vector, so it must be in place.")
        positions = {output: names.index(input) for output, input in in_place.items()}
        return Declaration(number, name, level, inputs, outputs, attributes, positions, arities)
