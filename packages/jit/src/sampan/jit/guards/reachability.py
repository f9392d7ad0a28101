"""Finds all that a function can reach, without running any of it."""

from __future__ import annotations

import argparse
import array
import collections
import enum
import functools
import io
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from sampan.core import Parameter, Size, Tensor
from sampan.jit.errors import ConversionError
from sampan.jit.guards import purity
from sampan.jit.guards.bytecode import usage_of
from sampan.jit.guards.snapshots import (
    BOOKKEEPING,
    MISSING,
    ArraySnapshot,
    ClosureCells,
    DictSnapshot,
    SequenceSnapshot,
    SlotFields,
)
from sampan.jit.guards.state import MAX_GUARDED_ITEMS, PythonState
from sampan.jit.trace_rules import is_framework, is_library
from sampan.nn import Layer
from sampan.nn.members import Members
from sampan.static.control_flow import TensorArray
from sampan.static.ir.graph import Location

_MAX_ARRAY_BYTES = 1 << 20
_CONTAINERS = (dict, list, set, collections.deque, tuple, frozenset)
_PLAIN_CONTAINERS = (*_CONTAINERS, collections.OrderedDict, Members, Size)
# Guards and undoing call these, so they must be the built-in container's.
_CONTAINER_METHODS = frozenset(
    {"__iter__", "__len__", "__bool__", "__contains__", "__getitem__", "__setitem__"}
    | {"clear", "extend", "keys", "pop", "update"}
)
_CONSTRUCTORS = frozenset({"__init__", "__new__", "__post_init__"})
# Nothing on the allow-list reads or calls these.
_UNUSED_SPECIALS = frozenset(
    {"__annotations__", "__dict__", "__weakref__", "__doc__", "__module__", "__slots__"}
    | {"__dataclass_fields__", "__dataclass_params__", "__orig_bases__", "__parameters__"}
    | {"__init_subclass__", "__set_name__", "__class_getitem__", "__dir__", "__firstlineno__"}
    | {"__getstate__", "__setstate__", "__reduce__", "__reduce_ex__", "__copy__", "__deepcopy__"}
    | {"__abstractmethods__", "__static_attributes__", "__replace__"}
    | {"__annotate__", "__annotate_func__", "__annotations_cache__"}
)
_ACCESSORS = (types.MemberDescriptorType, type(Location.file))
_FUNCTION_FIELDS = {
    name: vars(types.FunctionType)[name] for name in ("__code__", "__defaults__", "__kwdefaults__")
}
# What these hold, such as a loaded model's parsed program, is large and not a user's state.
_OPAQUE = ("sampan.jit", "sampan.inference", "sampan.static.runtime")
_BOUND = (types.BuiltinMethodType, types.MethodWrapperType)


def _is_special(name: Any) -> bool:
    return isinstance(name, str) and name.startswith("__") and name.endswith("__")


def _attributes(thing: Any) -> dict[str, Any] | None:
    try:
        found = object.__getattribute__(thing, "__dict__")
    except AttributeError:
        return None
    return found if isinstance(found, dict) else None


