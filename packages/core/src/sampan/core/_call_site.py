"""Tells, from the caller's bytecode, what a tensor is being used to index.

``array[t]`` and ``names[t]`` both call ``t.__index__``. For a tensor of shape ``[1]``, Paddle 3
keeps the array's axis, which needs that call to fail, and Paddle 1 and 2 take an item of the list,
which needs it to succeed. Nothing else tells the two calls apart.
"""

from __future__ import annotations

import collections
import dis
import functools
import inspect
from types import CodeType, FrameType

import numpy as np

_SUBSCRIPTS = ("BINARY_SUBSCR", "STORE_SUBSCR")
_NAMES = ("LOAD_FAST", "LOAD_NAME", "LOAD_GLOBAL", "LOAD_DEREF")
_LITERALS = ("LOAD_CONST", "LOAD_SMALL_INT", "BUILD_LIST", "LIST_EXTEND")
_SLICES = ("BUILD_SLICE", "LOAD_CONST", "LOAD_SMALL_INT")


def _pop_operand(steps: list[dis.Instruction]) -> list[dis.Instruction]:
    """Remove and return the last steps, which put one value on the stack."""
    operand: list[dis.Instruction] = []
    depth = 0
    while steps and depth < 1:
        operand.insert(0, step := steps.pop())
        depth += dis.stack_effect(step.opcode, step.arg)
    if depth == 2 and isinstance(step.argval, tuple):  # One step loads two variables.
        steps.append(step._replace(argval=step.argval[0]))
    return operand


def _is_only_slices(index: list[dis.Instruction]) -> bool:
    count = index.pop().argval if index[-1].opname == "BUILD_TUPLE" else 1
    return all(index and _pop_operand(index)[-1].opname in _SLICES for _ in range(count))


@functools.lru_cache(256)
def _container(code: CodeType, offset: int) -> tuple[str, ...] | None:
    """Return the dotted name of what is indexed, empty if it has none, or None if no array is."""
    steps = [
        step
        for step in dis.get_instructions(code)
        if step.offset <= offset and step.opname != "EXTENDED_ARG"
    ]
    last = steps.pop()
    if last.opname not in _SUBSCRIPTS and (last.opname, last.argrepr) != ("BINARY_OP", "[]"):
        return None
    if _is_only_slices(_pop_operand(steps)) or steps[-1].opname in _LITERALS:
        return None
    attributes: list[str] = []
    while steps[-1].opname == "LOAD_ATTR":
        attributes.insert(0, steps.pop().argval)
    if not steps[-1].opname.startswith(_NAMES):
        return ()
    name = steps[-1].argval
    return name if isinstance(name, str) else name[-1], *attributes


def may_index_an_array(frame: FrameType) -> bool:
    """Return whether ``frame`` is at a subscript of what is, or might be, a NumPy array."""
    path = _container(frame.f_code, frame.f_lasti)
    if not path:
        return path is not None
    value = collections.ChainMap(dict(frame.f_locals), frame.f_globals).get(path[0])
    for attribute in path[1:]:
        value = inspect.getattr_static(value, attribute, None)
    return isinstance(value, np.ndarray) or not hasattr(value, "__getitem__")
