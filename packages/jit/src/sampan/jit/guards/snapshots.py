"""Remembers pieces of Python's state, finds how they have changed, and puts them back."""

from __future__ import annotations

import dataclasses
import types
from collections.abc import Iterator, MutableMapping
from typing import Any

import numpy as np

from sampan.core.pytree import Static

MISSING: Any = type("Absent", (), {"__repr__": lambda _: "<absent>"})()
Slot = tuple[int, Any]

BOOKKEEPING = frozenset({"_static_functions", "__warningregistry__", "__slotnames__"})
"""Entries that Sampan and Python add to namespaces, and that mean nothing to a model."""
_REGISTRIES = frozenset({"_parameters", "_buffers", "_sub_layers"})


class ClosureCells(MutableMapping[str, Any]):
    """The variables that a function shares with the ones around it."""

    def __init__(self, function: Any) -> None:
        self.cells: dict[str, types.CellType] = dict(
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


class SlotFields(MutableMapping[str, Any]):
    """The attributes that an object keeps outside its ``__dict__``, by their descriptors."""

    def __init__(self, owner: Any, descriptors: dict[str, Any]) -> None:
        self.owner, self._descriptors = owner, descriptors

    def __getitem__(self, name: str) -> Any:
        try:
            return self._descriptors[name].__get__(self.owner)
        except AttributeError:
            raise KeyError(name) from None

    def __setitem__(self, name: str, value: Any) -> None:
        self._descriptors[name].__set__(self.owner, value)

    def __delitem__(self, name: str) -> None:
        self._descriptors[name].__delete__(self.owner)

    def __iter__(self) -> Iterator[str]:
        return (name for name in self._descriptors if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def store(place: Any, key: Any, value: Any) -> None:
    """Set an entry of a mapping or an attribute of a class, or with MISSING remove it."""
    if isinstance(place, type):
        type.__delattr__(place, key) if value is MISSING else type.__setattr__(place, key, value)
    elif value is MISSING:
        place.pop(key, None)
    else:
        place[key] = value


def entries(place: Any) -> Any:
    """Return a mapping as it is, and a class's own members."""
    return vars(place) if isinstance(place, type) else place


def is_same(a: Any, b: Any) -> bool:
    """Return whether they are one object, or interchangeable plain values."""
    return a is b or Static(a) == Static(b)


@dataclasses.dataclass(eq=False)
class Mutation:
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
        if self.key is not MISSING:
            store(self.place, self.key, value)
        else:
            self.place.clear()
            getattr(self.place, "update" if isinstance(self.place, set) else "extend")(value)

    def undo(self) -> None:
        """Put back what was there."""
        self.put(self.old)


class DictSnapshot:
    """A mapping or a namespace, as it was when first seen.

    If ``is_shared``, only the entries that it names are the traced code's business.
    """

    def __init__(self, place: Any, label: str, is_shared: bool = False) -> None:
        self.place, self.label, self.is_shared = place, label, is_shared
        self.before = dict(entries(place))
        self.keys: set[Any] = set()
        """The entries to guard."""
        self.followed: set[Any] = set()

    def label_of(self, key: Any) -> str:
        """Return how a message calls an entry."""
        if not isinstance(key, str) or not key.isidentifier():
            return f"{self.label}[{key!r}]" if isinstance(key, (str, int)) else f"{self.label}[...]"
        return self.label if key in _REGISTRIES else f"{self.label}.{key}".lstrip(".")

    def changes(self, assigned: set[str]) -> Iterator[Mutation]:
        """Yield the entries that differ now, given the attributes that the code may set."""
        now = entries(self.place)
        for key in self.keys | assigned if self.is_shared else {**self.before, **now}:
            old, new = self.before.get(key, MISSING), now[key] if key in now else MISSING  # noqa: SIM401
            if not is_same(old, new) and key not in BOOKKEEPING:
                yield Mutation(self.place, key, old, new, self.label_of(key))

    def is_reordered(self) -> bool:
        """Return whether a dict's keys, those that it has kept, are in another order."""
        if self.is_shared or not isinstance(self.place, dict):
            return False
        now = [id(key) for key in self.place if key in self.before]
        return now != [id(key) for key in self.before if key in self.place]

    def restore_order(self) -> None:
        """Put a dict's keys back in their order."""
        for key in self.before if self.is_reordered() else ():
            self.place[key] = self.place.pop(key)


class SequenceSnapshot:
    """A list, a set or a deque, as it was when first seen."""

    def __init__(self, place: Any, label: str) -> None:
        self.place, self.label, self.before = place, label, list(place)

    def changes(self) -> Iterator[Mutation]:
        """Yield one change if the items differ now."""
        if len(self.before) != len(self.place) or not all(map(is_same, self.before, self.place)):
            yield Mutation(self.place, MISSING, self.before, list(self.place), self.label)


def _contents(buffer: Any) -> tuple[tuple[int, ...], np.dtype[Any], bytes]:
    view = np.asarray(buffer)
    return view.shape, view.dtype, view.tobytes()


class ArraySnapshot:
    """A NumPy array or another buffer, as it was when first seen."""

    def __init__(self, buffer: Any, label: str) -> None:
        self.label, self._buffer, self._before = label, buffer, _contents(buffer)
        # The bytes of objects are their addresses, which others could take if they were freed.
        self._objects = buffer.copy() if self._before[1].hasobject else None

    def holds(self) -> bool:
        """Return whether the buffer is as it was."""
        return _contents(self._buffer) == self._before

    def restore(self) -> None:
        """Put back the elements, unless their number has changed."""
        shape, dtype, data = self._before
        view = np.asarray(self._buffer)
        if view.shape == shape and view.flags.writeable:
            is_raw = self._objects is None
            view[...] = np.frombuffer(data, dtype).reshape(shape) if is_raw else self._objects
