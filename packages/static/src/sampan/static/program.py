"""Programs as users see them: blocks of named variables and operators."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import numbers
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from sampan.core import DenseTensor, Scope, no_grad, seed, unique_name
from sampan.core.arguments import as_list
from sampan.core.dispatch.shape_inference import Spec
from sampan.core.dtypes import DTypeLike, dtype_or_default
from sampan.static.clone import copy_values
from sampan.static.converter import converter
from sampan.static.ir.builder import current_builder
from sampan.static.ir.graph import Graph, Instruction, Value, free_values
from sampan.static.ir.variable import Parameter, Variable
from sampan.static.operators import Operator, Phase
from sampan.static.scope import global_scope, scope_guard
from sampan.static.state import assign_present


class Block:
    """Variables by name, and the operators on them in order."""

    def __init__(self, program: Program, idx: int = 0, parent_idx: int = -1) -> None:
        self.program, self.idx, self.parent_idx = program, idx, parent_idx
        self.vars: dict[str, Variable] = {}
        self.ops: list[Operator] = []

    def _add(self, variable: Variable) -> Variable:
        variable.block = self
        self.vars[variable.name] = variable
        return variable

    def _rename_var(self, name: str, new_name: str) -> Variable:
        variable = self.vars.pop(name)
        if variable._value.name == name:
            variable._value.name = new_name
        variable.name = new_name
        return self._add(variable)

    def create_var(
        self,
        name: str | None = None,
        shape: Sequence[int] = (),
        dtype: DTypeLike | None = None,
        persistable: bool = False,
        stop_gradient: bool = False,
    ) -> Variable:
        """Return the variable ``name``, added if it is new.

        An op or a feed must give it a value.
        """
        name = name or unique_name.generate("_generated_var")
        if not self.has_var(name):
            spec = Spec(shape, dtype_or_default(dtype))
            self._add(
                Variable(Value(name, spec, persistable=persistable, stop_gradient=stop_gradient))
            )
        return self.var(name)

    def has_var(self, name: str) -> bool:
        """Return whether the block has a variable ``name``."""
        return name in self.vars

    def var(self, name: str) -> Variable:
        """Return the variable ``name``."""
        if name not in self.vars:
            raise ValueError(f"There is no variable named {name!r} in the program.")
        return self.vars[name]

    def all_parameters(self) -> list[Parameter]:
        """Return the parameters, in the order of their creation."""
        return [each for each in self.vars.values() if isinstance(each, Parameter)]

    def append_op(
        self,
        type: str | None = None,
        inputs: Mapping[str, Any] | None = None,
        outputs: Mapping[str, Any] | None = None,
        attrs: Mapping[str, Any] | None = None,
        stop_gradient: bool | None = None,
    ) -> Operator | None:
        """Call one of Paddle's ops or a custom one, and store its results in ``outputs``.

        Slots hold variables or their names. In dynamic mode, tensors with values compute at once.
        """
        return self._append_op(type, inputs, outputs, attrs, stop_gradient, None)

    def _append_op(
        self,
        type: str | None,
        inputs: Mapping[str, Any] | None,
        outputs: Mapping[str, Any] | None,
        attrs: Mapping[str, Any] | None,
        stop_gradient: bool | None,
        release: int | None,
    ) -> Operator | None:
        block = self.program.global_block()
        inputs, outputs = (
            {
                slot: [block.var(x) if isinstance(x, str) else x for x in as_list(listed)]
                for slot, listed in (slots or {}).items()
            }
            for slots in (inputs, outputs)
        )
        named = (x for listed in [*inputs.values(), *outputs.values()] for x in listed)
        # A trace's variables belong to no block.
        is_own = any(isinstance(x, Variable) and x.block is not None for x in named)
        count = len(block.ops)
        with no_grad() if stop_gradient else contextlib.nullcontext():
            into = self.program if is_own else None
            converter("append_op").append_op(into, type, inputs, outputs, attrs or {}, release)
        return block.ops[-1] if len(block.ops) > count else None

    def __str__(self) -> str:
        declared = [each for each in self.vars.values() if each.is_data or each.persistable]
        lines = [f"block {self.idx}:", *map(repr, declared), *map(repr, self.ops)]
        return "\n".join(lines).replace("\n", "\n    ")


class Program:
    """A computation that is built once, and that an Executor runs many times."""

    def __init__(self) -> None:
        self.blocks = [Block(self)]
        self._seed = 0
        self._version = 0
        self._phase = Phase.FORWARD
        # The persistable variables that this program gives their first value.
        self._initializes: set[str] = set()
        # By name, the Values of the variables that were declared without a shape.
        self._placeholders: dict[str, Value] = {}
        self._outside: dict[object, Value] = {}
        # What executors have compiled, most recently used last.
        self._executables: dict[Any, Any] = {}
        # The outputs that a loaded program was saved with.
        self._fetch_names: list[str] = []
        # Of a loaded program: the state that an `lr_scheduler` sets, any operator that has no form
        # for testing, and its files with the version that they stand for.
        self._rate_names: list[str] = []
        self._untestable: str | None = None
        self._source: tuple[int, dict[str, bytes]] | None = None
        # What a loaded program has in place of `Runner`, to use integer kernels if it is quantized.
        self._new_runner: Callable[[Graph], Any] | None = None

    @property
    def random_seed(self) -> int:
        """If not 0, the first run seeds the random state with it.

        In dynamic mode, which runs no program, that of a default program does so at once.
        """
        return self._seed

    @random_seed.setter
    def random_seed(self, value: int) -> None:
        if not isinstance(value, numbers.Integral):
            raise ValueError(f"random_seed must be an integer, not {value!r}.")
        self._seed = int(value)
        defaults = default_main_program(), default_startup_program()
        if value and self in defaults and current_builder() is None:
            seed(self._seed)

    def _changed(self) -> None:
        self._version += 1

    @contextlib.contextmanager
    def _in_phase(self, phase: Phase) -> Iterator[None]:
        previous, self._phase = self._phase, phase
        try:
            yield
        finally:
            self._phase = previous

    def _optimized_guard(self, *_: Any, **__: Any) -> contextlib.AbstractContextManager[None]:
        """Mark the block's operators as an optimizer's, which a clone for testing leaves out."""
        return self._in_phase(Phase.OPTIMIZE)

    _lr_schedule_guard = _optimized_guard

    def _instructions(self) -> list[Instruction]:
        return [each for operator in self.global_block().ops for each in operator.instructions]

    def _create_block(self, parent_idx: int | None = None) -> Block:
        self.blocks.append(Block(self, len(self.blocks), parent_idx or 0))
        return self.blocks[-1]

    @property
    def num_blocks(self) -> int:
        """The number of blocks. Branches and loops keep their bodies in their own operators."""
        return len(self.blocks)

    def block(self, index: int) -> Block:
        """Return the block at ``index``."""
        return self.blocks[index]

    def global_block(self) -> Block:
        """Return the outermost block."""
        return self.blocks[0]

    current_block = global_block

    def list_vars(self) -> Iterator[Variable]:
        """Yield every variable."""
        return (variable for block in self.blocks for variable in list(block.vars.values()))

    def all_parameters(self) -> list[Parameter]:
        """Return the parameters, in the order of their creation."""
        return self.global_block().all_parameters()

    def state_dict(self, mode: str = "all", scope: Scope | None = None) -> dict[str, DenseTensor]:
        """Return the values of the parameters ("param"), the other state ("opt") or both."""
        if mode not in ("param", "opt", "all"):
            raise ValueError(f"state_dict: mode is {mode!r}, but must be 'param', 'opt' or 'all'.")
        state = (x for x in self.list_vars() if x.persistable)
        chosen = (
            x for x in state if mode in ("all", "param" if isinstance(x, Parameter) else "opt")
        )
        return {x.name: x.get_value(scope) for x in chosen}

    def set_state_dict(self, state_dict: Mapping[str, Any], scope: Scope | None = None) -> None:
        """Give the variables the values that ``state_dict`` has: all, or on an error none."""
        with scope_guard(scope or global_scope()):
            assign_present([x for x in self.list_vars() if x.persistable], state_dict)

    def _with_operators(self, operators: Sequence[Operator]) -> Program:
        clone = Program()
        clone._seed, clone._placeholders = self._seed, dict(self._placeholders)
        clone._initializes, clone._outside = set(self._initializes), dict(self._outside)
        clone._rate_names, clone._untestable = self._rate_names, self._untestable
        clone._new_runner = self._new_runner
        block = clone.global_block()
        block.ops = [copy.copy(operator) for operator in operators]
        dropped = {v for each in self._instructions() for v in each.outputs}
        dropped -= {v for each in clone._instructions() for v in (*each.outputs, *each.reads())}
        for variable in self.list_vars():
            if variable._value not in dropped:
                block._add(variable._copy_handle())
        return clone

    def _for_test(self) -> list[Operator]:
        """Return the forward operators as a test runs them."""
        if self._untestable is not None:
            raise NotImplementedError(
                f"The file of this program does not say what its {self._untestable} does in a "
                "test. Save the clone for testing too."
            )
        return [
            dataclasses.replace(each, instructions=each.for_test or each.instructions)
            for each in self.global_block().ops
            if each.phase is Phase.FORWARD
        ]

    def clone(self, for_test: bool = False) -> Program:
        """Return a copy that shares this program's state in a scope.

        A copy for testing has no backward or optimizer operators, drops nothing out, and normalizes
        by the running statistics.
        """
        operators = self._for_test() if for_test else self.global_block().ops
        clone = self._with_operators(operators)
        if not for_test and self._source is not None and self._source[0] == self._version:
            clone._source = clone._version, self._source[1]
        copy_of = copy_values(clone.global_block().ops, list(clone.list_vars()))
        clone._outside = {key: copy_of(value) for key, value in clone._outside.items()}
        clone._placeholders = {name: copy_of(value) for name, value in clone._placeholders.items()}
        return clone

    @property
    def desc(self) -> Program:
        """The program itself, for Paddle's ``program.desc.serialize_to_string()``."""
        return self

    def serialize_to_string(self) -> bytes:
        """Return the whole program as a ProgramDesc, without the values of its state."""
        return converter("serialize_to_string").serialize(self)

    @staticmethod
    def parse_from_string(binary_str: bytes) -> Program:
        """Undo `serialize_to_string`."""
        program: Program = converter("parse_from_string").parse(binary_str)
        return program

    def _updates(self) -> list[Operator]:
        """Return the optimizers' operators, and the branches and loops that hold some."""
        weights = {each._value for each in self.all_parameters() if each.trainable}
        return [
            each
            for each in self.global_block().ops
            if each.phase is Phase.OPTIMIZE
            or (each.for_test is not None and not weights.isdisjoint(each._outputs()))
        ]

    def _prune(self, targets: Any) -> Program:
        """Return a copy with only the operators and the inputs that ``targets`` depend on."""
        clone = self._prune_with_input([], targets)
        block, kept = clone.global_block(), {getattr(x, "name", x) for x in as_list(targets)}
        kept.update(name for each in block.ops for name in each.input_arg_names)
        block.vars = {name: x for name, x in block.vars.items() if name in kept or not x.is_data}
        return clone

    def _prune_with_input(self, feeded_var_names: Sequence[str], targets: Any) -> Program:
        """Like `_prune`, leaving out what only computes the named variables."""
        block, wanted, kept = self.global_block(), set(), set()
        for target in as_list(targets) or [None]:
            if isinstance(target, Operator):
                kept.add(target.identity)
            elif isinstance(target, (Variable, str)):
                wanted.add(block.var(target if isinstance(target, str) else target.name)._value)
            else:
                raise ValueError("All targets of prune() can only be Variable or Operator.")
        # Fed state is only a first value, which the program may go on to change.
        fed = (block.var(name)._value for name in as_list(feeded_var_names))
        given = {value for value in fed if not value.is_state}
        for operator in reversed(block.ops):
            if operator.identity in kept or not (wanted - given).isdisjoint(operator._outputs()):
                kept.add(operator.identity)
                wanted.update(free_values(operator.instructions, []))
        return self._with_operators([each for each in block.ops if each.identity in kept])

    def to_string(self, throw_on_error: bool = False, with_details: bool = False) -> str:
        """Return a listing. Nothing in it can fail or is left out, whatever the arguments."""
        return "\n".join(map(str, self.blocks))

    __str__ = to_string


class _Defaults(threading.local):
    # Threads share the first pair, and each has its own guards.
    main, startup = Program(), Program()


_defaults = _Defaults()


def default_main_program() -> Program:
    """Return the program that ops are appended to."""
    return _defaults.main


def default_startup_program() -> Program:
    """Return the program that gives parameters and other state their first values."""
    return _defaults.startup


@contextlib.contextmanager
def program_guard(main_program: Program, startup_program: Program | None = None) -> Iterator[None]:
    """Make these the default programs inside the block."""
    chosen = main_program, _defaults.startup if startup_program is None else startup_program
    for name, program in zip(("main_program", "startup_program"), chosen, strict=True):
        if not isinstance(program, Program):
            raise TypeError(
                f"program_guard: {name} must be a Program, not {type(program).__name__}."
            )
    previous = switch_programs(*chosen)
    try:
        yield
    finally:
        switch_programs(*previous)


def switch_programs(main: Program | None, startup: Program | None) -> tuple[Program, Program]:
    """Replace the default programs that are given, and return the last pair."""
    previous = _defaults.main, _defaults.startup
    _defaults.main, _defaults.startup = main or previous[0], startup or previous[1]
    return previous
