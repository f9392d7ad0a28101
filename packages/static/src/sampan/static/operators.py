"""The steps of a Program as users see them, each made of instructions."""

from __future__ import annotations

import dataclasses
import enum
from typing import Any

from sampan.core.dispatch.op import Role
from sampan.static.ir.graph import Instruction, Value, free_values


class Phase(enum.Enum):
    """The part of a training step that an operator belongs to."""

    FORWARD = "forward"
    BACKWARD = "backward"
    OPTIMIZE = "optimize"


@dataclasses.dataclass(eq=False)
class BackwardPass:
    """What a backward pass differentiates, which is all that a file keeps of it."""

    # Each target with its gradient.
    seeds: list[tuple[Value, Value]]
    sources: list[Value]
    stops: list[Value]
    # State that hands its gradient on to what was assigned to it.
    passing: list[Value]
    grads: dict[Value, Value] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(eq=False, repr=False)
class Operator:
    """One step of a program, made of one or more instructions."""

    type: str
    phase: Phase
    instructions: list[Instruction]
    # What a clone for testing runs in their place, if that differs.
    for_test: list[Instruction] | None = None
    scope: str = "/"
    backward: BackwardPass | None = None
    # Its copies in clones have the same.
    identity: object = dataclasses.field(default_factory=object)

    def _outputs(self) -> list[Value]:
        return [value for each in self.instructions for value in (*each.outputs, *each.mutates())]

    @property
    def input_arg_names(self) -> list[str]:
        """The names of the variables that it reads."""
        return [value.name for value in free_values(self.instructions, [])]

    @property
    def output_arg_names(self) -> list[str]:
        """The names of the variables that it writes."""
        return [value.name for value in self._outputs()]

    def all_attrs(self) -> dict[str, Any]:
        """Return the attributes of its instructions by name, and its `name_scope`."""
        return {"op_namescope": self.scope} | {
            parameter.name: argument
            for each in self.instructions
            for parameter, argument in zip(each.op.parameters, each.arguments, strict=True)
            if parameter.role is Role.ATTRIBUTE
        }

    def has_attr(self, name: str) -> bool:
        """Return whether it has the attribute ``name``."""
        return name in self.all_attrs()

    def attr(self, name: str) -> Any:
        """Return the attribute ``name``."""
        if not self.has_attr(name):
            raise ValueError(f"The operator {self.type} has no attribute {name!r}.")
        return self.all_attrs()[name]

    def __repr__(self) -> str:
        lines = list(map(str, self.instructions))
        if [each.op.name for each in self.instructions] == [self.type]:
            return lines[0]
        return "\n".join([f"{self.type}:", *lines]).replace("\n", "\n    ")
