"""Lists what a function can ask for. It reads bytecode, so it needs no source."""

from __future__ import annotations

import dataclasses
import dis
import functools
import itertools
import re
import types
from collections.abc import Iterator, Sequence

_GETS = frozenset({"LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR"})
_SETS = frozenset({"STORE_ATTR", "DELETE_ATTR"})
_GLOBALS = frozenset({"LOAD_GLOBAL", "LOAD_NAME", "STORE_GLOBAL", "DELETE_GLOBAL"})
_VARIABLES = frozenset(
    {"LOAD_FAST", "LOAD_FAST_BORROW", "LOAD_FAST_CHECK", "LOAD_DEREF", "LOAD_GLOBAL"}
)
_CONSTANTS = frozenset({"LOAD_CONST", "LOAD_SMALL_INT"})
_JUMPS = frozenset({*dis.hasjrel, *dis.hasjabs})
_UNSUPPORTED = {
    "IMPORT_NAME": "imports a module",
    "LOAD_BUILD_CLASS": "defines a class",
    # A handler could catch an error that only tracing raises, or miss one that only a run does.
    "PUSH_EXC_INFO": "has a try statement",
    "SETUP_FINALLY": "has a try statement",
}
_FORMAT_FIELD = re.compile(r"\{[^{}]*\}")


@dataclasses.dataclass
class Usage:
    """The names in a function and in those that it defines."""

    paths: set[tuple[str, ...]] = dataclasses.field(default_factory=set)
    """Each global, with the attributes that are taken straight from it: ``np.random.rand``."""
    attributes: set[str] = dataclasses.field(default_factory=set)
    """All that it may get, set or delete."""
    foreign: set[str] = dataclasses.field(default_factory=set)
    """Those that may be a tensor's, and that serve more than the message of a ``raise``."""
    assigned: set[str] = dataclasses.field(default_factory=set)
    strings: set[str] = dataclasses.field(default_factory=set)
    probes: bool = False
    """Whether it can tell that an attribute is absent."""
    reflects: bool = False
    """Whether it computes the name of an attribute."""
    unsupported_reason: str | None = None


@functools.lru_cache(maxsize=4096)
def usage_of(code: types.CodeType) -> Usage:
    """Return what ``code`` names. Callers must not change it."""
    usage = Usage()
    _read(code, usage)
    return usage


def _read(code: types.CodeType, usage: Usage) -> None:
    steps = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
    for at, (step, is_raising) in enumerate(zip(steps, _raising(steps), strict=True)):
        name = step.argval
        if step.opname in _GLOBALS:
            taken = itertools.takewhile(lambda each: each.opname in _GETS, _after(steps, at))
            if not (name == "type" and is_raising):
                usage.paths.add((name, *(each.argval for each in taken)))
            if name in ("getattr", "hasattr"):
                usage.probes = True
                literal = _literal_name(list(itertools.islice(_after(steps, at), 12)))
                usage.reflects |= literal is None
                usage.foreign.update([literal] if literal else [])
        elif step.opname in _GETS | _SETS:
            usage.attributes.add(name)
            if step.opname in _SETS:
                usage.assigned.add(name)
            is_plain_own = _is_self(steps[at - 1]) and not (step.is_jump_target or name[:2] == "__")
            if not (is_plain_own or is_raising):
                usage.foreign.add(name)
        elif step.opname == "MATCH_CLASS":
            usage.probes = usage.reflects = True
        elif step.opname in _UNSUPPORTED and steps[at + 1].opname != "WITH_EXCEPT_START":
            usage.unsupported_reason = _UNSUPPORTED[step.opname]
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            _read(constant, usage)
        elif isinstance(constant, str):
            fields = set(re.findall(r"\.(\w+)", "".join(_FORMAT_FIELD.findall(constant))))
            usage.foreign |= fields
            usage.strings.add(constant)
            usage.attributes |= {constant} if constant.isidentifier() else fields


def _after(steps: Sequence[dis.Instruction], at: int) -> Iterator[dis.Instruction]:
    return (steps[later] for later in range(at + 1, len(steps)))


def _raising(steps: Sequence[dis.Instruction]) -> list[bool]:
    """Return for each step whether it leads straight to a ``raise``, which ends any trace."""
    marks, is_raising = [], False
    for step in reversed(steps):
        is_fork = step.opcode in _JUMPS or step.opname.startswith(("RETURN", "YIELD"))
        is_raising = step.opname == "RAISE_VARARGS" or (is_raising and not is_fork)
        marks.append(is_raising)
    return marks[::-1]


def _is_self(step: dis.Instruction) -> bool:
    # From Python 3.13 one step may name two variables, of which the second ends on top.
    name = step.argval[-1] if "_LOAD_FAST" in step.opname else step.argval
    return ("LOAD_FAST" in step.opname or step.opname == "LOAD_DEREF") and name == "self"


def _literal_name(steps: Sequence[dis.Instruction]) -> str | None:
    """Return ``name`` if the steps are the arguments ``(a.b, "name")``, with any plain default."""
    rest = list(itertools.dropwhile(lambda each: each.opname in _GETS, steps[1:]))
    if not (steps and steps[0].opname in _VARIABLES):
        return None
    given = list(itertools.takewhile(lambda each: each.opname in _CONSTANTS, rest))
    if not given or len(given) == len(rest) or not isinstance(given[0].argval, str):
        return None
    call = rest[len(given)]
    is_whole = call.opname in ("PRECALL", "CALL", "CALL_FUNCTION") and call.arg == 1 + len(given)
    return given[0].argval if is_whole else None
