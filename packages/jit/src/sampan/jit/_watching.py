"""Watches the Python state that a function can reach: attributes, globals, closures, containers.

What the function changes there is a side effect. What it leaves is what its trace assumes.
"""

from __future__ import annotations

import argparse
import collections
import dataclasses
import dis
import functools
import io
import itertools
import operator
import types
from collections.abc import Callable, Iterable, Iterator, MutableMapping
from typing import Any

from sampan.core import Tensor
from sampan.jit._nests import PLAIN, Leaf
from sampan.jit._origins import is_library, is_ours
from sampan.jit._snapshots import BUFFERS, Snapshot
from sampan.nn import Layer
from sampan.static.control import TensorArray

ABSENT: Any = type("Absent", (), {"__repr__": lambda _: "<absent>"})()
Slot = tuple[int, Any]

# A larger container is data, not settings: only its length is guarded, and no item is followed.
_LARGEST = 1000
_METHODS = (types.MethodType, types.BuiltinMethodType, types.MethodWrapperType)
_LAYER_PARTS = frozenset(
    {
        "training",
        "_parameters",
        "_buffers",
        "_sub_layers",
        "_forward_pre_hooks",
        "_forward_post_hooks",
    }
)
_UNWATCHED = frozenset(
    {"_static_functions", "_non_persistable_buffer_names_set", "__warningregistry__"}
)


