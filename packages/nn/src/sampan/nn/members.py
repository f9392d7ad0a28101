"""The dictionaries in which a layer keeps its parameters, sublayers and buffers."""

from __future__ import annotations

import weakref
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any, TypeVar

_Member = TypeVar("_Member")
_ABSENT: Any = object()


class Members(OrderedDict[str, _Member]):
    """An ordered dictionary whose entries are also plain attributes of its owner.

    So reading a member costs no more than any attribute, and stays right when a library edits the
    dictionary directly. The owner's methods and its other attributes keep their names.
    """

    def __init__(self, owner: object, entries: Mapping[str, _Member]) -> None:
        # A strong reference would keep a dropped model's memory until the next collection.
        self._owner = weakref.ref(owner)
        super().__init__(entries)

    def _mirror(self, name: str, old: object, new: object) -> None:
        owner = self._owner()
        if owner is None or not isinstance(name, str):
            return
        if hasattr(getattr(type(owner), name, None), "__get__"):
            return
        attributes = vars(owner)
        if attributes.get(name, old) is not old:
            return
        if new is _ABSENT:
            attributes.pop(name, None)
        else:
            attributes[name] = new

    def __setitem__(self, name: str, member: _Member) -> None:
        self._mirror(name, self.get(name, member), member)
        super().__setitem__(name, member)

    def __delitem__(self, name: str) -> None:
        self._mirror(name, self[name], _ABSENT)
        super().__delitem__(name)

    # OrderedDict's own removals bypass __delitem__.

    def pop(self, key: str, default: Any = _ABSENT) -> Any:
        """Remove a member and return it."""
        if key not in self and default is not _ABSENT:
            return default
        member = self[key]
        del self[key]
        return member

    def popitem(self, last: bool = True) -> tuple[str, _Member]:
        """Remove the last member, or the first, and return it with its name."""
        name, member = super().popitem(last)
        self._mirror(name, member, _ABSENT)
        return name, member

    def clear(self) -> None:
        """Remove every member."""
        for name in list(self):
            del self[name]

    # A copy has no owner.

    def copy(self) -> Any:
        """Return the members in a dict that belongs to no layer."""
        return OrderedDict(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return OrderedDict, (), None, None, iter(self.items())
