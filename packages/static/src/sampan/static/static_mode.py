"""Static mode: the builder that appends to the default programs."""

from __future__ import annotations

import contextlib
import dataclasses
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

from sampan.core import Tensor, no_grad, ops, unique_name
from sampan.core.arguments import as_int
from sampan.core.dispatch.modes import override, using_mode
from sampan.core.dispatch.shape_inference import UNKNOWN, Spec
from sampan.core.dtypes import DType, DTypeLike, dtype_or_default
from sampan.core.ops.copy import overwrite
from sampan.core.ops.inplace import is_recorded
from sampan.core.pytree import tree_leaves
from sampan.core.state import Make, keeping_idle_ops
from sampan.kernels import _native
from sampan.static.ir.builder import GraphBuilder, current_builder
from sampan.static.ir.graph import Instruction, Value
from sampan.static.ir.variable import Parameter, Variable
from sampan.static.operators import BackwardPass, Operator, Phase
from sampan.static.placeholders import fit_placeholder, is_unused
from sampan.static.program import (
    Program,
    default_main_program,
    default_startup_program,
    program_guard,
)


class _NameScope(threading.local):
    path = "/"


_name_scope = _NameScope()


@contextlib.contextmanager
def name_scope(prefix: str | None = None) -> Iterator[None]:
    """Label the block's operators, in their attribute ``op_namescope``. No name changes."""
    if not prefix:
        raise ValueError(f"name_scope: prefix is {prefix!r}, but must be a name.")
    previous, _name_scope.path = _name_scope.path, f"{_name_scope.path}{prefix}/"
    try:
        yield
    finally:
        _name_scope.path = previous