class Cells(MutableMapping[str, Any]):
    """The variables that a function shares with the ones around it."""

    def __init__(self, *functions: Any) -> None:
        self.cells: dict[str, types.CellType] = {}
        for function in functions:
            self.cells.update(
                zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
            )

    def __getitem__(self, name: str) -> Any:
        try:
            return self.cells[name].cell_contents
        except ValueError:
            raise KeyError(name) from None

    def __setitem__(self, name: str, value: Any) -> None:
        self.cells[name].cell_contents = value

    def __delitem__(self, name: str) -> None:
        del self.cells[name].cell_contents

    def __iter__(self) -> Iterator[str]:
        return (name for name in self.cells if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


class _Slots(MutableMapping[str, Any]):
    """The attributes of an object that has no ``__dict__``."""

    def __init__(self, owner: Any) -> None:
        self._owner = owner
        members = (each for kind in type(owner).__mro__ for each in vars(kind).items())
        self._names = {name for name, x in members if isinstance(x, types.MemberDescriptorType)}

    def __getitem__(self, name: str) -> Any:
        if name not in self._names or not hasattr(self._owner, name):
            raise KeyError(name)
        return getattr(self._owner, name)

    def __setitem__(self, name: str, value: Any) -> None:
        object.__setattr__(self._owner, name, value)

    def __delitem__(self, name: str) -> None:
        object.__delattr__(self._owner, name)

    def __iter__(self) -> Iterator[str]:
        return (name for name in self._names if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def store(place: Any, key: Any, value: Any) -> None:
    """Set an entry of a mapping or an attribute of a class, or with ABSENT remove it."""
    if isinstance(place, type):
        delattr(place, key) if value is ABSENT else setattr(place, key, value)
    elif value is ABSENT:
        place.pop(key, None)
    else:
        place[key] = value


def _entries(place: Any) -> Any:
    return vars(place) if isinstance(place, type) else place


def _is_same(a: Any, b: Any) -> bool:
    return a is b or Leaf(a) == Leaf(b)


@dataclasses.dataclass(eq=False)
class Change:
    """An entry that was replaced or, with no ``key``, a list or a set that was edited."""

    place: Any
    key: Any
    old: Any
    new: Any
    label: str

    @property
    def slot(self) -> Slot:
        """What all changes to the same thing share."""
        return id(self.place), self.key

    def put(self, value: Any) -> None:
        """Make this the entry, or these the items."""
        if self.key is not ABSENT:
            store(self.place, self.key, value)
        else:
            self.place.clear()
            getattr(self.place, "update" if isinstance(self.place, set) else "extend")(value)

    def undo(self) -> None:
        """Put back what was there."""
        self.put(self.old)


@dataclasses.dataclass(eq=False)
class _Table:
    """A mapping or a namespace, as it was when first seen."""

    place: Any
    label: str
    before: dict[Any, Any]
    keys: set[Any] = dataclasses.field(default_factory=set)
    # Whether entries that the code does not name are none of its business.
    is_shared: bool = False


class Watch:
    """Follows only the attributes that the entered functions name, and all members of layers.

    Nothing shows or undoes the advance of an iterator, so ``meet_iterator`` gets the label of each
    one that is found, before any code can advance it.
    """

    def __init__(self, meet_iterator: Callable[[str], None]) -> None:
        self._meet_iterator = meet_iterator
        self._snapshots: list[Snapshot] = []
        self._modules: dict[int, _Table] = {}
        self._names: set[str] = set()
        self._seen: dict[int, Any] = {}
        self._tables: list[_Table] = []
        self._named: list[_Table] = []
        self._sequences: list[tuple[Any, str, list[Any]]] = []
        self._large: list[tuple[Any, str, list[Any]]] = []
        self._pending: list[tuple[Any, str]] = []

    def enter(self, function: Any) -> None:
        """Watch what a function that is about to run can reach."""
        names = set(_names_in(function.__code__)) - self._names
        self._names |= names
        for table in self._named:
            self._follow(table, names)
        if not is_ours(function.__globals__.get("__name__")):
            self._follow(self._module(function.__globals__, ""), _globals_in(function.__code__))
        cells = Cells(function)
        cells.cells = {name: cell for name, cell in cells.cells.items() if self._is_new(cell)}
        self._follow(self._add_table(cells, ""), cells.cells)
        self.add(
            [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()], "defaults"
        )

    def add(self, root: Any, label: str) -> None:
        """Watch what can be reached from ``root``."""
        self._pending.append((root, label))
        while self._pending:
            self._visit(*self._pending.pop())

    def has_seen(self, thing: Any) -> bool:
        """Return whether ``thing`` could be reached when it was looked for."""
        return id(thing) in self._seen

    def variables_holding(self, thing: Any) -> list[types.CellType]:
        """Return the watched variables of closures that hold ``thing``."""
        closures = [table.place for table in self._tables if isinstance(table.place, Cells)]
        return [c.cells[name] for c in closures for name, held in c.items() if held is thing]

    def _is_new(self, thing: Any) -> bool:
        is_new = id(thing) not in self._seen
        self._seen[id(thing)] = thing
        return is_new

    def _add_table(self, place: Any, label: str, is_shared: bool = False) -> _Table:
        self._tables.append(_Table(place, label, dict(_entries(place)), is_shared=is_shared))
        return self._tables[-1]

    def _module(self, variables: dict[str, Any], label: str) -> _Table:
        if id(variables) not in self._modules:
            self._is_new(variables)
            self._modules[id(variables)] = self._add_table(variables, label, is_shared=True)
        return self._modules[id(variables)]

    def _add_namespace(
        self, place: Any, label: str, is_shared: bool, also: Iterable[str] = ()
    ) -> None:
        if isinstance(place, type) or self._is_new(place):
            self._named.append(self._add_table(place, label, is_shared))
            self._follow(self._named[-1], self._names.union(also))

    def _follow(self, table: _Table, keys: Iterable[Any]) -> None:
        for key in keys:
            if key in table.before and key not in table.keys and key not in _UNWATCHED:
                table.keys.add(key)
                self._pending.append((table.before[key], _label(table, key)))

    def _visit(self, thing: Any, label: str) -> None:
        if isinstance(thing, (*PLAIN, Tensor, TensorArray)) or not self._is_new(thing):
            return
        if _can_advance(thing):
            self._meet_iterator(label)
        elif isinstance(thing, BUFFERS):
            self._snapshots.append(Snapshot(thing, label))
        elif isinstance(thing, dict):
            table = self._add_table(thing, label)
            self._follow(table, table.before if len(thing) <= _LARGEST else ())
        elif isinstance(thing, (list, set, collections.deque, tuple)):
            is_small = len(thing) <= _LARGEST
            if not isinstance(thing, tuple):
                (self._sequences if is_small else self._large).append((thing, label, list(thing)))
            if is_small:
                self._pending += [(item, f"{label}[{at}]") for at, item in enumerate(thing)]
        elif isinstance(thing, _METHODS):
            self._pending.append((thing.__self__, label))
        elif isinstance(thing, functools.partial):
            self._pending += [(part, label) for part in (thing.func, thing.args, thing.keywords)]
        elif isinstance(thing, types.ModuleType):
            if not is_library(thing.__name__):
                self._named.append(self._module(vars(thing), label))
                self._follow(self._named[-1], self._names)
        elif isinstance(thing, type):
            if not is_library(thing.__module__):
                self._add_namespace(thing, thing.__name__, is_shared=True)
                self._pending += [(base, label) for base in thing.__bases__]
        elif isinstance(getattr(thing, "__dict__", None), dict):
            self._visit_object(thing, label)
        elif hasattr(type(thing), "__slots__") and not is_library(type(thing).__module__):
            self._add_namespace(_Slots(thing), label, is_shared=False)

    def _visit_object(self, thing: Any, label: str) -> None:
        module = type(thing).__module__
        if isinstance(thing, Layer):
            # Sampan's own forward methods are never entered, so they may read any attribute.
            own = type(thing).__mro__[: type(thing).__mro__.index(Layer)]
            is_builtin = any(is_ours(kind.__module__) for kind in own)
            settings = (name for name, x in vars(thing).items() if not _can_advance(x))
            self._add_namespace(vars(thing), label, False, settings if is_builtin else _LAYER_PARTS)
        elif module.startswith("sampan.jit"):
            self._pending.append((getattr(thing, "__wrapped__", None), label))
        elif (
            is_ours(module)
            or not is_library(module)
            or isinstance(thing, (types.SimpleNamespace, argparse.Namespace))
        ):
            self._add_namespace(vars(thing), label, is_shared=False)
        self._pending.append((type(thing), label))

    def changes(self) -> list[Change]:
        """Return what differs now from when it was first seen."""
        found = []
        for table in self._tables:
            now = _entries(table.place)
            keys = self._names if table.is_shared else {**table.before, **now}
            for key in keys:
                old, new = table.before.get(key, ABSENT), now.get(key, ABSENT)
                if not _is_same(old, new) and key not in _UNWATCHED:
                    found.append(Change(table.place, key, old, new, _label(table, key)))
        for sequence, label, before in (*self._sequences, *self._large):
            if len(before) != len(sequence) or not all(map(_is_same, before, sequence)):
                found.append(Change(sequence, ABSENT, before, list(sequence), label))
        return found

    def edited_arrays(self) -> list[Snapshot]:
        """Return the arrays whose elements differ now from when they were first seen."""
        return [each for each in self._snapshots if not each.holds()]

    def guards(self, exempt: Iterable[Change]) -> Guards:
        """Return a check that all is still as it was first seen, but for the ``exempt`` places."""
        skipped = {change.slot for change in exempt}
        resized = {place for place, _ in skipped}
        entries = [
            (_entries(table.place), key, table.before[key])
            for table in self._tables
            for key in table.keys
            if (id(table.place), key) not in skipped
        ]
        sequences = [(s, before) for s, _, before in self._sequences if id(s) not in resized]
        sizes = [(s, len(before)) for s, before in sequences]
        sizes += [(s, len(before)) for s, _, before in self._large if id(s) not in resized]
        sizes += [
            (table.place, len(table.before))
            for table in self._tables
            if isinstance(table.place, dict)
            and not table.is_shared
            and id(table.place) not in resized
        ]
        return Guards(entries, sequences, sizes, self._snapshots)


class Guards:
    """Checks Python state against what a trace saw, with the loops in C."""

    def __init__(
        self,
        entries: list[tuple[Any, Any, Any]],
        sequences: list[tuple[Any, list[Any]]],
        sizes: list[tuple[Any, int]],
        snapshots: list[Snapshot],
    ) -> None:
        self._snapshots = snapshots
        fast = [entry for entry in entries if isinstance(entry[0], dict)]
        slow = [entry for entry in entries if not isinstance(entry[0], dict)]
        self._dicts, self._keys = [e[0] for e in fast], [e[1] for e in fast]
        self._others = [entry[:2] for entry in slow]
        self._sequences = [sequence for sequence, _ in sequences]
        self._sized, self._sizes = [s[0] for s in sizes], [s[1] for s in sizes]
        self.expected = [e[2] for e in fast + slow] + [x for _, items in sequences for x in items]

    def hold(self) -> bool:
        """Return whether nothing has changed."""
        if list(map(len, self._sized)) != self._sizes:
            return False
        if self._snapshots and not all(map(Snapshot.holds, self._snapshots)):
            return False
        now = [
            *map(dict.get, self._dicts, self._keys, itertools.repeat(ABSENT)),
            *[place.get(key, ABSENT) for place, key in self._others],
            *itertools.chain.from_iterable(self._sequences),
        ]
        return all(map(operator.is_, now, self.expected)) or all(map(_is_same, now, self.expected))


def _label(table: _Table, key: Any) -> str:
    if not isinstance(key, str) or not key.isidentifier():
        return f"{table.label}[{key!r}]"
    return (
        table.label
        if key in _LAYER_PARTS and key != "training"
        else f"{table.label}.{key}".lstrip(".")
    )


def _can_advance(thing: Any) -> bool:
    if isinstance(thing, io.IOBase):
        return not thing.closed and thing.readable()
    return isinstance(thing, Iterator)


@functools.lru_cache(maxsize=1024)
def _globals_in(code: types.CodeType) -> frozenset[str]:
    """Leave out attributes, or ``x.data`` would have every call compare a global ``data``."""
    if "globals" in code.co_names:
        return frozenset(_names_in(code))
    uses = (i for i in dis.get_instructions(code) if i.opname.endswith(("_GLOBAL", "LOAD_NAME")))
    inner = (_globals_in(each) for each in code.co_consts if isinstance(each, types.CodeType))
    return frozenset(each.argval for each in uses).union(*inner)


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names_in(constant)
        elif isinstance(constant, str) and constant.isidentifier():
            yield constant  # As for getattr.
