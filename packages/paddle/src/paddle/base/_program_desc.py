"""A ``.pdmodel`` through the getters of Paddle's descriptions, with which VisualDL draws it."""

from __future__ import annotations

from typing import Any

from paddle.base.core import AttrType
from sampan.core.dtypes import DType, as_dtype
from sampan.io import program_desc


class VarDesc:
    """A variable of a saved program."""

    def __init__(self, var: program_desc.Var) -> None:
        self._var = var
        flags = {"is_parameter": var.is_parameter, "stop_gradient": var.stop_gradient}
        self._attrs = {name: flag for name, flag in flags.items() if flag is not None}

    def name(self) -> str:
        """Return its name."""
        return self._var.name

    def type(self) -> str:
        """Return the name of what it holds."""
        return f"VarType.{self._var.kind.name.replace('DENSE', 'LOD_TENSOR')}"

    def dtype(self) -> DType:
        """Return its dtype, which only a tensor has."""
        if self._var.dtype is None:
            raise ValueError(f"The variable {self.name()} is a {self.type()}, which has no dtype.")
        return as_dtype(self._var.dtype)

    def shape(self) -> list[int]:
        """Return its shape, in which -1 is unknown."""
        return list(self._var.shape)

    def persistable(self) -> bool:
        """Return whether it stays in the scope between runs."""
        return self._var.persistable

    def attr_names(self) -> list[str]:
        """Return the names of its attributes."""
        return list(self._attrs)

    def attr(self, name: str) -> Any:
        """Return an attribute."""
        return self._attrs[name]


class OpDesc:
    """An op of a saved program."""

    def __init__(self, op: program_desc.Op) -> None:
        self._op = op
        self._attrs = {"op_namescope": "/", **op.attrs}
        self._types = {"op_namescope": program_desc.AttrType.STRING, **op.attr_types}

    def type(self) -> str:
        """Return Paddle's name for it."""
        return self._op.type

    def inputs(self) -> dict[str, list[str]]:
        """Return the names of the variables that it reads, by slot."""
        return dict(self._op.inputs)

    def outputs(self) -> dict[str, list[str]]:
        """Return the names of the variables that it writes, by slot."""
        return dict(self._op.outputs)

    def attr_names(self) -> list[str]:
        """Return the names of its attributes."""
        return list(self._attrs)

    def attr(self, name: str) -> Any:
        """Return an attribute."""
        return self._attrs[name]

    def attr_type(self, name: str) -> AttrType:
        """Return how an attribute is stored."""
        return AttrType(self._types[name])


class BlockDesc:
    """A block of a saved program."""

    def __init__(self, block: program_desc.Block) -> None:
        self._block = block

    def all_vars(self) -> list[VarDesc]:
        """Return its variables."""
        return [VarDesc(var) for var in self._block.vars]

    def op_size(self) -> int:
        """Return the number of its ops."""
        return len(self._block.ops)

    def op(self, index: int) -> OpDesc:
        """Return one of its ops."""
        return OpDesc(self._block.ops[index])


class ProgramDesc:
    """The program in the bytes of a ``.pdmodel``, to read and not to edit."""

    def __init__(self, data: bytes) -> None:
        self._program = program_desc.parse(data)

    def num_blocks(self) -> int:
        """Return the number of its blocks."""
        return len(self._program.blocks)

    def block(self, index: int) -> BlockDesc:
        """Return one of its blocks, of which the first runs."""
        return BlockDesc(self._program.blocks[index])

    def serialize_to_string(self) -> bytes:
        """Return the bytes of a ``.pdmodel``."""
        return program_desc.serialize(self._program)