class Reachable(PythonState):
    """Follows each attribute that any reachable code names, in every reachable object.

    Without ``on_iterator`` it is *exhaustive*: it raises ConversionError at the first thing that
    it cannot vouch for. With one it passes over such things, waits to be told which of a user's
    functions run, and reports each iterator, whose advance nothing shows or undoes.
    """

    def __init__(self, on_iterator: Callable[[str], None] | None = None) -> None:
        super().__init__()
        self._on_iterator, self._is_exhaustive = on_iterator, on_iterator is None
        self.probes = False
        """Whether a user's code may ask if an attribute exists."""
        self.type_testers: set[types.CodeType] = set()
        """A user's code that could tell a size from the tensor that stands for it."""
        self._reflects = False
        self._names: set[str] = set()
        self._user_names: set[str] = set()
        self._strings: set[str] = set()
        self._entered: set[int] = set()
        self._namespaces: list[tuple[DictSnapshot, bool]] = []
        self._modules: dict[int, DictSnapshot] = {}
        self._lazy: list[tuple[types.ModuleType, DictSnapshot, set[str]]] = []
        self._classes: dict[type, DictSnapshot | None] = {}
        # Such a method gets its class, or any subclass, and so can call it.
        self._has_classmethod: list[type] = []
        self._pending: list[tuple[Any, str]] = []
        self._where: Location | None = None
        if self._is_exhaustive:
            self._add_tensor_class()

    def add(self, root: Any, label: str) -> None:
        """Find what can be reached from ``root``."""
        self._pending.append((root, label))
        self._drain()

    def enter(self, function: Any) -> None:
        """Find what a function that is about to run can reach."""
        if id(function) not in self._entered:
            self._enter(function)
            self._drain()

    def _drain(self) -> None:
        while self._pending or self._follow_names():
            self._visit(*self._pending.pop())
        for name in self._strings if self._reflects else ():
            self._require_attribute(name)

    def _reject(self, what: str) -> None:
        if self._is_exhaustive:
            raise ConversionError(f"the function {what}.", self._where)

    def _unknown(self, label: str) -> None:
        self._reject(f"can reach {label}, which is not on the allow-list")

    def _require_attribute(self, name: str) -> None:
        if self._is_exhaustive and not purity.is_allowed_attribute(name):
            self._reject(f"may use the attribute {name}, which is not on the allow-list")

    def _is_trusted(self, module: str | None) -> bool:
        return purity.is_trusted(module) or (not self._is_exhaustive and is_framework(module))

    def _is_new(self, thing: Any) -> bool:
        is_new = id(thing) not in self.seen
        self.seen[id(thing)] = thing
        return is_new

    def _table(self, place: Any, label: str, is_shared: bool = False) -> DictSnapshot:
        self.tables.append(DictSnapshot(place, label, is_shared))
        return self.tables[-1]

    def _follow(self, table: DictSnapshot, keys: Iterable[Any]) -> None:
        # The members of a library's class are compared all at once.
        is_guarded = not self._is_library_class(table.place)
        for key in keys:
            if key not in table.followed and key not in BOOKKEEPING:
                table.followed.add(key)
                table.keys.update([key] if is_guarded else [])
                if type(table.before.get(key)) is classmethod and is_guarded:
                    self._has_classmethod += [table.place] if isinstance(table.place, type) else []
                if key in table.before:
                    self._pending.append((table.before[key], table.label_of(key)))

    def _follow_names(self) -> bool:
        """Follow the names that are new to a namespace, and return whether that led anywhere."""
        for module, table, unloaded in self._lazy:
            for name in (unloaded & self._user_names) - table.before.keys():
                self._load(module, table, name)
        for table, is_for_users in self._namespaces:
            names = table.before.keys() & (self._user_names if is_for_users else self._names)
            if self._reflects and self._is_exhaustive and not self._is_library_class(table.place):
                names |= {name for name in table.before if not _is_special(name)} - {"_abc_impl"}
            # A constructor counts once its class can be called.
            self._follow(table, sorted(names - _CONSTRUCTORS - _UNUSED_SPECIALS - table.followed))
        for kind in self._classes if self._has_classmethod else ():
            if not self.has_seen(kind) and {*kind.__mro__} & {*self._has_classmethod}:
                self._pending.append((kind, kind.__name__))
        return bool(self._pending)

    def _is_library_class(self, thing: Any) -> bool:
        return isinstance(thing, type) and is_library(thing.__module__)

    def _visit(self, thing: Any, label: str) -> None:
        # isinstance could run an object's own code.
        kind = type(thing)
        if kind is str:
            self._strings.add(thing)
        if purity.is_immutable(thing) or not self._is_new(thing) or purity.is_pure(thing):
            if thing is getattr or thing is hasattr:  # Under another name, so with any arguments.
                self.probes = self._reflects = True
        elif issubclass(kind, (Tensor, TensorArray)):
            self._visit_tensor(thing, label)
        elif self._on_iterator is not None and _can_advance(thing):
            self._on_iterator(label)
        elif issubclass(kind, (np.ndarray, bytearray, array.array)):
            if kind is not np.ndarray or thing.nbytes > _MAX_ARRAY_BYTES or thing.dtype == "O":
                self._unknown(f"the array {label}")
            self.buffers.append(ArraySnapshot(thing, label))
        elif kind is types.FunctionType:
            self._visit_function(thing, label)
        elif issubclass(kind, types.ModuleType):
            if (table := self._module(thing, label)) is not None:
                self._namespaces.append((table, True))
                self._lazy.append((thing, table, _lazy_names(thing)))
        elif issubclass(kind, type):
            self._visit_class(thing, label)
        elif (parts := self._parts(thing)) is not None:
            self._pending += [(part, label) for part in parts]
        elif kind in _PLAIN_CONTAINERS:
            self._visit_items(thing, label)
        else:
            self._visit_object(thing, label)

    def _parts(self, thing: Any) -> Iterable[Any] | None:
        """Return what something that is only an unchanging holder holds, or else None."""
        kind = type(thing)
        if kind is types.MethodType:
            return thing.__func__, thing.__self__
        if kind in _BOUND and type(thing.__self__) in (*_PLAIN_CONTAINERS, str):
            return [thing.__self__]
        if kind in _BOUND and not self._is_exhaustive:
            return [] if isinstance(thing.__self__, types.ModuleType) else [thing.__self__]
        if kind in (staticmethod, classmethod):
            return [thing.__func__]
        if kind is property:
            if type(thing.fget) is types.FunctionType and not is_library(purity.module_of(thing)):
                self._enter(thing.fget)
            return thing.fget, thing.fset, thing.fdel
        if kind is functools.cached_property:
            return [thing.func]
        if kind is functools.partial:
            return thing.func, thing.args, thing.keywords
        if kind is slice:
            return thing.start, thing.stop, thing.step
        if kind.__module__ == purity.STATIC_FUNCTION_MODULE:
            return [getattr(thing, "dygraph_function", None)]
        if kind in (types.WrapperDescriptorType, types.MethodDescriptorType):
            self._require_attribute(thing.__name__)
            return [thing.__objclass__]
        return [] if kind in (*_ACCESSORS, types.CodeType, object) else None

    def _visit_items(self, thing: Any, label: str) -> None:
        if len(thing) > MAX_GUARDED_ITEMS:
            self._unknown(f"the {len(thing)} items of {label}")
        items = list(thing) if len(thing) <= MAX_GUARDED_ITEMS else []
        self._pending += [(item, f"{label}[{at}]") for at, item in enumerate(items)]
        if isinstance(thing, dict):
            self._follow(self._table(thing, label), items)
        elif not isinstance(thing, (tuple, frozenset)):
            self.sequences.append(SequenceSnapshot(thing, label))

    def _visit_tensor(self, tensor: Any, label: str) -> None:
        if self._is_exhaustive:
            if type(tensor) not in (Tensor, Parameter):
                self._unknown(f"the {type(tensor).__name__} {label}")
            self.tensors.append(tensor)
            self._namespaces.append((self._table(vars(tensor), label, is_shared=True), True))

    def _add_tensor_class(self) -> None:
        self.library_classes += [Tensor, Parameter]
        self.tables += [
            DictSnapshot(kind, kind.__name__, is_shared=True) for kind in (Tensor, Parameter)
        ]
        for name, member in (*vars(Tensor).items(), *vars(Parameter).items()):
            if not is_library(purity.module_of(member)) and purity.is_own_method(name):
                self._unknown(f"a replacement for Tensor.{name}")

    def _module(self, module: types.ModuleType, label: str) -> DictSnapshot | None:
        if not self._is_exhaustive and is_library(module.__name__):
            return None
        if type(module) is not types.ModuleType and not is_framework(type(module).__module__):
            self._unknown(f"the module {label}")
        if "__getattr__" in vars(module) and not is_library(module.__name__):
            self._unknown(f"the __getattr__ of {label}")
        return self._globals(vars(module), label)

    def _globals(self, variables: dict[str, Any], label: str) -> DictSnapshot:
        if id(variables) not in self._modules:
            self._is_new(variables)
            self._modules[id(variables)] = self._table(variables, label, is_shared=True)
        return self._modules[id(variables)]

    def _load(self, module: types.ModuleType, table: DictSnapshot, name: str) -> None:
        table.before[name] = getattr(module, name, MISSING)
        if name not in vars(module):
            self._unknown(table.label_of(name))

    def _visit_function(self, function: types.FunctionType, label: str) -> None:
        home = purity.module_of(function)
        if not is_library(home):
            if self._is_exhaustive:
                self._enter(function)
                self._add_attributes(function, label)
        elif not self._is_trusted(home):
            self._unknown(label)
        else:
            self._pending.append((vars(function).get("__wrapped__"), label))
            self._enter_library(function)

    def _enter_library(self, function: types.FunctionType) -> None:
        """Add the names that trusted code uses. Its own globals are not a user's to change."""
        if id(function) in self._entered or not purity.handles_objects(purity.module_of(function)):
            return
        self._entered.add(id(function))
        usage = usage_of(function.__code__)
        self._names |= usage.attributes
        for name, *_ in usage.paths:
            helper = function.__globals__.get(name)
            if type(helper) is types.FunctionType and purity.is_trusted(purity.module_of(helper)):
                self._enter_library(helper)

    def _enter(self, function: types.FunctionType) -> None:
        if id(function) in self._entered:
            return
        self._entered.add(id(function))
        self._is_new(function)
        code, usage = function.__code__, usage_of(function.__code__)
        self._where = Location(code.co_filename, code.co_firstlineno)
        if usage.unsupported_reason:
            self._reject(f"can reach {function.__qualname__}, which {usage.unsupported_reason}")
        for name in sorted(usage.foreign):
            self._require_attribute(name)
        if "__init__" in usage.attributes and code.co_name != "__init__":
            self._unknown("__init__")
        self._names |= usage.attributes
        self._user_names |= usage.attributes
        self._strings |= usage.strings
        self.assigned |= usage.assigned
        if any(path[-1] in ("isinstance", "is_tensor", "hasattr") for path in usage.paths):
            self.type_testers.add(code)
        self.probes, self._reflects = self.probes or usage.probes, self._reflects or usage.reflects
        for path in sorted(usage.paths) if not is_framework(purity.module_of(function)) else ():
            self._follow_path(function, path)
        cells = ClosureCells(function)
        # super() finds the next class's members, which an instance has led to already.
        cells.cells = {
            name: cell
            for name, cell in cells.cells.items()
            if name != "__class__" and self._is_new(cell)
        }
        self._follow(self._table(cells, ""), cells.cells)
        if self._is_exhaustive:
            fields = SlotFields(function, _FUNCTION_FIELDS)
            self._follow(self._table(fields, function.__name__), _FUNCTION_FIELDS)
        else:
            self._pending += [(function.__defaults__, "defaults"), (function.__kwdefaults__, "")]

    def _follow_path(self, function: Any, path: tuple[str, ...]) -> None:
        """Follow ``np.random.rand`` exactly, so that other names do not count in those modules."""
        table = self._globals(function.__globals__, "")
        if path[0] not in table.before:
            table.keys.add(path[0])
            if not self._is_exhaustive or path[0] in ("getattr", "hasattr"):
                return
            table = self._globals(function.__builtins__, "")
        for at, name in enumerate(path):
            found = table.before.get(name, MISSING)
            if at + 1 == len(path) or not issubclass(type(found), types.ModuleType):
                return self._follow(table, [name])
            table.keys.add(name)
            if (inner := self._module(found, ".".join(path[: at + 1]))) is None:
                return
            table = inner
            if path[at + 1] not in table.before and path[at + 1] in _lazy_names(found):
                self._load(found, table, path[at + 1])

    def _visit_class(self, kind: type, label: str) -> None:
        """Visit a class that code holds, and so can call."""
        if kind.__module__ in ("collections.abc", "typing"):
            return
        if self._is_library_class(kind) and not self._is_trusted(kind.__module__):
            return self._unknown(label)
        for table in self._add_classes(kind, label):
            is_enum = issubclass(kind, enum.Enum)
            self._follow(table, ["_member_map_"] if is_enum else _CONSTRUCTORS & {*table.before})
        if type(kind) is not type:
            self._add_classes(type(kind), label)

    def _add_classes(self, kind: type, label: str) -> list[DictSnapshot]:
        for base in kind.__mro__:
            if base not in self._classes:
                self._classes[base] = self._add_class(base, label)
        return [table for base in kind.__mro__ if (table := self._classes[base]) is not None]

    def _add_class(self, kind: type, label: str) -> DictSnapshot | None:
        members = vars(kind)
        if kind is type or purity.is_inert_base(kind):
            return None
        if not self._is_library_class(kind):
            if "__del__" in members or "__getattribute__" in members:
                self._unknown(label)
            table = self._table(kind, kind.__name__)
            if "__dataclass_fields__" in members:
                # Its generated repr and comparisons do nothing but read the fields.
                self._names |= members["__dataclass_fields__"].keys()
                methods = filter(_is_special, members.keys() - _CONSTRUCTORS)
                table.followed.update(name for name in methods if _is_generated(members[name]))
                table.keys |= table.followed
        elif self._is_trusted(kind.__module__):
            self.library_classes += [kind] if self._is_exhaustive else []
            table = self._table(kind, kind.__name__, is_shared=True)
            # Its own helper objects are its own business.
            table.followed.update(
                name
                for name, x in members.items()
                if not (callable(x) or type(x) in (property, *_PLAIN_CONTAINERS))
                and is_library(purity.module_of(x))
            )
        else:
            self._unknown(label)
            return None
        self._namespaces.append((table, False))
        specials = set(filter(_is_special, table.before)) - _CONSTRUCTORS - _UNUSED_SPECIALS
        self._follow(table, sorted(specials))
        return table

    def _visit_object(self, thing: Any, label: str) -> None:
        kind = type(thing)
        is_record = kind in (types.SimpleNamespace, argparse.Namespace, collections.defaultdict)
        if self._is_library_class(kind) and not (is_record or self._is_trusted(kind.__module__)):
            self._unknown(label)
            if not isinstance(thing, _CONTAINERS):
                return
        if kind.__module__.startswith(_OPAQUE) and not isinstance(thing, Layer):
            return
        own = [base for base in kind.__mro__ if not self._is_library_class(base)]
        if issubclass(kind, _CONTAINERS):
            if any(_CONTAINER_METHODS & vars(base).keys() for base in own):
                self._unknown(label)
            self._visit_items(thing, label)
        self.objects += [thing] if self._is_exhaustive and own else []
        self._add_classes(kind, label)
        if slots := {
            name: member
            for base in (kind.__mro__[:1] if kind is collections.defaultdict else own)
            for name, member in vars(base).items()
            if type(member) is types.MemberDescriptorType
        }:
            self._follow(self._table(SlotFields(thing, slots), label), slots)
        if (table := self._add_attributes(thing, label)) is None:
            return
        if issubclass(kind, enum.Enum):
            self._follow(table, ["_value_"])
        elif any(_reads_any_attribute(base) for base in kind.__mro__):
            self._follow(table, [key for key, x in table.before.items() if not _can_advance(x)])

    def _add_attributes(self, thing: Any, label: str) -> DictSnapshot | None:
        if (attributes := _attributes(thing)) is None or not self._is_new(attributes):
            return None
        table = self._table(attributes, label)
        self._namespaces.append((table, False))
        return table


@functools.lru_cache(maxsize=1024)
def _reads_any_attribute(kind: type) -> bool:
    """Return whether a class of Sampan's computes the names of attributes that it reads."""
    if not is_framework(kind.__module__) or kind in Layer.__mro__:
        return False
    members = (getattr(x, "fget", x) for name, x in vars(kind).items() if name != "__init__")
    return any(usage_of(x.__code__).reflects for x in members if type(x) is types.FunctionType)


def _lazy_names(module: types.ModuleType) -> set[str]:
    """Return what a library imports on first use, which until then is out of sight."""
    return set(dir(module)) - vars(module).keys() if "__getattr__" in vars(module) else set()


def _is_generated(member: Any) -> bool:
    code = getattr(getattr(member, "__wrapped__", member), "__code__", None)
    return code is not None and code.co_filename == "<string>"


def _can_advance(thing: Any) -> bool:
    if issubclass(type(thing), io.IOBase):
        return not thing.closed and bool(thing.readable())
    return issubclass(type(thing), Iterator)