class ProgramBuilder(GraphBuilder):
    """Appends each op call to the default main program, and state's first values to startup."""

    def __init__(self) -> None:
        super().__init__(inlines_sizes=False)  # Any program may yet be exported.
        self._open: Operator | None = None

    def emit(self, instruction: Instruction) -> None:
        """Add an instruction to the open operator, or as an operator of its own."""
        self.emit_group(instruction.op.name, [instruction], None)

    def emit_group(
        self, name: str, instructions: list[Instruction], for_test: list[Instruction] | None
    ) -> None:
        """Add instructions to the innermost capture, or else to an operator."""
        with self.operator(name) as operator:
            into = self._captures[-1] if len(self._captures) > 1 else operator
            # A branch or a loop is a forward operator even if it holds an optimizer's.
            if into is not operator and default_main_program()._phase is not Phase.FORWARD:
                for_test = []
            if into.for_test is None and for_test is not None:
                into.for_test = list(into.instructions)
            into.instructions += instructions
            if into.for_test is not None:
                into.for_test += instructions if for_test is None else for_test

    @contextlib.contextmanager
    def operator(self, type: str) -> Iterator[Operator]:
        """Show what the block records as one operator. Inside another, it joins that one."""
        if self._open is not None:
            yield self._open
            return
        program = default_main_program()
        operator = self._open = Operator(type, program._phase, [], scope=_name_scope.path)
        try:
            yield operator
        finally:
            self._open = None
        if operator.instructions:
            program.global_block().ops.append(operator)
            program._changed()

    @contextlib.contextmanager
    def deriving(self, backward: BackwardPass) -> Iterator[None]:
        """Mark the operators that the block's instructions make up as those of a backward pass."""
        operators = default_main_program().global_block().ops
        start = len(operators)
        yield
        for each in operators[start:]:
            each.backward = backward
        # A loaded pass is an operator of its own, which has only just been opened.
        if self._open is not None and self._open.type == "sampan_gradients":
            self._open.backward = backward

    def history(self) -> list[Instruction]:
        """Return what runs before the next instruction, in the program and in the open blocks."""
        pending = [each for each in (self._open, *self._captures[1:]) if each is not None]
        return default_main_program()._instructions() + [
            instruction for each in pending for instruction in each.instructions
        ]

    def new_name(self, stem: str) -> str:
        """Return an unused name, without disturbing the numbers of layers."""
        return unique_name.generate(f"{stem}.tmp")

    def variable(self, value: Value) -> Variable:
        """Return a handle that the program can find by name."""
        return default_main_program().global_block()._add(Variable(value))

    def outside_value(self, key: object, name: str, source: Callable[[], Tensor]) -> Value:
        """Keep captured tensors with the program, so that they are freed with it."""
        self._outside = default_main_program()._outside
        return super().outside_value(key, name, source)

    @staticmethod
    def _local(variable: Variable) -> Variable:
        """Another program's variable means this one's of the same name, as a clone has."""
        block = default_main_program().global_block()
        is_foreign = variable.block is not None and variable.block is not block
        return block.vars.get(variable.name, variable) if is_foreign else variable

    def value_of(self, tensor: Tensor) -> Value:
        """Also take in state from another program, which the scope shares by name."""
        if not isinstance(tensor, Variable):
            return super().value_of(tensor)
        if not tensor.persistable:
            return self._local(tensor)._value
        block = default_main_program().global_block()
        if not block.has_var(tensor.name):
            block._add(tensor._copy_handle())
        return block.var(tensor.name)._value

    def point(self, variable: Variable, value: Value) -> None:
        """Keep no record of edits outside a capture, since this builder is never discarded."""
        program, variable = default_main_program(), self._local(variable)
        if len(self._captures) > 1 and is_unused(program, variable._value, self.history):
            fit_placeholder(program, variable, value.spec)
        super().point(variable, value)
        self._captures[0].edited.clear()
        program._changed()

    def assign(self, variable: Variable, tensor: Tensor) -> None:
        """Also give state that was declared without a shape that of its first value."""
        program, value = default_main_program(), variable._value
        if variable.persistable and is_unused(program, value, self.history):
            if UNKNOWN in tensor._shape and len(self._captures) == 1:
                # Its size may differ in each run, so it is a result that is left in the scope.
                result = self.value_of(ops.clone(tensor))
                result.name, result.persistable = value.name, True
                del program._placeholders[value.name]
                return self.point(variable, result)
            fit_placeholder(program, variable, Spec(tensor._shape, tensor.dtype))
        return super().assign(variable, tensor)

    # The methods below override the functions of `sampan.core.state` and of the optimizers.

    def _declare(self, name: str, make: Make, handle: Callable[[Value], Variable]) -> Variable:
        main, startup = default_main_program().global_block(), default_startup_program()
        with recording_into(startup) as builder, no_grad():
            with builder.capture() as making:
                first = make()
            spec = Spec(first._shape, first.dtype)
            known = main.vars.get(name, startup.global_block().vars.get(name))
            if known is not None and (known._shape, known.dtype) != (first._shape, first.dtype):
                raise ValueError(
                    f"The name {name} is wanted for {spec}, but is taken by {known!r}."
                )
            if not main.has_var(name):
                main._add(handle(Value(name, spec, persistable=True)))
            # State that is shared by name keeps the first value that it was declared with.
            if name not in startup._initializes:
                with builder.operator("initialize"):
                    for instruction in making.instructions:
                        builder.emit(instruction)
                    overwrite(main.var(name), first)
                startup._initializes.add(name)
        return main.var(name)

    @override
    def new_state(self, name: str, make: Make) -> Variable:
        """Declare a persistable variable."""
        return self._declare(name, make, Variable)

    @override
    def new_parameter(self, name: str, make: Make, **settings: Any) -> Variable:
        """Declare a parameter, or return the one that has this name already."""
        return self._declare(name, make, lambda value: Parameter(value, **settings))

    @override
    def initialize(self, state: Tensor, make: Make) -> None:
        """Have the startup program, or for a temporary the main one, write the value."""
        program = default_startup_program() if state.persistable else default_main_program()
        with recording_into(program):
            overwrite(state, make())

    @override
    def compute_gradients(self, *_: Any) -> NoReturn:
        """Fail: a program has no tape."""
        raise TypeError("grad: a program has no tape. Use static.gradients.")

    @override
    def apply_py_layer(self, layer: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Record ``forward``, unless a gradient is wanted."""
        if is_recorded(*tree_leaves((args, kwargs))):
            raise TypeError(
                f"{layer.__name__}: a program cannot hold a PyLayer's backward. Use "
                "static.py_func, or to_static in dynamic mode."
            )
        return super().apply_py_layer(layer, args, kwargs)

    @override
    def by_phase(self, name: str, training: Make, inference: Make) -> Tensor:
        """Record both, so that either computes the same Value."""
        with self.capture() as for_test, keeping_idle_ops():
            ops.clone(inference())
        with self.capture() as for_training:
            result = ops.clone(training())
        outputs = for_training.instructions[-1].outputs
        for_test.instructions[-1] = dataclasses.replace(for_test.instructions[-1], outputs=outputs)
        self.emit_group(name, for_training.instructions, for_test.instructions)
        return result

    @override
    @contextlib.contextmanager
    def updating(self, anchor: Tensor | None, startup: Program | None) -> Iterator[list[Operator]]:
        """Mark the block's operators as the optimizer's, in the program of ``anchor``."""
        program, appended = program_of(anchor), list[Operator]()
        start = len(program.global_block().ops)
        with program_guard(program, startup), program._in_phase(Phase.OPTIMIZE):
            yield appended
        appended += program.global_block().ops[start:]


def operator(type: str) -> contextlib.AbstractContextManager[object]:
    """Show the block's op calls as one operator, if they are being appended to a program."""
    builder = current_builder()
    return contextlib.nullcontext() if builder is None else builder.operator(type)


def program_of(tensor: Tensor | None) -> Program:
    """Return the program that a variable belongs to, or else the default one."""
    block = getattr(tensor, "block", None) if isinstance(tensor, Variable) else None
    return default_main_program() if block is None else block.program


@contextlib.contextmanager
def recording_into(program: Program) -> Iterator[ProgramBuilder]:
    """Append the block's op calls to ``program``, whatever the mode around it."""
    builder = ProgramBuilder()
    with program_guard(program), using_mode(builder):
        yield builder


@contextlib.contextmanager
def continuing(program: Program) -> Iterator[ProgramBuilder]:
    """Like `recording_into`, but stay inside any branch or loop that is being built in it."""
    builder = current_builder()
    if isinstance(builder, ProgramBuilder) and program is default_main_program():
        with builder.preparing(None):
            yield builder
    else:
        with recording_into(program) as builder:
            yield builder


def in_static_mode() -> bool:
    """Return whether this thread's op calls build a graph."""
    return current_builder() is not None


class _SharedBuilder(ProgramBuilder, threading.local):
    """One mode for any number of threads, each of which sees a builder of its own."""


_shared_builder = _SharedBuilder()


def start_recording() -> None:
    """Make this thread's op calls append to the default main program."""
    if not in_static_mode():
        _native.set_mode(ProgramBuilder())


def enable_static() -> None:
    """Make op calls append to the default main program, here and in threads that start later."""
    start_recording()
    _native.set_first_mode(_shared_builder)


def disable_static() -> None:
    """Make op calls compute at once, here and in threads that start later."""
    if in_static_mode():
        _native.set_mode(None)
    _native.set_first_mode(None)


@contextlib.contextmanager
def eager_mode() -> Iterator[None]:
    """Compute at once inside the block. The threads that the main one starts there do so too."""
    with using_mode(None), contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            stack.callback(_native.set_first_mode, _native.set_first_mode(None))
        yield


def data(
    name: str, shape: Sequence[int | None], dtype: DTypeLike | None = None, lod_level: int = 0
) -> Variable:
    """Declare an input of the default main program. A size of None or -1 may differ in each run."""
    if not in_static_mode():
        raise RuntimeError("data: inputs are declared in static mode. Call enable_static first.")
    sizes = _declared_shape(name, shape)
    lod = [Value(f"{name}@LOD{level}", Spec([UNKNOWN], DType.INT64)) for level in range(lod_level)]
    block = default_main_program().global_block()
    spec = Spec(sizes, dtype_or_default(dtype))
    if (known := block.vars.get(name)) is not None:
        # One name is one feed, so a second declaration can only repeat the first.
        declared = known.is_data, known.shape, known.dtype, known.lod_level
        if declared != (True, spec.shape, spec.dtype, lod_level):
            raise ValueError(
                f"data: the name {name} is wanted for {spec}, but is taken by {known!r}."
            )
        return known
    variable = block._add(Variable(Value(name, spec, blocks_gradient=True, lod=tuple(lod))))
    variable.is_data = variable.need_check_feed = True
    block.program._changed()
    return variable


def placeholder(name: str, dtype: DTypeLike, persistable: bool) -> Variable:
    """Declare a variable that gets its shape from a feed, or from what is assigned to it."""
    program = default_main_program()
    if program.global_block().has_var(name):
        return program.global_block().var(name)
    value = Value(name, Spec([UNKNOWN], dtype_or_default(dtype)), persistable=True)
    if not persistable:
        # A branch that does not assign it must still hand something on.
        with continuing(program) as builder, builder.operator("fill_constant"):
            zeros: Any = ops.zeros([1], dtype)
        made = program.global_block().vars.pop(zeros.name)._value
        made.name, made.spec, value = name, value.spec, made
    program._placeholders[name] = value
    return program.global_block()._add(Variable(value))


def _declared_shape(name: str, shape: Any) -> list[int]:
    """Return a declared shape, with UNKNOWN for None."""
    if not isinstance(name, str) or not isinstance(shape, (list, tuple)):
        raise TypeError(f"data: expected a name and a list of sizes, not {name!r} and {shape!r}.")
    sizes = [UNKNOWN if size is None else as_int("data", "a size", size) for size in shape]
    if min(sizes, default=0) < UNKNOWN:
        raise ValueError(f"data: {name} has shape {list(shape)}, but the only negative size is -1.")
    return sizes
