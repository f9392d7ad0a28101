"""Instances of classes that a pickle names, made without importing or calling what it chooses.

A dataclass, an enum, a named tuple, a Namespace or a class of the program's own gets its attributes
back directly. Any other class may do anything with them, as logging's ConvertingDict calls what its
items name. So its instances become stand-ins, as do those of a class that is not imported.
"""

from __future__ import annotations

import collections
import dataclasses
import enum
import functools
import importlib
import sys
import types
from pathlib import PurePath
from typing import Any

from sampan.io.errors import Malformed

_HOOKS = ("__del__", "__new__", "__reduce__", "__reduce_ex__", "__setstate__")
_NEUTRAL_BASES = {"abc.ABC", "argparse.Namespace", "argparse._AttributeHolder", "typing.Generic"}
_CONTAINERS = (collections.OrderedDict, dict, list)


class StandIn:
    """Has the attributes and the items of an object, but none of its class's code."""

    __slots__ = ("__dict__", "_arguments", "_items", "_state")

    def __init__(self, *arguments: Any) -> None:
        self._arguments = arguments
        self._items: Any = None
        self._state: Any = None

    def _missing(self, what: str) -> str:
        path = f"{type(self).__module__}.{type(self).__qualname__}"
        return f"This stand-in for a {path} has no {what}. Load it with allowed_classes=[{path}]."

    def _container(self) -> Any:
        if self._items is None:
            raise TypeError(self._missing("items"))
        return self._items

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and self._items is not None:
            if isinstance(self._items, dict) and name in self._items:
                return self._items[name]
            if hasattr(self._items, name):
                return getattr(self._items, name)
        raise AttributeError(self._missing(f"attribute {name!r}"))

    def __getitem__(self, key: Any) -> Any:
        return self._container()[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        self._container()[key] = value
        if key in vars(self):
            vars(self)[key] = value

    def __setattr__(self, name: str, value: Any) -> None:
        # A config such as an EasyDict has each setting both as an attribute and as an item.
        if name not in StandIn.__slots__ and isinstance(self._items, dict) and name in self._items:
            self[name] = value
        else:
            object.__setattr__(self, name, value)

    def __iter__(self) -> Any:
        return iter(self._container())

    def __len__(self) -> int:
        return len(self._container())

    def __bool__(self) -> bool:
        return True

    def __eq__(self, other: object) -> bool:
        if isinstance(other, enum.Enum) and type(other).__qualname__ == type(self).__qualname__:
            return self._arguments == (other.value,)
        return self is other

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"<stand-in for {type(self).__module__}.{type(self).__qualname__}>"


def stand_in_class(module: str, name: str) -> type[StandIn]:
    """Return a class that stands in for a class or a function."""
    return type(name, (StandIn,), {"__module__": module, "__slots__": ()})


def _is_own(kind: type) -> bool:
    """Return whether a class is the running program's, and not a library's."""
    package = kind.__module__.partition(".")[0]
    if package in sys.stdlib_module_names or package in ("paddle", "sampan"):
        return False
    file = getattr(sys.modules.get(kind.__module__), "__file__", None) or ""
    return {"site-packages", "dist-packages"}.isdisjoint(PurePath(file).parts)


def _is_plain(kind: type) -> bool:
    if issubclass(kind, enum.Enum):
        return True
    if issubclass(kind, tuple):
        return hasattr(kind, "_fields") and not hasattr(kind, "__del__")
    for base in kind.__mro__[:-1]:
        if base in _CONTAINERS or f"{base.__module__}.{base.__name__}" in _NEUTRAL_BASES:
            continue
        hooks = [vars(base)[name] for name in _HOOKS if name in vars(base)]
        # A frozen dataclass with slots is given a __setstate__, which `restore` does the work of.
        if any(getattr(hook, "__module__", None) != "dataclasses" for hook in hooks):
            return False
        if not (dataclasses.is_dataclass(base) or _is_own(base)):
            return False
    return kind is not object


def find_plain_class(module: str, name: str) -> type | None:
    """Return the class of that name, if it is imported and its instances are only data."""
    found = importlib.import_module(module) if module == "argparse" else sys.modules.get(module)
    # A module's __getattr__ could import more.
    kind = functools.reduce(
        lambda owner, part: getattr(owner, "__dict__", {}).get(part), name.split("."), found
    )
    return kind if isinstance(kind, type) and _is_plain(kind) else None


def instantiate(kind: type, arguments: tuple[Any, ...], is_new: bool) -> Any:
    """Return an instance of a plain class or a stand-in, which `restore` then fills."""
    if issubclass(kind, StandIn):
        return kind(*arguments)
    if issubclass(kind, enum.Enum):
        (value,) = arguments
        return kind(value)
    if is_new and issubclass(kind, tuple) and len(arguments) == len(kind._fields):  # type: ignore[attr-defined]
        return tuple.__new__(kind, arguments)
    # An OrderedDict's subclass is pickled as a call without arguments.
    if arguments or not (is_new or issubclass(kind, collections.OrderedDict)):
        raise Malformed(f"it calls {kind.__qualname__}, which only allowed_classes permits")
    return builtin_base(kind).__new__(kind)


def builtin_base(kind: type) -> Any:
    """Return the class whose methods make and fill an instance without running its own."""
    return next(base for base in (*_CONTAINERS, object) if issubclass(kind, base))


def member(kind: Any, name: Any) -> Any:
    """Stand in for `getattr`, with which some Pythons pickle an enum's member."""
    if isinstance(kind, type) and issubclass(kind, StandIn):
        return kind(name)
    if not isinstance(kind, enum.EnumMeta):
        raise Malformed("it holds a method, or an object that only a method can build")
    return kind.__members__[name]


def restore(instance: Any, state: Any) -> None:
    """Give an instance from `instantiate` its attributes."""
    kind = type(instance)
    if isinstance(instance, enum.Enum):
        raise Malformed(f"it sets the state of a {kind.__name__}, which the program shares")
    if state is instance and isinstance(instance, dict):  # Its items are its attributes.
        object.__setattr__(instance, "__dict__", instance)
        return
    if type(state) is list and dataclasses.is_dataclass(kind):
        state = None, dict(zip([f.name for f in dataclasses.fields(kind)], state, strict=True))
    parts = state if type(state) is tuple and len(state) == 2 else (state,)
    if not all(part is None or type(part) in (dict, collections.OrderedDict) for part in parts):
        if not isinstance(instance, StandIn):
            raise Malformed(f"a {kind.__name__} has a {type(state).__name__} for its attributes")
        instance._state = state
        return
    for part in filter(None, parts):
        for name, value in part.items():
            slot = None if isinstance(instance, StandIn) else getattr(kind, name, None)
            if isinstance(slot, types.MemberDescriptorType):
                slot.__set__(instance, value)
            else:
                vars(instance)[name] = value
